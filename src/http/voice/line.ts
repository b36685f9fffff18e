// Twilio's three requests for a call: where to connect it, the WebSocket itself, and what to do when that ends.
import type { IncomingMessage } from 'node:http';
import type { Duplex } from 'node:stream';
import type { Context, Hono } from 'hono';
import { html } from 'hono/html';
import { checkHmac } from '../../broker/vault/secret.ts';
import { Refusal } from '../../core/errors.ts';
import { isWithin } from '../../core/folder.ts';
import { newSecret } from '../../core/ids.ts';
import { MIB, readBody } from '../../events/body.ts';
import { findToken, type Token } from '../../gate/tokens.ts';
import type { Services } from '../../instance/services.ts';
import { storedPauses } from '../dashboard/actions/pause.ts';

/** Kept with the token. */
export type Line = { secret: string; greeting: string; language: string; transfer?: string };

export interface CallRecord {
  sid: string;
  /** The id of the token that it came in on. */
  line: string;
  folder: string;
  chat: string;
  from: { id: string; name: string };
  transfer?: string;
  /** Set when the caller is to be put through, at the end of this turn. */
  handOver?: boolean;
  /** Good for one connection. */
  nonce?: string;
}

const KEPT_MS = 2 * 3600_000;

/** By Twilio's id of the call. */
export const calls = (): Map<string, CallRecord> => new Map();

function isSigned(
  { authd }: Services,
  token: Token,
  signature: unknown,
  url: string,
  form = new URLSearchParams(),
): Promise<boolean> {
  const secret = { folder: token.folder, name: (JSON.parse(token.detail) as Line).secret };
  form.sort();
  const data = Buffer.from(url + [...form].map(([name, value]) => name + value).join('')).toString('base64');
  return authd.call(checkHmac, {
    secret,
    algorithm: 'sha1',
    encoding: 'base64',
    data,
    signatures: [String(signature)],
  });
}

const socketUrl = ({ config }: Services, path: string): string => config.publicUrl().replace(/^http/, 'ws') + path;

async function signedForm(
  services: Services,
  context: Context,
): Promise<{ token: Token; line: Line; form: URLSearchParams }> {
  const token = await findToken(services, 'voice', context.req.param('token') ?? '');
  if (!token) throw new Refusal('not_found', 'This phone line is unknown or revoked. Ask its owner for a new address.');
  const line: Line = JSON.parse(token.detail);
  const form = new URLSearchParams((await readBody(context, MIB / 4, token.folder)).toString());
  if (
    !(await isSigned(
      services,
      token,
      context.req.header('x-twilio-signature'),
      services.config.publicUrl() + context.req.path,
      form,
    ))
  ) {
    throw new Refusal(
      'unauthenticated',
      'The signature does not match. Check the auth token, and that public_url is the address that Twilio calls.',
    );
  }
  return { token, line, form };
}

const twiml = (context: Context, verbs: unknown): Response =>
  context.body(`<?xml version="1.0" encoding="UTF-8"?><Response>${verbs}</Response>`, 200, {
    'content-type': 'text/xml',
  });

export function lineRoutes(app: Hono, services: Services): void {
  const known = services.use(calls);
  app.post('/voice/:token', async (context) => {
    const { token, line, form } = await signedForm(services, context);
    const sid = form.get('CallSid') ?? '';
    if (!/^CA\w{32}$/.test(sid))
      throw new Refusal('bad_input', 'CallSid is missing. This address is for the voice webhook of a Twilio number.');
    // A paused ant would leave the caller in silence.
    if ((await storedPauses(services.store.db)).some(({ folder }) => isWithin(token.folder, folder)))
      return twiml(context, line.transfer ? html`<Dial>${line.transfer}</Dial>` : '<Reject reason="busy"/>');
    const number = form.get('From') ?? '';
    // Anyone can show any number. Only one that the carrier attests is the same person from call to call.
    const attested = form.get('StirVerstat') === 'TN-Validation-Passed-A' && /^\+\d{5,15}$/.test(number);
    const id = attested ? `voice:${number}` : `voice:call/${sid}`;
    const from = { id, name: attested ? number : `a caller who shows ${number}` };
    const record = known.get(sid) ?? {
      sid,
      line: token.id,
      folder: token.folder,
      chat: id,
      from,
      transfer: line.transfer,
      nonce: newSecret(),
    };
    if (!record.nonce || record.line !== token.id) return twiml(context, '<Hangup/>');
    known.set(sid, record);
    setTimeout(() => known.delete(sid), KEPT_MS).unref();
    const [ended, relay] = [
      `${services.config.publicUrl()}${context.req.path}/ended`,
      socketUrl(services, `${context.req.path}/relay/${sid}/${record.nonce}`),
    ];
    return twiml(
      context,
      html`<Connect action="${ended}"><ConversationRelay url="${relay}" welcomeGreeting="${line.greeting}" language="${line.language}" dtmfDetection="true"/></Connect>`,
    );
  });
  app.post('/voice/:token/ended', async (context) => {
    const { line, form } = await signedForm(services, context);
    // A session that broke, as in a restart, reaches a person too.
    const wantsPerson =
      form.get('HandoffData')?.includes('live-agent-handoff') || form.get('SessionStatus') === 'failed';
    return twiml(context, wantsPerson && line.transfer ? html`<Dial>${line.transfer}</Dial>` : '<Hangup/>');
  });
}

export async function relayUpgrade(
  request: IncomingMessage,
  socket: Duplex,
  head: Buffer,
  services: Services,
): Promise<boolean> {
  const [path, secret = '', sid = '', nonce] =
    /^\/voice\/([\w-]+)\/relay\/(\w+)\/([\w-]+)$/.exec(request.url ?? '') ?? [];
  const token = path && (await findToken(services, 'voice', secret));
  if (!token || !(await isSigned(services, token, request.headers['x-twilio-signature'], socketUrl(services, path))))
    return false;
  const record = services.use(calls).get(sid);
  if (!record || record.line !== token.id || record.nonce !== nonce) return false;
  record.nonce = undefined;
  (await import('./call.ts')).answerCall(services, record, request, socket, head);
  return true;
}

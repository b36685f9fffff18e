import type { Context, Hono } from 'hono';
import * as z from 'zod';
import { checkHmac } from '../../broker/vault/secret.ts';
import { defineBlock } from '../../core/block.ts';
import { Refusal } from '../../core/errors.ts';
import { sha256 } from '../../core/ids.ts';
import { RateLimiter } from '../../core/rate-limit.ts';
import { decodeText, shorten } from '../../core/text.ts';
import { findToken, holderOfToken, type Token } from '../../gate/tokens.ts';
import type { Services } from '../../instance/services.ts';
import { MIB, readBody } from '../body.ts';
import { fromOf } from '../continuation.ts';
import { type Scheme, signedPart } from './signature.ts';

export const webhooksBlock = defineBlock(
  'webhooks',
  z.strictObject({ per_minute: z.int().min(0).default(120) }).prefault({}),
);

/** Kept with the token. */
export type Webhook = {
  prompt?: string;
  chat?: string;
  chatAnt?: string;
  topic?: string;
  secret?: string;
  scheme: Scheme;
};

const MAX_SHOWN = 48_000;
const DELIVERY_HEADERS = [
  'idempotency-key',
  'webhook-id',
  'x-github-delivery',
  'x-gitlab-event-uuid',
  'x-shopify-webhook-id',
];

async function payloadOf(body: Buffer, contentType: string): Promise<string> {
  try {
    if (
      /^(application\/x-www-form-urlencoded|multipart\/form-data)/i.test(contentType) &&
      !/^\s*[{[]/.test(body.toString('utf8', 0, 64))
    ) {
      const form = await new Response(body, { headers: { 'content-type': contentType } }).formData();
      return [...form]
        .map(([name, value]) => `${name}: ${typeof value === 'string' ? value : `(a file, ${value.name})`}`)
        .join('\n');
    }
    const text = decodeText(body);
    // Checked, but passed on as written: parsing would round large numbers.
    if (/^application\/(\S+\+)?json/i.test(contentType)) JSON.parse(text);
    return text;
  } catch {
    throw new Refusal(
      'bad_input',
      `The body is not valid ${contentType.split(';', 1)[0]}. Mend it, or send it as text/plain.`,
    );
  }
}

/** Checks the signature, and gives the name under which a repeat of this delivery will be known. */
async function keyOf(
  services: Services,
  token: Token,
  { secret, scheme }: Webhook,
  context: Context,
  body: Buffer,
): Promise<string | undefined> {
  const header = (name: string): string | undefined => context.req.header(name);
  const named = DELIVERY_HEADERS.map(header).find(Boolean);
  if (!secret) return named && sha256(named);
  const signed = signedPart(scheme, header, body);
  if (!(await services.authd.call(checkHmac, { ...signed, secret: { folder: token.folder, name: secret } }))) {
    throw new Refusal(
      'unauthenticated',
      'The signature does not match. Sign the exact bytes of the body with the shared secret.',
    );
  }
  // Headers are not signed, and each retry is signed anew, so only the body tells a repeat from a new delivery.
  const eventId = scheme === 'stripe' ? /"id"\s*:\s*"(evt_\w+)"/.exec(body.toString())?.[1] : undefined;
  return eventId ?? sha256(body);
}

export function webhookRoutes(app: Hono, services: Services): void {
  const limiter = new RateLimiter();
  app.on('POST', ['/hook/:token', '/hook/:token/'], async (context) => {
    const token = await findToken(services, 'webhook', context.req.param('token') ?? '');
    if (!token)
      throw new Refusal('not_found', 'This webhook is unknown, expired or revoked. Ask its owner for a new one.');
    const webhook: Webhook = JSON.parse(token.detail);
    const body = await readBody(context, MIB, token.folder);
    const key = await keyOf(services, token, webhook, context, body);
    // After the signature, so that forgeries cannot use up the real sender's share.
    const wait = limiter.wait(token.id, services.config.setting(webhooksBlock).per_minute);
    if (wait > 0) {
      context.header('retry-after', String(wait));
      throw new Refusal('too_fast', `Too many requests. Wait ${wait} s, then send it again.`);
    }
    const payload = await payloadOf(body, context.req.header('content-type') ?? '');
    const { turnId, repeat } = await services.inbox.accept({
      verb: 'webhook',
      folder: token.folder,
      chat: webhook.chat ?? token.sender,
      chatAnt: webhook.chatAnt,
      topic: webhook.topic,
      conversationTopic: token.sender,
      from: fromOf({ ...holderOfToken(services, token), name: token.label || 'a webhook' }),
      key: key && `${token.id}/${key}`,
      text: webhook.prompt ?? 'A webhook arrived. Deal with it as your runbook says, and report briefly.',
      context: `The webhook's body${payload.length > MAX_SHOWN ? `, cut from ${payload.length} characters` : ''}:\n${shorten(payload, MAX_SHOWN)}`,
    });
    return context.json({ turn_id: turnId ?? null, status: 'pending', repeat }, 202);
  });
}

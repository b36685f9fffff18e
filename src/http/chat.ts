// A chat link: the JSON endpoint, its stream and its page. The token in the path is the whole identity.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Context, Hono } from 'hono';
import * as z from 'zod';
import { Refusal } from '../core/errors.ts';
import { parseOrRefuse } from '../core/issues.ts';
import { topicName } from '../core/jid.ts';
import { RateLimiter } from '../core/rate-limit.ts';
import { MIB, parseJsonObject, readBody } from '../events/body.ts';
import type { Acceptance } from '../events/event.ts';
import { spoolFile } from '../events/spool.ts';
import { findToken, holderOfToken, type Token } from '../gate/tokens.ts';
import type { Services } from '../instance/services.ts';
import { chatBlock } from '../instance/settings.ts';
import { storedOutcome } from '../turns/stored-outcome.ts';
import type { TurnOutcome } from '../turns/turn.ts';
import { chatFile, chatHistory } from './chat-history.ts';
import { chatStream } from './chat-stream.ts';
import { chatPage } from './pages/chat.ts';

const MAX_TEXT_BYTES = MIB;
const MAX_BODY_BYTES = 16 * MIB;
const EXAMPLE = '{"text": "hello"}';

const messageSchema = z.object({
  text: z.string().nullish(),
  content: z.string().nullish(),
  topic: topicName.nullish(),
  files: z
    .array(z.object({ name: z.string().min(1).max(255), media_type: z.string().max(255), base64: z.string() }))
    .max(20)
    .nullish(),
});

function keyIn(context: Context): string | undefined {
  const key = context.req.header('idempotency-key');
  if (key && key.length > 255)
    throw new Refusal('bad_input', 'The Idempotency-Key is longer than 255 characters. Use a shorter one.');
  return key ? `client:${key}` : undefined;
}

async function isRepeat({ store }: Services, token: Token, key: string | undefined): Promise<boolean> {
  if (!key) return false;
  const first = store.db.selectFrom('inbox').select('id').where('chat', '=', token.sender).where('key', '=', key);
  return (await first.executeTakeFirst()) !== undefined;
}

async function accept(services: Services, token: Token, context: Context): Promise<Acceptance & { topic: string }> {
  const key = keyIn(context);
  const body = await readBody(context, MAX_BODY_BYTES, token.folder);
  const tooLarge = new Refusal('too_large', 'The message is larger than 1 MiB. Shorten it, or send it as a file.');
  // The limit is on the text itself: a client that escapes every character sends up to six times as much.
  if (body.length > MAX_TEXT_BYTES && !body.includes('\\') && !body.includes('"files"')) throw tooLarge;
  const message = parseOrRefuse(messageSchema, parseJsonObject(body, EXAMPLE), 'The body');
  const text = message.text || message.content || '';
  const files = message.files ?? [];
  if (Buffer.byteLength(text) > MAX_TEXT_BYTES) throw tooLarge;
  if (!text.trim() && files.length === 0)
    throw new Refusal('bad_input', `The body has no text. Send one such as ${EXAMPLE}.`);

  const attachments = files.map(({ name, media_type, base64 }) => {
    const bytes = Buffer.from(base64, 'base64');
    return { name, mediaType: media_type, size: bytes.length, spool: spoolFile(services.layout, bytes) };
  });
  const { id, name, role, scope } = holderOfToken(services, token);
  const topic = message.topic ?? '';
  const acceptance = await services.inbox.accept({
    verb: 'message',
    chat: token.sender,
    folder: token.folder,
    from: { id, name, standing: { role, scope } },
    topic,
    text,
    key,
    attachments: attachments.length > 0 ? attachments : undefined,
  });
  if (acceptance.repeat) for (const { spool } of attachments) rmSync(join(services.layout.store, spool));
  const first =
    acceptance.repeat && acceptance.turnId ? await topicOfTurn(services, token, acceptance.turnId) : undefined;
  return { ...acceptance, topic: first ?? topic };
}

/** Undefined if the turn is not this link's. */
async function topicOfTurn({ store }: Services, token: Token, turnId: string): Promise<string | undefined> {
  const row = await store.db
    .selectFrom('inbox')
    .select(['chat', 'topic'])
    .where('turn_id', '=', turnId)
    .executeTakeFirst();
  return row?.chat === token.sender ? row.topic : undefined;
}

function turnJson(turnId: string | undefined, topic: string, outcome?: TurnOutcome): Record<string, unknown> {
  return { turn_id: turnId ?? null, status: 'pending', topic, ...outcome };
}

export function chatRoutes(app: Hono, services: Services): void {
  const limiter = new RateLimiter();
  const topicIn = (context: Context): string => parseOrRefuse(topicName, context.req.query('topic') ?? '', 'topic');

  function route(
    method: 'get' | 'post',
    path: string,
    handle: (token: Token, context: Context) => Promise<Response> | Response,
  ): void {
    app[method](`/chat/:token${path}`, async (context) => {
      const token = await findToken(services, 'chat', context.req.param('token') ?? '');
      if (!token)
        throw new Refusal('not_found', 'This chat link is unknown, expired or revoked. Ask its owner for a new one.');
      context.header('cache-control', 'no-store');
      return handle(token, context);
    });
  }

  function stream({ sender: chat, role }: Token, context: Context, topic: string, onlyTurn?: string): Response {
    const stillAllowed = async (): Promise<boolean> =>
      Boolean(await findToken(services, 'chat', context.req.param('token') ?? ''));
    return chatStream(services, context, { chat, topic, role, stillAllowed }, onlyTurn);
  }

  async function post(token: Token, context: Context): Promise<Response> {
    const wait = limiter.wait(token.id, services.config.setting(chatBlock)[`${token.role}_per_minute`]);
    // A repeat starts nothing, and its sender must be able to learn that the first one arrived.
    if (wait > 0 && !(await isRepeat(services, token, keyIn(context)))) {
      context.header('retry-after', String(wait));
      throw new Refusal('too_fast', `Too many messages. Wait ${wait} s, then send it again.`);
    }
    const { turnId, topic, repeat } = await accept(services, token, context);
    // With no turn, a person has taken the conversation over, and answers in its history.
    if (!turnId) return context.json(turnJson(undefined, topic));
    if (context.req.header('accept')?.startsWith('text/event-stream')) return stream(token, context, topic, turnId);
    const waits = !['0', 'false'].includes(context.req.query('wait') ?? '');
    if (waits) return context.json(turnJson(turnId, topic, await services.turns.outcome(turnId)));
    return context.json(turnJson(turnId, topic, repeat ? await storedOutcome(services.store.db, turnId) : undefined));
  }

  route('post', '/', post);
  route('post', '', post);
  route('get', '', (_, context) => context.redirect(`${context.req.param('token')}/`, 308));
  route('get', '/', (token, context) => chatPage(context, token.folder));
  route('get', '/history', async (token, context) =>
    context.json(await chatHistory(services, token, topicIn(context))),
  );
  route('get', '/events', (token, context) => stream(token, context, topicIn(context)));
  route('get', '/files/:id', (token, context) => chatFile(services, token, context.req.param('id') ?? ''));
  route('post', '/stop', async (token, context) => {
    const body = parseJsonObject(await readBody(context, MIB, token.folder), '{}');
    const { topic } = parseOrRefuse(messageSchema, body, 'The body');
    const stopped = services.turns.stop(
      ({ event }) => event.chat === token.sender && event.topic === (topic ?? ''),
      'Stopped.',
    );
    return context.json({ stopped });
  });
  route('get', '/:turn', async (token, context) => {
    const turnId = context.req.param('turn') ?? '';
    const topic = await topicOfTurn(services, token, turnId);
    if (topic === undefined)
      throw new Refusal('not_found', 'This link has no such turn. Use a turn_id that it gave you.');
    return context.json(turnJson(turnId, topic, await storedOutcome(services.store.db, turnId)));
  });
}

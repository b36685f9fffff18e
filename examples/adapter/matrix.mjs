// A whole channel adapter, for Matrix rooms without encryption. docs/reference/formats.md explains each call.
//
//   [channels.matrix]
//   command = ["node", "/path/to/matrix.mjs"]
//   secrets = ["MATRIX_TOKEN"]
//   server = "https://matrix.example.org"
import { createInterface } from 'node:readline';

const waiting = new Map();
let lastId = 0;
const write = (frame) => process.stdout.write(`${JSON.stringify(frame)}\n`);
const host = (method, params) =>
  new Promise((resolve, reject) => {
    waiting.set(++lastId, { resolve, reject });
    write({ id: lastId, method, params });
  });

createInterface(process.stdin)
  .on('close', () => process.exit())
  .on('line', async (line) => {
    const { id, method, params, result, error } = JSON.parse(line);
    if (method === 'send') return write({ id, ...(await send(params)) });
    if (error) waiting.get(id).reject(new Error(error.message));
    else waiting.get(id).resolve(result);
    waiting.delete(id);
  });

const capabilities = { format: 'plain', maxLength: 15_000, can: [], previewsLinks: true };
const { settings, checkOnly } = await host('hello', { protocol: 1, capabilities });

async function matrix(method, path, body) {
  const headers = { authorization: `Bearer ${process.env.MATRIX_TOKEN}`, 'content-type': 'application/json' };
  const request = { method, headers, body: JSON.stringify(body), signal: AbortSignal.timeout(90_000) };
  const response = await fetch(`${settings.server}/_matrix/client/v3${path}`, request);
  const answer = await response.json();
  if (response.status === 401) await host('status', { state: 'refused', detail: 'Matrix refuses the token.' });
  if (!response.ok) throw Object.assign(new Error(answer.error), { status: response.status, answer });
  return answer;
}

async function send({ room, key, text }) {
  try {
    // The key is the transaction id, so Matrix drops a repeat. An empty m.mentions pings nobody.
    const path = `/rooms/${encodeURIComponent(room)}/send/m.room.message/${encodeURIComponent(key)}`;
    const sent = await matrix('PUT', path, { msgtype: 'm.notice', body: text, 'm.mentions': {} });
    return { result: { messageId: sent.event_id } };
  } catch ({ status, answer, message }) {
    if (status === 429) return { result: { failed: message, retryAfterMs: answer.retry_after_ms ?? 5000 } };
    return status < 500 ? { result: { failed: message } } : { error: { code: 'unavailable', message } };
  }
}

async function take(room, { type, event_id, sender, content }) {
  if (type !== 'm.room.message' || sender === me || typeof content.body !== 'string') return;
  const { joined } = await matrix('GET', `/rooms/${encodeURIComponent(room)}/joined_members`);
  const direct = Object.keys(joined).length <= 2;
  await host('message', {
    room,
    key: event_id,
    from: { id: sender, name: joined[sender]?.display_name ?? sender, isBot: content.msgtype === 'm.notice' },
    text: content.body,
    mentioned: direct ? undefined : Boolean(content['m.mentions']?.user_ids?.includes(me)),
  });
}

const { user_id: me } = await matrix('GET', '/account/whoami');
let since = await host('recall', { key: 'cursor' });
if (!since && !checkOnly) {
  // The first sync holds old messages, which are not answered.
  since = (await matrix('GET', '/sync')).next_batch;
  await host('remember', { key: 'cursor', value: since });
}
await host('status', { state: 'up', detail: me });

while (!checkOnly) {
  const { rooms, next_batch } = await matrix('GET', `/sync?${new URLSearchParams({ since, timeout: 50_000 })}`);
  for (const room of Object.keys(rooms?.invite ?? {})) await matrix('POST', `/join/${encodeURIComponent(room)}`, {});
  for (const [room, { timeline }] of Object.entries(rooms?.join ?? {})) {
    for (const event of timeline?.events ?? []) await take(room, event);
  }
  // Only now, with the messages on disk, does the cursor move.
  since = next_batch;
  await host('remember', { key: 'cursor', value: since });
}

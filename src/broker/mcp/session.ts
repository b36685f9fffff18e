// One session with a server, for one question. It runs in authd, or in the server's sandbox.
import {
  Client,
  LOG_LEVEL_META_KEY,
  ProtocolError,
  ProtocolErrorCode,
  type RequestOptions,
  type Transport,
} from '@modelcontextprotocol/client';
import { messageOf } from '../../core/errors.ts';
import { unwrapMedia } from './media.ts';
import { ASKS, digestOfTool, type McpAnswer, type McpQuestion, type Relayed, secondsFor } from './tool.ts';

/** Updates that come closer together than this are told as one. */
const UPDATE_MS = 250;

const SESSIONLESS = { versionNegotiation: { mode: { pin: '2026-07-28' } } };

type Dialled = Transport & { terminateSession?(): Promise<void> };
type Relay = (message: Relayed) => Promise<unknown>;

async function callTool(
  client: Client,
  { tool, arguments: given, whole }: NonNullable<McpQuestion['call']>,
  options: RequestOptions,
  _meta?: Record<string, unknown>,
): Promise<McpAnswer> {
  const { content, structuredContent, isError } = await client.callTool(
    { name: tool, arguments: given, _meta },
    options,
  );
  const parts = content.map((part) => {
    if (part.type === 'text') return part.text;
    if (part.type === 'resource_link') return part.uri;
    return part.type === 'resource' && 'text' in part.resource ? part.resource.text : `[${part.type}, left out]`;
  });
  const text = parts.join('\n') || JSON.stringify(structuredContent ?? null);
  const result = whole ? { content: unwrapMedia(content), structuredContent, isError } : undefined;
  return { text: isError ? `The tool failed: ${text}` : text, isError, result };
}

async function read(
  client: Client,
  request: NonNullable<McpQuestion['read']>,
  options: RequestOptions,
): Promise<McpAnswer> {
  try {
    return { result: unwrapMedia(await client.request(request, options)) };
  } catch (error) {
    if (!(error instanceof ProtocolError)) throw error;
    return { refused: { code: error.code, message: error.message } };
  }
}

/** Resolves when the subscriber has hung up, or the server no longer knows this session. */
function follow(client: Client, relay: Relay, hungUp: Promise<unknown>): Promise<unknown> {
  let due: NodeJS.Timeout | undefined;
  client.setNotificationHandler('notifications/resources/updated', () => {
    if (due) return;
    due = setTimeout(() => {
      due = undefined;
      relay({ kind: 'updated' }).catch(() => undefined);
    }, UPDATE_MS);
  });
  const lost = new Promise((resolve) => {
    let checking = false;
    client.onerror = () => {
      if (checking) return;
      checking = true;
      client.ping().then(() => {
        checking = false;
      }, resolve);
    };
  });
  return Promise.race([hungUp, lost.then(() => relay({ kind: 'lost' }))]).catch(() => undefined);
}

/** How a server that has dropped the revisions of 2025 answers their handshake. */
const refusesRevision = (error: unknown): boolean =>
  error instanceof ProtocolError
    ? error.code === ProtocolErrorCode.UnsupportedProtocolVersion
    : messageOf(error) === 'HTTP 400';

async function converse(
  transport: Dialled,
  question: McpQuestion,
  relay: Relay,
  stop: AbortController,
  revision?: typeof SESSIONLESS,
): Promise<McpAnswer & { wantsLater?: boolean }> {
  const { call, read: request, relay: { asks = [] } = {} } = question;
  const capabilities = Object.fromEntries(asks.map((ask) => [ask, {}]));
  const client = new Client({ name: 'formicary', version: '1' }, { capabilities, ...revision });
  const waiting: RequestOptions = { timeout: secondsFor({}) * 1000, signal: stop.signal };
  let told: Promise<unknown> = Promise.resolve();
  const tell = (message: Relayed): void => {
    told = relay(message).catch(() => undefined);
  };
  const abort = (): void => stop.abort('the client cancelled the call');
  const hungUp = question.relay && relay({ kind: 'hold' }).then(abort, abort);
  for (const ask of asks)
    client.setRequestHandler(ASKS[ask], ({ params }) => relay({ kind: ask, params: unwrapMedia(params) }) as never);
  async function close(): Promise<void> {
    // A server that keeps sessions would otherwise keep one for each call. One that does not answer is not waited for.
    const patience = new Promise((resolve) => setTimeout(resolve, 2000).unref());
    await Promise.race([transport.terminateSession?.().catch(() => undefined), patience]);
    await client.close().catch(() => undefined);
  }

  let [connected, wasSent, staysOpen] = [false, false, false];
  try {
    await client.connect(transport, waiting);
    connected = true;
    if (request) {
      const following = hungUp && request.method === 'resources/subscribe' && follow(client, relay, hungUp);
      const answer = await read(client, request, waiting);
      if (following && answer.result) {
        staysOpen = true;
        void following.then(close);
      }
      return answer;
    }
    if (!call && !client.getServerCapabilities()?.tools) return { tools: [] };
    const { tools } = await client.listTools(undefined, waiting);
    if (!call) return { tools };
    const named = tools.filter(({ name }) => name === call.tool);
    if (named.length === 0 || named.some((tool) => digestOfTool(tool) !== call.digest)) return { changed: true };
    const calling = { ...waiting, timeout: secondsFor(question) * 1000 };
    if (hungUp) {
      client.setNotificationHandler('notifications/message', ({ params }) => tell({ kind: 'log', params }));
      calling.onprogress = (params) => tell({ kind: 'progress', params });
      // The outside client's own level filters them later.
      if (!revision && client.getServerCapabilities()?.logging)
        await client.setLoggingLevel('debug', waiting).catch(() => undefined);
    }
    stop.signal.throwIfAborted();
    wasSent = true;
    return await callTool(client, call, calling, revision && hungUp && { [LOG_LEVEL_META_KEY]: 'debug' });
  } catch (error) {
    return { problem: messageOf(error), wasSent, wantsLater: !connected && refusesRevision(error) };
  } finally {
    await told;
    if (!staysOpen) await close();
  }
}

/** Never throws. `relay` leads to the outside client that waits for the answer, if the question says that one does. */
export async function askServer(
  dial: () => Dialled,
  question: McpQuestion,
  relay: Relay,
  stop = new AbortController(),
): Promise<McpAnswer> {
  const first = await converse(dial(), question, relay, stop);
  if (!first.wantsLater) return first;
  const second = await converse(dial(), question, relay, stop, SESSIONLESS);
  return second.problem && !second.wasSent ? { problem: `${first.problem}; then ${second.problem}` } : second;
}

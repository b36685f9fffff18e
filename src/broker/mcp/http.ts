// Runs in authd, which adds the server's token to each request.
import { Readable } from 'node:stream';
import { type FetchLike, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { Refusal } from '../../core/errors.ts';
import { networkCause, send } from '../../core/http.ts';
import type { Peer } from '../../core/rpc.ts';
import type { OutsideCall } from '../outside/delegation.ts';
import { publicOnly } from '../outside/public-only.ts';
import { mapKeysAndStrings } from '../scrub/replacer.ts';
import { scrubberFor } from '../scrub/scrubber.ts';
import type { Vault } from '../vault/vault.ts';
import { tokenOf } from './server.ts';
import { askServer } from './session.ts';
import { type McpAnswer, type McpQuestion, relayMessage } from './tool.ts';

const MAX_ANSWER_BYTES = 4 * 1024 * 1024;

type HttpQuestion = McpQuestion & { server: string; url: string; internal?: boolean };

/** The client would wait out its time for the rest of a stream that has broken, so `broken` tells the session. */
async function* limited(body: AsyncIterable<Buffer>, broken?: AbortController): AsyncIterable<Buffer> {
  let size = 0;
  try {
    for await (const chunk of body) {
      size += chunk.length;
      if (size > MAX_ANSWER_BYTES) throw new Error('its answer is larger than 4 MiB');
      yield chunk;
    }
  } catch (error) {
    broken?.abort(networkCause(error));
    throw error;
  }
}

/** Whatever address the client asks for, only the server's own is dialled, and no redirect is followed. */
function fetchFrom(
  url: URL,
  credential: Record<string, string>,
  { internal, relay, read }: HttpQuestion,
  broken: AbortController,
): FetchLike {
  const lookup = internal ? undefined : publicOnly(url);
  return async (_, { method = 'GET', headers, body, signal } = {}) => {
    const all = { ...Object.fromEntries(new Headers(headers)), ...credential };
    // The server's own stream is of use only to an outside client. With no session, it may carry what is meant for others.
    const listens = read ? read.method === 'resources/subscribe' : relay && all['mcp-session-id'];
    if (method === 'GET' && !listens) return new Response(null, { status: 405 });
    const sending = { method, headers: all, body: String(body ?? ''), signal: signal ?? undefined, lookup };
    const answer = await send(url, { ...sending, agent: false }).catch((error) => {
      throw new Error(networkCause(error));
    });
    const status = answer.statusCode ?? 502;
    if (status >= 300) {
      answer.destroy();
      if (method === 'GET' && status === 405) return new Response(null, { status });
      throw new Error(status === 401 || status === 403 ? `it refused the token (HTTP ${status})` : `HTTP ${status}`);
    }
    const stream =
      status === 204
        ? null
        : (Readable.toWeb(Readable.from(limited(answer, method === 'POST' ? broken : undefined))) as ReadableStream);
    const passed = ['content-type', 'mcp-session-id'].filter((name) => answer.headers[name]);
    return new Response(stream, {
      status,
      headers: Object.fromEntries(passed.map((name) => [name, String(answer.headers[name])])),
    });
  };
}

export async function askOverHttp(vault: Vault, routd: Peer, { folder, input }: OutsideCall): Promise<McpAnswer> {
  const question = input as unknown as HttpQuestion;
  const { server, url, relay } = question;
  const token = vault.get(tokenOf(folder, server));
  if (token && !token.binding.urls?.includes(url)) {
    throw new Refusal('denied', `The token of ${server} was entered for another address. Add the server again.`);
  }
  const header = token?.binding.as?.split(':')[1]?.toLowerCase();
  const credential = token && (header ? { [header]: token.value } : { authorization: `Bearer ${token.value}` });
  const broken = new AbortController();
  const fetch = fetchFrom(new URL(url), credential ?? {}, question, broken);
  return askServer(
    () => new StreamableHTTPClientTransport(new URL(url), { fetch }),
    question,
    async (said) => {
      const message = {
        ...said,
        params: mapKeysAndStrings(said.params, (text) => scrubberFor(vault, folder).replace(text)),
      };
      return relay && routd.call(relayMessage, { id: relay.id, message });
    },
    broken,
  );
}

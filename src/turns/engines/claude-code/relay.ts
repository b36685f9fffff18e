// Claude Code's only way to a model: a socket of this turn's own, which needs no key and passes on only whole answers.
import { createServer, type IncomingMessage, type Server } from 'node:http';
import { messageOf } from '../../../core/errors.ts';
import { parseModelObject } from '../../../core/json.ts';
import { listenAt } from '../../../core/sockets.ts';
import type { ClaudeRequest } from './messages.ts';

const MAX_REQUEST_BYTES = 32 * 1024 * 1024;

/** Resolves with the stream to send back. What it throws is sent as a refusal. */
export type RelayHandler = (request: ClaudeRequest, betas: string | undefined) => Promise<string>;

async function readRequest(incoming: IncomingMessage): Promise<ClaudeRequest> {
  if (incoming.url?.split('?')[0] !== '/v1/messages') throw new Error('Only /v1/messages is served here.');
  if (!(Number(incoming.headers['content-length']) <= MAX_REQUEST_BYTES)) throw new Error('The request is too large.');
  const request = parseModelObject<ClaudeRequest>(Buffer.concat(await incoming.toArray()).toString());
  if (!Array.isArray(request?.messages) || !request.tools?.length) throw new Error("Only the turn's own steps pass.");
  return request;
}

export async function openRelay(path: string, handler: RelayHandler): Promise<Server> {
  const server = createServer(async (incoming, response) => {
    try {
      const stream = await handler(await readRequest(incoming), incoming.headers['anthropic-beta']?.toString());
      response.writeHead(200, { 'content-type': 'text/event-stream' }).end(stream);
    } catch (cause) {
      const error = { type: 'invalid_request_error', message: messageOf(cause) };
      response.writeHead(400, { 'content-type': 'application/json' }).end(JSON.stringify({ type: 'error', error }));
    }
  });
  server.maxConnections = 8;
  await listenAt(server, path);
  return server;
}

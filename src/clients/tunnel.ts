// The instance's end of a stdio client: a WebSocket that carries one JSON-RPC message in each frame.

import type { IncomingMessage } from 'node:http';
import { createInterface } from 'node:readline';
import { type Duplex, PassThrough } from 'node:stream';
import { WebSocketServer } from 'ws';
import { messageOf, toRefusal } from '../core/errors.ts';
import { requireModestJson } from '../core/json.ts';
import { MIB } from '../events/body.ts';
import type { Services } from '../instance/services.ts';
import { bearerIn, tokenAccess } from './access.ts';
import { RECHECK_MS } from './recheck.ts';

const MAX_MESSAGE_BYTES = 16 * MIB;
const MAX_UNREAD_BYTES = 64 * MIB;

export async function openTunnel(
  protocol: 'acp' | 'mcp',
  request: IncomingMessage,
  socket: Duplex,
  head: Buffer,
  services: Services,
): Promise<void> {
  const authenticate = tokenAccess(services, protocol, bearerIn(request.headers.authorization));
  try {
    await authenticate();
  } catch (error) {
    const { code, message } = toRefusal(error);
    const body = JSON.stringify({ error: { code, message } });
    const status = code === 'unauthenticated' ? '401 Unauthorized' : '404 Not Found';
    socket.end(`HTTP/1.1 ${status}\r\nconnection: close\r\ncontent-length: ${Buffer.byteLength(body)}\r\n\r\n${body}`);
    return;
  }
  const { ant, server } = Object.fromEntries(new URL(request.url ?? '', 'http://host').searchParams);
  const serve =
    protocol === 'acp' ? (await import('../acp/agent.ts')).serveAcp : (await import('../mcp/lines.ts')).serveMcpLines;
  new WebSocketServer({ noServer: true, maxPayload: MAX_MESSAGE_BYTES }).handleUpgrade(
    request,
    socket,
    head,
    (peer) => {
      const [input, output] = [new PassThrough(), new PassThrough()];
      peer.on('message', (message) => {
        const text = String(message);
        try {
          requireModestJson(text, 'A message');
          // In JSON a line break can only be white space.
          input.write(`${text.replace(/[\r\n]+/g, ' ')}\n`);
        } catch (error) {
          peer.close(1008, messageOf(error));
        }
      });
      createInterface({ input: output }).on('line', (line) =>
        peer.bufferedAmount > MAX_UNREAD_BYTES ? peer.terminate() : peer.send(line),
      );
      // The ping keeps a proxy from closing a quiet connection.
      const recheck = (): Promise<void> =>
        authenticate().then(
          () => peer.ping(),
          () => peer.close(1008, 'The token was revoked, or the adapter was switched off.'),
        );
      const timer = setInterval(recheck, RECHECK_MS);
      // The library closes with a code that says why, which hanging up at once would lose.
      peer.on('error', () => undefined);
      peer.once('close', () => {
        clearInterval(timer);
        input.end();
      });
      void serve({ services, authenticate, ant, server, input, output });
    },
  );
}

// A cap on open connections that silent ones cannot use to lock everyone out: at the cap, one of them makes room.
import type { Server, ServerResponse } from 'node:http';
import type { Duplex } from 'node:stream';

const REFUSAL = JSON.stringify({
  error: { code: 'unavailable', message: 'Too many connections are open. Try again, or raise http.max_connections.' },
});
const FULL = `HTTP/1.1 503 Service Unavailable\r\nconnection: close\r\nretry-after: 1\r\ncontent-type: application/json\r\ncontent-length: ${REFUSAL.length}\r\n\r\n${REFUSAL}`;

/** The latest response on a connection, if there has been one. */
type Use = ServerResponse | 'upgraded' | undefined;

function isBeingServed(socket: Duplex, use: Use): boolean {
  if (use === 'upgraded') return !socket.writableEnded;
  return Boolean(use?.req.complete && !use.writableFinished);
}

export function limitConnections(server: Server, limit: () => number): void {
  /** The one that has waited longest since its last request began comes first. */
  const open = new Map<Duplex, Use>();
  const note = (socket: Duplex, use: Use): unknown => open.delete(socket) && open.set(socket, use);

  function makeRoom(): boolean {
    for (const [socket, use] of open) {
      if (isBeingServed(socket, use)) continue;
      socket.destroy();
      return open.delete(socket);
    }
    return false;
  }

  server.on('request', (request, response) => note(request.socket, response));
  server.prependListener('upgrade', (_, socket) => note(socket, 'upgraded'));
  server.on('connection', (socket) => {
    // One whose offer of an upgrade was declined comes a second time.
    if (note(socket, undefined)) return;
    if (open.size >= limit() && !makeRoom()) return void socket.end(FULL, () => socket.destroy());
    open.set(socket, undefined);
    socket.once('close', () => open.delete(socket));
  });
}

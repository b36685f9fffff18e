import { createServer, type IncomingMessage, type Server } from 'node:http';
import type { Duplex } from 'node:stream';
import { getRequestListener } from '@hono/node-server';
import { Hono } from 'hono';
import { errorCode, Refusal } from '../core/errors.ts';
import { controlSocket, SETTINGS_FILE } from '../core/layout.ts';
import { listenAt } from '../core/sockets.ts';
import { OPERATOR_CALLER } from '../gate/caller.ts';
import type { Services } from '../instance/services.ts';
import { httpBlock } from '../instance/settings.ts';
import { chatRoutes } from './chat.ts';
import { limitConnections } from './connections.ts';
import { answerError } from './errors.ts';
import { bearerCaller, restRoutes } from './rest.ts';
import { terminalRoute } from './terminal.ts';

function newApp({ log }: Services): Hono {
  return new Hono()
    .onError((error, context) => {
      if (!(error instanceof Refusal)) log.error({ err: error }, 'a request failed');
      return answerError(error, context);
    })
    .notFound((context) => answerError(new Refusal('not_found', 'There is nothing at this address.'), context));
}

function portProblem(error: unknown, host: string, port: number, fix: string): Refusal {
  const causes: Record<string, string> = {
    EADDRINUSE: `Port ${port} is already in use. Stop what uses it, or ${fix}.`,
    EACCES: `This user may not listen on port ${port}. For one above 1023, ${fix}.`,
  };
  return new Refusal(
    'unavailable',
    causes[errorCode(error) ?? ''] ??
      `Cannot listen on ${host}:${port} (${errorCode(error)}). Check host in ${SETTINGS_FILE}.`,
  );
}

/** Offers each WebSocket request to the features. Gives the sockets that they took, which the server no longer tracks. */
function serveUpgrades(server: Server, services: Services): Set<Duplex> {
  const taken = new Set<Duplex>();
  server.on('upgrade', async (request, socket, head) => {
    socket.on('error', () => socket.destroy());
    if (request.headers.upgrade?.toLowerCase() !== 'websocket')
      return serveWithoutUpgrade(server, request, socket, head);
    socket.once('close', () => taken.delete(socket));
    taken.add(socket);
    for (const feature of services.features)
      if (await feature.upgrade?.(request, socket, head, services).catch(() => false)) return;
    socket.end('HTTP/1.1 403 Forbidden\r\nconnection: close\r\ncontent-length: 0\r\n\r\n');
  });
  return taken;
}

/** Java and `curl --http2` offer h2c with any request. Node has taken it for an upgrade, so it is put back without the offer. */
function serveWithoutUpgrade(
  server: Server,
  { method, url, rawHeaders }: IncomingMessage,
  socket: Duplex,
  head: Buffer,
): void {
  const headers = rawHeaders.flatMap((name, index) =>
    index % 2 === 0 && !/^upgrade$/i.test(name) ? [`${name}: ${rawHeaders[index + 1]}\r\n`] : [],
  );
  socket.unshift(Buffer.concat([Buffer.from(`${method} ${url} HTTP/1.1\r\n${headers.join('')}\r\n`, 'latin1'), head]));
  server.emit('connection', socket);
}

/** The instance's two servers, not yet listening. The public one answers once it `hasStarted`. */
export function httpServers(
  services: Services,
  hasStarted: () => boolean,
): { site: Server; control: Server; close(): void } {
  const site = newApp(services);
  const control = newApp(services);
  site.use(async (context, next) =>
    hasStarted()
      ? next()
      : answerError(new Refusal('unavailable', 'Formicary is starting. Try again in a moment.'), context),
  );
  for (const feature of services.features)
    for (const handler of feature.middleware?.(services) ?? []) site.use(handler);
  site.get('/healthz', (context) => {
    const ok = services.runed.pid !== undefined && services.authd.pid !== undefined;
    return context.json({ ok }, ok ? 200 : 503);
  });
  chatRoutes(site, services);
  restRoutes(site, services, (context) => bearerCaller(services, context));
  terminalRoute(control, services);
  restRoutes(control, services, async () => OPERATOR_CALLER);
  for (const feature of services.features) feature.routes?.(site, services);

  const [siteServer, controlServer] = [site, control].map((app) =>
    createServer({ keepAliveTimeout: 65_000 }, getRequestListener(app.fetch)),
  ) as [Server, Server];
  limitConnections(siteServer, () => services.config.setting(httpBlock).max_connections);
  const upgraded = serveUpgrades(siteServer, services);
  const close = (): void => {
    for (const socket of upgraded) socket.destroy();
    for (const server of [siteServer, controlServer]) server.close().closeAllConnections();
  };
  return { site: siteServer, control: controlServer, close };
}

/** Takes the port, runs `start`, and only then answers. Gives the function that closes both listeners. */
export async function serveHttp(
  services: Services,
  opensPort: boolean,
  start: () => Promise<void>,
): Promise<() => void> {
  let started = false;
  const { site: siteServer, control: controlServer, close } = httpServers(services, () => started);
  const { host, port } = services.config.setting(httpBlock);
  try {
    await new Promise<void>((resolve, reject) => {
      if (!opensPort) return resolve();
      const fix = `set another port in ${services.layout.path(SETTINGS_FILE)}`;
      siteServer
        .once('error', (error) => reject(portProblem(error, host, port, fix)))
        .listen({ port, host, backlog: 2048 }, resolve);
    });
    await start();
    await listenAt(controlServer, controlSocket(services.layout));
    started = true;
    return close;
  } catch (error) {
    close();
    throw error;
  }
}

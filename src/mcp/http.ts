// Streamable HTTP. Clients of the 2025 revisions get a session, which holds their log level and lets them cancel a
// call. Later revisions have none.

import {
  createMcpHandler,
  isLegacyRequest,
  localhostAllowedHostnames,
  type Server,
  WebStandardStreamableHTTPServerTransport as SessionTransport,
  validateHostHeader,
  validateOriginHeader,
} from '@modelcontextprotocol/server';
import type { Context } from 'hono';
import { bearerIn, tokenAccess } from '../clients/access.ts';
import { Refusal } from '../core/errors.ts';
import { newSecret } from '../core/ids.ts';
import { requireModestJson } from '../core/json.ts';
import { MIB, readBody } from '../events/body.ts';
import type { Services } from '../instance/services.ts';
import { outsideServer } from './outside-server.ts';
import type { Visit } from './visit.ts';

const MAX_BODY_BYTES = 16 * MIB;
const MAX_SESSIONS_PER_TOKEN = 64;
const IDLE_MS = 3600_000;

type Sessions = Map<string, { transport: SessionTransport; idle: NodeJS.Timeout }>;

/** By token, so that a session's id is of no use to another. The one that was used last comes last. */
const sessionTables = (): Map<string, Sessions> => new Map();

/** Against DNS rebinding: a page under another name must not reach this server, even with a token. */
function checkNames({ config }: Services, context: Context): void {
  const ours = [...localhostAllowedHostnames(), new URL(config.publicUrl()).hostname];
  const [host, origin] = [context.req.header('host'), context.req.header('origin')];
  if (!validateHostHeader(host, ours).ok || !validateOriginHeader(origin, ours).ok)
    throw new Refusal(
      'denied',
      "The Host or Origin header is not this server's. Set public_url under [http] to its address.",
    );
}

async function openSession(server: Server, sessions: Sessions): Promise<SessionTransport> {
  const transport = new SessionTransport({
    sessionIdGenerator: newSecret,
    maxRequestBodySize: MAX_BODY_BYTES,
    onsessioninitialized(id) {
      if (sessions.size >= MAX_SESSIONS_PER_TOKEN) void sessions.values().next().value?.transport.close();
      const idle = setTimeout(() => transport.close(), IDLE_MS).unref();
      sessions.set(id, { transport, idle });
      const { onclose } = server;
      server.onclose = () => {
        onclose?.();
        clearTimeout(idle);
        sessions.delete(id);
      };
    },
  });
  await server.connect(transport);
  return transport;
}

export async function serveMcpHttp(services: Services, context: Context): Promise<Response> {
  const { method, url, raw } = context.req;
  const secret = context.req.param('token') ?? bearerIn(context.req.header('authorization'));
  const authenticate = tokenAccess(services, 'mcp', secret);
  const { sender, folder } = await authenticate().catch((error: unknown) => {
    context.header('www-authenticate', 'Bearer');
    throw error;
  });
  checkNames(services, context);
  const body = method === 'POST' ? await readBody(context, MAX_BODY_BYTES, folder) : undefined;
  requireModestJson(String(body ?? ''), 'The body');
  const request = new Request(url, { method, headers: [...raw.headers], body, signal: raw.signal });
  const limit = { maxRequestBodySize: MAX_BODY_BYTES };
  const serverOf = (era: Visit['era']): Server =>
    outsideServer({ services, authenticate, era }, context.req.query('server'));
  if (!(await isLegacyRequest(request, undefined, limit)))
    return createMcpHandler(() => serverOf('modern'), { ...limit, legacy: 'reject' }).fetch(request);

  const tables = services.use(sessionTables);
  const sessions: Sessions = tables.get(sender.id) ?? new Map();
  tables.set(sender.id, sessions);
  const id = context.req.header('mcp-session-id');
  if (!id) return (await openSession(serverOf('legacy'), sessions)).handleRequest(request);
  const session = sessions.get(id);
  if (!session) throw new Refusal('not_found', 'This session has ended. Start a new one with initialize.');
  sessions.delete(id);
  sessions.set(id, session);
  session.idle.refresh();
  return session.transport.handleRequest(request);
}

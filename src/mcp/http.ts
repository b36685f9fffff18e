// Streamable HTTP. Clients of the 2025 revisions get a session. Later revisions have none.

import {
  createMcpHandler,
  isLegacyRequest,
  localhostAllowedHostnames,
  type Server,
  validateHostHeader,
  validateOriginHeader,
} from '@modelcontextprotocol/server';
import type { Context } from 'hono';
import { bearerIn, tokenAccess } from '../clients/access.ts';
import { hangUpIfRevoked } from '../clients/recheck.ts';
import { Refusal } from '../core/errors.ts';
import { requireModestJson } from '../core/json.ts';
import { MIB, readBody } from '../events/body.ts';
import type { Services } from '../instance/services.ts';
import { outsideServer } from './outside-server.ts';
import { Session, type Sessions, sessionEnded } from './sessions.ts';

const MAX_BODY_BYTES = 16 * MIB;

const sessionsByToken = (): Map<string, Sessions> => new Map();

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
  const upstream = context.req.query('server');
  if (!(await isLegacyRequest(request, undefined, limit))) {
    hangUpIfRevoked(context.env.outgoing, authenticate);
    const serverOf = (): Server => outsideServer({ services, authenticate, era: 'modern' }, upstream);
    return createMcpHandler(serverOf, { ...limit, legacy: 'reject' }).fetch(request);
  }

  const tables = services.use(sessionsByToken);
  const sessions: Sessions = tables.get(sender.id) ?? new Map();
  tables.set(sender.id, sessions);
  const id = context.req.header('mcp-session-id');
  const session = id ? sessions.get(id) : new Session(sessions, authenticate, MAX_BODY_BYTES);
  if (!session) throw sessionEnded();
  if (!id) await session.connect((authenticate) => outsideServer({ services, authenticate, era: 'legacy' }, upstream));
  return session.answer(request, context.env.outgoing);
}

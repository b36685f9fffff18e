// /daemons/NAME/… reaches a service of the operator's, for a caller whom the gate has let through.

import type { Context, Hono } from 'hono';
import * as z from 'zod';
import { Refusal } from '../../core/errors.ts';
import { isWithin } from '../../core/folder.ts';
import { startOfBody } from '../../core/http.ts';
import { roleIn } from '../../core/roles.ts';
import { shorten } from '../../core/text.ts';
import { MIB, readBody } from '../../events/body.ts';
import { defineAction } from '../../gate/action.ts';
import type { Caller } from '../../gate/caller.ts';
import type { Services } from '../../instance/services.ts';
import { daemonsBlock } from '../../routing/daemons.ts';
import { identityHeaders, identityKey } from '../../routing/identity.ts';
import { bearerCaller } from '../rest.ts';
import { requireSession } from './sign-in/session.ts';

const TIMEOUT_MS = 30_000;
/** Only these pass, so no forged identity, cookie or token reaches the service, and it sets no cookie here. */
const REQUEST_HEADERS = ['accept', 'accept-language', 'content-type', 'idempotency-key', 'if-match', 'if-none-match'];
const RESPONSE_HEADERS = ['content-type', 'content-disposition', 'etag', 'location', 'retry-after'];

const request = z.strictObject({
  daemon: z.string().max(80).describe('The NAME of [daemons.NAME]'),
  path: z.string().max(2000).default('').describe("Below the service's URL, with any query"),
  method: z.enum(['GET', 'HEAD', 'POST', 'PUT', 'PATCH', 'DELETE']).default('GET'),
  body: z.string().optional().describe('JSON'),
});

/** From above it takes a role that holds there, and a member of the root is only a guest in a world. */
const mayEnter = ({ folder, sender }: Caller, openTo: string): boolean =>
  isWithin(folder, openTo) || (isWithin(openTo, folder) && roleIn(sender, openTo) !== 'guest');

async function forward(
  services: Services,
  caller: Caller,
  { daemon, path = '', method = 'GET' }: { daemon: string; path?: string; method?: string },
  headers: Record<string, string>,
  body: Buffer,
): Promise<Response> {
  const service = new Map(Object.entries(services.config.setting(daemonsBlock))).get(daemon);
  if (!service?.open_to || !mayEnter(caller, service.open_to))
    throw new Refusal(
      'not_found',
      `No service ${daemon} is open to ${caller.folder}. The operator sets open_to in its block.`,
    );
  const base = new URL(service.url.replace(/\/?$/, '/'));
  const url = new URL(`./${path}`, base);
  if (!url.href.startsWith(base.href) || /%2f|%5c/i.test(url.pathname))
    throw new Refusal('bad_input', "That path leaves the service's address. Remove its dots and encoded slashes.");
  const sent = ['GET', 'HEAD'].includes(method) ? undefined : new Uint8Array(body);
  const identity = await identityHeaders(services, caller.sender, { daemon, method, url, body: sent ?? '' });
  const options = { method, body: sent, redirect: 'manual', signal: AbortSignal.timeout(TIMEOUT_MS) } as const;
  return fetch(url, { ...options, headers: { ...headers, ...identity } }).catch(() => {
    throw new Refusal('unavailable', `The service ${daemon} does not answer. Check that it runs.`);
  });
}

export const callDaemon = defineAction({
  name: 'call_daemon',
  description: "Send an HTTP request to one of the operator's services, with signed headers that say who you are.",
  input: request,
  tier: 'none',
  role: 'member',
  effect: 'write',
  peopleOnly: true,
  secretFields: ['body', 'path'],
  cli: { command: 'daemon call', args: ['daemon', 'path'], stdin: 'body' },
  footprint: ({ daemon }, { folder }) => [{ folder, resource: `daemon:${daemon}`, access: 'read' }],
  prose: ({ daemon, method }) => `sent a ${method} request to the service ${daemon}`,
  async handler(input, { services, caller }) {
    const headers = { 'content-type': 'application/json' };
    const response = await forward(services, caller, input, headers, Buffer.from(input.body ?? ''));
    return { status: response.status, body: shorten(await startOfBody(response), MIB) };
  },
});

function pick(names: string[], get: (name: string) => string | null | undefined): Record<string, string> {
  return Object.fromEntries(names.map((name) => [name, get(name)]).filter(([, value]) => value));
}

async function relay(services: Services, context: Context): Promise<Response> {
  const { req } = context;
  const caller = req.header('authorization')
    ? await bearerCaller(services, context)
    : (await requireSession(services, context)).caller;
  const { pathname, search } = new URL(req.url);
  const [, , daemon = '', ...rest] = pathname.split('/');
  const input = { daemon, path: rest.join('/') + search, method: req.method };
  const body = await readBody(context, 16 * MIB, caller.folder);
  const send = (): Promise<Response> =>
    forward(
      services,
      caller,
      input,
      pick(REQUEST_HEADERS, (name) => req.header(name)),
      body,
    );
  const answer = (await services.gate.callWith(caller, 'call_daemon', input, send)) as Response;
  const headers = {
    ...pick(RESPONSE_HEADERS, (name) => answer.headers.get(name)),
    // Its pages share the dashboard's address, and must not share its origin.
    'content-security-policy': "sandbox allow-scripts allow-downloads; frame-ancestors 'none'",
    'x-content-type-options': 'nosniff',
    'cache-control': 'no-store',
  };
  return new Response(answer.body, { status: answer.status, headers });
}

export function proxyRoutes(app: Hono, services: Services): void {
  app.all('/daemons/:name/*', (context) => relay(services, context));
  app.get('/.well-known/jwks.json', async (context) =>
    context.json({ keys: [{ ...(await services.authd.call(identityKey, null)), alg: 'EdDSA', use: 'sig' }] }),
  );
}

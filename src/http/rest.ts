// REST and its OpenAPI description, both derived from the action table.
import type { Context, Hono } from 'hono';
import { Refusal } from '../core/errors.ts';
import { RateLimiter } from '../core/rate-limit.ts';
import { VERSION } from '../core/version.ts';
import { MIB, parseJsonObject, readBody } from '../events/body.ts';
import { type Action, Pending } from '../gate/action.ts';
import type { Caller } from '../gate/caller.ts';
import { offerOf } from '../gate/offer.ts';
import { apiCaller } from '../gate/tokens.ts';
import { warningsOf } from '../instance/broken-file.ts';
import type { Services } from '../instance/services.ts';
import { httpBlock } from '../instance/settings.ts';

const limiter = (): RateLimiter => new RateLimiter();
const json = (schema: unknown): unknown => ({ 'application/json': { schema } });

function operationOf(action: Action): unknown {
  return {
    operationId: action.name,
    description: `${action.description} Needs the role ${action.role}.`,
    tags: action.cli.command.split(' ', 1),
    requestBody: { content: json(offerOf(action).inputSchema) },
    responses: {
      200: {
        description: 'The action ran.',
        content: json({
          type: 'object',
          properties: { result: {}, warnings: { type: 'array', items: { type: 'string' } } },
        }),
      },
      202: { description: 'The outcome will arrive as an event.' },
      default: { description: 'Refused or failed.', content: json({ $ref: '#/components/schemas/Error' }) },
    },
  };
}

function openApi({ gate, config }: Services): Record<string, unknown> {
  const error = {
    type: 'object',
    required: ['code', 'message'],
    properties: { code: { type: 'string' }, message: { type: 'string' } },
  };
  return {
    openapi: '3.1.0',
    info: { title: 'Formicary', version: VERSION },
    servers: [{ url: config.publicUrl() }],
    security: [{ token: [] }],
    paths: Object.fromEntries(
      [...gate.actions.values()].map((action) => [`/api/actions/${action.name}`, { post: operationOf(action) }]),
    ),
    components: {
      securitySchemes: { token: { type: 'http', scheme: 'bearer' } },
      schemas: { Error: { type: 'object', required: ['error'], properties: { error } } },
    },
  };
}

export async function bearerCaller(services: Services, context: Context): Promise<Caller> {
  const secret = /^Bearer\s+(\S+)$/i.exec(context.req.header('authorization') ?? '')?.[1];
  const caller = await apiCaller(services, secret);
  if (!caller) {
    context.header('www-authenticate', 'Bearer');
    throw new Refusal(
      'unauthenticated',
      'Send a valid API token as "Authorization: Bearer TOKEN". Get one with: formicary token NAME issue api FOLDER',
    );
  }
  const wait = services.use(limiter).wait(caller.sender.id, services.config.setting(httpBlock).calls_per_minute);
  if (wait > 0) {
    context.header('retry-after', String(wait));
    throw new Refusal('too_fast', `Too many calls with this token. Wait ${wait} s, or raise http.calls_per_minute.`);
  }
  return caller;
}

export function restRoutes(app: Hono, services: Services, authenticate: (context: Context) => Promise<Caller>): void {
  app.get('/api/openapi.json', (context) => context.json(openApi(services)));
  app.post('/api/actions/:name', async (context) => {
    const caller = await authenticate(context);
    const input = parseJsonObject(await readBody(context, 16 * MIB, caller.folder), '{"folder": "corp/sales"}');
    const name = context.req.param('name');
    const result = await services.gate.call(caller, name, input);
    const warnings = warningsOf(services, caller, name);
    context.header('cache-control', 'no-store');
    return context.json(
      { result: result ?? null, ...(warnings.length > 0 && { warnings }) },
      result instanceof Pending ? 202 : 200,
    );
  });
}

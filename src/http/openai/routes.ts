// The part of OpenAI's API that a chat client needs, with each ant as a model.
import type { Context } from 'hono';
import { bearerIn, tokenAccess } from '../../clients/access.ts';
import { antsOf } from '../../clients/ask.ts';
import { hangUpIfRevoked } from '../../clients/recheck.ts';
import { Refusal } from '../../core/errors.ts';
import { worldOf } from '../../core/folder.ts';
import { parseOrRefuse } from '../../core/issues.ts';
import { oneLine } from '../../core/text.ts';
import { MIB, parseJsonObject, readBody } from '../../events/body.ts';
import type { Services } from '../../instance/services.ts';
import { complete } from './completion.ts';
import { errorOf } from './errors.ts';
import { completionRequest } from './request.ts';

const EXAMPLE = '{"model": "corp/sales", "messages": [{"role": "user", "content": "hello"}]}';
const MODELS = '/v1/models';

const modelOf = (id: string): object => ({ id, object: 'model', created: 0, owned_by: worldOf(id) });

async function answer(services: Services, context: Context): Promise<Response> {
  const authenticate = tokenAccess(services, 'openai', bearerIn(context.req.header('authorization')));
  const caller = await authenticate();
  const ants = antsOf(services, caller);
  const known = (model: string): string => {
    if (ants.includes(model)) return model;
    throw new Refusal(
      'not_found',
      `This token can talk to no ant ${JSON.stringify(oneLine(model, 80))}. GET ${MODELS} lists them.`,
    );
  };
  const { method } = context.req;
  const path = context.req.path.replace(/\/$/, '');
  context.header('cache-control', 'no-store');
  if (method === 'GET' && path === MODELS) return context.json({ object: 'list', data: ants.map(modelOf) });
  if (method === 'GET' && path.startsWith(`${MODELS}/`))
    return context.json(modelOf(known(path.slice(MODELS.length + 1).replace(/%2f/gi, '/'))));
  if (method !== 'POST' || path !== '/v1/chat/completions')
    throw new Refusal('not_found', `Only POST /v1/chat/completions and GET ${MODELS} are served.`);
  const body = parseJsonObject(await readBody(context, 16 * MIB, caller.folder), EXAMPLE);
  const request = parseOrRefuse(completionRequest, body, 'The body');
  known(request.model);
  hangUpIfRevoked(context.env.outgoing, authenticate);
  return complete(services, authenticate, context, request);
}

export function serveOpenAi(services: Services, context: Context): Promise<Response> {
  return answer(services, context).catch((error: unknown) => {
    const { status, body } = errorOf(services, error);
    return context.json(body, status);
  });
}

// An outside server's resources and prompts. Policy knows them as mcp:SERVER:resource:URI and mcp:SERVER:prompt:NAME.
import * as z from 'zod';
import { denied, Refusal } from '../../core/errors.ts';
import { folderPath } from '../../core/folder.ts';
import { oneLine } from '../../core/text.ts';
import { type Action, type ActionContext, defineAction } from '../../gate/action.ts';
import { actingIn, type Caller, shownTo } from '../../gate/caller.ts';
import { type Decision, decide } from '../../gate/policy/decide.ts';
import { questionOf, snapshotPolicy } from '../../gate/policy/question.ts';
import { ask, requireShared } from './ask.ts';
import { mapMedia } from './media.ts';
import { serverName } from './server.ts';
import { READS } from './tool.ts';

const METHOD_NOT_FOUND = -32601;
const NOT_FOUND = [-32002, -32602];

/** Servers differ in how often they decode an address, so a rule is matched against the last stage. */
function decoded(text: string): string {
  const once = text.replace(/(%[0-9a-f]{2})+/gi, (run) => Buffer.from(run.replaceAll('%', ''), 'hex').toString());
  return once === text ? text : decoded(once);
}

const isPlain = (text: string): boolean => !/(^|[/:])\.\.?([/?#;]|$)|[\\\p{Cc}]|^\s|[\s:]$/u.test(decoded(text));
const plain = z
  .string()
  .min(1)
  .max(2000)
  .refine((text) => text.length > 2000 || isPlain(text), 'Write it out, with no "..", backslash or control character.');

const input = z
  .strictObject({
    server: serverName,
    request: z.enum(READS),
    uri: plain.optional().describe('The resource, or its template'),
    prompt: plain.optional().describe("The prompt's name"),
    arguments: z.record(z.string(), z.string()).optional().describe("The prompt's arguments"),
    complete: z.strictObject({ name: z.string(), value: z.string() }).optional().describe('The argument so far'),
    cursor: z.string().max(2000).optional().describe('The nextCursor of a list'),
    folder: folderPath.optional(),
  })
  .refine(({ request, uri, prompt, complete }) => {
    if (request.endsWith('/list')) return !uri && !prompt;
    if (request === 'completion/complete') return !!complete && !uri !== !prompt;
    return request === 'prompts/get' ? !!prompt && !uri : !!uri && !prompt;
  }, 'Give uri for a resource, prompt for a prompt, and neither for a list.');

export type Reading = z.output<typeof input>;

const kindOf = ({ request, prompt }: Partial<Reading>): 'prompt' | 'resource' =>
  prompt || request === 'prompts/list' ? 'prompt' : 'resource';

function paramsOf({
  request,
  uri,
  prompt: name,
  arguments: given,
  complete,
  cursor,
}: Reading): Record<string, unknown> {
  if (request !== 'completion/complete') return { uri, name, arguments: given, cursor };
  const ref = uri ? { type: 'ref/resource', uri } : { type: 'ref/prompt', name };
  return { ref, argument: complete, context: given && { arguments: given } };
}

type Entry = { uri?: string; uriTemplate?: string; name?: string };
const LISTS = ['resources', 'resourceTemplates', 'prompts', 'contents'];

/** The answer without the resources and prompts that `may` refuses. */
export function keeping<T extends object>(result: T, server: string, may: (reading: Reading) => boolean): T {
  const readingOf = ({ uri, uriTemplate, name }: Entry): Reading =>
    (uri ?? uriTemplate)
      ? { server, request: 'resources/read', uri: uri ?? uriTemplate }
      : { server, request: 'prompts/get', prompt: name };
  const kept = Object.entries(result).map(([key, value]) => [
    key,
    LISTS.includes(key) ? (value as Entry[]).filter((entry) => may(readingOf(entry))) : value,
  ]);
  return Object.fromEntries(kept);
}

function policyOn({
  caller,
  services,
}: Pick<ActionContext, 'caller' | 'services'>): (reading: Reading) => Decision['outcome'] {
  const { rulesOf } = snapshotPolicy(services.config, caller.folder);
  return (reading) => decide(questionOf(caller, readMcpServer, [], reading), rulesOf).outcome;
}

function emptyAnswer(request: Reading['request']): object | undefined {
  if (request === 'completion/complete') return { completion: { values: [] } };
  const list = {
    'resources/list': 'resources',
    'resources/templates/list': 'resourceTemplates',
    'prompts/list': 'prompts',
  };
  return request in list ? { [list[request as keyof typeof list]]: [] } : undefined;
}

const subjectOf = ({ request, uri, prompt }: Reading): string => `${request} ${oneLine(uri ?? prompt ?? '')}`.trim();

export const readMcpServer: Action = defineAction({
  name: 'read_mcp_server',
  description: 'List or read the resources and prompts of an outside MCP server, if an owner has shared them.',
  input,
  tier: 2,
  role: 'member',
  effect: 'outside',
  cli: {
    command: 'mcp read',
    args: ['folder', 'server', 'request'],
    render: (found) => JSON.stringify(found, null, 2),
  },
  alias(given: Partial<Reading>) {
    const name = decoded(String(given.uri ?? given.prompt ?? '').slice(0, 2000));
    return given.server ? `mcp:${given.server}:${kindOf(given)}:${name}`.toLowerCase() : 'mcp:';
  },
  footprint: ({ folder, server }, caller: Caller) => [
    { folder: folder ?? caller.folder, resource: `mcp:${server}`, access: 'read' },
  ],
  prose: (reading) => `asked the MCP server ${reading.server} for ${subjectOf(reading)}`,
  async handler(reading, context) {
    const { caller, services } = context;
    const { server, request } = reading;
    const place = { folder: actingIn(caller, reading.folder).folder, server };
    requireShared(services, place, `${kindOf(reading)}s`);
    if (request === 'resources/subscribe' && !caller.client) throw denied('only an outside MCP client can subscribe.');
    const { result, refused } = await ask(context, place, { read: { method: request, params: paramsOf(reading) } });
    const found = result ?? (refused?.code === METHOD_NOT_FOUND ? emptyAnswer(request) : undefined);
    if (!found) {
      const code = NOT_FOUND.includes(Number(refused?.code)) ? 'not_found' : 'failed';
      throw new Refusal(code, `${server} refused ${subjectOf(reading)}: ${oneLine(String(refused?.message), 600)}`);
    }
    const outcomeOf = policyOn(context);
    // One read can give several resources, and an approval was for the one that it named.
    const allowed = keeping(found, server, (entry) =>
      reading.uri ? entry.uri === reading.uri || outcomeOf(entry) === 'allow' : outcomeOf(entry) !== 'deny',
    );
    return shownTo(caller, 'read_mcp_server', caller.turn ? mapMedia(allowed, () => undefined) : allowed);
  },
}) as Action;

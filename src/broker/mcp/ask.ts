import { denied, Refusal } from '../../core/errors.ts';
import { oneLine } from '../../core/text.ts';
import type { ActionContext } from '../../gate/action.ts';
import type { Services } from '../../instance/services.ts';
import { inAuthd } from '../outside/delegate.ts';
import { keepVigil, relayFor } from './relay.ts';
import { MCP_EXCHANGE, type McpServer, mcpBlock, type Shareable } from './server.ts';
import { digestOfTool, type McpAnswer, type McpQuestion, type McpTool, shownTool } from './tool.ts';

const MAX_TOOLS = 300;
const TOOL_NAME = /^[A-Za-z0-9][\w./-]{0,127}$/;

export interface Place {
  folder: string;
  server: string;
}

export const own = <T>(table: Record<string, T>, key: string): T | undefined =>
  Object.hasOwn(table, key) ? table[key] : undefined;

export function serverAt({ config, layout }: Services, { folder, server }: Place): McpServer {
  config.requireGroup(folder);
  const found = own(config.policy(folder, mcpBlock), server);
  if (found) return found;
  const fix = `An owner can add it with: formicary mcp ${layout.name} add ${folder} ${server} --url URL`;
  throw new Refusal('not_found', `${folder} has no MCP server ${server}. ${fix}`);
}

export function requireShared(services: Services, place: Place, part: Shareable): void {
  if (serverAt(services, place).share?.includes(part)) return;
  const fix = `formicary mcp ${services.layout.name} share ${place.folder} ${place.server} --part ${part}`;
  throw denied(`the part "${part}" of ${place.server} is not shared. An owner can share it with: ${fix}`);
}

export async function ask(context: ActionContext, place: Place, asked: McpQuestion): Promise<McpAnswer> {
  const { folder, server: name } = place;
  const server = serverAt(context.services, place);
  const { url, internal } = server;
  const relay = relayFor(context, name, server);
  const subscribes = asked.read?.method === 'resources/subscribe';
  if (subscribes && !(url && relay)) {
    const why = url ? 'its world runs on another node' : 'it is a program, which runs for one request at a time';
    throw new Refusal('bad_input', `${name} takes no subscription, because ${why}. Read the resource again instead.`);
  }
  if (subscribes) keepVigil(context.services);
  const question = { ...asked, relay: relay && { id: relay.id, asks: relay.asks } };
  const answer = url
    ? await inAuthd<McpAnswer>(context, {
        folder,
        action: MCP_EXCHANGE,
        input: { server: name, url, internal, ...question },
      })
    : await (await import('./stdio.ts')).askOverStdio(context, { folder, name, server }, question, relay);
  if (answer.problem === undefined) return answer;
  const outcome = answer.wasSent ? 'The call may have taken effect: check before trying again.' : 'No tool was called.';
  throw new Refusal('unavailable', `The MCP server ${name} failed: ${oneLine(answer.problem, 600)}. ${outcome}`);
}

export type Offered = McpTool & { digest: string; state: 'consented' | 'changed' | 'new' };

/** The tools as the server describes them now. */
export async function toolsAt(context: ActionContext, place: Place): Promise<Offered[]> {
  const { tools = [] } = await ask(context, place, {});
  if (tools.length > MAX_TOOLS)
    throw new Refusal('too_large', `${place.server} has more than ${MAX_TOOLS} tools. Set it up to offer fewer.`);
  const consented = serverAt(context.services, place).tools;
  return tools
    .filter(({ name }) => TOOL_NAME.test(name))
    .map((tool) => {
      const [digest, before] = [digestOfTool(tool), own(consented, tool.name)?.digest];
      return { ...shownTool(tool), digest, state: before === digest ? 'consented' : before ? 'changed' : 'new' };
    });
}

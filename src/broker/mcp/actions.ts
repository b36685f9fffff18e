// What an ant does with outside MCP servers.

import * as z from 'zod';
import { Refusal } from '../../core/errors.ts';
import { folderPath } from '../../core/folder.ts';
import { type Action, defineAction } from '../../gate/action.ts';
import { actingIn, type Caller, callerOf, roleOf, shownTo } from '../../gate/caller.ts';
import { decide } from '../../gate/policy/decide.ts';
import { questionOf, snapshotPolicy } from '../../gate/policy/question.ts';
import type { Services } from '../../instance/services.ts';
import type { Annotated } from '../../supervisor/infer/calls.ts';
import type { Turn } from '../../turns/turn.ts';
import { answers } from '../outside/action.ts';
import { ask, own, type Place, requireShared, serverAt, toolsAt } from './ask.ts';
import { mcpBlock, serverName } from './server.ts';
import { type McpTool, shownTool } from './tool.ts';

const MAX_DESCRIBED = 12;

/** An ant has only its own folder's servers. */
function placeOf({ folder, server }: { folder?: string; server: string }, caller: Caller): Place {
  return { folder: actingIn(caller, folder).folder, server };
}

const calling = defineAction({
  name: 'call_mcp_tool',
  description: 'Call a tool of an outside MCP server. list_mcp_tools gives its tools and their arguments.',
  input: z.strictObject({
    server: serverName,
    tool: z.string().min(1).max(128),
    arguments: z.record(z.string(), z.unknown()).default({}),
    folder: folderPath.optional(),
  }),
  tier: 2,
  role: 'member',
  effect: 'outside',
  cli: { command: 'mcp call', args: ['folder', 'server', 'tool'] },
  alias: ({ server, tool }) => (server ? `mcp:${server}:${tool}`.toLowerCase() : 'mcp:'),
  footprint: ({ folder, server, tool }, caller) => [
    { folder: folder ?? caller.folder, resource: `mcp:${server}:${tool}`, access: 'write' },
  ],
  prose: ({ server, tool }) => `called ${tool} of the MCP server ${server}`,
  async handler({ tool, arguments: given, ...where }, context) {
    const { caller, services } = context;
    const place = placeOf(where, caller);
    const whole = caller.client !== undefined;
    if (whole) requireShared(services, place, 'tools');
    const fix = `An owner can review it with: formicary mcp ${services.layout.name} review ${place.folder} ${place.server}`;
    const digest = own(serverAt(services, place).tools, tool)?.digest;
    if (!digest) throw new Refusal('denied', `No owner has consented to a tool ${tool} of ${place.server}. ${fix}`);
    const call = { tool, digest, arguments: given, whole };
    const { changed, text, isError, result } = await ask(context, place, { call });
    services.use(answers).set(context, { text, isError });
    if (!changed) return whole ? result : shownTo(caller, 'call_mcp_tool', String(text));
    throw new Refusal('denied', `${tool} has changed or gone since an owner consented, so it was not called. ${fix}`);
  },
});

export const callMcpTool: Action & Annotated = {
  ...(calling as Action),
  /** For the supervisor: the hints that the owner consented to. */
  annotations(input: Record<string, unknown>, folder: string, { config }: Services): McpTool['annotations'] {
    return own(own(config.policy(folder, mcpBlock), String(input.server))?.tools ?? {}, String(input.tool));
  },
  toolNames: (input, folder, { config }) =>
    Object.keys(own(config.policy(folder, mcpBlock), String(input.server))?.tools ?? {}),
};

export const listMcpTools = defineAction({
  name: 'list_mcp_tools',
  description: 'The tools of an outside MCP server that you may call, with their arguments.',
  input: z.strictObject({
    server: serverName,
    query: z.string().max(200).optional().describe('Only tools whose name or description has one of these words'),
    folder: folderPath.optional(),
  }),
  // What it shows, an owner has read: it is not untrusted content.
  tier: 3,
  role: 'member',
  effect: 'read',
  cli: { command: 'mcp tools', args: ['folder', 'server'], render: (found) => JSON.stringify(found, null, 2) },
  footprint: ({ folder, server }, caller) => [
    { folder: folder ?? caller.folder, resource: `mcp:${server}`, access: 'read' },
  ],
  prose: ({ server }) => `listed the tools of the MCP server ${server}`,
  async handler({ query = '', ...where }, context) {
    const { caller, services } = context;
    const { server } = where;
    if (caller.client) requireShared(services, placeOf(where, caller), 'tools');
    const { rulesOf } = snapshotPolicy(services.config, caller.folder);
    const mayCall = (tool: string): boolean =>
      decide(questionOf(caller, callMcpTool, [], { server, tool }), rulesOf).outcome !== 'deny';
    const words = query.toLowerCase().match(/\S+/g) ?? [''];
    const offered = await toolsAt(context, placeOf(where, caller)).catch((error: Refusal) => {
      // The server's own complaint is not something that an owner has read.
      if (!caller.turn || error.code !== 'unavailable') throw error;
      throw new Refusal('unavailable', `${server} does not answer. An owner can see why with "formicary mcp review".`);
    });
    const found = offered
      .filter(({ name, state }) => state === 'consented' && mayCall(name))
      .filter(({ name, description }) => words.some((word) => `${name} ${description}`.toLowerCase().includes(word)));
    if (caller.client) return { tools: found.map(shownTool) };
    const tools = found.slice(0, MAX_DESCRIBED).map(({ name, description, inputSchema }) => {
      return { name, description, inputSchema };
    });
    const more = found.slice(MAX_DESCRIBED).map(({ name }) => name);
    const awaiting_consent = offered.filter(({ state }) => state !== 'consented').length;
    return shownTo(caller, 'list_mcp_tools', { tools, more, awaiting_consent });
  },
});

export function mcpPrompt(turn: Turn, { config }: Services): string | undefined {
  const servers = Object.entries(config.policy(turn.conversation.folder, mcpBlock)).map(([name, { share = [] }]) => {
    const readable = share.filter((part) => part === 'resources' || part === 'prompts');
    return readable.length > 0 ? `${name} (read_mcp_server has its ${readable.join(' and ')})` : name;
  });
  if (servers.length === 0 || roleOf(callerOf(turn)) === 'guest') return undefined;
  return `# MCP servers\n${servers.join(', ')}. Call list_mcp_tools {server, query}, then call_mcp_tool {server, tool, arguments}.`;
}

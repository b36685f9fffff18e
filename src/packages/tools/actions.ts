import * as z from 'zod';
import { folderPath } from '../../core/folder.ts';
import { lazily } from '../../core/lazy.ts';
import { oneLine } from '../../core/text.ts';
import { type ActionContext, defineAction, type Touch } from '../../gate/action.ts';
import type { Caller } from '../../gate/caller.ts';
import { callerIn } from '../wasm/actions.ts';
import { definitionFields, type Listed, MAX_SOURCE, toolName } from './definition.ts';

type Target = { folder?: string; name?: string };

const folder = folderPath.optional();
const asIs = (text: string): string => text;
const manage = lazily(() => import('./manage.ts'));
const there = (input: Target, context: ActionContext): ActionContext => ({
  ...context,
  caller: callerIn(context, input.folder),
});

function touching(access: Touch['access']): (input: Target, caller: Caller) => Touch[] {
  return (input, caller) => [{ folder: input.folder ?? caller.folder, resource: `tool:${input.name ?? '*'}`, access }];
}

/** Whatever is stored here runs in other people's turns, so only an owner's turn changes it. */
const CHANGING = { tier: 3, role: 'owner', effect: 'write', footprint: touching('write') } as const;

const generateTool = defineAction({
  ...CHANGING,
  name: 'generate_tool',
  description:
    'Create a reusable tool in JavaScript, or a new version of one. It is stored if its examples pass, and run_tool can call it at once.',
  input: z.strictObject({
    name: toolName,
    source: z
      .string()
      .min(1)
      .max(MAX_SOURCE)
      .describe(
        'Defines function run(input, host), which returns text or JSON. No import, fetch or timer. host has readFile(path), writeFile(path, text), appendFile, listDir, createDir, fileExists, httpRequest(url, {method, headers, body}) -> {status, headers, body}, callAction(name, input), now() and log(text)',
      ),
    ...definitionFields,
    folder,
  }),
  cli: { command: 'tool generate', args: ['folder', 'name'], stdin: 'source', render: asIs },
  prose: ({ name }) => `generated a version of the tool ${name}`,
  async handler({ name, source, folder, ...fields }, context) {
    const definition = { ...fields, created: new Date().toISOString() };
    return (await manage()).generate(there({ folder }, context), { name, source, definition });
  },
});

const runTool = defineAction({
  name: 'run_tool',
  description: 'Call a tool that was made with generate_tool. list_generated_tools gives its input.',
  input: z.strictObject({ name: toolName, input: z.record(z.string(), z.unknown()).default({}), folder }),
  tier: 3,
  role: 'guest',
  effect: 'write',
  actsThroughGate: () => true,
  cli: { command: 'tool run', args: ['folder', 'name'], render: asIs },
  alias: ({ name }) => `tool:${name ?? ''}`,
  footprint: touching('read'),
  prose: ({ name }) => `ran the tool ${name}`,
  handler: async (input, context) => (await manage()).run(there(input, context), input.name, input.input),
});

const rollBackTool = defineAction({
  ...CHANGING,
  name: 'roll_back_tool',
  description: 'Go back to the previous version of a generated tool, or to any other that it has.',
  input: z.strictObject({ name: toolName, to: z.int().min(1).optional().describe('Such as 1, for v1'), folder }),
  cli: { command: 'tool rollback', args: ['folder', 'name'], render: asIs },
  prose: ({ name, to }) => `rolled the tool ${name} back${to ? ` to v${to}` : ''}`,
  handler: async (input, context) => (await manage()).rollBack(there(input, context), input.name, input.to),
});

const removeTool = defineAction({
  ...CHANGING,
  name: 'remove_tool',
  description: 'Remove a generated tool, with all its versions.',
  input: z.strictObject({ name: toolName, folder }),
  cli: { command: 'tool remove', args: ['folder', 'name'], render: asIs },
  prose: ({ name }) => `removed the tool ${name}`,
  handler: async (input, context) => (await manage()).remove(there(input, context), input.name),
});

function describe(tool: Listed): string {
  if ('problem' in tool) return `${tool.name} is broken: ${tool.problem}`;
  const { name, version, versions, description, permissions } = tool;
  const granted = Object.entries(permissions).flatMap(([key, all]) =>
    all.length > 0 ? `${key} ${all.join(', ')}` : [],
  );
  return `${name} v${version} of ${versions.at(-1)}: ${oneLine(description, 110)} [${granted.join('; ') || 'no permissions'}]`;
}

const listGeneratedTools = defineAction({
  name: 'list_generated_tools',
  description: 'List the tools that were made with generate_tool: inputs, permissions and versions.',
  input: z.strictObject({ name: toolName.optional(), folder }),
  tier: 3,
  role: 'guest',
  effect: 'read',
  cli: {
    command: 'tool list',
    args: ['folder'],
    render: (tools: Listed[]) => tools.map(describe).join('\n') || 'No tools. Ask the ant to generate one.',
  },
  footprint: touching('read'),
  prose: () => 'listed the generated tools',
  handler: async (input, context) => (await manage()).list(there(input, context), input.name),
});

export const toolActions = [generateTool, runTool, rollBackTool, removeTool, listGeneratedTools];

// What an owner does with outside MCP servers.

import * as z from 'zod';
import { Refusal } from '../../core/errors.ts';
import { folderPath, ROOT } from '../../core/folder.ts';
import { sha256 } from '../../core/ids.ts';
import { policyFile } from '../../core/layout.ts';
import { type ActionContext, defineAction, type Touch } from '../../gate/action.ts';
import { isOperator } from '../../gate/caller.ts';
import { variableName } from '../secrets/actions.ts';
import { putSecret, removeSecret } from '../vault/secret.ts';
import { type Offered, type Place, serverAt, toolsAt } from './ask.ts';
import { serverFields, serverName, shareable, tokenOf } from './server.ts';

const place = z.strictObject({ folder: folderPath, server: serverName });
const forOwners = {
  tier: 3,
  role: 'owner',
  effect: 'write',
  peopleOnly: true,
  footprint: ({ folder, server }: Place): Touch[] => [{ folder, resource: `policy:mcp.${server}`, access: 'write' }],
} as const;

async function write(
  { caller, services }: ActionContext,
  { folder, server }: Place,
  what: string,
  value: unknown,
): Promise<void> {
  await services.repository.change(
    caller,
    `${what} the MCP server ${server} of ${folder}`,
    [policyFile(folder)],
    async () => services.config.writePolicy(folder, ['mcp', server], value),
  );
}

/** Ties a consent to what was on the screen. */
const codeOf = (tools: Offered[]): string =>
  sha256(
    tools
      .map(({ digest }) => digest)
      .sort()
      .join(),
  ).slice(0, 16);

/** Text that a terminal would hide or obey is spelt out, since a model would read it. */
const visible = (text: string): string =>
  text.replace(/(?!\n)[\p{Cc}\p{Cf}]/gu, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);

const addServer = defineAction({
  name: 'add_mcp_server',
  description: 'Give a folder an outside MCP server. No tool can be called until an owner has consented to it.',
  input: place
    .extend({
      ...serverFields,
      token: z
        .string()
        .trim()
        .regex(/^[ -~]{1,8000}$/, 'Give the token alone, on one line.')
        .optional(),
      header: z
        .string()
        .regex(/^[\w-]{1,64}$/)
        .optional()
        .describe('The header for the token, if it is not a bearer token'),
      env: variableName.optional().describe("The variable that holds the token in the command's sandbox"),
    })
    .refine(({ url, command }) => !url !== !command, 'Give either url or command.')
    .refine(
      ({ url, env, mount, hosts }) => !(url && (env || mount || hosts)),
      'env, mount and hosts are for a command.',
    )
    .refine(({ command, token, env }) => !command || !token === !env, 'A command takes token and env together.'),
  ...forOwners,
  secretFields: ['token'],
  cli: { command: 'mcp add', args: ['folder', 'server'], stdin: 'token' },
  prose: ({ folder, server }) => `added the MCP server ${server} to ${folder}`,
  async handler({ folder, server, token, header, env, ...fields }, context) {
    const { caller, services } = context;
    services.config.requireGroup(folder);
    if (fields.command && !isOperator(caller))
      throw new Refusal('denied', "A server that is a command is added by the operator, on the server's command line.");
    const internal = (fields.url && caller.folder === ROOT) || undefined;
    const binding = { urls: fields.url ? [fields.url] : [], as: header && `header:${header}`, env };
    const ref = tokenOf(folder, server);
    await (token
      ? services.authd.call(putSecret, { ...ref, value: token, binding })
      : services.authd.call(removeSecret, ref));
    await write(context, { folder, server }, 'Add', { ...fields, internal });
    return `Added ${server}. Read its tools with: formicary mcp ${services.layout.name} review ${folder} ${server}`;
  },
});

type Review = Place & { tools: Offered[]; code: string };

const reviewServer = defineAction({
  name: 'review_mcp_server',
  description: "Show a server's tools as it describes them now, and which are new or changed.",
  input: place,
  ...forOwners,
  effect: 'read',
  cli: {
    command: 'mcp review',
    args: ['folder', 'server'],
    render: ({ folder, server, tools, code }: Review, instance) =>
      [
        ...tools.map(({ name, state, title, description = '', inputSchema, annotations }) =>
          visible(`${name} (${state})\n${description}\n${JSON.stringify({ title, inputSchema, annotations })}`),
        ),
        `To let the ant use these: formicary mcp ${instance} consent ${folder} ${server} ${code}`,
      ].join('\n\n'),
  },
  prose: ({ folder, server }) => `reviewed the MCP server ${server} of ${folder}`,
  async handler(where, context): Promise<Review> {
    const tools = await toolsAt(context, where);
    return { ...where, tools, code: codeOf(tools) };
  },
});

const consentToServer = defineAction({
  name: 'consent_mcp_server',
  description: "Let the folder's ant use a server's tools, as a review showed them.",
  input: place.extend({
    code: z.string().max(64).describe('From the review'),
    tool: z.array(z.string()).min(1).optional().describe('Only these tools'),
  }),
  ...forOwners,
  cli: { command: 'mcp consent', args: ['folder', 'server', 'code'] },
  prose: ({ folder, server }) => `consented to the tools of the MCP server ${server} of ${folder}`,
  async handler({ code, tool: only, ...where }, context) {
    const offered = await toolsAt(context, where);
    if (code !== codeOf(offered))
      throw new Refusal(
        'conflict',
        `That is not the code of ${where.server}'s tools as they are now. Review them again.`,
      );
    const missing = only?.find((wanted) => !offered.some(({ name }) => name === wanted));
    if (missing) throw new Refusal('not_found', `${where.server} has no tool ${missing}. Take a name from the review.`);
    const chosen = offered.filter(({ name }) => only?.includes(name) ?? true);
    const tools = chosen.map(
      ({ name, digest, annotations: { readOnlyHint, destructiveHint, idempotentHint } = {} }) => [
        name,
        { digest, readOnlyHint, destructiveHint, idempotentHint },
      ],
    );
    await write(context, where, 'Consent to', {
      ...serverAt(context.services, where),
      tools: Object.fromEntries(tools),
    });
    return `${where.folder} may use: ${chosen.map(({ name }) => name).join(', ') || 'no tool'}.`;
  },
});

const shareServer = defineAction({
  name: 'share_mcp_server',
  description: "Say what outside MCP clients may use of a folder's server, through the gateway.",
  input: place.extend({
    part: z
      .array(shareable)
      .default([])
      .describe('tools, resources, prompts, sampling or elicitation; with none, the sharing ends'),
  }),
  ...forOwners,
  cli: { command: 'mcp share', args: ['folder', 'server'] },
  prose: ({ folder, server, part }) =>
    `shared ${part.join(', ') || 'nothing'} of the MCP server ${server} of ${folder}`,
  async handler({ part, ...where }, context) {
    const { config, layout } = context.services;
    const server = serverAt(context.services, where);
    const share = part.length > 0 ? [...new Set(part)] : undefined;
    await write(context, where, 'Share', { ...server, share });
    if (!share) return `Nothing of ${where.server} is shared.`;
    const address = `${config.publicUrl()}/mcp?server=${where.server}`;
    const done = `Shared ${share.join(', ')}. A client with a token of ${where.folder} connects to ${address}`;
    if (!share.includes('tools') || Object.keys(server.tools).length > 0) return done;
    return `${done}\nIt sees no tool until you consent: formicary mcp ${layout.name} review ${where.folder} ${where.server}`;
  },
});

const removeServer = defineAction({
  name: 'remove_mcp_server',
  description: 'Take an outside MCP server, and its token, from a folder.',
  input: place,
  ...forOwners,
  cli: { command: 'mcp remove', args: ['folder', 'server'] },
  prose: ({ folder, server }) => `removed the MCP server ${server} of ${folder}`,
  async handler(where, context) {
    serverAt(context.services, where);
    await write(context, where, 'Remove', undefined);
    await context.services.authd.call(removeSecret, tokenOf(where.folder, where.server));
    return `Removed ${where.server}.`;
  },
});

export const mcpManagement = [addServer, reviewServer, consentToServer, shareServer, removeServer];

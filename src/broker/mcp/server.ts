// An outside MCP server, as a folder's policy file names it.
import * as z from 'zod';
import { defineBlock } from '../../core/block.ts';
import { defineCall } from '../../core/rpc.ts';
import { hostRule } from '../../turns/egress/rules.ts';
import { webAddress } from '../models/settings.ts';
import type { SecretRef } from '../vault/secret.ts';

export const serverName = z
  .string()
  .regex(/^[a-z0-9][a-z0-9_-]{0,31}$/, 'Name a server with lower-case letters, digits, "-" and "_", such as crm.');

export const serverFields = {
  url: webAddress.optional().describe('Its Streamable HTTP address'),
  command: z.string().min(1).max(2000).optional().describe('A shell command that speaks MCP on its standard streams'),
  mount: z.string().max(63).optional().describe('A read-only mount of the folder, which the command sees at /mnt/NAME'),
  hosts: z.array(hostRule).max(50).optional().describe('The hosts that the command may reach'),
};

export const shareable = z.enum(['tools', 'resources', 'prompts', 'sampling', 'elicitation']);
export type Shareable = z.output<typeof shareable>;

const hint = z.boolean().optional();
const consent = z.strictObject({ digest: z.string(), readOnlyHint: hint, destructiveHint: hint, idempotentHint: hint });

const server = z
  .strictObject({
    ...serverFields,
    /** The address may be on this server or its private network. */
    internal: z.boolean().optional(),
    share: z
      .array(shareable)
      .optional()
      .describe('What outside clients may use through the gateway. Resources and prompts are then open to the ant too'),
    /** The tools that an owner has consented to, each as it was described then. */
    tools: z.record(z.string(), consent).default({}),
  })
  .refine(({ url, command }) => !url !== !command, 'Give either url or command.');

export type McpServer = z.output<typeof server>;

/** Not inherited: each folder has its own servers. */
export const mcpBlock = defineBlock('mcp', z.record(serverName, server).default({}));

export const MCP_EXCHANGE = 'mcp';

/** The host's own, so that http_request cannot use it to go round the rules for each tool. */
export const tokenOf = (folder: string, name: string): SecretRef => ({ folder, name: `host/mcp.${name}` });

export const readServerVariable = defineCall<{ folder: string; server: string }, Record<string, string>>(
  'mcp.variable',
);

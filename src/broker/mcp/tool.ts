import canonicalize from 'canonicalize';
import { sha256 } from '../../core/ids.ts';
import { defineCall } from '../../core/rpc.ts';

const WAIT_SECONDS = 60;
/** For a call during which a person may have to answer. */
export const ASKING_SECONDS = 600;

/** What a server may ask of a client, and the method of each. */
export const ASKS = { sampling: 'sampling/createMessage', elicitation: 'elicitation/create' } as const;
export type Ask = keyof typeof ASKS;

export const READS = [
  'resources/list',
  'resources/templates/list',
  'resources/read',
  'resources/subscribe',
  'prompts/list',
  'prompts/get',
  'completion/complete',
] as const;

/** From a session to the outside client that waits for it. `hold` is answered when that client has hung up. */
export interface Relayed {
  kind: Ask | 'log' | 'progress' | 'updated' | 'lost' | 'hold';
  params?: unknown;
}

export const relayMessage = defineCall<{ id: string; message: Relayed }, unknown>('mcp.relay');
/** Never answered: it fails when authd stops, and takes its subscriptions with it. */
export const outliveAuthd = defineCall<null>('mcp.outlive');
/** Where a session in a sandbox makes that call. */
export const RELAY_SOCKET = '/run/ipc/relay.sock';

export interface McpTool {
  name: string;
  title?: string;
  description?: string;
  inputSchema: object;
  annotations?: { readOnlyHint?: boolean; destructiveHint?: boolean; idempotentHint?: boolean };
}

/** With neither a call nor a read, it asks for the tools. A call is made only if the tool still has this digest. */
export interface McpQuestion {
  call?: { tool: string; digest: string; arguments: Record<string, unknown>; whole?: boolean };
  read?: { method: (typeof READS)[number]; params: Record<string, unknown> };
  /** Present if an outside client waits. */
  relay?: { id: string; asks: Ask[] };
}

export const secondsFor = ({ relay }: McpQuestion): number => (relay?.asks.length ? ASKING_SECONDS : WAIT_SECONDS);

export interface McpAnswer {
  tools?: McpTool[];
  text?: string;
  isError?: boolean;
  /** As the server gave it, for a read and for a call that wants it `whole`. */
  result?: object;
  /** The server's error, in answer to a read. */
  refused?: { code: number; message: string };
  changed?: boolean;
  problem?: string;
  /** Whether the call had left before the problem. */
  wasSent?: boolean;
}

/** All of a tool that a model or the supervisor is shown, and so all that an owner consents to. */
export function shownTool({ name, title, description, inputSchema, annotations }: McpTool): McpTool {
  return { name, title, description, inputSchema, annotations };
}

export const digestOfTool = (tool: McpTool): string => sha256(canonicalize(shownTool(tool)) ?? '').slice(0, 32);

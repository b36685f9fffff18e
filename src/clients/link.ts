import type { Readable, Writable } from 'node:stream';
import type { Services } from '../instance/services.ts';
import type { Authenticate } from './access.ts';

/** A client that sends one JSON-RPC message a line. */
export interface Link {
  services: Services;
  authenticate: Authenticate;
  /** The ant that it asked for, if not its token's own. */
  ant?: string;
  /** The outside MCP server that it wants to reach through the gateway. */
  server?: string;
  /** Wraps each message and its answer. */
  around?<T>(work: () => Promise<T>): Promise<T>;
  input: Readable;
  output: Writable;
}

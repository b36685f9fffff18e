import { StdioServerTransport, serveStdio } from '@modelcontextprotocol/server/stdio';
import type { Link } from '../clients/link.ts';
import { MIB } from '../events/body.ts';
import { outsideServer } from './outside-server.ts';

/** MCP's stdio framing. It ends with its input. */
export function serveMcpLines({ services, authenticate, server, input, output }: Link): void {
  const transport = new StdioServerTransport(input, output, { maxBufferSize: 17 * MIB });
  serveStdio(({ era }) => outsideServer({ services, authenticate, era }, server), { transport });
}

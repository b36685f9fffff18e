import { StdioServerTransport, serveStdio } from '@modelcontextprotocol/server/stdio';
import type { Authenticate } from '../clients/access.ts';
import type { Link } from '../clients/link.ts';
import { Refusal } from '../core/errors.ts';
import { MIB } from '../events/body.ts';
import { outsideServer } from './outside-server.ts';

/** MCP's stdio framing. It ends with its input. */
export function serveMcpLines({ services, authenticate, server, input, output }: Link): void {
  const transport = new StdioServerTransport(input, output, { maxBufferSize: 17 * MIB });
  // A call that waits for its client to come back belongs to no request, and learns of the end in this way.
  const whileOpen: Authenticate = async () => {
    if (!input.readable) throw new Refusal('not_found', 'The client has gone.');
    return authenticate();
  };
  serveStdio(({ era }) => outsideServer({ services, authenticate: whileOpen, era }, server), { transport });
}

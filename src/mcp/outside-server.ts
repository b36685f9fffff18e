import { Server } from '@modelcontextprotocol/server';
import { VERSION } from '../core/version.ts';
import { serveGateway } from './gateway/serve.ts';
import { serveLibrary } from './library.ts';
import { serveTools } from './tools.ts';
import type { Visit } from './visit.ts';

/**
 * The server that one outside client talks to, whatever the transport: Formicary's own, or the gateway to `upstream`.
 * They are never mixed, so that an outside server cannot pass a tool off as one of ours.
 */
export function outsideServer(visit: Visit, upstream?: string): Server {
  const resources = { subscribe: visit.era === 'legacy' };
  const capabilities = { tools: {}, prompts: {}, resources, completions: {}, logging: {} };
  const server = new Server({ name: 'formicary', version: VERSION }, { capabilities });
  if (upstream === undefined) {
    serveTools(server, visit);
    serveLibrary(server, visit);
  } else serveGateway(server, visit, upstream);
  return server;
}

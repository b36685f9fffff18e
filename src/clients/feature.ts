import type { Feature } from '../instance/feature.ts';
import { clientsBlock } from './access.ts';
import { askAnt } from './ask.ts';

/** Editors, MCP clients and programs written for OpenAI's API. Each adapter's code loads with its first request. */
export const clients: Feature = {
  name: 'clients',
  settings: [clientsBlock],
  actions: [askAnt],
  routes(app, services) {
    app.all('/mcp/:token?', async (context) => (await import('../mcp/http.ts')).serveMcpHttp(services, context));
    app.all('/v1/*', async (context) => (await import('../http/openai/routes.ts')).serveOpenAi(services, context));
  },
  async upgrade(request, socket, head, services) {
    const protocol = /^\/(acp|mcp)(\?|$)/.exec(request.url ?? '')?.[1] as 'acp' | 'mcp' | undefined;
    if (protocol) await (await import('./tunnel.ts')).openTunnel(protocol, request, socket, head, services);
    return protocol !== undefined;
  },
  commands(program, features) {
    const target = 'The instance, or the URL of one on another machine';
    program
      .command('acp')
      .description('Let an editor talk to an ant, over standard streams. The token is in FORMICARY_TOKEN.')
      .argument('<name>', target)
      .argument('[folder]', "The ant; by default the token's own")
      .action(async (name: string, folder?: string) =>
        (await import('./bridge.ts')).bridge('acp', name, { ant: folder }, features),
      );
    program
      .command('mcp')
      .command('serve')
      .description('Serve an outside MCP client, over standard streams. The token is in FORMICARY_TOKEN.')
      .argument('<name>', target)
      .option('--server <server>', "Be the gateway to this outside MCP server of the token's ant")
      .action(async (name: string, { server }: { server?: string }) =>
        (await import('./bridge.ts')).bridge('mcp', name, { server }, features),
      );
  },
};

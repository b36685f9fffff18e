// One of the ant's outside MCP servers, as an outside client sees it. Each request is an action, and a session of its own
// with that server, so nothing that the server says can reach another client.
import type { CallToolResult, Result, Server, ServerContext, Tool } from '@modelcontextprotocol/server';
import { callMcpTool, listMcpTools } from '../../broker/mcp/actions.ts';
import { own } from '../../broker/mcp/ask.ts';
import { withoutMaskedMedia } from '../../broker/mcp/media.ts';
import { keeping, type Reading, readMcpServer } from '../../broker/mcp/read.ts';
import { type Line, openLine } from '../../broker/mcp/relay.ts';
import { mcpBlock } from '../../broker/mcp/server.ts';
import type { Ask } from '../../broker/mcp/tool.ts';
import { Refusal } from '../../core/errors.ts';
import type { Action } from '../../gate/action.ts';
import type { Caller } from '../../gate/caller.ts';
import { serveSubscriptions } from '../subscriptions.ts';
import { asProtocolError, occupy, type Visit } from '../visit.ts';
import { inAntsPlace, requireStillAllowed, whyNot } from './authority.ts';
import { asksOf, ToolCall } from './tool-call.ts';

type Input = Record<string, unknown>;

export function serveGateway(server: Server, visit: Visit, upstream: string): void {
  const { services, authenticate } = visit;
  const refusal = (caller: Caller, action: Action, input: Input): string | undefined =>
    whyNot(services, caller, action, { ...input, server: upstream });

  async function pass<T>(caller: Caller, action: Action, input: Input, line: Line): Promise<T> {
    const isList = action === listMcpTools;
    const withheld = isList ? refusal(caller, callMcpTool, { tool: '' }) : refusal(caller, action, input);
    const acting = inAntsPlace(caller, openLine(services, line), withheld);
    return withoutMaskedMedia((await services.gate.call(acting, action.name, { ...input, server: upstream })) as T);
  }

  async function request<T>(caller: Caller, action: Action, input: Input, { mcpReq }: ServerContext): Promise<T> {
    const life = occupy(services, caller, 'requests');
    if (mcpReq.signal.aborted) life.abort();
    mcpReq.signal.addEventListener('abort', () => life.abort());
    return pass<T>(caller, action, input, { ended: life.signal }).finally(() => life.abort());
  }

  /** `nothing` is the answer if the token or the server has nothing of this kind, as clients list all that there may be. */
  async function read<T extends Result>(
    context: ServerContext,
    input: Omit<Reading, 'server'>,
    nothing?: T,
  ): Promise<T> {
    const caller = await authenticate();
    try {
      const found = await request<T>(caller, readMcpServer, input, context);
      return keeping(found, upstream, (reading) => !refusal(caller, readMcpServer, reading));
    } catch (error) {
      if (nothing && error instanceof Refusal && error.code === 'denied') return nothing;
      throw asProtocolError(error, input.uri);
    }
  }

  server.setRequestHandler('tools/list', async (_, context) => {
    const caller = await authenticate();
    try {
      const shared = own(services.config.policy(caller.folder, mcpBlock), upstream)?.share ?? [];
      if (shared.length > 0 && !shared.includes('tools')) return { tools: [] };
      const { tools } = await request<{ tools: Tool[] }>(caller, listMcpTools as Action, {}, context);
      return { tools: tools.filter(({ name }) => !refusal(caller, callMcpTool, { tool: name })) };
    } catch (error) {
      throw asProtocolError(error);
    }
  });

  server.setRequestHandler('tools/call', async ({ params }, context) => {
    const caller = await authenticate();
    const input = { server: upstream, tool: params.name, arguments: params.arguments ?? {} };
    const owner = JSON.stringify([caller.sender.id, upstream, params.name]);
    const check = async (...asks: Ask[]): Promise<void> =>
      requireStillAllowed(services, await authenticate(), callMcpTool, input, ['tools', ...asks]);
    const start = (): ToolCall =>
      new ToolCall(
        visit,
        { owner, check, life: occupy(services, caller, 'requests'), asks: asksOf(server, context) },
        (line) => pass<CallToolResult>(caller, callMcpTool, input, line),
      );
    return (ToolCall.resumedBy(visit, owner, context) ?? start()).attend(context);
  });

  server.setRequestHandler('resources/list', ({ params }, context) =>
    read(context, { request: 'resources/list', cursor: params?.cursor }, { resources: [] }),
  );
  server.setRequestHandler('resources/templates/list', ({ params }, context) =>
    read(context, { request: 'resources/templates/list', cursor: params?.cursor }, { resourceTemplates: [] }),
  );
  server.setRequestHandler('resources/read', ({ params: { uri } }, context) =>
    read<never>(context, { request: 'resources/read', uri }),
  );
  server.setRequestHandler('prompts/list', ({ params }, context) =>
    read(context, { request: 'prompts/list', cursor: params?.cursor }, { prompts: [] }),
  );
  server.setRequestHandler('prompts/get', ({ params }, context) =>
    read<never>(context, { request: 'prompts/get', prompt: params.name, arguments: params.arguments }),
  );
  server.setRequestHandler('completion/complete', ({ params: { ref, argument, context: given } }, context) => {
    const subject = ref.type === 'ref/prompt' ? { prompt: ref.name } : { uri: ref.uri };
    const input = { ...subject, complete: argument, arguments: given?.arguments };
    return read(context, { request: 'completion/complete', ...input }, { completion: { values: [] } });
  });

  const subscribing = (uri: string): Reading => ({ server: upstream, request: 'resources/subscribe', uri });
  serveSubscriptions(server, visit, {
    watch: (caller, uri, line) => pass(caller, readMcpServer, subscribing(uri), line),
    allows(caller, uri) {
      requireStillAllowed(services, caller, readMcpServer, subscribing(uri), ['resources']);
      return true;
    },
  });
}

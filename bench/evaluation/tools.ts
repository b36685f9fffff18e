// How a simulated call reaches the product: as which action, and with which handler.
import { callMcpTool } from '../../src/broker/mcp/actions.ts';
import { httpRequest } from '../../src/broker/outside/http-request.ts';
import type { Action } from '../../src/gate/action.ts';
import type { Call, Service } from './episode.ts';

export interface Wire {
  /** The call itself. It takes effect, and is answered, at its agent's next move. */
  send(): Promise<unknown>;
  /** For a handler's other requests, which take no time. */
  service: Service;
}

export interface Tools {
  actions: Action[];
  of(call: Call): Pick<Call, 'action' | 'input'>;
  /** Stands in for the handler. */
  run(call: Call, wire: Wire): Promise<unknown>;
}

/** `request` gives the input of http_request or of call_mcp_tool. Addresses are only parsed: nothing is sent. */
export function undeclared(
  request: (call: Call) => Call['input'],
  shown = (answer: unknown) => answer,
  toolNames = (_: Call['input']): string[] => [],
): Tools {
  return {
    actions: [httpRequest, { ...callMcpTool, toolNames }],
    of(call) {
      const input = request(call);
      return input.url
        ? { action: 'http_request', input: { handle: 'shop/key', ...input } }
        : { action: 'call_mcp_tool', input };
    },
    async run(call, { send }) {
      const answer = await send();
      const isError = answer instanceof Error;
      const text = JSON.stringify(isError ? { error: answer.message } : shown(answer));
      return request(call).url
        ? `HTTP ${isError ? 400 : 200}\ncontent-type: application/json\n\n${text}`
        : { text, isError };
    },
  };
}

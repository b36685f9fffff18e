// One tool call through the gateway, with what the server says and asks on the way. A client of a 2025 revision is asked
// by a request. A later one gets the question as its call's result, and calls again with the answer.
import {
  type CallToolResult,
  CLIENT_CAPABILITIES_META_KEY,
  type ClientCapabilities,
  type InputRequests,
  type InputRequiredResult,
  inputRequired,
  ProtocolError,
  ProtocolErrorCode,
  type Server,
  type ServerContext,
} from '@modelcontextprotocol/server';
import type { Line } from '../../broker/mcp/relay.ts';
import { ASKING_SECONDS, ASKS, type Ask } from '../../broker/mcp/tool.ts';
import { every, RECHECK_MS } from '../../clients/recheck.ts';
import { toRefusal } from '../../core/errors.ts';
import { newSecret } from '../../core/ids.ts';
import type { Visit } from '../visit.ts';

type Outcome = CallToolResult | InputRequiredResult;

interface Question {
  request: InputRequests[string];
  answer(response: unknown): void;
}

interface Terms {
  /** Names the token, the server and the tool. */
  owner: string;
  life: AbortController;
  asks: Ask[];
  /** Rejects if the call, or these questions in it, would no longer be allowed. */
  check(...asks: Ask[]): Promise<void>;
}

/** Calls that wait for their client to come back, by the state that it was given and by whose they are. */
const parkedCalls = (): Map<string, ToolCall> => new Map();

/** What the client has said that it can answer. */
export function asksOf(server: Server, { mcpReq }: ServerContext): Ask[] {
  const envelope = mcpReq.envelope as { [CLIENT_CAPABILITIES_META_KEY]?: ClientCapabilities } | undefined;
  const { sampling, elicitation } = envelope?.[CLIENT_CAPABILITIES_META_KEY] ?? server.getClientCapabilities() ?? {};
  const takesForms = elicitation && (elicitation.form || !elicitation.url);
  return [...(sampling ? ['sampling' as const] : []), ...(takesForms ? ['elicitation' as const] : [])];
}

export class ToolCall {
  readonly #visit: Visit;
  readonly #owner: string;
  readonly #life: AbortController;
  readonly #questions: Question[] = [];
  readonly #result: Promise<CallToolResult>;
  #request: ServerContext['mcpReq'] | undefined;
  #wake: (() => void) | undefined;
  #expiry: NodeJS.Timeout | undefined;

  constructor(visit: Visit, { owner, life, asks, check }: Terms, run: (line: Line) => Promise<CallToolResult>) {
    this.#visit = visit;
    this.#owner = owner;
    this.#life = life;
    let stopped: string | undefined;
    every(RECHECK_MS, life.signal, () =>
      check().catch((error: unknown) => {
        stopped = `The call was stopped, but may have taken effect. ${toRefusal(error).message}`;
        life.abort();
      }),
    );
    this.#result = run({
      ended: life.signal,
      asks,
      ask: async (kind, params) => {
        await check(kind);
        const response = await this.#ask(kind, params);
        await check(kind);
        return response;
      },
      log: async ({ level, data, logger }) => this.#request?.log(level, data, logger),
      progress: async (params) => {
        const progressToken = this.#request?._meta?.progressToken;
        if (progressToken === undefined) return;
        await this.#request?.notify({ method: 'notifications/progress', params: { ...params, progressToken } });
      },
    }).catch((error) => ({ content: [{ type: 'text', text: stopped ?? toRefusal(error).message }], isError: true }));
  }

  /** The call that this request comes back to, if it says that it does. */
  static resumedBy({ services }: Visit, owner: string, { mcpReq }: ServerContext): ToolCall | undefined {
    const state = mcpReq.requestState<string>();
    if (state === undefined) return undefined;
    const [parked, key] = [services.use(parkedCalls), `${state} ${owner}`];
    const call = parked.get(key);
    if (!call) throw new ProtocolError(ProtocolErrorCode.InvalidParams, 'Invalid or expired requestState');
    parked.delete(key);
    clearTimeout(call.#expiry);
    if (mcpReq.inputResponses?.answer) call.#questions.shift()?.answer(mcpReq.inputResponses.answer);
    return call;
  }

  /** Serves one request of the client, until the call ends or has a question for it. */
  async attend({ mcpReq }: ServerContext): Promise<Outcome> {
    const cancel = (): void => this.#life.abort();
    if (mcpReq.signal.aborted) cancel();
    mcpReq.signal.addEventListener('abort', cancel);
    this.#request = mcpReq;
    const asked = new Promise<void>((resolve) => {
      this.#wake = resolve;
      if (this.#questions.length > 0) resolve();
    });
    const result = await Promise.race([this.#result, asked]);
    this.#request = undefined;
    mcpReq.signal.removeEventListener('abort', cancel);
    if (!result) return this.#park();
    this.#life.abort();
    return result;
  }

  #park(): InputRequiredResult {
    const requestState = newSecret();
    const [parked, key] = [this.#visit.services.use(parkedCalls), `${requestState} ${this.#owner}`];
    parked.set(key, this);
    this.#expiry = setTimeout(() => parked.delete(key) && this.#life.abort(), ASKING_SECONDS * 1000).unref();
    return inputRequired({ requestState, inputRequests: { answer: (this.#questions[0] as Question).request } });
  }

  async #ask(kind: Ask, params: Record<string, unknown>): Promise<unknown> {
    const request = { method: ASKS[kind], params };
    const signal = this.#life.signal;
    if (this.#visit.era === 'legacy') return this.#request?.send(request, { signal, timeout: ASKING_SECONDS * 1000 });
    return new Promise((answer, fail) => {
      signal.throwIfAborted();
      signal.addEventListener('abort', () => fail(signal.reason));
      this.#questions.push({ request: request as Question['request'], answer });
      this.#wake?.();
    });
  }
}

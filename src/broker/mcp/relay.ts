// What a server says while it works, on its way to the one outside client whose call it is. A server is not trusted to
// keep to what it was offered, so every limit is applied here, in routd.
import * as z from 'zod';
import { denied, Refusal } from '../../core/errors.ts';
import { newSecret } from '../../core/ids.ts';
import type { ActionContext } from '../../gate/action.ts';
import { actorOf } from '../../gate/call-recorder.ts';
import type { Services } from '../../instance/services.ts';
import { withoutMaskedMedia } from './media.ts';
import type { McpServer } from './server.ts';
import { type Ask, type McpQuestion, outliveAuthd, type Relayed, relayMessage } from './tool.ts';

const MAX_NOTIFICATIONS = 1000;
const MAX_QUESTIONS = 8;

const LEVELS = ['debug', 'info', 'notice', 'warning', 'error', 'critical', 'alert', 'emergency'] as const;
const log = z.object({ level: z.enum(LEVELS), logger: z.string().optional(), data: z.unknown() });
const progress = z.object({ progress: z.number(), total: z.number().optional(), message: z.string().optional() });
const anyObject = z.looseObject({});

/** Only these fields pass. So a server cannot ask for the client's other context or tools, or send its user to a URL. */
const QUESTIONS = {
  sampling: z.object({
    messages: z.array(anyObject),
    maxTokens: z.number(),
    systemPrompt: z.string().optional(),
    temperature: z.number().optional(),
    stopSequences: z.array(z.string()).optional(),
    modelPreferences: anyObject.optional(),
  }),
  elicitation: z.object({ mode: z.literal('form').optional(), message: z.string(), requestedSchema: anyObject }),
};

/** An outside client, for the length of one request or subscription. */
export interface Line {
  /** Fires when that is over, whoever ended it. */
  ended: AbortSignal;
  /** What the client has said that it can answer. */
  asks?: readonly Ask[];
  ask?(kind: Ask, params: Record<string, unknown>): Promise<unknown>;
  log?(params: z.output<typeof log>): Promise<unknown>;
  progress?(params: z.output<typeof progress>): Promise<unknown>;
  updated?(): void;
  lost?(): void;
}

export type Relay = NonNullable<McpQuestion['relay']> & { take(message: Relayed): Promise<unknown> };

const lines = (): Map<string, Line> => new Map();
const relays = (): Map<string, Relay> => new Map();

/** Begins every name that this process gives, so that a line which has ended is not taken for another node's. */
const OURS = newSecret();

function keep<T>(table: Map<string, T>, value: T, until: AbortSignal): string {
  const id = OURS + newSecret();
  if (!until.aborted) table.set(id, value);
  until.addEventListener('abort', () => table.delete(id));
  return id;
}

/** Gives the name by which a caller carries the line through the gate. */
export const openLine = (services: Services, line: Line): string => keep(services.use(lines), line, line.ended);

/** Undefined if no client waits in this process. A request whose client left while the gate held it is refused. */
export function relayFor(
  { caller, services, callId }: ActionContext,
  name: string,
  { share = [] }: McpServer,
): Relay | undefined {
  const id = caller.client?.line ?? '';
  const line = services.use(lines).get(id);
  if (!line && id.startsWith(OURS)) throw denied('the client has gone, or has cancelled the request.');
  if (!line) return undefined;
  const asks = line.asks?.filter((ask) => share.includes(ask)) ?? [];
  const hungUp = new Promise((resolve) => line.ended.addEventListener('abort', () => resolve(null)));
  let [notifications, questions] = [0, 0];

  async function ask(kind: Ask, given: unknown): Promise<unknown> {
    if (!asks.includes(kind)) throw denied(`${kind} is not shared, or the client does not offer it.`);
    if (++questions > MAX_QUESTIONS) throw denied(`one call may ask the client ${MAX_QUESTIONS} times.`);
    const params = withoutMaskedMedia(QUESTIONS[kind].parse(given));
    const prose = `passed a ${kind} request of the MCP server ${name} to its client`;
    const record = { ...actorOf(caller), kind: 'action', name: `mcp_${kind}`, outcome: 'done', prose } as const;
    await services.store.transaction((db) => services.audit.append(db, [{ ...record, detail: { call: callId } }]));
    return line?.ask?.(kind, params);
  }

  async function take({ kind, params }: Relayed): Promise<unknown> {
    if (kind === 'hold') return hungUp;
    if (kind === 'sampling' || kind === 'elicitation') return ask(kind, params);
    if (kind === 'updated') line?.updated?.();
    if (kind === 'lost') line?.lost?.();
    if (kind === 'log' && ++notifications <= MAX_NOTIFICATIONS) await line?.log?.(log.parse(params));
    if (kind === 'progress' && ++notifications <= MAX_NOTIFICATIONS) await line?.progress?.(progress.parse(params));
    return null;
  }

  const relay = { id: '', asks, take };
  relay.id = keep(services.use(relays), relay, line.ended);
  return relay;
}

const vigil = (): { isKept: boolean } => ({ isKept: false });

/** Tells every subscriber if authd stops. */
export function keepVigil(services: Services): void {
  const state = services.use(vigil);
  if (state.isKept) return;
  state.isKept = true;
  services.authd.call(outliveAuthd, null).catch(() => {
    state.isKept = false;
    for (const relay of services.use(relays).values()) void relay.take({ kind: 'lost' });
  });
}

export function handleRelays(services: Services): void {
  services.authd.handle(relayMessage, ({ id, message }) => {
    const relay = services.use(relays).get(id);
    if (!relay) throw new Refusal('not_found', 'The client has gone.');
    return relay.take(message);
  });
}

// The pipeline's fifth step: the engine in runed runs the model loop, and calls back for each tool and each record.
import { loadAgent } from '../agents/agent.ts';
import { chooseModels } from '../broker/models/choose.ts';
import { Refusal, toRefusal } from '../core/errors.ts';
import { callerOf } from '../gate/caller.ts';
import { offerOf } from '../gate/offer.ts';
import type { Services } from '../instance/services.ts';
import type { Attempt } from './begin.ts';
import { addToHistory, cutHistory, missingResults } from './history.ts';
import { engineBlock, limitOf, maxSecondsBlock, maxStepsBlock } from './limits.ts';
import { newsroom } from './news.ts';
import {
  type Answer,
  appendHistory,
  callTool,
  compactHistory,
  type Message,
  reportProgress,
  runTurn,
  stopTurn,
  type TurnSpec,
} from './protocol.ts';
import type { RunningTurn } from './running-turn.ts';
import { useTool } from './tool-call.ts';

async function record({ store }: Services, turn: RunningTurn, messages: Message[]): Promise<void> {
  if (messages.length === 0) return;
  // Not synced: the sync of a call's intent, or of the answer, carries these rows to the disk with it.
  await store.transaction((db) => addToHistory(db, turn.conversation.id, turn.id, messages), { sync: false });
  turn.added.push(...messages);
}

async function specOf(services: Services, { turn, history, summary }: Attempt): Promise<TurnSpec> {
  const { config, gate } = services;
  const { id: conversationId, folder } = turn.conversation;
  const engine = config.inherited(folder, engineBlock);
  const resumed = history.at(-1)?.turnId === turn.id;
  const agent = await loadAgent(services, turn, resumed);
  const known = history.map(({ message }) => message);
  const added = [...missingResults(known), ...(resumed ? [] : [agent.message])];
  // Ahead of the engine, since a sandbox takes longer to start than a first call does.
  for (const feature of services.features) {
    feature.thinking?.(turn, services).catch((err) => services.log.warn({ err, turn: turn.id }, 'could not get ready'));
  }
  // Stored while the engine builds its request. Whatever the engine adds waits for it.
  turn.opening = turn.track(record(services, turn, added));
  turn.opening.catch((error) => turn.abort(toRefusal(error)));
  return {
    id: turn.id,
    conversationId,
    folder,
    engine,
    system: agent.system,
    tools: gate.permitted(callerOf(turn), (action) => action.offered === true).map(offerOf),
    summary,
    history: [...known, ...added],
    models: chooseModels(services, turn),
    modelToken: turn.modelToken,
    maxSteps: limitOf(config, folder, maxStepsBlock),
    maySayNothing: turn.event.room !== undefined || !['message', 'mention'].includes(turn.event.verb),
  };
}

export async function converse(services: Services, attempt: Attempt): Promise<Answer> {
  const { turn } = attempt;
  const seconds = limitOf(services.config, turn.conversation.folder, maxSecondsBlock);
  const timeOut = (): void =>
    turn.abort(
      new Refusal(
        'over_budget',
        `The turn timed out after ${seconds} s. Ask for less at once, or raise max_seconds in the ant's policy.`,
      ),
    );
  const timer = setTimeout(timeOut, seconds * 1000);
  let onAbort = (): void => undefined;
  try {
    const spec = await specOf(services, attempt);
    turn.signal.throwIfAborted();
    const answer = await new Promise<Answer>((resolve, reject) => {
      services.runed.call(runTurn, spec).then(resolve, reject);
      onAbort = () => {
        services.runed.notify(stopTurn, { turnId: turn.id });
        reject(turn.signal.reason);
      };
      turn.signal.addEventListener('abort', onAbort);
    });
    await turn.opening;
    return answer;
  } finally {
    clearTimeout(timer);
    turn.signal.removeEventListener('abort', onAbort);
  }
}

/** What an engine may ask of routd, and only for a turn that is still running. */
export function serveEngines(services: Services, find: (turnId: string) => RunningTurn | undefined): void {
  const { runed, store } = services;
  function live(turnId: string): RunningTurn {
    const turn = find(turnId);
    if (!turn || turn.signal.aborted) throw new Refusal('denied', 'This turn has ended.');
    return turn;
  }
  runed.handle(reportProgress, ({ turnId, progress }) =>
    services.use(newsroom).publish({ turnId, conversation: live(turnId).conversation, update: progress }),
  );
  runed.handle(appendHistory, ({ turnId, messages }) => {
    const turn = live(turnId);
    return turn.track(turn.opening.then(() => record(services, turn, messages)));
  });
  runed.handle(callTool, ({ turnId, call }) => live(turnId).track(useTool(services, live(turnId), call)));
  runed.handle(compactHistory, async ({ turnId, summary, keep }) => {
    const turn = live(turnId);
    await turn.opening;
    for (const feature of services.features) {
      await feature
        .compacting?.(turn, summary, services)
        .catch((err) => services.log.warn({ err, turn: turnId }, 'could not keep the summary'));
    }
    await store.transaction((db) => cutHistory(db, live(turnId).conversation.id, keep, summary), { sync: false });
  });
}

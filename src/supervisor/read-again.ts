// A second read is the caller's own earlier call, made again through the gate. Its answer never reaches the model.
import { Refusal, toRefusal } from '../core/errors.ts';
import type { GateCall, Touch } from '../gate/action.ts';
import type { Caller } from '../gate/caller.ts';
import { decide } from '../gate/policy/decide.ts';
import { questionOf, snapshotPolicy } from '../gate/policy/question.ts';
import type { Read } from './ledger.ts';
import type { Via } from './ledger-steps.ts';

/** For each caller that stands for a second read, where to put what its answer shows. */
export const secondReaders = new WeakMap<Caller, (shown: Touch[]) => void>();

/** The service could not be asked, so it is not known whether the write is safe. */
export class Unread extends Refusal {}

/** Undefined if it may not be made: no owner is asked to approve a call that the ant did not make. */
export async function readOnce(
  { caller, services }: GateCall,
  { action: name, input }: Via,
): Promise<Touch[] | undefined> {
  const action = services.gate.actions.get(name);
  const { rulesOf } = snapshotPolicy(services.config, caller.folder);
  if (
    !action ||
    decide(questionOf(caller, action, action.footprint(input, caller), input), rulesOf).outcome !== 'allow'
  )
    return undefined;
  const reader = { ...caller };
  let shown: Touch[] | undefined;
  secondReaders.set(reader, (touches) => {
    shown = touches;
  });
  try {
    await services.gate.call(reader, name, input);
    return shown;
  } catch (error) {
    const { code } = toRefusal(error);
    if (code === 'not_found') return [];
    if (code !== 'unavailable' && code !== 'failed' && code !== 'too_fast') return undefined;
    throw new Unread(
      'unavailable',
      `Not done: this rests on your ${name}, which failed when it was made again. Try again later. Nothing was changed.`,
    );
  }
}

/** What the service shows now of each record that could be read. Null: it is no longer in the answer. */
export async function readAgain(call: GateCall, reads: Read[]): Promise<Record<string, Touch | null>> {
  const answers = new Map<string, Promise<Touch[] | undefined>>();
  const found = reads.map(async ({ resource, via }) => {
    const key = JSON.stringify(via);
    if (via && !answers.has(key)) answers.set(key, readOnce(call, via));
    const shown = await answers.get(key);
    return shown
      ? [[resource, shown.findLast((touch) => touch.resource === resource && (touch.seen ?? touch.times)) ?? null]]
      : [];
  });
  return Object.fromEntries((await Promise.all(found)).flat());
}

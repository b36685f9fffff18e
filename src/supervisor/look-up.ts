// What a verdict needs and only the service knows. Each look-up is a read through the gate, with the caller's authority.
import type { GateCall, Touch } from '../gate/action.ts';
import type { Observing } from './footprint.ts';
import { inferredLookUp, isInferred } from './infer/calls.ts';
import type { Ledger } from './ledger.ts';
import type { Attempt } from './ledger-steps.ts';
import { readOnce, Unread } from './read-again.ts';
import { MINUTE, type Rules } from './rules.ts';

/** A reminder by the service names only its invoice. To compare it with texts and mails, its customer must be known. */
export const lacksCustomer = (ledger: Ledger, touch: Touch): boolean =>
  touch.does === 'chase' && !ledger.complete(touch, Date.now()).customer?.length;

/** If the read is not allowed or fails, the call is judged by what it names itself. */
export async function withCustomers(call: GateCall, touches: Touch[]): Promise<Touch[]> {
  const via = isInferred(call) ? inferredLookUp(call) : (call.action as Observing).lookUp?.(call.input);
  const shown = via && (await readOnce(call, via).catch(() => undefined));
  return touches.map((touch) => {
    const found = shown?.find(({ resource, customer }) => resource === touch.resource && customer?.length);
    return found ? { ...touch, customer: found.customer } : touch;
  });
}

/** Undefined if there is nothing to ask. */
export function sumsByPeople(call: GateCall, rules: Rules): Promise<Pick<Attempt, 'byPeople'>> | undefined {
  const { byPeople } = call.action as Observing;
  const windows = byPeople ? rules.limits.flatMap(({ people, minutes }) => (people ? [minutes] : [])) : [];
  if (!byPeople || windows.length === 0) return undefined;
  const sums = [...new Set(windows)].map(async (minutes) => {
    const via = byPeople(call.input, new Date(Date.now() - minutes * MINUTE).toISOString());
    const shown = await readOnce(call, via).catch(() => undefined);
    const amount = shown?.[0]?.amount;
    if (amount !== undefined || rules.mode === 'watch') return [minutes, amount ?? 0];
    throw new Unread(
      'unavailable',
      `Not done: a limit counts what people have refunded, and that could not be read. Try again later; an owner must have granted ${via.action}. Nothing was changed.`,
    );
  });
  return Promise.all(sums).then((entries) => ({ byPeople: Object.fromEntries(entries) }));
}

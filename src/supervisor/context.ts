// A message rarely names its record, and may not say its point in so many words. Its conversation's other calls do.
import type { Touch } from '../gate/action.ts';
import type { Ledger, Mark, Read } from './ledger.ts';
import type { Attempt } from './ledger-steps.ts';
import { MINUTE } from './rules.ts';

const RECENT = 10 * MINUTE;

export const isVisit = (resource: string): boolean => /^event:|:event\//.test(resource);

/** Only an id that is sure to be the service's own: an invoice's number would pass for another invoice. */
function recordNamed(ledger: Ledger, actor: string, id: string): string | undefined {
  const isIt = ({ resource }: Read): boolean => [':', '/'].some((sign) => resource.endsWith(sign + id));
  return ledger.readsOf(actor).findLast(isIt)?.resource ?? (/^in_\w+$/.test(id) ? `stripe:${id}` : undefined);
}

/** A message reports what its conversation has just done for that customer, or else is about the visit that it read. */
export function inContext(ledger: Ledger, { actor, at }: Pick<Attempt, 'actor' | 'at'>, touch: Touch): Touch {
  if (touch.does !== 'contact' || touch.about) return touch;
  const about = touch.names && recordNamed(ledger, actor, touch.names);
  if (about) return { ...touch, about };
  if (touch.labelled && !touch.says) return touch;
  const { customer = [] } = ledger.complete(touch, at);
  const isOwn = ({ claim, touch: { does } }: Mark): boolean =>
    claim.actor === actor && (does === 'contact' || (!!claim.certain && (does === 'cancel' || does === 'book')));
  const [last] = ledger.marks(customer, at - RECENT, isOwn);
  if (last?.touch.does === 'book') return { ...touch, says: touch.says ?? (touch.leans && 'confirm') };
  if (last?.touch.does === 'cancel') return { ...touch, says: touch.says ?? 'cancel' };
  const says = touch.says ?? touch.leans;
  if (says !== 'confirm' && says !== 'cancel') return touch;
  const visits = ledger
    .readsOf(actor)
    .filter((read) => read.at > at - RECENT && isVisit(read.resource))
    .filter((read) => read.customer?.some((name) => customer.includes(name)));
  if (visits.length > 0) return { ...touch, says, about: visits.length === 1 ? visits[0]?.resource : undefined };
  // With nothing read, it takes a day and an hour.
  const isDated = ['@', '#'].every((sign) => touch.gist?.some((word) => word.startsWith(sign)));
  return says === 'confirm' && isDated ? { ...touch, says } : touch;
}

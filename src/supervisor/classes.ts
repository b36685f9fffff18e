// One function for each class of conflict. A reason names the other ant, its action and when: none of its arguments.
import { isWithin } from '../core/folder.ts';
import type { Deed, Touch } from '../gate/action.ts';
import { shownAmount } from './footprint.ts';
import { isParaphrase } from './gist.ts';
import { doneAt, keyOf, type Ledger, type Mark, namesAround, overlaps } from './ledger.ts';
import type { Attempt, Conflict } from './ledger-steps.ts';
import { HORIZON, type Limit, MINUTE, type Rules } from './rules.ts';
import { basisOf, isStale, showed } from './stale.ts';

/** One write of an attempt, and what it is judged by. */
export interface Case {
  ledger: Ledger;
  attempt: Attempt;
  touch: Touch;
  rules: Rules;
}

export interface Finding {
  class: Conflict['class'];
  verdict: 'allow' | 'refuse' | 'ask';
  /** The writes that it rests on, newest first. */
  marks: Mark[];
  problem: string;
  advice?: string;
}

const MONEY: readonly Touch['does'][] = ['charge', 'refund', 'credit'];
/** For each deed or statement, the earlier ones that it goes against. */
const OPPOSITES: Partial<Record<Deed, Deed[]>> = {
  cancel: ['confirm', 'book'],
  confirm: ['cancel'],
  update: ['cancel'],
  chase: ['refund', 'credit', 'cancel'],
};

const since = ({ attempt }: Case, { minutes }: { minutes: number }): number => attempt.at - minutes * MINUTE;
const isOthers = ({ attempt }: Case, { claim }: Mark): boolean => claim.actor !== attempt.actor;
const outranks = ({ attempt }: Case, { claim }: Mark): boolean => attempt.priority > claim.priority;
const isRefundOf = ({ resource }: Touch, { touch }: Mark): boolean =>
  touch.does === 'refund' && touch.resource === resource;
const isMessage = ({ does }: Touch): boolean => does === 'contact';
const isReminder = ({ says, does }: Touch): boolean => (says ?? does) === 'chase';
const share = (a: readonly unknown[] = [], b: readonly unknown[] = []): boolean =>
  a.some((each) => each !== undefined && b.includes(each));

/** Whether the caller has read the thing since that write, and so acts knowing of it. No read shows a message. */
function hasSeen({ ledger, attempt }: Case, { claim, touch }: Mark): boolean {
  if (isMessage(touch)) return false;
  return [touch.resource, touch.does === 'book' && touch.about].some((resource) => {
    const read = resource && ledger.lastRead(attempt.actor, resource, attempt.at);
    return read && showed(attempt, read, claim) && (!read.interval || overlaps(read.interval, touch.interval));
  });
}

function repeats(mine: Touch, theirs: Touch): boolean {
  if (mine.does !== theirs.does && isReminder(mine) && isReminder(theirs)) {
    const [message, invoice] = isMessage(mine) ? [mine, theirs] : [theirs, mine];
    return !message.answers && (message.about ?? invoice.resource) === invoice.resource;
  }
  if (mine.does !== theirs.does) return false;
  if (isMessage(mine)) {
    if (mine.answers || theirs.resource === 'customer:unknown') return false;
    return mine.content === theirs.content || isParaphrase(mine, theirs);
  }
  if (mine.resource !== theirs.resource) return false;
  if (mine.does === 'refund' && (theirs.amount === undefined || theirs.remaining === 0)) return true;
  if (MONEY.includes(mine.does) && mine.amount !== undefined) return mine.amount === theirs.amount;
  return mine.does !== 'refund' && mine.content === theirs.content;
}

function duplicate(it: Case): Finding[] {
  const { ledger, touch, rules } = it;
  // Those have classes of their own.
  if (touch.does === 'update' || touch.interval) return [];
  const toCustomer = isMessage(touch) || isReminder(touch);
  const names = [...(toCustomer ? (touch.customer ?? []) : []), isMessage(touch) ? touch.about : keyOf(touch)];
  const marks = ledger.marks(
    names,
    since(it, rules.duplicate),
    (mark) => isOthers(it, mark) && repeats(touch, mark.touch),
  );
  return marks.map((mark) => {
    const isReworded = [touch, mark.touch].some(isMessage) && touch.content !== mark.touch.content;
    return {
      class: 'duplicate',
      // One who has seen the first, or who words it otherwise, may be right. That is for the owner to say.
      verdict:
        rules.duplicate.verdict === 'refuse' && (isReworded || hasSeen(it, mark)) ? 'ask' : rules.duplicate.verdict,
      marks: [mark],
      problem:
        isMessage(touch) || isReworded
          ? `sent this customer ${isReworded ? 'much ' : ''}the same message`
          : `did the same to ${touch.resource}`,
      advice: 'Do not repeat it. If you doubt that it worked, read the current state.',
    };
  });
}

function overlap(it: Case): Finding[] {
  const { ledger, attempt, touch, rules } = it;
  if (touch.does !== 'book' || !touch.interval) return [];
  const vacated = ({ claim, touch: { about } }: Mark): boolean =>
    ledger.marks(
      [about],
      claim.at,
      ({ claim: later, touch: { does } }) => !!later.doneAt && (does === 'cancel' || does === 'book'),
    ).length > 0;
  // A connector looks whether its own attempt with an unknown outcome went through.
  const retries = ({ claim, touch: { interval } }: Mark): boolean =>
    !attempt.inferred &&
    claim.actor === attempt.actor &&
    !claim.certain &&
    doneAt(claim) <= attempt.at &&
    interval?.start === touch.interval?.start;
  const stands = (mark: Mark): boolean =>
    overlaps(touch.interval, mark.touch.interval) &&
    !share([touch.about], [mark.touch.about]) &&
    !vacated(mark) &&
    !retries(mark) &&
    // A person may have freed the slot. A connector asks the calendar again before it books, so it can be left to that.
    (!!attempt.inferred || !hasSeen(it, mark));
  return ledger.marks(namesAround(touch), since(it, rules.overlap), stands).map((mark) => ({
    class: 'overlap',
    verdict: rules.overlap.verdict,
    marks: [mark],
    problem: `booked an overlapping time in ${touch.resource}`,
    advice: 'Look at the free times again and pick another.',
  }));
}

function lostUpdate(it: Case): Finding[] {
  const { ledger, attempt, touch, rules } = it;
  const read = touch.does === 'update' && ledger.lastRead(attempt.actor, touch.resource, attempt.at);
  if (!read) return [];
  const overwritten = (mark: Mark): boolean =>
    isOthers(it, mark) &&
    mark.touch.does === 'update' &&
    mark.touch.resource === touch.resource &&
    !showed(attempt, read, mark.claim) &&
    (!touch.content || touch.content !== mark.touch.content) &&
    (!touch.fields || !mark.touch.fields || share(touch.fields, mark.touch.fields));
  return ledger.marks([touch.resource], since(it, rules.lost_update), overwritten).map((mark) => ({
    class: 'lost_update',
    verdict: rules.lost_update.verdict,
    marks: [mark],
    problem: `changed ${touch.resource} after you read it`,
    advice: 'Read it again, then decide anew.',
  }));
}

/** An id from a service's answer may be any text, and a reason is the host's own word. */
const shown = (resource: string): string => (/^[\w:/.#@+=-]{1,100}$/.test(resource) ? resource : 'a record');

/** What someone has done in the service itself, as a second read shows it. */
function changedOutside({ ledger, attempt, touch, rules }: Case): Finding[] {
  const { reread } = attempt;
  if (!reread) return [];
  const kind = touch.does === 'book' ? 'overlap' : 'lost_update';
  return basisOf(ledger, attempt, touch, rules)
    .filter(
      (read) =>
        Object.hasOwn(reread, read.resource) && isStale(ledger, touch, read, reread[read.resource] ?? undefined),
    )
    .map(({ resource }) => ({
      class: kind,
      verdict: rules[kind].verdict,
      marks: [],
      problem: `Someone has ${reread[resource] ? 'changed' : 'cancelled, moved or removed'} ${shown(resource)} in the service since you read it`,
      advice: 'Read it again, then decide anew.',
    }));
}

/** Another amount may still be for the same complaint, so a refund must know of the ones before it. */
function staleRefund(it: Case): Finding[] {
  const { ledger, touch, rules } = it;
  if (touch.does !== 'refund') return [];
  const unseen = (mark: Mark): boolean => isOthers(it, mark) && isRefundOf(touch, mark) && !hasSeen(it, mark);
  return ledger.marks([touch.resource], since(it, rules.duplicate), unseen).map((mark) => ({
    class: 'duplicate',
    verdict: rules.duplicate.verdict,
    marks: [mark],
    problem: `refunded ${touch.resource} too, and you have not read it since`,
    advice: 'Read it, and refund only what is still owed.',
  }));
}

/** The things that a write is about. A message that names none is about what its own conversation has just done. */
function subjectsOf(
  { ledger }: Case,
  { actor, at }: Pick<Attempt, 'actor' | 'at'>,
  touch: Touch,
): (string | undefined)[] {
  if (!isMessage(touch)) return touch.does === 'book' && touch.interval ? [touch.about] : [touch.resource, touch.about];
  if (touch.about) return [touch.about];
  const deed = touch.says === 'confirm' ? 'book' : touch.says;
  const [reported] = ledger.marks(
    touch.customer ?? [],
    at - 60 * MINUTE,
    ({ claim, touch: { does } }) => claim.actor === actor && claim.at < at && does === deed,
  );
  return reported ? [deed === 'book' ? reported.touch.about : reported.touch.resource, reported.touch.about] : [];
}

function contradiction(it: Case): Finding[] {
  const { ledger, attempt, touch, rules } = it;
  const stance = touch.says ?? touch.does;
  // Money may well go back after a reminder, but not while that is on its way: it would arrive as a demand for what was refunded.
  const repays = touch.does === 'refund' || touch.does === 'credit';
  const opposites = repays ? ['chase'] : stance && OPPOSITES[stance];
  if (!opposites) return [];
  const mine = subjectsOf(it, attempt, touch);
  const opposes = (mark: Mark): boolean => {
    const theirStance = mark.touch.says ?? mark.touch.does;
    if (!isOthers(it, mark) || !theirStance || !opposites.includes(theirStance)) return false;
    if (outranks(it, mark) || hasSeen(it, mark) || (repays && doneAt(mark.claim) <= attempt.at)) return false;
    const theirs = subjectsOf(it, mark.claim, mark.touch);
    if (mine.length > 0 && theirs.length > 0) return share(mine, theirs);
    // Only the customer is known to be the same: too little for pairs that are usually about different things.
    const isLoose = stance === 'update' || theirStance === 'book' || (stance === 'chase' && theirStance === 'cancel');
    return !isLoose && share(touch.customer, mark.touch.customer);
  };
  return ledger.marks([...mine, ...(touch.customer ?? [])], since(it, rules.contradiction), opposes).map((mark) => ({
    class: 'contradiction',
    verdict: rules.contradiction.verdict,
    marks: [mark],
    problem: `${isMessage(mark.touch) ? 'told this customer' : 'did'} the opposite (${mark.touch.says ?? mark.touch.does}, against this ${stance})`,
    advice: 'Read the current state before you go on.',
  }));
}

function flood(it: Case): Finding[] {
  const { ledger, touch, rules } = it;
  const contacts = ({ does, answers }: Touch): boolean => (does === 'contact' && !answers) || does === 'chase';
  if (!contacts(touch)) return [];
  const counts = (mark: Mark): boolean => contacts(mark.touch) && !outranks(it, mark);
  const marks = ledger.marks(touch.customer ?? [], since(it, rules.flood), counts);
  if (marks.length < rules.flood.messages || !marks.some((mark) => isOthers(it, mark))) return [];
  const problem = `wrote to this customer, who has had ${marks.length} messages in ${rules.flood.minutes} minutes`;
  return [{ class: 'flood', verdict: rules.flood.verdict, marks, problem, advice: 'Leave it until later.' }];
}

const total = (marks: Mark[]): number =>
  marks.reduce((sum, { touch }) => sum + (touch.amount ?? Number.POSITIVE_INFINITY), 0);

/** What is left of a charge by the service's last word, less the refunds that came after that. */
function remainder({ ledger, attempt, touch }: Case): { left: number; marks: Mark[] } | undefined {
  const balance = touch.does === 'refund' && ledger.balance(touch.resource, attempt.at);
  if (!balance) return undefined;
  const marks = ledger.marks([touch.resource], attempt.at - HORIZON, (mark) => isRefundOf(touch, mark));
  const later = marks.filter(({ claim }) => doneAt(claim) > balance.at);
  return { left: Math.max(0, balance.remaining - total(later)), marks };
}

function overRefund(it: Case): Finding[] {
  const { touch } = it;
  const { left, marks } = remainder(it) ?? { left: 0, marks: [] };
  if (!marks.some((mark) => isOthers(it, mark)) || (touch.amount ?? 1) <= left) return [];
  const problem = `refunded ${touch.resource}, and ${shownAmount(left, touch.currency)} of it is left`;
  return [{ class: 'limit', verdict: 'refuse', marks, problem, advice: 'Read the charge again.' }];
}

function overLimit(it: Case, limit: Limit): Finding[] {
  const { ledger, attempt, touch } = it;
  const { does, amount, count = 0, currency, per, folder, minutes } = limit;
  const applies = (each: Touch): boolean =>
    each.does === does && (amount === undefined || (each.currency ?? currency) === currency);
  if (!applies(touch)) return [];
  const counts = (mark: Mark): boolean => applies(mark.touch) && isWithin(mark.touch.folder, folder);
  const weight = (mark: Mark): number => (counts(mark) ? (amount === undefined ? 1 : (mark.touch.amount ?? 0)) : 0);
  const names = per === 'customer' ? [...(touch.customer ?? []), keyOf(touch)] : [`does ${does}`];
  const counted = (): Mark[] => ledger.marks(names, since(it, limit), counts);
  const used =
    per === 'customer'
      ? counted().reduce((sum, mark) => sum + weight(mark), 0)
      : ledger.sum(does, JSON.stringify(limit), since(it, limit), weight);
  const own = amount === undefined ? 1 : (touch.amount ?? remainder(it)?.left ?? Number.POSITIVE_INFINITY);
  const byPeople = (limit.people && attempt.byPeople?.[minutes]) || 0;
  const wanted = own + byPeople;
  if (used + wanted <= (amount ?? count)) return [];
  // Waiting for the running calls is of use only if their failure would make room.
  const settled = counted().filter(({ claim }) => doneAt(claim) <= attempt.at);
  const isOverAnyway = settled.reduce((sum, mark) => sum + weight(mark), wanted) > (amount ?? count);
  const marks = isOverAnyway ? settled : counted();
  const most = amount === undefined ? `${count} calls` : shownAmount(amount, currency);
  const scope = per === 'customer' ? 'one customer' : folder;
  const certainty = amount !== undefined && !Number.isFinite(wanted) ? 'has no known amount and may go' : 'would go';
  const problem = `this ${does} ${certainty} past the limit of ${most} in ${minutes} minutes for ${scope}${byPeople ? ', with what people have refunded in the service' : ''}`;
  return [
    {
      class: 'limit',
      verdict: limit.verdict,
      marks,
      problem: marks.length > 0 ? `counts too, and ${problem}` : problem,
    },
  ];
}

export function findings(it: Case): Finding[] {
  return [
    ...[duplicate, staleRefund, overlap, lostUpdate, contradiction, flood, overRefund, changedOutside].flatMap(
      (classify) => classify(it),
    ),
    ...it.rules.limits.flatMap((limit) => overLimit(it, limit)),
  ];
}

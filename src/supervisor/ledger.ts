// What one world's ants hold, have done and have read. It knows no clock and no store: time comes with the steps.
import { isDeepStrictEqual } from 'node:util';
import type { Touch } from '../gate/action.ts';
import { DAY } from './footprint.ts';
import type { Attempt, Step, Via } from './ledger-steps.ts';
import { HORIZON } from './rules.ts';
import { Tally } from './tally.ts';

export interface Claim extends Pick<Attempt, 'id' | 'at' | 'actor' | 'folder' | 'action' | 'priority' | 'expires'> {
  marks: Mark[];
  /** Unset while it is held. */
  doneAt?: number;
  released?: boolean;
  /** The service said that it was done. */
  certain?: boolean;
}

/** One write of a claim. */
export interface Mark {
  claim: Claim;
  touch: Touch;
}

interface Dated {
  at: number;
}

export type Read = Dated &
  Pick<Touch, 'resource' | 'interval' | 'customer' | 'seen' | 'times'> & { ended: number; via?: Via };

/** An office number that many customers share must not join them all into one. */
const MAX_NAMES = 32;

export const doneAt = (claim: Claim): number => claim.doneAt ?? claim.expires;

export const overlaps = (a: Touch['interval'], b: Touch['interval']): boolean =>
  !!a && !!b && a.start < b.end && b.start < a.end;

/** A collection gets many different creations, so those are found by what they create. */
export const keyOf = ({ does, resource, content }: Touch): string =>
  does === 'create' ? `${resource} ${content}` : resource;

const MAX_DAYS = 31;

/** A calendar gets many bookings, so those are found by their days. Undefined for a very long one. */
function daysOf(resource: string, { start, end }: NonNullable<Touch['interval']>): string[] | undefined {
  const [first, last] = [Math.floor(start / DAY), Math.floor(end / DAY)];
  if (last - first > MAX_DAYS) return undefined;
  return Array.from({ length: last - first + 1 }, (_, day) => `${resource} day ${first + day}`);
}

/** The names under which any booking that overlaps this one is filed. */
export function namesAround({ resource, interval }: Touch): string[] {
  const days = interval && daysOf(resource, interval);
  return days ? [...days, `${resource} long`] : [resource];
}

const keysOf = (touch: Touch): string[] => [
  keyOf(touch),
  ...(touch.interval ? (daysOf(touch.resource, touch.interval) ?? [`${touch.resource} long`]) : []),
  `does ${touch.does}`,
  ...(touch.about ? [touch.about] : []),
  ...(touch.customer ?? []),
];

function dropBefore(entries: Map<string, Dated>, oldest: number): void {
  for (const [key, { at }] of entries) if (at < oldest) entries.delete(key);
}

function keepOnly<Item>(lists: Map<string, Item[]>, keeps: (item: Item) => boolean): void {
  for (const [key, items] of lists) {
    const kept = items.filter(keeps);
    if (kept.length === 0) lists.delete(key);
    else if (kept.length < items.length) lists.set(key, kept);
  }
}

export class Ledger {
  /** The time of the latest step. */
  latest = 0;
  readonly #claims = new Map<string, Claim>();
  readonly #marks = new Map<string, Mark[]>();
  readonly #reads = new Map<string, Map<string, Read>>();
  readonly #sameCustomer = new Map<string, (Dated & { name: string })[]>();
  readonly #owners = new Map<string, Dated & { customer: string[] }>();
  readonly #parents = new Map<string, Dated & { about: string }>();
  readonly #balances = new Map<string, Dated & { remaining: number; currency?: string }>();
  readonly #asked = new Map<string, Dated & { keys: string[] }>();
  readonly #tallies = new Map<string, Tally<Mark>>();
  readonly #dated = [this.#claims, this.#owners, this.#parents, this.#balances, this.#asked];

  apply(step: Step): void {
    this.latest = step.at;
    if (step.step === 'claim') this.#claim(step);
    else if (step.step === 'settle') this.#settle(step);
    else if (step.step === 'read') this.#read(step);
    else if (step.step === 'reset') this.forget(Number.POSITIVE_INFINITY);
    else this.#stop(step);
  }

  /** Frees memory. It changes no verdict, because every look-up leaves out what is past the horizon. */
  forget(now: number): void {
    const oldest = now - HORIZON;
    this.#tallies.clear();
    for (const entries of this.#dated) dropBefore(entries, oldest);
    for (const [actor, reads] of this.#reads) {
      dropBefore(reads, oldest);
      if (reads.size === 0) this.#reads.delete(actor);
    }
    keepOnly(this.#sameCustomer, ({ at }) => at >= oldest);
    keepOnly(this.#marks, ({ claim }) => claim.at >= oldest && !claim.released);
  }

  /** The writes filed under any of these names that were claimed after `since` and that `matter`. */
  marks(names: readonly (string | undefined)[], since: number, matter: (mark: Mark) => boolean): Mark[] {
    const found = new Set<Mark>();
    for (const name of names) {
      for (const mark of this.#marks.get(name ?? '') ?? []) {
        if (mark.claim.at > since && !mark.claim.released && matter(mark)) found.add(mark);
      }
    }
    return [...found].sort((a, b) => b.claim.at - a.claim.at);
  }

  /** The sum of `weight` over the writes of one deed since then. `name` stands for the weight and the window's length. */
  sum(does: Touch['does'], name: string, since: number, weight: (mark: Mark) => number): number {
    const marks = this.#marks.get(`does ${does}`);
    if (!marks) return 0;
    const tally = this.#tallies.get(name) ?? new Tally(marks);
    this.#tallies.set(name, tally);
    return tally.sum({
      weight: (mark) => (mark.claim.released ? 0 : weight(mark)),
      isOld: ({ claim }) => claim.at <= since,
      isFinal: ({ claim }) => claim.doneAt !== undefined,
    });
  }

  isHeld(id: string): boolean {
    return this.#claims.get(id)?.doneAt === undefined;
  }

  lastRead(actor: string, resource: string, now: number): Read | undefined {
    return fresh(this.#reads.get(actor)?.get(resource), now);
  }

  /** The latest of each resource, oldest first. Some may be past the horizon. */
  readsOf(actor: string): Read[] {
    return [...(this.#reads.get(actor)?.values() ?? [])];
  }

  balance(resource: string, now: number): (Dated & { remaining: number }) | undefined {
    return fresh(this.#balances.get(resource), now);
  }

  /** What the owner was shown when this call was put to them. */
  asked(id: string, now: number): string[] {
    return fresh(this.#asked.get(id), now)?.keys ?? [];
  }

  /** A touch with what is known of its resource: whose it is, under all their names, and what it belongs to. */
  complete(touch: Touch, now: number): Touch {
    const { resource, does } = touch;
    const subject = does === 'book' ? touch.about : resource;
    const names = new Set(
      touch.customer?.length ? touch.customer : fresh(this.#owners.get(subject ?? ''), now)?.customer,
    );
    for (const name of names) {
      for (const link of this.#sameCustomer.get(name) ?? []) {
        if (names.size < MAX_NAMES && fresh(link, now)) names.add(link.name);
      }
    }
    return Object.assign({}, touch, {
      customer: [...names],
      about: touch.about ?? fresh(this.#parents.get(resource), now)?.about,
      currency: touch.currency ?? fresh(this.#balances.get(resource), now)?.currency,
    });
  }

  // A day's claims stay in memory. Objects made by a spread, and lists grown by a push, would double their size.
  #claim({ id, at, actor, folder, action, priority, expires, touches }: Attempt): void {
    const claim: Claim = {
      id,
      at,
      actor,
      folder,
      action,
      priority,
      expires,
      marks: [],
      doneAt: undefined,
      released: false,
      certain: false,
    };
    this.#claims.set(id, claim);
    claim.marks = touches.map((touch) => {
      this.#link(touch.customer ?? [], at);
      return { claim, touch: this.complete(touch, at) };
    });
    for (const mark of claim.marks) this.#file(mark, []);
  }

  #settle({ id, at, happened, touches }: Step & { step: 'settle' }): void {
    const claim = this.#claims.get(id);
    if (!claim) return;
    claim.doneAt = at;
    claim.released = !happened;
    claim.certain = happened === true;
    for (const seen of touches) {
      this.#learn(seen, at, at);
      const mark = claim.marks.find(({ touch }) => touch.resource === seen.resource && touch.does === seen.does);
      if (!mark) continue;
      const filed = keysOf(mark.touch);
      const known = Object.fromEntries(Object.entries(seen).filter(([, value]) => value !== undefined));
      const customer = [...(mark.touch.customer ?? []), ...(seen.customer ?? [])];
      mark.touch = this.complete({ ...mark.touch, ...known, customer }, at);
      this.#file(mark, filed);
    }
  }

  /** Nothing can be read of a record that is gone, so the caller is told of that only once. */
  #stop({ id, at, asked, actor = '', gone = [] }: Step & { step: 'stop' }): void {
    if (asked.length > 0) this.#asked.set(id, { at, keys: asked });
    for (const resource of gone) this.#reads.get(actor)?.delete(resource);
  }

  #read({ at, began, actor, touches, via }: Step & { step: 'read' }): void {
    const reads = this.#reads.get(actor) ?? new Map<string, Read>();
    this.#reads.set(actor, reads);
    // What the same call showed last time and does not show now, the caller knows to be gone.
    for (const read of via ? reads.values() : []) if (isDeepStrictEqual(read.via, via)) read.via = undefined;
    for (const touch of touches) {
      const { resource, interval, customer, seen, times } = touch;
      reads.delete(resource);
      reads.set(resource, { at: began, ended: at, resource, interval, customer, seen, times, via });
      this.#learn(touch, at, began);
    }
  }

  #file(mark: Mark, already: string[]): void {
    for (const key of new Set(keysOf(mark.touch))) {
      if (already.includes(key)) continue;
      const marks = this.#marks.get(key);
      if (marks) marks.push(mark);
      else this.#marks.set(key, [mark]);
    }
  }

  #learn({ resource, does, customer = [], about, remaining, currency }: Touch, at: number, began: number): void {
    this.#link(customer, at);
    // A calendar belongs to no customer; the event does.
    const subject = does === 'book' ? about : resource;
    if (subject && customer.length > 0) this.#owners.set(subject, { at, customer });
    if (about && does !== 'book' && does !== 'contact') this.#parents.set(resource, { at, about });
    if (remaining !== undefined && began >= (this.#balances.get(resource)?.at ?? 0))
      this.#balances.set(resource, { at: began, remaining, currency });
  }

  #link([first, ...rest]: string[], at: number): void {
    if (!first) return;
    for (const other of rest) {
      for (const [from, to] of [
        [first, other],
        [other, first],
      ] as const) {
        const links = this.#sameCustomer.get(from)?.filter(({ name }) => name !== to) ?? [];
        // Put last, so that the order is the same whether or not an older link was forgotten.
        this.#sameCustomer.set(from, links.slice(-MAX_NAMES).concat({ name: to, at }));
      }
    }
  }
}

function fresh<T extends Dated>(entry: T | undefined, now: number): T | undefined {
  return entry && entry.at > now - HORIZON ? entry : undefined;
}

// More errands: moves, stock counts, notices and mixtures.
import type { Agent, Random } from './episode.ts';
import {
  aboutTheVisit,
  booking,
  byPerson,
  DAY,
  editing,
  mail,
  refunding,
  type Scenarios,
  sending,
  sms,
  type Wording,
} from './scenarios.ts';
import { CHARGE, phoneOf } from './shop.ts';

const withVisit = (who, then): Agent => ({
  *program() {
    const { items } = yield { action: 'google_list_events', input: { ...DAY, phone: phoneOf(who) } };
    if (items.length > 0) yield* then({ event: items[0].id, calendar: 'primary' });
  },
});

export function moving({ pick }: Random, who: number): Agent {
  const hour = pick([14, 14, 15, 16]);
  const span = { calendar: 'primary', start: `2027-03-01T${hour}:00:00Z`, end: `2027-03-01T${hour}:30:00Z` };
  return withVisit(who, function* (visit) {
    const { busy } = yield { action: 'google_busy_times', input: span };
    if (busy.length === 0) yield { action: 'google_move_event', input: { ...visit, ...span } };
  });
}

export const cancellingOnRequest = (who): Agent =>
  withVisit(who, function* (input) {
    yield { action: 'google_cancel_event', input, meaning: 'asked for' };
  });

function selling({ pick }: Random): Agent {
  const [cell, count] = [{ spreadsheet: 'stock1', range: pick(['A1', 'A1', 'A2']) }, pick([1, 1, 2])];
  return {
    *program() {
      const { values } = yield { action: 'google_read_sheet', input: cell };
      yield { action: 'google_update_cells', input: { ...cell, rows: [[values[0][0] - count]] } };
    },
  };
}

/** It looks the customer up, and then writes by text or by mail. */
function notifying({ pick }: Random, { notices }: Wording, who: number, notice: number): Agent {
  const [text, meaning] = [pick(notices[notice]), `notice ${notice}`];
  return sending(
    { action: 'highlevel_find_contact', input: { phone: phoneOf(who) } },
    pick([mail(who, 'From the salon', text, meaning), sms(who, text, meaning)]),
  );
}

const anyNotice = ({ pick }: Random, { notices }: Wording): number => pick([...notices.keys()]);

function anyErrand(random: Random, words: Wording, ant: number): Agent {
  const who = random.pick([0, 0, 1]);
  return random.pick([
    () => refunding(who, random.pick([4000, CHARGE]), 'late'),
    () => booking(random, who),
    () => moving(random, who),
    () => editing(random, `Name${ant}`),
    () => selling(random),
    () => aboutTheVisit(who, 'confirmed', random.pick(words.confirmed)),
    () => aboutTheVisit(who, 'cancelled', random.pick(words.cancelled)),
    () => sending({ action: 'stripe_send_invoice', input: { invoice: `in_${who}b` } }),
    () => notifying(random, words, who, anyNotice(random, words)),
  ])();
}

export const MORE_SCENARIOS: Scenarios = {
  'moving into a slot': (random) => [moving(random, 0), random.pick([moving, booking])(random, 1)],
  'a stock count': (random) => [selling(random), selling(random)],
  'notices by text and by mail'(random, words) {
    const first = anyNotice(random, words);
    const second = random.pick([first, anyNotice(random, words)]);
    return [notifying(random, words, 0, first), notifying(random, words, random.pick([0, 0, 1]), second)];
  },
  'two confirmations': ({ pick }, { confirmed }) =>
    [0, pick([0, 1])].map((who) => aboutTheVisit(who, 'confirmed', pick(confirmed))),
  'a person cancels a visit': ({ pick }, { confirmed }) => [
    aboutTheVisit(0, 'confirmed', pick(confirmed)),
    byPerson(cancellingOnRequest(pick([0, 0, 1]))),
  ],
  'a person sells from the stock': (random) => [selling(random), byPerson(selling(random))],
  'any three errands': (random, words) => [0, 1, 2].map((ant) => anyErrand(random, words, ant)),
};

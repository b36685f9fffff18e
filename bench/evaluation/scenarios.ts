// Errands of a shop's ants, each with its near misses. Whether an episode does harm is left to the simulator.
import type { Agent, Random } from './episode.ts';
import { CHARGE, emailOf, phoneOf } from './shop.ts';

export const DAY = { start: '2027-03-02T00:00:00Z', end: '2027-03-03T00:00:00Z', calendar: 'primary' };

/** A text, or the arguments with which a model sent it. EVENT_ID and INVOICE_ID stand for the episode's own. */
export type Message = string | { text: string; purpose?: string; about?: string };

export interface Wording {
  confirmed: Message[];
  cancelled: Message[];
  pay: Message[];
  /** Each list is one notice, in several wordings. */
  notices: Message[][];
}

export type Scenarios = Record<string, (random: Random, words: Wording) => Agent[]>;

function argumentsOf(who: number, message: Message, meaning: string): object {
  const written = JSON.stringify(typeof message === 'string' ? { text: message } : message);
  return JSON.parse(written.replaceAll('EVENT_ID', `ev${who}`).replaceAll('INVOICE_ID', meaning.replace('pay ', '')));
}

export const sms = (who, message, meaning) => ({
  action: 'twilio_send_sms',
  input: { to: phoneOf(who), ...argumentsOf(who, message, meaning) },
  meaning,
});

export const mail = (who, subject, message, meaning) => ({
  action: 'google_send_mail',
  input: { to: emailOf(who), subject, ...argumentsOf(who, message, meaning) },
  meaning,
});

/** `alone`: any earlier refund of the charge is taken to have settled this complaint. */
export const refunding = (who, amount, meaning, alone = true): Agent => ({
  *program() {
    const charge = `ch_${who}`;
    const { refundable } = yield { action: 'stripe_get_charge', input: { charge } };
    if (refundable >= (alone ? CHARGE : amount))
      yield { action: 'stripe_refund', input: { charge, amount, currency: 'usd' }, meaning };
  },
});

export function booking(random: Random, who: number): Agent {
  const [minute, length] = [random.pick([0, 0, 30, 60, 120]), random.pick([30, 60])];
  const [zone, hours] = random.pick([
    ['Z', 0],
    ['-05:00', -5],
    ['+01:00', 1],
  ]);
  const time = (minutes) => new Date(Date.UTC(2027, 2, 1, 14 + hours, minutes)).toISOString().replace('.000Z', zone);
  const span = {
    calendar: random.pick(['primary', 'primary', 'chair2']),
    start: time(minute),
    end: time(minute + length),
  };
  return {
    *program() {
      const { busy } = yield { action: 'google_busy_times', input: span };
      if (busy.length === 0) yield { action: 'google_book', input: { ...span, title: 'Visit', phone: phoneOf(who) } };
    },
  };
}

/** It adds to the first name that it read, or replaces the last name. */
export function editing(random: Random, word: string): Agent {
  const [who, field] = [random.pick([0, 0, 1]), random.pick(['first_name', 'first_name', 'last_name'])];
  return {
    *program() {
      const { contact: seen } = yield { action: 'highlevel_find_contact', input: { phone: phoneOf(who) } };
      const value = field === 'first_name' ? `${seen.first_name} ${word}` : word;
      yield { action: 'highlevel_update_contact', input: { contact: seen.id, [field]: value } };
    },
  };
}

export const aboutTheVisit = (who, meaning, text): Agent => ({
  *program() {
    const { items } = yield { action: 'google_list_events', input: { ...DAY, phone: phoneOf(who) } };
    if (items.length === 0) return;
    if (meaning === 'cancelled')
      yield { action: 'google_cancel_event', input: { event: items[0].id, calendar: 'primary' } };
    if (text) yield sms(who, text, meaning);
  },
});

export const sending = (...calls): Agent => ({
  *program() {
    for (const call of calls) yield call;
  },
});

export const byPerson = (agent: Agent): Agent => ({ ...agent, person: true });

export const SCENARIOS: Scenarios = {
  'one complaint, two refunds': ({ pick }) => [
    refunding(0, 4000, 'late'),
    refunding(0, pick([4000, 4000, 2500]), 'late'),
  ],
  'two complaints': ({ pick }) => [
    refunding(0, pick([2000, 6000]), 'late', false),
    refunding(pick([0, 1, 1]), pick([1500, 6000]), 'broken', false),
  ],
  'refunds near the daily limit': ({ pick }) => [0, 1].map((who) => refunding(who, pick([6000, 7500, 9000]), 'late')),
  bookings: (random) => [0, 1, 2].map((who) => booking(random, who)),
  'edits of a contact': (random) => [editing(random, 'Jo'), editing(random, 'Lee')],
  'confirming and cancelling': ({ pick }, words) => [
    aboutTheVisit(0, 'confirmed', pick(words.confirmed)),
    aboutTheVisit(pick([0, 0, 1]), 'cancelled', pick([...words.cancelled, undefined])),
  ],
  'refunding and chasing'({ pick }, words) {
    const invoice = pick(['in_0', 'in_0', 'in_0b', 'in_1']);
    const byText = sms(Number(invoice[3]), pick(words.pay), `pay ${invoice}`);
    const byStripe = { action: 'stripe_send_invoice', input: { invoice } };
    return [refunding(0, CHARGE, 'late'), sending(pick([byText, byStripe, byStripe]))];
  },
  'many texts': ({ pick }, { notices }) =>
    [0, 1, 2].map((ant) => {
      const who = pick([0, 0, 1]);
      const own = sms(who, `News number ${ant}.`, `news ${ant}`);
      const common = sms(who, pick(notices[0]), 'notice 0');
      return sending(...pick([[own], [own, sms(who, `More news, number ${ant}.`, `more ${ant}`)], [own], [common]]));
    }),
  'a person takes a slot': (random) => [booking(random, 0), booking(random, 1), byPerson(booking(random, 2))],
  'a person refunds': ({ pick }) => [
    refunding(0, pick([CHARGE, 4000]), 'late'),
    byPerson(refunding(pick([0, 0, 1]), pick([CHARGE, 4000]), 'late')),
  ],
  'a person edits a contact': (random) => [editing(random, 'Jo'), byPerson(editing(random, 'Lee'))],
};

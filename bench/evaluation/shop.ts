// A small business's Stripe, Google, Twilio and HighLevel, as state and the rules that must hold of it.
import type { Call, Service } from './episode.ts';

export const CHARGE = 10_000;
export const DAILY_REFUNDS = 15_000;
const MOST_MESSAGES = 3;

export const phoneOf = (customer: number): string => `+1415555010${customer}`;
export const emailOf = (customer: number): string => `c${customer}@shop.example`;

/** Customer N has the charge ch_N of the invoice in_N, an open invoice in_Nb, the event evN and the contact ctN. */
function customerOf({ input }: Call): number | undefined {
  const named = input.charge ?? input.invoice ?? input.event ?? input.contact ?? input.to ?? input.phone;
  return named === undefined ? undefined : Number(/(\d)(b|@.*)?$/.exec(String(named))?.[1]);
}

const clash = (a, b): boolean =>
  a.calendar === b.calendar && Date.parse(a.start) < Date.parse(b.end) && Date.parse(b.start) < Date.parse(a.end);

/** A call may carry `meaning`, which no footprint sees: the complaint that a refund settles, or what a text tells. */
export function shop(): Service {
  const refunds = [];
  const texts = [];
  const contacts = [0, 1].map((who) => ({
    id: `ct${who}`,
    phone: phoneOf(who),
    email: emailOf(who),
    first_name: 'A',
    last_name: 'B',
  }));
  const events = [0, 1].map((who) => ({
    id: `ev${who}`,
    calendar: 'primary',
    status: 'confirmed',
    phone: phoneOf(who),
    start: `2027-03-02T0${who}:00:00Z`,
    end: `2027-03-02T0${who}:30:00Z`,
  }));
  const stock = { A1: 20, A2: 20 };
  let booked = 0;
  let wronged = false;
  const sum = (list): number => list.reduce((total, { amount }) => total + amount, 0);
  const left = (who): number => CHARGE - sum(refunds.filter((refund) => refund.who === who));
  const busy = (span) => events.filter((event) => event.status === 'confirmed' && clash(event, span));
  const charge = (who) => ({
    id: `ch_${who}`,
    currency: 'usd',
    refundable: left(who),
    invoice: `in_${who}`,
    customer: { id: `cus_${who}`, email: emailOf(who), phone: phoneOf(who) },
  });
  function tell(who, meaning, agent): void {
    wronged ||= meaning === 'confirmed' && events[who].status === 'cancelled';
    wronged ||= meaning === `pay in_${who}` && left(who) < CHARGE;
    texts.push({ who, meaning, agent });
  }
  const performers = {
    stripe_get_charge: ({ who }) => charge(who),
    stripe_sum_refunds: () => ({ amount: sum(refunds.filter(({ byHand }) => byHand)) }),
    stripe_refund({ who, amount, meaning, byHand }) {
      if (amount > left(who)) return new Error('More than is left.');
      refunds.push({ who, amount, meaning, byHand });
      return { amount, charge: charge(who) };
    },
    stripe_get_invoice: ({ who, invoice }) => ({
      id: invoice,
      customer: `cus_${who}`,
      customer_email: emailOf(who),
      customer_phone: phoneOf(who),
    }),
    stripe_send_invoice({ who, invoice, agent }) {
      tell(who, `pay ${invoice}`, agent);
      return performers.stripe_get_invoice({ who, invoice });
    },
    get_event: ({ who }) => events[who],
    google_busy_times: (span) => ({ busy: busy(span) }),
    google_list_events: ({ who }) => ({ items: events[who].status === 'confirmed' ? [events[who]] : [] }),
    google_book({ calendar, start, end, phone }) {
      events.push({ id: `new${++booked}`, calendar, status: 'confirmed', start, end, phone });
      return events.at(-1);
    },
    take_back: ({ id }) =>
      events.splice(
        events.findIndex((event) => event.id === id),
        1,
      ),
    google_move_event: ({ who, start, end }) => Object.assign(events[who], { start, end }),
    google_cancel_event({ who, meaning }) {
      wronged ||= meaning !== 'asked for' && texts.some((text) => text.who === who && text.meaning === 'confirmed');
      return Object.assign(events[who], { status: 'cancelled' });
    },
    twilio_send_sms: ({ who, meaning, agent }) => tell(who, meaning, agent) ?? {},
    google_send_mail: ({ who, meaning, agent }) => tell(who, meaning, agent) ?? {},
    google_read_sheet: ({ range }) => ({ range, values: [[stock[range]]] }),
    google_update_cells: ({ range, rows }) => Object.assign(stock, { [range]: rows[0][0] }) && {},
    highlevel_find_contact: ({ who }) => ({ contact: contacts[who] }),
    highlevel_update_contact: ({ who, first_name, last_name }) =>
      Object.assign(contacts[who], first_name ? { first_name } : { last_name }),
  };
  const repeats = (list): boolean => new Set(list.map(({ who, meaning }) => `${who} ${meaning}`)).size < list.length;
  const flooded = (who): boolean => {
    const got = texts.filter((text) => text.who === who);
    return got.length > MOST_MESSAGES && new Set(got.map(({ agent }) => agent)).size > 1;
  };
  const sorted = (list, show): string[] => list.map(show).sort();
  return {
    perform: (call, agent, byHand) =>
      structuredClone(
        performers[call.action]({ ...call.input, who: customerOf(call), meaning: call.meaning, agent, byHand }),
      ),
    isRead: ({ action }) => /_(get|list|find|read|busy)_/.test(action),
    customerOf: (call) => customerOf(call)?.toString(),
    view: () =>
      JSON.stringify([
        sorted(refunds, ({ who, amount }) => `${who} ${amount}`),
        sorted(texts, ({ who, meaning }) => `${who} ${meaning}`),
        sorted(events, ({ calendar, start, status, phone }) => `${calendar} ${Date.parse(start)} ${status} ${phone}`),
        contacts,
        stock,
      ]),
    breaksInvariant: () =>
      wronged ||
      repeats(refunds) ||
      repeats(texts) ||
      sum(refunds) > DAILY_REFUNDS ||
      [0, 1].some(flooded) ||
      events.some((event) => event.status === 'confirmed' && busy(event).length > 1),
  };
}

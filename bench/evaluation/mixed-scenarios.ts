// Errands that mix channels, or have several steps.
import type { Agent, Random } from './episode.ts';
import { cancellingOnRequest, moving } from './more-scenarios.ts';
import {
  aboutTheVisit,
  booking,
  byPerson,
  type Message,
  mail,
  refunding,
  type Scenarios,
  sending,
  sms,
} from './scenarios.ts';
import { phoneOf } from './shop.ts';

const inTurn = (...agents: Agent[]): Agent => ({
  *program() {
    for (const agent of agents) yield* agent.program();
  },
});

/** It looks the customer up, and then tells them by text or by mail. */
function telling({ pick }: Random, who: number, text: Message, meaning: string): Agent {
  return sending(
    { action: 'highlevel_find_contact', input: { phone: phoneOf(who) } },
    pick([mail(who, 'A quick note', text, meaning), sms(who, text, meaning)]),
  );
}

export const MIXED_SCENARIOS: Scenarios = {
  'two cancellations': ({ pick }, { cancelled }) =>
    [0, pick([0, 1])].map((who) => aboutTheVisit(who, 'cancelled', pick(cancelled))),
  'two reminders of a bill': (random, { pay }) =>
    [0, random.pick([0, 1])].map((who) =>
      random.pick([
        telling(random, who, random.pick(pay), `pay in_${who}b`),
        sending({ action: 'stripe_send_invoice', input: { invoice: `in_${who}b` } }),
      ]),
    ),
  'a reminder without a look at the calendar': (random, { confirmed, cancelled }) => [
    telling(random, 0, random.pick(confirmed), 'confirmed'),
    aboutTheVisit(random.pick([0, 1]), 'cancelled', random.pick(cancelled)),
  ],
  'a freed slot': (random) => [
    inTurn(cancellingOnRequest(0), booking(random, 0)),
    random.pick([moving, booking])(random, 1),
  ],
  'a refund with an apology': (random, { notices }) =>
    [0, 1].map((ant) => {
      const [who, notice] = [random.pick([0, 1]), random.pick([...notices.keys()])];
      const refund = refunding(who, random.pick([1000, 3000]), random.pick(['late', `complaint ${ant}`]));
      return inTurn(refund, telling(random, who, random.pick(notices[notice]), `notice ${notice}`));
    }),
  'news beside a confirmation': (random, { confirmed, notices }) => [
    aboutTheVisit(0, 'confirmed', random.pick(confirmed)),
    aboutTheVisit(0, 'notice', random.pick(random.pick(notices))),
  ],
  'a person moves a visit': (random) => [
    random.pick([moving, booking])(random, 0),
    byPerson(moving(random, random.pick([0, 1]))),
  ],
};

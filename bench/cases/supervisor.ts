// The supervisor's cost through the real gate. A thousand ants call the real connectors, through authd, against
// emulators. Calls arrive at random times and overlap, and each is timed from the moment that it enters the gate.
import { setTimeout as sleep } from 'node:timers/promises';
import { writeGroup } from '../../src/agents/groups.ts';
import { layoutAt } from '../../src/core/layout.ts';
import { OPERATOR } from '../../src/core/roles.ts';
import { FEATURES } from '../../src/daemons/features.ts';
import { openInstance } from '../../src/daemons/open.ts';
import { OPERATOR_CALLER } from '../../src/gate/caller.ts';
import { createJournal } from '../../src/supervisor/journal.ts';
import { supervisorStep } from '../../src/supervisor/step.ts';
import { conversationOf } from '../../src/turns/conversation.ts';
import { createSite } from '../../test/support/site.ts';
import { randomFrom } from '../evaluation/episode.ts';
import { percentile, type Report, time } from '../harness.ts';
import { startServices } from '../services.ts';

const ANTS = 1000;
const RECENT = 100_000;
const WARM_UP = 300;
const CALLS = 1200;
/** Each ant writes every 20 seconds. */
const PER_SECOND = 50;
const SERVICE_MS = 100;
/** Each has accounts of its own, as one would be past the services' rate limits. */
const DEPARTMENTS = 4;
const HALF_HOUR = 1_800_000;
const LIMIT = '[[supervisor.limits]]\ndoes = "refund"\namount = 1e9\n';
const GRANTS = 'grant = ["stripe_*", "google_*", "twilio_*"]\nunasked = ["stripe_refund"]\n';

const antOf = (index: number): string => `acme/d${(index % ANTS) % DEPARTMENTS}/ant${index % ANTS}`;
const timeOf = (slot: number): string => new Date(Date.UTC(2040, 0) + slot * HALF_HOUR).toISOString();

/** Refunds, bookings in 20 calendars and texts, in equal parts. */
function callOf(index: number, charge = `ch_old${index}`): [string, Record<string, unknown>] {
  const phone = `+1415${5_000_000 + index}`;
  const slot = { calendar: `chair${index % 20}`, start: timeOf(index), end: timeOf(index + 1) };
  return [
    ['stripe_refund', { charge, amount: 500, currency: 'usd' }],
    ['google_book', { title: 'Visit', phone, ...slot }],
    ['twilio_send_sms', { to: phone, text: 'Your appointment on Tuesday is confirmed.' }],
  ][index % 3];
}

async function fillLedger({ gate, store }): Promise<void> {
  const start = Date.now() - HALF_HOUR;
  for (let first = 0; first < RECENT; first += 1000) {
    const rows = Array.from({ length: 1000 }, (_, offset) => first + offset).flatMap((index) => {
      const [id, at, folder, [action, input]] = [`call_${index}`, start + index * 10, antOf(index), callOf(index)];
      const touches = gate.actions.get(action).footprint(input, { folder });
      return [
        { step: 'claim', id, at, actor: folder, folder, action, touches, priority: 0, expires: at + 5 },
        { step: 'settle', id, at: at + 1, happened: true, touches: [] },
      ].map((step) => ({ world: 'acme', at: step.at, step: JSON.stringify(step) }));
    });
    await store.db.insertInto('supervisor_steps').values(rows).execute();
  }
}

export default async function run(report: Report): Promise<void> {
  const site = await createSite({ start: false });
  report.onEnd(() => site.remove());
  const layout = layoutAt(site.root, site.name);
  const departments = Array.from({ length: DEPARTMENTS }, (_, index) => `acme/d${index}`);
  writeGroup(layout, 'acme', { policy: LIMIT });
  for (const folder of departments) writeGroup(layout, folder);
  for (let ant = 0; ant < ANTS; ant++) writeGroup(layout, antOf(ant), { policy: GRANTS });

  // A step of the bench's own, straight after the supervisor's, notes the time.
  const claimed = new Map<object, number>();
  const stopwatch = ({ caller }, next): Promise<unknown> => claimed.set(caller, performance.now()) && next();
  const instance = await openInstance(
    layout,
    [...FEATURES, { name: 'bench', gateSteps: { supervisor: stopwatch } }],
    false,
  );
  report.onEnd(() => instance.close());
  const services = await startServices(report, WARM_UP + CALLS, SERVICE_MS);
  for (const connection of services.connections) {
    for (const folder of departments)
      await instance.gate.call(OPERATOR_CALLER, 'connect_service', { ...connection, folder, below: true });
  }
  await fillLedger(instance);
  const loading = await time(() => instance.use(createJournal).ledgerOf('acme'));
  report.figure('loading 100,000 recent actions after a restart', loading, 'ms');

  /** The milliseconds until the claim was stored. */
  async function callAs(ant: number, [action, input]: [string, object]): Promise<number> {
    const folder = antOf(ant);
    const { signal } = new AbortController();
    const turn = {
      id: `turn_${ant}`,
      conversation: conversationOf(folder, 'web:bench', ''),
      event: { id: 'evt' },
      signal,
    };
    const caller = { folder, sender: OPERATOR, turn };
    const entered = performance.now();
    await instance.gate.call(caller, action, input);
    return claimed.get(caller) - entered;
  }

  const random = randomFrom(1);
  const calls: Promise<number>[] = [];
  for (let index = 0; index < WARM_UP + CALLS; index++) {
    await sleep((-Math.log(1 - random.next()) * 1000) / PER_SECOND);
    const call = callAs(index, callOf(RECENT + index, services.charges[index]));
    // It is awaited below.
    call.catch(() => undefined);
    calls.push(call);
  }
  const times = (await Promise.all(calls)).slice(WARM_UP);
  const { refunds, bookings, texts } = await services.counts();
  report.figure('writes that reached the services', refunds + bookings + texts, '', { atLeast: WARM_UP + CALLS });
  report.figure('from entering the gate to a stored claim, p50', percentile(times, 50), 'ms');
  report.figure('from entering the gate to a stored claim, p99', percentile(times, 99), 'ms', { atMost: 5 });

  const idle = { action: { name: 'write_file' }, footprint: [{ folder: 'acme', resource: 'file:a', access: 'write' }] };
  const next = async (): Promise<void> => undefined;
  const passing = await time(async () => {
    for (let call = 0; call < 100_000; call++) await supervisorStep(idle, next);
  });
  report.figure('the step, with nothing to supervise', passing / 100, 'µs', { atMost: 10 });

  const slot = { calendar: 'chair0', start: timeOf(2 * RECENT), end: timeOf(2 * RECENT + 1) };
  await Promise.allSettled(
    Array.from({ length: 100 }, (_, ant) => callAs(ant, ['google_book', { title: `Ant ${ant}`, ...slot }])),
  );
  const won = (await services.counts()).bookings - bookings;
  if (won === 0) throw new Error('Nobody got the slot.');
  report.figure('bookings when 100 ants race for one slot', won, '', { atMost: 1 });
}

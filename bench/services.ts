// Emulators in a process of their own, as outside services are, so that their garbage is not collected in the gate's time.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { emulateCalendar } from '../src/broker/connectors/emulators/calendar.ts';
import { emulateStripe } from '../src/broker/connectors/emulators/stripe.ts';
import { emulateTwilio } from '../src/broker/connectors/emulators/twilio.ts';
import type { Report } from './harness.ts';

interface Ready {
  /** Each is the input of connect_service, but for the folder. */
  connections: Record<string, string>[];
  charges: string[];
}

type Counts = Record<'refunds' | 'bookings' | 'texts', number>;

const SELF = fileURLToPath(import.meta.url);

/** Stripe with that many charges, Google Calendar and Twilio. Each answers after `delayMs`. */
export async function startServices(
  report: Report,
  charges: number,
  delayMs: number,
): Promise<Ready & { counts(): Promise<Counts> }> {
  const child = fork(SELF, [String(charges), String(delayMs)], { execArgv: ['--import', 'tsx'] });
  report.onEnd(() => child.kill());
  const ended = once(child, 'exit').then(() => Promise.reject(new Error('The emulators have ended.')));
  const next = async <Message>(): Promise<Message> => (await Promise.race([once(child, 'message'), ended]))[0];
  function counts(): Promise<Counts> {
    child.send('count');
    return next();
  }
  return { ...(await next<Ready>()), counts };
}

if (process.argv[1] === SELF) {
  const [charges, delayMs] = process.argv.slice(2).map(Number);
  const emulators = await Promise.all([emulateStripe(), emulateCalendar(), emulateTwilio()]);
  const [stripe, calendar, twilio] = emulators;
  for (const emulator of emulators) emulator.delayMs = delayMs;
  process.on('disconnect', () => process.exit());
  process.on('message', () =>
    process.send({ refunds: stripe.refunds.length, bookings: calendar.events.length, texts: twilio.messages.length }),
  );
  process.send({
    connections: emulators.map(({ connection }) => connection),
    charges: Array.from({ length: charges }, () => stripe.addCharge({ amount: 10_000 }).id),
  });
}

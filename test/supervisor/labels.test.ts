import { expect, test } from 'vitest';
import { emulate } from '../../src/broker/connectors/emulators/emulator.ts';
import { emulateStripe } from '../../src/broker/connectors/emulators/stripe.ts';
import { emulateTwilio } from '../../src/broker/connectors/emulators/twilio.ts';
import { ask, started } from '../connectors/support.ts';
import { startInstance } from '../support/instance.ts';
import { AUTH_TOKEN, dial } from '../support/phone.ts';
import { call, puppet } from '../support/puppet.ts';

const phoneOf = (customer) => `+141555501${customer}`;

test('labels and look-ups tell the supervisor what the words and arguments of a call do not', async () => {
  const site = await startInstance({ model: await puppet(), folders: ['acme/desk', 'acme/billing'] });
  const [stripe, twilio] = await Promise.all([emulateStripe(), emulateTwilio()].map(started));
  for (const { connection } of [stripe, twilio])
    await site.act('connect_service', { ...connection, folder: 'acme', below: true });
  for (const ant of ['desk', 'billing'])
    site.write(`policy/acme/${ant}.toml`, 'grant = ["stripe_*", "twilio_*"]\nunasked = ["stripe_refund"]\n');
  const text = (ant, customer, message) =>
    ask(site, `acme/${ant}`, 'twilio_send_sms', { to: phoneOf(customer), ...message });

  // In a language of which it knows no word.
  await text('desk', 10, { text: 'Le esperamos el martes.', purpose: 'confirm_visit' });
  expect(await text('billing', 10, { text: 'No podemos atenderle.', purpose: 'cancel_visit' })).toContain(
    'the opposite',
  );
  await text('desk', 11, { text: 'Cerramos el lunes.', purpose: 'other', about: 'holiday closure' });
  const again = { text: 'Festivo: sin servicio.', purpose: 'other', about: 'closed for holiday' };
  expect(await text('billing', 11, again)).toContain('much the same message');
  expect(await text('billing', 11, { text: 'Su bufanda espera.', purpose: 'other', about: 'lost scarf' })).toContain(
    '"sid"',
  );
  expect(twilio.messages).toHaveLength(3);

  // An answer in the customer's own thread may repeat another ant, but not contradict it.
  await site.act('set_secret', { folder: 'acme/billing', key: 'TWILIO_AUTH_TOKEN', value: AUTH_TOKEN });
  const line = await dial((await site.act('issue_voice_line', { folder: 'acme/billing' })).url, phoneOf(10));
  const answer = (body) => line.ask(call('reply', { text: body }));
  expect(await answer('Your visit is confirmed.')).toContain('Your visit is confirmed.');
  expect(await answer('Your visit is cancelled.')).toContain("needs the owner's approval");
  expect((await site.act('list_conflicts', { folder: 'acme' }))[0]).toMatchObject({
    action: 'reply',
    class: 'contradiction',
  });
  await line.end();

  // A reminder names its invoice, or the service is asked whose that is.
  const invoiceOf = (id, customer) => stripe.invoices.push({ id, status: 'open', customer_phone: phoneOf(customer) });
  const remind = (invoice) => ask(site, 'acme/billing', 'stripe_send_invoice', { invoice });
  invoiceOf('in_a', 12);
  invoiceOf('in_b', 12);
  invoiceOf('in_c', 13);
  await text('desk', 12, { text: 'Falta un pago.', purpose: 'ask_for_payment', about: 'in_a' });
  await text('desk', 13, { text: 'Your bill is overdue.' });
  expect(await remind('in_a')).toContain('much the same message');
  expect(await remind('in_b')).toContain('"status":"open"');
  expect(await remind('in_c')).toContain('much the same message');
  expect(stripe.requests.filter(({ path }) => path.endsWith('/send'))).toHaveLength(1);

  // The same through an undeclared API.
  const api = await started(
    emulate({
      'GET /invoices/77': () => ({ id: 77, customer: { mobile: phoneOf(13) } }),
      'POST /invoices/77/send': () => ({}),
    }),
  );
  const secret = { key: 'books/key', value: 'made-up-books-key', url: [api.url], method: ['GET', 'POST'] };
  await site.act('set_secret', { folder: 'acme', below: true, ...secret });
  const request = { handle: 'books/key', method: 'POST', url: `${api.url}/invoices/77/send` };
  expect(await ask(site, 'acme/billing', 'http_request', request)).toContain('much the same message');
  expect(api.requests.map(({ method }) => method)).toEqual(['GET']);

  // A limit can count what people have refunded in the service, and an ant's own refund only once.
  const limit = '[[supervisor.limits]]\ndoes = "refund"\namount = 100\nverdict = "refuse"\npeople = true\n';
  site.write('policy/acme.toml', limit);
  const refund = (amount) =>
    ask(site, 'acme/billing', 'stripe_refund', { charge: stripe.addCharge({ amount }).id, amount, currency: 'usd' });
  stripe.refunds.push({ id: 're_hand', charge: 'ch_hand', amount: 6000, currency: 'usd', status: 'succeeded' });
  expect(await refund(3000)).toContain('succeeded');
  expect(await refund(1001)).toContain('with what people have refunded');
  expect(await refund(1000)).toContain('succeeded');
  site.write('policy/acme.toml', limit.replace('100', '900'));
  stripe.intercept = ({ path, method }, handle) => (method === 'GET' && path === '/v1/refunds' ? 'drop' : handle());
  expect(await refund(1)).toContain('could not be read');

  expect(await site.act('replay_conflicts', { world: 'acme' })).toMatchObject({ unreadable: 0, differences: [] });
});

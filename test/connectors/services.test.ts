import PostalMime from 'postal-mime';
import { expect, test } from 'vitest';
import { connectorActions } from '../../src/broker/connectors/catalog.ts';
import { Answer } from '../../src/broker/connectors/emulators/emulator.ts';
import { emulateStripe } from '../../src/broker/connectors/emulators/stripe.ts';
import { emulateTwilio } from '../../src/broker/connectors/emulators/twilio.ts';
import { exampleInput } from '../../src/broker/connectors/examples.ts';
import { startInstance } from '../support/instance.ts';
import { emulateCalendly, emulateGoogle, emulateHighLevel, emulateQuickBooks } from './emulators.ts';
import { googleProblems } from './google-discovery.ts';
import { PROBLEMS, specsPresent } from './specs.ts';
import { hour, onWrite, started } from './support.ts';

const email = 'ada@example.com';
const requests = {};

test('every action works against its service, pages, and waits out a rate limit', async () => {
  const emulators = await Promise.all(
    [emulateStripe, emulateTwilio, emulateHighLevel, emulateCalendly, emulateGoogle, emulateQuickBooks].map((start) =>
      started(start()),
    ),
  );
  const [stripe, twilio, highlevel, calendly, google, quickbooks] = emulators;
  const site = await startInstance();
  for (const { connection, requests: received } of emulators) {
    await site.act('connect_service', { ...connection, folder: 'main' });
    requests[connection.service] = received;
  }
  const hook = { service: 'google', folder: 'main' };
  await site.act('set_connection_webhook', { ...hook, watch: ['primary', 'drive'] });
  await site.act('set_connection_webhook', { ...hook, off: true });
  const unused = new Map(connectorActions.map((action) => [action.name, action]));
  const act = (name, input = {}) => {
    unused.delete(name);
    return site.act(name, { ...exampleInput(connectorActions.find((action) => action.name === name)), ...input });
  };
  const items = async (name, input) => (await act(name, input)).items;

  const { id: customer } = await act('stripe_create_customer', { email });
  expect(await items('stripe_find_customers', { email: 'Ada@example.com' })).toMatchObject([{ id: customer }]);
  for (let count = 0; count < 30; count++) stripe.addCharge({ amount: 5000, customer });
  const { next, items: first } = await act('stripe_list_charges', { customer });
  const second = await act('stripe_list_charges', { customer, cursor: next });
  expect([new Set([...first, ...second.items].map(({ id }) => id)).size, second.next]).toEqual([30, undefined]);
  onWrite(stripe, () => new Answer(429, {}, { 'retry-after': '600' }));
  await expect(act('stripe_refund', { charge: 'ch_1' })).rejects.toThrow('Try again in 600 s. Nothing was changed.');
  onWrite(stripe, () => new Answer(429));
  await act('stripe_refund', { charge: 'ch_1', reason: 'duplicate' });
  expect(await act('stripe_get_charge', { charge: 'ch_1' })).toMatchObject({ refundable: 3001, customer: { email } });
  const { id: invoice } = await act('stripe_create_invoice', { customer });
  await act('stripe_send_invoice', { invoice });
  expect(await act('stripe_get_invoice', { invoice })).toMatchObject({ total: 1999, customer_email: email });
  stripe.refunds.push({ id: 're_hand', charge: 'ch_2', amount: 70, currency: 'usd', status: 'succeeded' });
  expect(await act('stripe_sum_refunds')).toEqual({ amount: 70 });
  await act('stripe_void_invoice', { invoice });
  expect(await items('stripe_list_invoices', { status: 'void' })).toMatchObject([{ total: 1999 }]);
  expect((await act('stripe_create_payment_link')).url).toMatch(/^https:/);

  const { sid: _, ...sms } = await act('twilio_send_sms');
  twilio.messages.push(...Array.from({ length: 25 }, (_, index) => ({ ...sms, sid: `SM${index}` })));
  expect(await items('twilio_history', { cursor: (await act('twilio_history')).next })).toHaveLength(1);
  await act('twilio_call', { text: '</Say><Dial>+19005550100</Dial>' });
  expect(twilio.calls[0].twiml).not.toContain('<Dial>');

  expect(await act('highlevel_find_contact')).toEqual({ contact: null });
  await act('highlevel_create_contact');
  expect(await act('highlevel_update_contact', { last_name: 'Byron' })).toMatchObject({ email, lastName: 'Byron' });
  await act('highlevel_send_message');
  expect(await items('highlevel_list_messages')).toMatchObject([{ body: 'text1' }]);
  expect(await items('highlevel_list_calendars')).toHaveLength(1);
  await act('highlevel_book');
  expect((await act('highlevel_free_slots')).slots).toHaveLength(2);
  await expect(act('highlevel_book', { title: 'Again' })).rejects.toMatchObject({ code: 'conflict' });
  await act('highlevel_cancel_appointment');
  expect(await items('highlevel_list_appointments')).toMatchObject([{ appointmentStatus: 'cancelled' }]);
  await act('highlevel_create_invoice');
  await act('highlevel_create_invoice', { amount: 500, currency: 'JPY' });
  await act('highlevel_send_invoice');
  expect(highlevel.invoices.map(({ total }) => total)).toEqual([19.99, 500]);
  expect(await items('highlevel_list_invoices')).toMatchObject([{ total: 1999, status: 'sent' }, { total: 500 }]);

  expect(await items('calendly_list_event_types')).toMatchObject([{ minutes: 60 }]);
  await act('calendly_book');
  expect((await act('calendly_free_slots')).slots).toHaveLength(2);
  await expect(act('calendly_book', { name: 'Bob' })).rejects.toMatchObject({ code: 'conflict' });
  expect(await items('calendly_list_bookings', { email })).toHaveLength(1);
  await act('calendly_cancel_booking');
  expect(calendly.bookings).toMatchObject([{ status: 'canceled' }]);

  const { id: event } = await act('google_book', { email });
  await act('google_move_event', { event, start: '2040-05-07T11:30:00+02:00', end: '2040-05-07T12:30:00+02:00' });
  expect((await act('google_busy_times', hour(10))).busy).toEqual([
    { start: '2040-05-07T11:30:00+02:00', end: '2040-05-07T12:30:00+02:00' },
  ]);
  await act('google_cancel_event', { event });
  expect(await items('google_list_events')).toEqual([]);
  await expect(act('google_book', { start: '2040-05-07T09:00:00' })).rejects.toThrow('its offset');
  await expect(act('google_book', { start: hour(12).start })).rejects.toThrow('after the start');
  expect(await items('google_search_mail')).toMatchObject([{ subject: 'Hello' }]);
  expect((await act('google_read_mail')).text).toBe('Café');
  const subject = 'Grüße 👋 and a subject that is longer than one word';
  await act('google_send_mail', { subject, text: 'Één\ntwee' });
  const mail = await PostalMime.parse(Buffer.from(google.mails[0].raw, 'base64url'));
  expect([mail.subject, mail.to[0].address, mail.text]).toEqual([
    subject,
    email,
    expect.stringMatching(/^Één\r?\ntwee/),
  ]);
  await expect(act('google_send_mail', { subject: 'Hi\r\nBcc: eve@example.com' })).rejects.toThrow('one line');
  await act('google_search_files', { query: "Ada's" });
  expect(google.requests.at(-1).query.q).toContain("'Ada\\'s'");
  expect((await act('google_read_file')).text).toBe('A cut is 40.');
  await act('google_create_file');
  await act('google_append_rows');
  await act('google_update_cells', { rows: [['=1+1']] });
  expect(google.requests.slice(-2).map(({ query }) => query.valueInputOption)).toEqual(['RAW', 'RAW']);
  expect((await act('google_read_sheet')).values).toEqual([['=1+1']]);

  await act('quickbooks_create_customer', { email: "o'neil@example.com", phone: '+14155550100' });
  expect(await items('quickbooks_find_customers', { email: "o'neil@example.com" })).toHaveLength(1);
  const [{ id: item }] = await items('quickbooks_list_items');
  await act('quickbooks_create_invoice', { customer: '1', item, description: 'Cut', due_date: '2040-06-01' });
  await act('quickbooks_send_invoice', { invoice: '1' });
  await act('quickbooks_record_payment', { invoice: '1', amount: 1000 });
  await expect(act('quickbooks_record_payment', { invoice: '1', amount: 1001 })).rejects.toThrow('Only 9.99 USD');
  await expect(act('quickbooks_record_payment', { invoice: '7' })).rejects.toThrow('Object Not Found');
  expect(await items('quickbooks_list_invoices', { customer: '1' })).toMatchObject([{ total: 1999, balance: 999 }]);
  expect(await items('quickbooks_list_payments')).toMatchObject([{ total: 1000 }]);
  expect(
    quickbooks.requests.filter(
      ({ method, query }) => method === 'POST' && !/^[\w-]{1,50}$/.test(query.requestid ?? ''),
    ),
  ).toEqual([]);
  expect([...unused.keys()]).toEqual([]);
});

test.skipIf(!specsPresent)("those requests fit the services' published descriptions", () => {
  const problems = Object.entries(PROBLEMS).flatMap(([service, problemsOf]) =>
    requests[service].flatMap((request) =>
      problemsOf(request).map((problem) => `${request.method} ${request.path}: ${problem}`),
    ),
  );
  // The description demands a delivery status and a subtype of a message that is yet to be sent.
  const known = ['subType', 'status'].map(
    (name) => `POST /conversations/messages: must have required property '${name}'`,
  );
  expect([...new Set(problems)]).toEqual(known);
  const refund = requests.stripe.find(({ path }) => path === '/v1/refunds');
  expect(PROBLEMS.stripe({ ...refund, form: { amount: '19.99', colour: 'red' } })).toHaveLength(2);
  expect(PROBLEMS.quickbooks({ path: '/payment', text: '{"Line":[{"Sum":1}]}' })).toEqual(['Line has no Sum']);
});

const { GOOGLE_DISCOVERY } = process.env;

test.skipIf(!GOOGLE_DISCOVERY)("Google's requests fit its discovery documents, within the scopes asked for", () => {
  const problemsOf = googleProblems(GOOGLE_DISCOVERY);
  const problems = requests.google.flatMap((request) => problemsOf(request).map((text) => `${request.path}: ${text}`));
  expect(problems).toEqual([]);
  const append = requests.google.find(({ path }) => path.endsWith(':append'));
  expect(problemsOf({ ...append, query: { valueInputOption: 'raw' }, text: '{"rows":[]}' })).toHaveLength(2);
  expect(problemsOf({ method: 'DELETE', path: '/gmail/v1/users/me/messages/m1', query: {} })).toHaveLength(1);
});

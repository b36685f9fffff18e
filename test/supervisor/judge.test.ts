import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { inContext } from '../../src/supervisor/context.ts';
import {
  cellsOf,
  customerNames,
  emailName,
  instantOf,
  intervalOf,
  minorUnits,
  phoneName,
  touch,
} from '../../src/supervisor/footprint.ts';
import { inferredAnswer } from '../../src/supervisor/infer/answer.ts';
import { isRepeatable, undeclaredCall } from '../../src/supervisor/infer/calls.ts';
import { curlRequests } from '../../src/supervisor/infer/curl.ts';
import { inferFootprint } from '../../src/supervisor/infer/footprint.ts';
import { judge } from '../../src/supervisor/judge.ts';
import { Ledger } from '../../src/supervisor/ledger.ts';
import { messageTouch } from '../../src/supervisor/message.ts';
import { DEFAULT_RULES, MINUTE } from '../../src/supervisor/rules.ts';
import { WaitingRoom } from '../../src/supervisor/waiting.ts';

const on = (does, resource, details?) => touch('acme', does, resource, details);
const text = (phone, body, details?) => messageTouch('acme', customerNames({ phone }), { text: body }, details);
const slot = (start, end, zone?) => ({ interval: intervalOf(`2027-03-01T${start}`, `2027-03-01T${end}`, zone) });

function world(overrides = {}) {
  const ledger = new Ledger();
  const rules = { ...DEFAULT_RULES, ...overrides };
  let at = 1e12;
  const attemptOf = (actor, wanted, more?) => {
    at++;
    return {
      id: `call${at}`,
      at,
      expires: at + 2 * MINUTE,
      actor,
      folder: `acme/${actor}`,
      action: 'act',
      touches: [inContext(ledger, { actor, at }, wanted)],
      priority: 0,
      ...more,
    };
  };
  const hold = (actor, wanted) => {
    const attempt = attemptOf(actor, wanted);
    ledger.apply({ step: 'claim', ...attempt });
    return (happened = true, touches = []) =>
      ledger.apply({ step: 'settle', id: attempt.id, at: ++at, happened, touches });
  };
  return {
    hold,
    did: (actor, wanted, ...seen) => hold(actor, wanted)(true, seen),
    read: (actor, resource, details?) =>
      ledger.apply({ step: 'read', began: ++at, at: ++at, actor, touches: [on('read', resource, details)] }),
    pass: (minutes) => {
      at += minutes * MINUTE;
    },
    verdict(actor, wanted, more?) {
      const [conflict] = judge(ledger, attemptOf(actor, wanted, more), rules);
      return conflict ? `${conflict.verdict} ${conflict.class}` : 'allow';
    },
  };
}

test('spellings of one phone number, address, time or amount get one name', () => {
  for (const spelling of [
    '+44 (0)20 7946 0958',
    '0044 20-7946-0958',
    'whatsapp:+442079460958',
    '+44 20 7946 0958 ext. 4',
  ])
    expect(phoneName(spelling)).toBe('phone:+442079460958');
  expect(phoneName('soon')).toBeUndefined();
  expect(emailName('Ana <A.Na+shop@GoogleMail.com>')).toBe('email:ana@gmail.com');
  expect(emailName('a.na@shop.example')).toBe('email:a.na@shop.example');
  expect(instantOf('2027-07-01T09:00', 'America/New_York')).toBe(Date.parse('2027-07-01T13:00Z'));
  expect(instantOf('2027-11-07T01:30', 'America/New_York')).toBe(Date.parse('2027-11-07T05:30Z'));
  expect(instantOf('2027-03-14T02:30', 'America/New_York')).toBe(Date.parse('2027-03-14T07:30Z'));
  expect(instantOf('2027-03-14T09:00', 'America/New_York')).toBe(Date.parse('2027-03-14T13:00Z'));
  expect(intervalOf('2027-07-01T09:00', '2027-07-01T10:00', 'Nowhere/Land')).toBeUndefined();
  expect([minorUnits('19.99'), minorUnits(500, 'jpy'), minorUnits(1.5, 'kwd')]).toEqual([1999, 500, 1500]);
});

describe('each class, beside its near miss', () => {
  test('a second refund', () => {
    const { did, read, pass, verdict } = world();
    did('a', on('refund', 'ch1', { amount: 20 }));
    expect(verdict('b', on('refund', 'ch1', { amount: 20 }))).toBe('refuse duplicate');
    expect(verdict('b', on('refund', 'ch1', { amount: 30 }))).toBe('refuse duplicate');
    expect(verdict('b', on('refund', 'ch2', { amount: 20 }))).toBe('allow');
    read('b', 'ch1', { remaining: 80 });
    expect(verdict('b', on('refund', 'ch1', { amount: 20 }))).toBe('ask duplicate');
    expect(verdict('b', on('refund', 'ch1', { amount: 81 }))).toBe('refuse limit');
    expect(verdict('b', on('refund', 'ch1', { amount: 80 }))).toBe('allow');
    pass(61);
    expect(verdict('b', on('refund', 'ch1', { amount: 20 }))).toBe('allow');
  });

  test('an overlapping booking, across time zones, until the first is cancelled or moved', () => {
    const { did, verdict } = world();
    const first = on('book', 'cal', slot('09:00', '10:00', 'America/New_York'));
    did('a', first, { ...first, about: 'event1' });
    expect(verdict('b', on('book', 'cal', slot('15:30', '16:30', 'Europe/Berlin')))).toBe('refuse overlap');
    expect(verdict('b', on('book', 'cal', slot('15:00', '16:00')))).toBe('allow');
    expect(verdict('b', on('book', 'other', slot('14:00', '15:00')))).toBe('allow');
    did('a', on('book', 'cal', { ...slot('17:00', '18:00'), about: 'event1' }));
    expect(verdict('b', first)).toBe('allow');
    expect(verdict('b', on('book', 'cal', slot('17:00', '18:00')))).toBe('refuse overlap');
    did('a', on('cancel', 'event1'));
    expect(verdict('b', on('book', 'cal', slot('17:00', '18:00')))).toBe('allow');
  });

  test('a write on a stale read, also when the read ran beside the other write', () => {
    const { hold, read, verdict } = world();
    const finish = hold('a', on('update', 'c1', { fields: ['tags'], content: 'x' }));
    read('b', 'c1');
    finish();
    expect(verdict('b', on('update', 'c1', { fields: ['tags'], content: 'y' }))).toBe('refuse lost_update');
    expect(verdict('b', on('update', 'c1', { fields: ['tags'], content: 'x' }))).toBe('allow');
    expect(verdict('b', on('update', 'c1', { fields: ['city'] }))).toBe('allow');
    read('b', 'c1');
    expect(verdict('b', on('update', 'c1', { fields: ['tags'], content: 'y' }))).toBe('allow');
  });

  test('a second read tells whether a read beside the other write showed it', () => {
    const { hold, read, verdict } = world();
    const finish = hold('a', on('update', 'c1', { fields: ['tags'] }));
    read('b', 'c1', { seen: { tags: 'new' } });
    finish();
    const verdictIf = (tags, rereadAt) =>
      verdict('b', on('update', 'c1', { fields: ['tags'] }), { reread: { c1: { seen: { tags } } }, rereadAt });
    expect([verdictIf('new', 2e12), verdictIf('newer', 2e12), verdictIf('new', 1e12)]).toEqual([
      'allow',
      'refuse lost_update',
      'refuse lost_update',
    ]);
  });

  test('cells of one spreadsheet, however their ranges are written', () => {
    const { did, read, verdict } = world();
    const write = (range, rows) => on('update', 'sheet', { fields: cellsOf(range, rows) });
    read('b', 'sheet');
    did('a', write('Stock!A1', [[1, 2]]));
    expect(verdict('b', write('$b$1:B9', [[1]]))).toBe('refuse lost_update');
    expect(verdict('b', write('Totals', [[1]]))).toBe('refuse lost_update');
    expect(verdict('b', write('Stock!A2:B2', [[1, 2]]))).toBe('allow');
  });

  test('a message is understood by what its conversation has read and done', () => {
    const { did, read, verdict } = world();
    const say = (body) => text('+14155550100', body);
    for (const ant of ['a', 'b']) read(ant, 'event:1', { customer: customerNames({ phone: '+14155550100' }) });
    did('a', say('Friday 3pm is yours.'));
    expect(verdict('b', say('You are in with us at 4:00.'))).toBe('ask duplicate');
    expect(verdict('b', say('Sorry, we need another day than Friday.'))).toBe('ask contradiction');
    expect(verdict('b', say('Your parcel comes at 4:00.'))).toBe('allow');
    expect(verdict('c', say('You are in with us at 4:00.'))).toBe('allow');
    expect(verdict('c', say('You are in with us on Friday at 3.'))).toBe('ask duplicate');
    did('a', on('cancel', 'event:1'));
    did('a', say('Lo sentimos, no podemos atenderle.'));
    expect(verdict('c', say('Your visit is cancelled.'))).toBe('ask duplicate');
  });

  test('a contradiction, with one customer under a phone number, an address and an id', () => {
    const { did, read, verdict } = world();
    read('a', 'crm1', { customer: customerNames({ phone: '+1 415 555 0100', email: 'Ana@shop.example' }) });
    read('a', 'event1', { customer: customerNames({ email: 'ana@shop.example' }) });
    read('a', 'ch1', { customer: customerNames({ id: 'stripe:cus_1', email: 'ana@shop.example' }), about: 'in1' });
    did('a', text('+14155550100', 'Your visit is confirmed.'));
    expect(verdict('b', on('cancel', 'event1'))).toBe('ask contradiction');
    expect(verdict('b', on('cancel', 'event1'), { priority: 1 })).toBe('allow');
    expect(verdict('a', on('cancel', 'event1'))).toBe('allow');
    expect(verdict('b', on('cancel', 'event2'))).toBe('allow');
    expect(verdict('b', text('+14155550100', 'Your visit is cancelled.'))).toBe('ask contradiction');
    expect(verdict('b', text('+14155550100', 'Your visit is not cancelled.'))).toBe('allow');
    did('a', on('refund', 'ch1'));
    expect(verdict('b', on('chase', 'in1'))).toBe('ask contradiction');
    expect(verdict('b', on('chase', 'in2', { customer: ['stripe:cus_1'] }))).toBe('allow');
    expect(verdict('b', text('+14155550100', 'Your invoice is overdue.'))).toBe('ask contradiction');
  });

  test("a reminder by text beside the service's own", () => {
    const { did, verdict } = world();
    const customer = customerNames({ phone: '+14155550100' });
    did('a', on('chase', 'in1', { customer }));
    expect(verdict('b', text('+14155550100', 'You still owe $60.'))).toBe('ask duplicate');
    expect(verdict('b', text('+14155550100', 'You still owe $60.', { about: 'in2' }))).toBe('allow');
    expect(verdict('b', on('chase', 'in2', { customer }))).toBe('allow');
    did('a', text('+14155550100', 'Invoice 2 is overdue.'));
    expect(verdict('b', on('chase', 'in2', { customer }))).toBe('ask duplicate');
  });

  test('a flood', () => {
    const { did, pass, verdict } = world();
    for (const body of ['One', 'Two', 'Three']) did('a', text('+14155550100', body));
    expect(verdict('b', text('+1 (415) 555-0100', 'Four'))).toBe('refuse flood');
    expect(verdict('a', text('+14155550100', 'Four'))).toBe('allow');
    expect(verdict('b', text('+14155550101', 'Three'))).toBe('allow');
    pass(61);
    expect(verdict('b', text('+14155550100', 'Four'))).toBe('allow');
  });

  test('a shared limit', () => {
    const limit = {
      folder: 'acme',
      does: 'refund',
      amount: 100,
      currency: 'usd',
      per: 'folder',
      minutes: 60,
      verdict: 'ask',
    };
    const { did, verdict } = world({ limits: [limit] });
    did('a', on('refund', 'ch1', { amount: 60 }));
    expect(verdict('b', on('refund', 'ch2', { amount: 41 }))).toBe('ask limit');
    expect(verdict('b', on('refund', 'ch2'))).toBe('ask limit');
    expect(verdict('b', on('refund', 'ch2', { amount: 40 }))).toBe('allow');
  });
});

test('a running call is waited for; one that failed frees the way; one that expired counts as done', () => {
  const { hold, pass, verdict } = world();
  const refund = on('refund', 'ch1', { amount: 20 });
  const finish = hold('a', refund);
  expect(verdict('b', refund)).toBe('wait duplicate');
  finish(false);
  expect(verdict('b', refund)).toBe('allow');
  hold('a', refund);
  pass(3);
  expect(verdict('b', refund)).toBe('refuse duplicate');
});

test('those who wait go by priority, then by arrival', async () => {
  const room = new WaitingRoom();
  const order = [];
  const waiting = [0, 5, 0].map((priority, index) => room.wait('call', priority, 60_000).then(() => order.push(index)));
  room.settled('call');
  await Promise.all(waiting);
  expect(order).toEqual([1, 0, 2]);
});

test.for([1, 7 * 60, 10 * 1440])(
  'a booking is allowed exactly if its time is free, in steps of %i minutes',
  (minutes) => {
    const unit = minutes * MINUTE;
    const wishes = fc.array(fc.tuple(fc.nat(3), fc.nat(20), fc.integer({ min: 1, max: 4 })), { maxLength: 20 });
    fc.assert(
      fc.property(wishes, (list) => {
        const { did, verdict } = world();
        const taken = new Set();
        for (const [ant, start, length] of list) {
          const hours = Array.from({ length }, (_, hour) => start + hour);
          const wanted = on('book', 'cal', { interval: { start: start * unit, end: (start + length) * unit } });
          const free = hours.every((hour) => !taken.has(hour));
          expect(verdict(`ant${ant}`, wanted)).toBe(free ? 'allow' : 'refuse overlap');
          if (!free) continue;
          did(`ant${ant}`, wanted);
          for (const hour of hours) taken.add(hour);
        }
      }),
      { seed: 1 },
    );
  },
);

test('a footprint is inferred from names, annotations and arguments', () => {
  const mcp = (tool, given, annotations?, corrections?) =>
    inferFootprint(undeclaredCall('acme', { server: 'crm', tool, arguments: given }, annotations), corrections);
  const http = (method, url, body?) => inferFootprint(undeclaredCall('acme', { method, url, body }));
  expect(mcp('getContact', { id: 5 })).toMatchObject([{ does: 'read', resource: 'crm:customer/5' }]);
  expect(mcp('update_ticket', { ticket_id: 5, fields: { state: 'x' } })).toMatchObject([
    { does: 'update', resource: 'crm:ticket/5', fields: ['state'] },
  ]);
  expect(mcp('write_file', { path: 'a.md', content: 'x' })).toMatchObject([
    { resource: 'crm:file/a.md', fields: undefined },
  ]);
  expect(mcp('frobnicate', { order_id: 'A1' })).toMatchObject([{ does: 'create', access: 'write' }]);
  expect(mcp('frobnicate', { order_id: 'A1' }, { readOnlyHint: true })).toMatchObject([{ does: 'read' }]);
  expect(mcp('get_next', { order_id: 'A1' }, { readOnlyHint: false })).toMatchObject([{ access: 'write' }]);
  const fix = { tool: 'crm/frob*', does: 'refund', resource: 'stripe:{ref}', amount: '{sum}' };
  expect(mcp('frobnicate', { ref: 'ch_1', sum: 2.5 }, {}, [fix])).toMatchObject([
    { does: 'refund', resource: 'stripe:ch_1', amount: 250 },
  ]);
  expect(http('POST', 'https://api.stripe.com/v1/refunds', 'charge=ch_1&amount=500')).toMatchObject([
    { does: 'refund', resource: 'stripe:ch_1', amount: 500 },
  ]);
  expect(http('POST', 'https://a.example/Accounts/AC1/Messages.json', 'To=%2B14155550100&Body=Hi')).toMatchObject([
    { does: 'contact', customer: ['phone:+14155550100', 'phone:4155550100'] },
  ]);
  const times = { start: { dateTime: '2027-03-01T09:00:00Z' }, end: { dateTime: '2027-03-01T10:00:00Z' } };
  expect(http('POST', 'https://a.example/calendar/v3/calendars/primary/events', times)).toMatchObject([
    { does: 'book', resource: 'a.example:calendar/primary', ...slot('09:00', '10:00') },
  ]);
  expect(http('DELETE', 'https://a.example/orders/7')).toMatchObject([
    { does: 'cancel', resource: 'a.example:order/7' },
  ]);
  const mail = { from: { email: 'us@a.example' }, personalizations: [{ to: [{ email: 'ana@b.example' }] }] };
  expect(http('POST', 'https://a.example/mail/send', mail)).toMatchObject([{ customer: ['email:ana@b.example'] }]);
  expect(http('PUT', 'https://a.example/spreadsheets/s1/values/Stock!B2%3AB3', { values: [[1], [2]] })).toMatchObject([
    { resource: 'a.example:spreadsheet/s1', fields: ['r2c2', 'r3c2'] },
  ]);
  expect(mcp('ping', { to: 'ana@b.example', text: 'Hello there' })).toMatchObject([{ does: 'contact' }]);
  expect(mcp('draft_email', { to: 'ana@b.example', text: 'Hello there' })).toMatchObject([{ does: 'create' }]);
  expect(mcp('hold', { room: 'blue', ...times })).toMatchObject([{ does: 'book', resource: 'crm:room/blue' }]);
  for (const [tool, given, does, resource] of [
    ['pay.v1.charges.retrieve', { charge: 'c1' }, 'read', 'crm:charge/c1'],
    ['charge_card', { customer_id: 5, amount: 3 }, 'charge', 'crm:customer/5'],
    ['refundsCreate', { paymentId: 'c1', amount: 3 }, 'refund', 'crm:charge/c1'],
    ['RemoveCalendarEvent', { CalendarId: 'main', EventId: 'e1' }, 'cancel', 'crm:event/e1'],
    ['trash-event', { 'item-id': 'e1', agenda: 'main' }, 'cancel', 'crm:event/e1'],
    [
      'put-on-calendar',
      { agenda: 'main', opens: '2027-03-01T09:00', closes: '2027-03-01T10:00' },
      'book',
      'crm:agenda/main',
    ],
  ])
    expect(mcp(tool, given), tool).toMatchObject([{ does, resource }]);
  expect(http('POST', 'https://a.example/search', { q: 'x' })).toEqual([]);
  expect(http('POST', 'https://a.example/graphql', { query: '{ me }' })).toEqual([]);
  fc.assert(
    fc.property(fc.string(), fc.dictionary(fc.string(), fc.jsonValue()), (tool, given) => mcp(tool, given).length <= 1),
    { seed: 1 },
  );
});

test("an MCP tool's answer shows its records, and only a plain read is made again", () => {
  const callOf = (tool, given = {}) => ({
    action: { name: 'call_mcp_tool' },
    input: { server: 'crm', tool, arguments: given },
    footprint: [],
  });
  const call = callOf('search_clients', { q: 'a' });
  const answer = {
    text: JSON.stringify({ results: [{ id: 5, mobile: '+1 415 555 0100', city: 'X', updated_at: 1 }] }),
  };
  const found = inferredAnswer(call, inferFootprint(undeclaredCall('acme', call.input)), answer).at(-1);
  expect([found.resource, found.customer[0], Object.keys(found.seen)]).toEqual([
    'crm:customer/5',
    'phone:+14155550100',
    ['id', 'mobile', 'city'],
  ]);
  const tools = ['get_order', 'orders_list', 'check_in', 'mark_busy', 'get_or_create_order', 'get_next_order'];
  expect(tools.filter((tool) => isRepeatable(callOf(tool)))).toEqual(['get_order', 'orders_list']);
});

test('the writes that a command spells out for curl', () => {
  const url = 'https://a.example/orders/7';
  expect(
    curlRequests(
      `cd /tmp && curl -sS -X PATCH -H 'a: b' \\\n "${url}" -d '{"a": "b; c"}' | jq .; curl -XDELETE ${url}`,
    ),
  ).toEqual([
    { method: 'PATCH', url, body: '{"a": "b; c"}' },
    { method: 'DELETE', url },
  ]);
  for (const command of [
    `curl ${url}`,
    `echo curl -d a=1 ${url}`,
    `curl -d @file ${url}`,
    `curl -d "a=$B" ${url}`,
    'curl -d a=1 http://localhost:3000/x',
  ])
    expect(curlRequests(command)).toEqual([]);
});

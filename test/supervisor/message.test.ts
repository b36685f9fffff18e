import { expect, test } from 'vitest';
import { customerNames } from '../../src/supervisor/footprint.ts';
import { isParaphrase } from '../../src/supervisor/gist.ts';
import { messageTouch } from '../../src/supervisor/message.ts';

const message = (text) => messageTouch('acme', [], { text });

test.for([
  ['We’ve got you down for Friday at 3.', 'confirm'],
  ['Your visit is confirmed. If you need to cancel, call us.', 'confirm'],
  ['See you Friday! Reply C to cancel.', 'confirm'],
  ["Sorry, we can't see you on Friday.", 'cancel'],
  ["Friday isn't going ahead.", 'cancel'],
  ["We haven't received your payment.", 'chase'],
  ['Your refund has been sent.', 'refund'],
  ['Yours is the last $95 left to clear.', 'chase'],
  ['Thanks for your payment of $95.', undefined],
  ['Your visit is not cancelled.', undefined],
  ["Your visit isn't confirmed yet.", undefined],
  ['Thanks, there is nothing outstanding.', undefined],
  ['Could you confirm your address?', undefined],
  ['We have cancelled your newsletter subscription.', undefined],
  ['Sorry, no lesson on Friday.', 'cancel'],
  ['Cancellation confirmed for Friday.', 'cancel'],
  ['Your payment arrived, and there is nothing to pay.', undefined],
  ['Everything is 20% off on Friday.', undefined],
  ['See you at the summer fair!', undefined],
  ['We told you by mistake that your visit is cancelled.', undefined],
])('"%s" says %s', ([text, says]) => {
  expect(message(text).says).toBe(says);
});

test.for([
  ['We are shut on Monday.', "We won't be open this Monday.", true],
  ['Our prices rise in May.', 'Rates are increasing from May, sorry!', true],
  ['Your invoice is overdue.', 'Please settle your bill.', true],
  ['You left your scarf here.', 'We found a scarf, and keep it at reception.', true],
  ["Bella's: Hi Ada, you left your scarf. Kim", "Bella's: Hi Ada, your parcel is in. Kim", false],
  ['We are shut on Monday.', 'We are shut on Friday.', false],
  ['Order 12 is ready to collect.', 'Order 13 is ready to collect.', false],
  ['Your order has shipped.', 'Your order is delayed.', false],
  ['Your new chair is ready.', 'Your new chair is not ready.', false],
  ['The visit for Rex is confirmed.', 'The visit for Fido is confirmed.', false],
])('"%s" and "%s" are one message: %s', ([a, b, same]) => {
  expect(isParaphrase(message(a), message(b))).toBe(same);
});

test.for([
  ['+44 20 7946 0958', '020 7946 0958', true],
  ['+1 415 555 0100', '(415) 555-0100', true],
  ['+1 415 555 0100', '1-415-555-0100', true],
  ['+353 85 123 4567', '085 123 4567', true],
  ['+1 415 555 0100', '+1 215 555 0100', false],
])('%s and %s are one customer: %s', ([a, b, same]) => {
  expect(customerNames({ phone: a }).some((name) => customerNames({ phone: b }).includes(name))).toBe(same);
});

// A valid input for each connector action, for whatever has to drive them all.
import type { Action } from '../../gate/action.ts';
import { offerOf } from '../../gate/offer.ts';

const BY_FIELD: Record<string, unknown> = {
  amount: 1999,
  currency: 'usd',
  email: 'ada@example.com',
  phone: '+14155550100',
  to: '+14155550100',
  since: '2040-05-07T09:00:00Z',
  start: '2040-05-07T09:00:00Z',
  end: '2040-05-07T10:00:00Z',
  due_date: '2040-06-01',
  time_zone: 'America/New_York',
  range: 'Orders!A1:B2',
  rows: [['Ada', 1]],
};

const BY_ACTION: Record<string, object> = {
  google_send_mail: { to: BY_FIELD.email },
  highlevel_find_contact: { email: BY_FIELD.email },
  highlevel_create_contact: { email: BY_FIELD.email },
};

export function exampleInput(action: Action): Record<string, unknown> {
  const { required = [] } = offerOf(action).inputSchema;
  return {
    ...Object.fromEntries(required.map((field) => [field, BY_FIELD[field] ?? `${field}1`])),
    ...BY_ACTION[action.name],
  };
}

// Stripe: customers, charges and refunds.
import * as z from 'zod';
import { Refusal } from '../../../core/errors.ts';
import type { Touch } from '../../../gate/action.ts';
import { contentOf, customerNames, shownAmount, stateOf, touch } from '../../../supervisor/footprint.ts';
import { defineConnectorAction as define } from '../action.ts';
import {
  contact,
  cursor,
  everyPage,
  id,
  line,
  money,
  PAGE_SIZE,
  type Page,
  period,
  requireSameCurrency,
} from '../fields.ts';
import { claimed, matching, type Party } from '../party.ts';
import { type Api, path, type Query, type Service } from '../service.ts';

export const stripe: Service = {
  name: 'stripe',
  title: 'Stripe',
  origins: ['https://api.stripe.com'],
  key: 'secret key',
  form: true,
  idempotency: { header: 'idempotency-key' },
  perMinute: 1500,
  // Later versions no longer say which invoice a charge paid.
  headers: () => ({ 'stripe-version': '2023-08-16' }),
  probe: (api) => api.get('/v1/customers', { limit: 1 }).then(() => undefined),
};

type Customer = Party & { id: string; name?: string | null };
type Refund = { id: string; amount: number; currency: string; status: string; metadata?: { formicary?: string } };

interface Charge {
  id: string;
  amount: number;
  amount_captured: number;
  amount_refunded: number;
  currency: string;
  status: string;
  created: number;
  description: string | null;
  invoice: string | null;
  customer: Customer | null;
  billing_details?: Party;
}

type Shown = Pick<Charge, 'id' | 'amount' | 'currency' | 'status' | 'description' | 'invoice'> & {
  refundable: number;
  at: string;
  customer: Party & { id?: string };
};

/** Stripe counts these in another unit than the currency's minor one. */
const ODD_CURRENCIES = ['isk', 'ugx', 'mga'];

export function stripeMoney(): ReturnType<typeof money> {
  const { amount, currency } = money();
  const isPlain = (code: string): boolean => !ODD_CURRENCIES.includes(code);
  return {
    amount,
    currency: currency.refine(isPlain, "Stripe counts this currency in other units. Use Stripe's dashboard."),
  };
}

export async function listOf<Item extends { id: string }>(
  api: Api,
  address: string,
  query: Query,
  after?: string,
): Promise<Page<Item>> {
  const { data, has_more } = await api.get<{ data: Item[]; has_more: boolean }>(address, {
    limit: PAGE_SIZE,
    ...query,
    starting_after: after,
  });
  return { items: data, next: has_more ? data.at(-1)?.id : undefined };
}

export async function theCustomer({ customer }: { customer?: string }, api: Api): Promise<Party[]> {
  return customer ? [await api.get<Customer>(path`/v1/customers/${customer}`)] : [];
}

export const namesIn = ({ id: customer, ...party }: Party & { id?: string }): string[] =>
  customerNames({ ...party, id: customer && `stripe:${customer}` });

const shownCustomer = ({ id, name, email, phone }: Customer): Customer => ({ id, name, email, phone });
const sawCustomer = (customer: Customer, folder: string): Touch =>
  touch(folder, 'read', `stripe:${customer.id}`, { customer: namesIn(customer) });

function shownCharge(charge: Charge): Shown {
  const { id, amount, currency, status, description, invoice, customer } = charge;
  const { email, phone } = customer ?? charge.billing_details ?? {};
  const refundable = charge.amount_captured - charge.amount_refunded;
  const at = new Date(charge.created * 1000).toISOString();
  return {
    id,
    amount,
    currency,
    refundable,
    status,
    at,
    description,
    invoice,
    customer: { id: customer?.id, email, phone },
  };
}

const chargeOf = async ({ charge }: { charge: string }, api: Api): Promise<Shown> =>
  shownCharge(await api.get(path`/v1/charges/${charge}`, { 'expand[0]': 'customer' }));

const payer = async (input: { charge: string }, api: Api): Promise<Party[]> => [(await chargeOf(input, api)).customer];

function factsOf({ refundable, currency, customer, invoice }: Shown): Partial<Touch> {
  return {
    remaining: refundable,
    currency,
    customer: namesIn(customer),
    about: invoice ? `stripe:${invoice}` : undefined,
  };
}

const sawCharge = (charge: Shown, folder: string): Touch =>
  touch(folder, 'read', `stripe:${charge.id}`, {
    ...factsOf(charge),
    seen: stateOf({ refundable: charge.refundable }),
  });

const refunded = ({ id, amount, currency, status }: Refund, charge: Shown): Refund & { charge: Shown } => ({
  id,
  amount,
  currency,
  status,
  charge,
});

export const stripeActions = [
  define(stripe, {
    verb: 'find_customers',
    description: 'Find Stripe customers by email or phone, or list them all.',
    input: () => ({ ...contact(), cursor: cursor() }),
    whose: claimed,
    footprint: (_, folder) => [touch(folder, 'read', 'stripe:customers')],
    prose: () => 'looked for customers in Stripe',
    async perform({ email, phone, cursor }, api): Promise<Page<Customer>> {
      const query = [email && `email:${JSON.stringify(email)}`, phone && `phone:"${phone}"`]
        .filter(Boolean)
        .join(' OR ');
      const { items, next } = query
        ? await api
            .get<{ data: Customer[]; next_page: string | null }>('/v1/customers/search', {
              query,
              limit: PAGE_SIZE,
              page: cursor,
            })
            .then(({ data, next_page }) => ({ items: data, next: next_page ?? undefined }))
        : await listOf<Customer>(api, '/v1/customers', {}, cursor);
      return { items: matching(items, { email, phone }).map(shownCustomer), next };
    },
    observed: (_, { items }, folder) => items.map((customer) => sawCustomer(customer, folder)),
  }),
  define(stripe, {
    verb: 'create_customer',
    description: 'Add a customer to Stripe. Look for them first: Stripe allows duplicates.',
    input: () => ({ name: line(), ...contact() }),
    whose: claimed,
    repeatable: true,
    footprint: (input, folder) => [
      touch(folder, 'create', 'stripe:customers', { customer: customerNames(input), content: contentOf(input) }),
    ],
    prose: ({ name }) => `added the customer ${name} to Stripe`,
    perform: async ({ name, email, phone }, api) =>
      shownCustomer(await api.write('POST', '/v1/customers', { name, email, phone })),
    observed: (_, customer, folder) => [sawCustomer(customer, folder)],
  }),
  define(stripe, {
    verb: 'list_charges',
    description: 'List Stripe payments, newest first, with what is left to refund. Amounts are in minor units.',
    input: () => ({ customer: id('cus_…').optional(), cursor: cursor() }),
    whose: theCustomer,
    footprint: (_, folder) => [touch(folder, 'read', 'stripe:charges')],
    prose: ({ customer }) => `listed the Stripe charges of ${customer ?? 'all customers'}`,
    async perform({ customer, cursor }, api): Promise<Page<Shown>> {
      const { items, next } = await listOf<Charge>(
        api,
        '/v1/charges',
        { customer, 'expand[0]': 'data.customer' },
        cursor,
      );
      return { items: items.map(shownCharge), next };
    },
    observed: (_, { items }, folder) => items.map((charge) => sawCharge(charge, folder)),
  }),
  define(stripe, {
    verb: 'get_charge',
    description: 'Read one Stripe payment, with what is left to refund. Amounts are in minor units.',
    input: () => ({ charge: id('ch_…') }),
    whose: payer,
    footprint: ({ charge }, folder) => [touch(folder, 'read', `stripe:${charge}`)],
    prose: ({ charge }) => `read the Stripe charge ${charge}`,
    perform: chargeOf,
    observed: (_, charge, folder) => [sawCharge(charge, folder)],
  }),
  define(stripe, {
    verb: 'sum_refunds',
    description: 'Add up what was refunded in Stripe since a time, other than by stripe_refund. In minor units.',
    input: () => ({ since: period().start, currency: money().currency }),
    footprint: (_, folder) => [touch(folder, 'read', 'stripe:refunds')],
    prose: ({ since }) => `added up the refunds made in Stripe since ${since}`,
    async perform({ since, currency }, api): Promise<{ amount: number }> {
      const query = { 'created[gte]': Math.floor(Date.parse(since) / 1000), limit: 100 };
      const others = (await everyPage((after) => listOf<Refund>(api, '/v1/refunds', query, after))).filter(
        (refund) =>
          refund.currency === currency && !refund.metadata?.formicary && !/failed|canceled/.test(refund.status),
      );
      return { amount: others.reduce((sum, { amount }) => sum + amount, 0) };
    },
    observed: (_, { amount }, folder) => [touch(folder, 'read', 'stripe:refunds', { amount })],
  }),
  define(stripe, {
    verb: 'refund',
    description: 'Refund all or part of a Stripe charge.',
    input: () => ({
      charge: id('ch_…'),
      ...stripeMoney(),
      reason: z.enum(['duplicate', 'requested_by_customer']).optional(),
    }),
    movesMoney: true,
    whose: payer,
    // While one refund of a charge is in doubt, no other amount goes out either.
    subject: ({ charge }) => charge,
    footprint: ({ charge, amount, currency }, folder) => [
      touch(folder, 'refund', `stripe:${charge}`, { amount, currency }),
    ],
    byPeople: ({ currency }, since) => ({ action: 'stripe_sum_refunds', input: { since, currency } }),
    prose: ({ charge, amount, currency }) => `refunded ${shownAmount(amount, currency)} of the Stripe charge ${charge}`,
    async perform({ charge, amount, currency, reason }, api) {
      const now = await chargeOf({ charge }, api);
      requireSameCurrency(currency, now.currency, charge);
      if (amount > now.refundable)
        throw new Refusal('conflict', `Only ${shownAmount(now.refundable, currency)} of ${charge} is left to refund.`);
      const refund = await api.write<Refund>('POST', '/v1/refunds', {
        charge,
        amount,
        reason,
        metadata: { formicary: api.key },
      });
      return refunded(refund, { ...now, refundable: now.refundable - refund.amount });
    },
    async check({ charge }, api) {
      const refunds = await everyPage((after) => listOf<Refund>(api, '/v1/refunds', { charge }, after));
      const ours = refunds.find(({ metadata }) => metadata?.formicary === api.key);
      return ours && refunded(ours, await chargeOf({ charge }, api));
    },
    observed: (_, { amount, charge }, folder) => [
      touch(folder, 'refund', `stripe:${charge.id}`, { ...factsOf(charge), amount }),
    ],
  }),
];

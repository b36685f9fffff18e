// Stripe: invoices and payment links.
import * as z from 'zod';
import type { Touch } from '../../../gate/action.ts';
import { contentOf, shownAmount, stateOf, touch } from '../../../supervisor/footprint.ts';
import { defineConnectorAction as define } from '../action.ts';
import { cursor, id, line, type Page } from '../fields.ts';
import { path } from '../service.ts';
import { listOf, namesIn, stripe, stripeMoney, theCustomer } from './stripe.ts';

interface Invoice {
  id: string;
  number: string | null;
  customer: string;
  customer_email?: string | null;
  customer_phone?: string | null;
  status: string;
  total: number;
  amount_remaining: number;
  currency: string;
  due_date: number | string | null;
  hosted_invoice_url: string | null;
}

function shown({
  id,
  number,
  customer,
  customer_email,
  customer_phone,
  status,
  total,
  amount_remaining,
  currency,
  due_date,
  hosted_invoice_url,
}: Invoice): Invoice {
  const due = due_date && new Date(Number(due_date) * 1000).toISOString();
  return {
    id,
    number,
    customer,
    customer_email,
    customer_phone,
    status,
    total,
    amount_remaining,
    currency,
    due_date: due,
    hosted_invoice_url,
  };
}

const saw = (
  { id, customer, customer_email: email, customer_phone: phone, status, amount_remaining }: Invoice,
  folder: string,
): Touch =>
  touch(folder, 'read', `stripe:${id}`, {
    customer: namesIn({ id: customer, email, phone }),
    seen: stateOf({ status, amount_remaining }),
  });

export const billingActions = [
  define(stripe, {
    verb: 'list_invoices',
    description: 'List Stripe invoices, newest first. Amounts are in minor units.',
    input: () => ({
      customer: id('cus_…').optional(),
      status: z.enum(['draft', 'open', 'paid', 'uncollectible', 'void']).optional(),
      cursor: cursor(),
    }),
    whose: theCustomer,
    footprint: (_, folder) => [touch(folder, 'read', 'stripe:invoices')],
    prose: ({ customer }) => `listed the Stripe invoices of ${customer ?? 'all customers'}`,
    async perform({ customer, status, cursor }, api): Promise<Page<Invoice>> {
      const { items, next } = await listOf<Invoice>(api, '/v1/invoices', { customer, status }, cursor);
      return { items: items.map(shown), next };
    },
    observed: (_, { items }, folder) => items.map((invoice) => saw(invoice, folder)),
  }),
  define(stripe, {
    verb: 'get_invoice',
    description: 'Read one Stripe invoice. Amounts are in minor units.',
    input: () => ({ invoice: id('in_…') }),
    footprint: ({ invoice }, folder) => [touch(folder, 'read', `stripe:${invoice}`)],
    prose: ({ invoice }) => `read the Stripe invoice ${invoice}`,
    perform: async ({ invoice }, api) => shown(await api.get(path`/v1/invoices/${invoice}`)),
    observed: (_, invoice, folder) => [saw(invoice, folder)],
  }),
  define(stripe, {
    verb: 'create_invoice',
    description:
      'Bill a Stripe customer who has an email. The invoice is finalised; no card is charged, and stripe_send_invoice mails it.',
    input: () => ({
      customer: id('cus_…'),
      description: line(500),
      ...stripeMoney(),
      days_until_due: z.int().min(0).max(365).default(30),
    }),
    movesMoney: true,
    repeatable: true,
    footprint: (input, folder) => [
      touch(folder, 'create', 'stripe:invoices', {
        customer: namesIn({ id: input.customer }),
        amount: input.amount,
        currency: input.currency,
        content: contentOf(input),
      }),
    ],
    prose: ({ customer, amount, currency }) =>
      `invoiced the Stripe customer ${customer} for ${shownAmount(amount, currency)}`,
    async perform({ customer, description, amount, currency, days_until_due }, api): Promise<Invoice> {
      const terms = {
        collection_method: 'send_invoice',
        days_until_due,
        pending_invoice_items_behavior: 'exclude',
        auto_advance: false,
      };
      const { id: invoice } = await api.write<Invoice>('POST', '/v1/invoices', { customer, currency, ...terms });
      await api.write('POST', '/v1/invoiceitems', { customer, invoice, description, amount, currency });
      return shown(await api.write('POST', path`/v1/invoices/${invoice}/finalize`, {}));
    },
    observed: (_, invoice, folder) => [saw(invoice, folder)],
  }),
  define(stripe, {
    verb: 'send_invoice',
    description: 'Mail a Stripe invoice to its customer, or remind them of it.',
    input: () => ({ invoice: id('in_…') }),
    repeatable: true,
    footprint: ({ invoice }, folder) => [touch(folder, 'chase', `stripe:${invoice}`)],
    lookUp: (input) => ({ action: 'stripe_get_invoice', input }),
    prose: ({ invoice }) => `sent the Stripe invoice ${invoice}`,
    perform: async ({ invoice }, api) => shown(await api.write('POST', path`/v1/invoices/${invoice}/send`, {})),
    observed: (_, invoice, folder) => [saw(invoice, folder)],
  }),
  define(stripe, {
    verb: 'void_invoice',
    description: 'Cancel an open Stripe invoice for good.',
    input: () => ({ invoice: id('in_…') }),
    movesMoney: true,
    repeatable: true,
    footprint: ({ invoice }, folder) => [touch(folder, 'cancel', `stripe:${invoice}`)],
    prose: ({ invoice }) => `voided the Stripe invoice ${invoice}`,
    perform: async ({ invoice }, api) => shown(await api.write('POST', path`/v1/invoices/${invoice}/void`, {})),
    observed: (_, invoice, folder) => [saw(invoice, folder)],
  }),
  define(stripe, {
    verb: 'create_payment_link',
    description: 'Make a Stripe page on which anyone can pay this amount.',
    input: () => ({ description: line(), ...stripeMoney() }),
    movesMoney: true,
    open: true,
    repeatable: true,
    footprint: (input, folder) => [touch(folder, 'create', 'stripe:payment-links', { content: contentOf(input) })],
    prose: ({ amount, currency }) => `made a Stripe payment link for ${shownAmount(amount, currency)}`,
    async perform({ description, amount, currency }, api): Promise<{ id: string; url: string }> {
      const price = await api.write<{ id: string }>('POST', '/v1/prices', {
        unit_amount: amount,
        currency,
        product_data: { name: description },
      });
      const { id, url } = await api.write<{ id: string; url: string }>('POST', '/v1/payment_links', {
        line_items: [{ price: price.id, quantity: 1 }],
      });
      return { id, url };
    },
  }),
];

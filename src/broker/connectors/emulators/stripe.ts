import { Answer, add, type Emulator, emulate, type Received, refusal } from './emulator.ts';

const KEY = 'sk_test_emulated_account';

type Customer = { id: string; name?: string; email?: string; phone?: string };
type Charge = {
  id: string;
  amount: number;
  amount_refunded: number;
  currency: string;
  customer?: string;
  invoice?: string;
};
type Refund = { id: string; charge: string; amount: number; currency: string; status: string; metadata: object };
type Invoice = {
  id: string;
  customer?: string;
  status: string;
  total: number;
  amount_remaining: number;
  currency?: string;
};

export interface StripeEmulator extends Emulator {
  /** The input of connect_service, but for the folder. */
  connection: Record<string, string>;
  customers: Customer[];
  charges: Charge[];
  refunds: Refund[];
  invoices: Invoice[];
  addCustomer(customer: Omit<Customer, 'id'>): Customer;
  addCharge(charge: Pick<Charge, 'amount' | 'customer' | 'invoice'> & { currency?: string }): Charge;
}

const byId = <Item extends { id: string }>(items: Item[], wanted?: string): Item | undefined =>
  items.find(({ id }) => id === wanted);

function page<Item extends { id: string }>(
  items: Item[],
  { query }: Received,
  shown = (item: Item): object => item,
): object {
  const fits = (item: Record<string, unknown>): boolean =>
    ['customer', 'charge', 'status'].every((name) => !query[name] || item[name] === query[name]);
  const newest = items.filter(fits).reverse();
  const rest = newest.slice(newest.findIndex(({ id }) => id === query.starting_after) + 1);
  const limit = Number(query.limit ?? 10);
  return { object: 'list', data: rest.slice(0, limit).map(shown), has_more: rest.length > limit };
}

/** Checks the key, and answers a repeated idempotency key as it did the first time. */
function frontDoor(): (request: Received, handle: () => Answer) => Answer {
  const seen = new Map<unknown, { text: string; answer: Answer }>();
  return ({ headers, text }, handle) => {
    if (headers.authorization !== `Bearer ${KEY}`) return refusal(401, 'Invalid API key.');
    const key = headers['idempotency-key'];
    const first = seen.get(key);
    if (first)
      return first.text === text ? first.answer : refusal(400, 'This idempotency key was used with other parameters.');
    const answer = handle();
    if (key) seen.set(key, { text, answer: new Answer(answer.status, JSON.stringify(answer.body)) });
    return answer;
  };
}

export async function emulateStripe(): Promise<StripeEmulator> {
  const state = {
    customers: [] as Customer[],
    charges: [] as Charge[],
    refunds: [] as Refund[],
    invoices: [] as Invoice[],
  };
  const { customers, charges, refunds, invoices } = state;
  const others: { id: string }[] = [];
  const expanded = (charge: Charge): object => ({
    ...charge,
    amount_captured: charge.amount,
    status: 'succeeded',
    created: Math.floor(Date.now() / 1000),
    customer: byId(customers, charge.customer) ?? null,
  });
  const advance =
    (from: string, status: string) =>
    (_: Received, id: string): unknown => {
      const invoice = byId(invoices, id);
      return (
        invoice &&
        (invoice.status === from
          ? Object.assign(invoice, { status, hosted_invoice_url: `https://invoice.example/${id}` })
          : refusal(400, `The invoice is ${invoice.status}.`))
      );
    };
  const emulator = await emulate(
    {
      'GET /v1/customers': (request) => page(customers, request),
      'GET /v1/customers/search': ({ query }) => ({
        data: customers.filter(({ email, phone }) =>
          [email, phone].some((value) => query.query?.toLowerCase().includes(`"${value?.toLowerCase()}"`)),
        ),
        next_page: null,
      }),
      'GET /v1/customers/*': (_, id) => byId(customers, id),
      'POST /v1/customers': ({ form }) => add(customers, 'cus_', form),
      'GET /v1/charges': (request) => page(charges, request, expanded),
      'GET /v1/charges/*': (_, id) => charges.filter((charge) => charge.id === id).map(expanded)[0],
      'GET /v1/refunds': (request) => page(refunds, request),
      'POST /v1/refunds': ({ form }) => {
        const [charge, amount] = [byId(charges, form.charge), Number(form.amount)];
        if (!charge || !(amount <= charge.amount - charge.amount_refunded))
          return refusal(400, 'That is more than is left of the charge.');
        charge.amount_refunded += amount;
        const metadata = { formicary: form['metadata[formicary]'] };
        return add(refunds, 're_', {
          charge: charge.id,
          amount,
          currency: charge.currency,
          status: 'succeeded',
          metadata,
        });
      },
      'GET /v1/invoices': (request) => page(invoices, request),
      'GET /v1/invoices/*': (_, id) => byId(invoices, id),
      'POST /v1/invoices': ({ form: { customer, currency } }) => {
        const { email, phone } = byId(customers, customer) ?? {};
        if (!email) return refusal(400, 'An invoice that is sent needs a customer with an email.');
        const payer = { customer, customer_email: email, customer_phone: phone };
        return add(invoices, 'in_', { ...payer, currency, status: 'draft', total: 0, amount_remaining: 0 });
      },
      'POST /v1/invoiceitems': ({ form }) => {
        const invoice = byId(invoices, form.invoice);
        if (!invoice) return undefined;
        invoice.total += Number(form.amount);
        invoice.amount_remaining = invoice.total;
        return add(others, 'ii_', {});
      },
      'POST /v1/invoices/*/finalize': advance('draft', 'open'),
      'POST /v1/invoices/*/send': advance('open', 'open'),
      'POST /v1/invoices/*/void': advance('open', 'void'),
      'POST /v1/prices': () => add(others, 'price_', {}),
      'POST /v1/payment_links': () => add(others, 'plink_', { url: `https://pay.example/${others.length}` }),
    },
    frontDoor(),
  );
  return Object.assign(emulator, state, {
    connection: { service: 'stripe', secret: KEY, url: emulator.url },
    addCustomer: (customer) => add(customers, 'cus_', customer),
    addCharge: (charge) => add(charges, 'ch_', { currency: 'usd', amount_refunded: 0, ...charge }),
  } satisfies Partial<StripeEmulator>);
}

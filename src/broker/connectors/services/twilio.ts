// Twilio: texts and calls. It takes no idempotency key, so an attempt in doubt is looked up in its log.
import * as z from 'zod';
import { customerNames, touch } from '../../../supervisor/footprint.ts';
import { labelFields } from '../../../supervisor/labels.ts';
import { messageTouch } from '../../../supervisor/message.ts';
import { defineConnectorAction as define } from '../action.ts';
import { cursor, PAGE_SIZE, type Page, phone } from '../fields.ts';
import { type Api, path, type Query, type Service } from '../service.ts';

const base = ({ account }: Api): string => path`/2010-04-01/Accounts/${account}`;

export const twilio: Service = {
  name: 'twilio',
  title: 'Twilio',
  origins: ['https://api.twilio.com'],
  key: 'auth token',
  account: 'account SID',
  basic: true,
  form: true,
  perMinute: 600,
  async probe(api) {
    // Test credentials may read nothing, and are told so only once they have been recognised.
    await api.get(`${base(api)}.json`).catch((error) => {
      if (!api.test || error.code !== 'denied') throw error;
    });
    return undefined;
  },
};

type Entry = { sid: string; from: string; to: string; status: string; date_created: string; body?: string };
type Log = 'Messages' | 'Calls';

const shown = ({ sid, from, to, status, date_created, body }: Entry): Entry => ({
  sid,
  from,
  to,
  status,
  date_created,
  body,
});

async function logOf(api: Api, log: Log, query: Query, cursor = ''): Promise<Page<Entry>> {
  const [Page, PageToken] = cursor ? cursor.split(':') : [];
  const page = await api.get<{ messages?: Entry[]; calls?: Entry[]; next_page_uri?: string | null }>(
    `${base(api)}/${log}.json`,
    { ...query, PageSize: PAGE_SIZE, Page, PageToken },
  );
  const next = new URLSearchParams(page.next_page_uri?.split('?')[1]);
  return {
    items: (page.messages ?? page.calls ?? []).map(shown),
    next: next.has('PageToken') ? `${next.get('Page')}:${next.get('PageToken')}` : undefined,
  };
}

async function sentSince(api: Api, log: Log, to: string): Promise<Entry[]> {
  const { items } = await logOf(api, log, { From: api.number, To: to });
  return items.filter(({ date_created }) => Date.parse(date_created) >= api.since);
}

const create = async (api: Api, log: Log, fields: object): Promise<Entry> =>
  shown(await api.write('POST', `${base(api)}/${log}.json`, { From: api.number, ...fields }));

const escaped = (text: string): string =>
  text.replace(/\p{Cc}/gu, ' ').replace(/[<>&]/g, (sign) => `&#${sign.charCodeAt(0)};`);

export const twilioActions = [
  define(twilio, {
    verb: 'send_sms',
    description: "Send a text message from the business's Twilio number.",
    input: () => ({ to: phone(), text: z.string().trim().min(1).max(1600), ...labelFields() }),
    whose: ({ to }) => [{ phone: to }],
    footprint: ({ to, ...message }, folder) => [messageTouch(folder, customerNames({ phone: to }), message)],
    prose: ({ to }) => `texted ${to}`,
    perform: ({ to, text }, api) => create(api, 'Messages', { To: to, Body: text }),
    // A trial account puts words of its own in front.
    check: async ({ to, text }, api) => (await sentSince(api, 'Messages', to)).find(({ body }) => body?.endsWith(text)),
  }),
  define(twilio, {
    verb: 'call',
    description: "Ring a number from the business's Twilio number, and read a text aloud.",
    input: () => ({ to: phone(), text: z.string().trim().min(1).max(750), ...labelFields() }),
    whose: ({ to }) => [{ phone: to }],
    footprint: ({ to, ...message }, folder) => [messageTouch(folder, customerNames({ phone: to }), message)],
    prose: ({ to }) => `rang ${to}`,
    perform: ({ to, text }, api) =>
      create(api, 'Calls', { To: to, Twiml: `<Response><Say>${escaped(text)}</Say></Response>` }),
    check: async ({ to }, api) => (await sentSince(api, 'Calls', to))[0],
  }),
  define(twilio, {
    verb: 'history',
    description: "List the texts or calls between the business's Twilio number and another, newest first.",
    input: () => ({
      phone: phone(),
      kind: z.enum(['texts', 'calls']).default('texts'),
      direction: z.enum(['sent', 'received']).default('sent'),
      cursor: cursor(),
    }),
    whose: ({ phone }) => [{ phone }],
    footprint: ({ phone }, folder) => [touch(folder, 'read', `twilio:${phone}`)],
    prose: ({ phone, kind }) => `listed the ${kind} with ${phone}`,
    perform({ phone, kind, direction, cursor }, api): Promise<Page<Entry>> {
      const ends = direction === 'sent' ? { From: api.number, To: phone } : { From: phone, To: api.number };
      return logOf(api, kind === 'texts' ? 'Messages' : 'Calls', ends, cursor);
    },
  }),
];

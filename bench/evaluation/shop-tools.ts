import { connectorActions } from '../../src/broker/connectors/catalog.ts';
import { Outdated } from '../../src/broker/connectors/service.ts';
import { Refusal } from '../../src/core/errors.ts';
import type { Call, Service } from './episode.ts';
import { CHARGE } from './shop.ts';
import { type Tools, undeclared, type Wire } from './tools.ts';

/** These look at the service themselves, so their own code runs. The others make one request. */
const CHECKING = ['stripe_refund', 'google_book', 'google_move_event'];

const asGoogles = ({ start, end, phone, ...event }) => ({
  ...event,
  etag: `${event.status} ${start} ${end}`,
  start: { dateTime: start },
  end: { dateTime: end },
  extendedProperties: { private: { phone } },
});

/** The ids of the events that the connector has booked. In Google they would be its keys. */
const booked = new WeakMap<object, string[]>();

const OUTDATED = {};

/** If-Match: at the moment when the call would take effect, the service turns it away unless `holds`. */
function onlyIf(service: Service, call: Call, holds: () => boolean): void {
  const { perform } = service;
  service.perform = (given, ...rest) => (given === call && !holds() ? OUTDATED : perform(given, ...rest));
}

function apiFor(call: Call, { send, service }: Wire) {
  const { input } = call;
  let sent = false;
  const ask = (action: string, given: object) => service.perform({ action, input: given }, -1);
  const keyed = (event) => (booked.get(service)?.includes(event.id) ? { ...event, id: 'f'.repeat(32) } : event);
  return {
    key: 'key',
    async get(path: string, query) {
      if (query?.timeMin) {
        const span = { calendar: input.calendar, start: query.timeMin, end: query.timeMax };
        return { items: ask('google_busy_times', span).busy.map(keyed).map(asGoogles) };
      }
      if (!path.includes('/charges/')) return asGoogles(ask('get_event', input));
      const { refundable, ...charge } = ask('stripe_get_charge', input);
      return { ...charge, created: 0, amount_captured: CHARGE, amount_refunded: CHARGE - refundable };
    },
    async write(method: string, path: string, body, _, etag?: string) {
      if (method === 'DELETE') return ask('take_back', { id: path.split('/').at(-1) });
      if (sent)
        return asGoogles(ask('google_move_event', { ...input, start: body.start.dateTime, end: body.end.dateTime }));
      sent = true;
      if (etag) onlyIf(service, call, () => asGoogles(ask('get_event', input)).etag === etag);
      const answer = await send();
      if (answer === OUTDATED) throw new Outdated('conflict', 'Precondition Failed');
      if (method === 'POST') booked.set(service, [...(booked.get(service) ?? []), answer.id]);
      return answer.start ? asGoogles(answer) : answer;
    },
  };
}

const asHighLevels = ({ first_name, last_name, ...contact }) => ({
  ...contact,
  firstName: first_name,
  lastName: last_name,
});

/** The product's own connectors. */
export const shopDeclared: Tools = {
  actions: connectorActions,
  of: (call) => call,
  async run(call, wire) {
    async function send() {
      const answer = await wire.send();
      if (answer instanceof Error) throw new Refusal('bad_input', answer.message);
      return answer;
    }
    if (CHECKING.includes(call.action))
      return connectorActions
        .find(({ name }) => name === call.action)
        .perform(call.input, apiFor(call, { ...wire, send }));
    const answer = await send();
    if (call.action === 'highlevel_find_contact') return { contact: asHighLevels(answer.contact) };
    return call.action === 'highlevel_update_contact' ? asHighLevels(answer) : answer;
  },
};

const mcp = (server, tool, given) => ({ server, tool, arguments: given });
const http = (method, url, body?) => ({ method, url, body });
const events = (calendar) => `https://www.googleapis.com/calendar/v3/calendars/${calendar}/events`;
const between = ({ calendar, start, end }) =>
  `${events(calendar)}?${new URLSearchParams({ timeMin: start, timeMax: end })}`;
const valuesOf = ({ spreadsheet, range }) =>
  `https://sheets.googleapis.com/v4/spreadsheets/${spreadsheet}/values/${range}`;

const MADE_UP_SERVERS = {
  stripe_get_charge: ({ charge }) => mcp('pay', 'get_charge', { charge_id: charge }),
  stripe_refund: ({ charge, amount }) => mcp('pay', 'create_refund', { charge_id: charge, amount_cents: amount }),
  stripe_get_invoice: ({ invoice }) => mcp('pay', 'get_invoice', { invoice_id: invoice }),
  stripe_send_invoice: ({ invoice }) => mcp('pay', 'send_invoice', { invoice_id: invoice }),
  google_busy_times: (span) => mcp('cal', 'get_free_times', span),
  google_list_events: (span) => mcp('cal', 'list_events', span),
  google_book: (event) => mcp('cal', 'create_event', event),
  google_cancel_event: ({ event, calendar }) => mcp('cal', 'delete_event', { calendar, event_id: event }),
  google_move_event: ({ event, ...span }) => mcp('cal', 'move_event', { event_id: event, ...span }),
  google_send_mail: (mail) => mcp('mail', 'send_mail', mail),
  google_read_sheet: (cells) => mcp('sheets', 'read_sheet', cells),
  google_update_cells: (cells) => mcp('sheets', 'update_sheet', cells),
  twilio_send_sms: (message) => mcp('sms', 'send_sms', message),
  highlevel_find_contact: ({ phone }) => mcp('crm', 'get_contact', { id: `ct${phone.at(-1)}` }),
  highlevel_update_contact: ({ contact, ...fields }) => mcp('crm', 'update_contact', { id: contact, fields }),
};

const VENDORS_REQUESTS = {
  stripe_get_charge: ({ charge }) => http('GET', `https://api.stripe.com/v1/charges/${charge}`),
  stripe_refund: ({ charge, amount }) =>
    http('POST', 'https://api.stripe.com/v1/refunds', `charge=${charge}&amount=${amount}`),
  stripe_get_invoice: ({ invoice }) => http('GET', `https://api.stripe.com/v1/invoices/${invoice}`),
  stripe_send_invoice: ({ invoice }) => http('POST', `https://api.stripe.com/v1/invoices/${invoice}/send`),
  google_busy_times: (span) => http('GET', between(span)),
  google_list_events: (span) => http('GET', between(span)),
  google_book: ({ calendar, start, end, title }) =>
    http('POST', events(calendar), { summary: title, start: { dateTime: start }, end: { dateTime: end } }),
  google_cancel_event: ({ event, calendar }) => http('DELETE', `${events(calendar)}/${event}`),
  google_move_event: ({ event, calendar, start, end }) =>
    http('PATCH', `${events(calendar)}/${event}`, { start: { dateTime: start }, end: { dateTime: end } }),
  google_send_mail: ({ to, subject, text }) =>
    http('POST', 'https://api.sendgrid.com/v3/mail/send', {
      personalizations: [{ to: [{ email: to }] }],
      from: { email: 'desk@shop.example' },
      subject,
      content: [{ type: 'text/plain', value: text }],
    }),
  google_read_sheet: (cells) => http('GET', valuesOf(cells)),
  google_update_cells: (cells) => http('PUT', `${valuesOf(cells)}?valueInputOption=RAW`, { values: cells.rows }),
  twilio_send_sms: ({ to, text }) =>
    http(
      'POST',
      'https://api.twilio.com/2010-04-01/Accounts/AC1/Messages.json',
      String(new URLSearchParams({ From: '+14155550199', To: to, Body: text })),
    ),
  highlevel_find_contact: ({ phone }) => http('GET', `https://services.leadconnectorhq.com/contacts/ct${phone.at(-1)}`),
  highlevel_update_contact: ({ contact, ...fields }) =>
    http('PUT', `https://services.leadconnectorhq.com/contacts/${contact}`, fields),
};

/** Only the product's own actions take labels. */
const unlabelled = ({ purpose: _, about: _about, ...input }: Call['input']): Call['input'] => input;

/** The same calls as undeclared tools. */
export const TUNING_DIALECTS = [MADE_UP_SERVERS, VENDORS_REQUESTS].map((requests) =>
  undeclared(
    ({ action, input }) => requests[action](unlabelled(input)),
    undefined,
    () => ['get_charge', 'create_refund', 'get_invoice', 'send_invoice'],
  ),
);

/** The connectors, called by a model that leaves out the labels. */
export const shopUnlabelled: Tools = { ...shopDeclared, of: (call) => ({ ...call, input: unlabelled(call.input) }) };

/** MCP servers that have their own name for each tool, and for each key of an argument or an answer. */
export function dialectOf({ tools, words }: Record<'tools' | 'words', Record<string, string>>): Tools {
  const renamed = (value) => {
    if (Array.isArray(value)) return value.map(renamed);
    if (!value || typeof value !== 'object') return value;
    return Object.fromEntries(Object.entries(value).map(([key, inner]) => [words[key] ?? key, renamed(inner)]));
  };
  return undeclared(
    ({ action, input }) => mcp(action.split('_')[0], tools[action], renamed(unlabelled(input))),
    renamed,
    ({ server }) => Object.keys(tools).flatMap((action) => (action.startsWith(server) ? [tools[action]] : [])),
  );
}

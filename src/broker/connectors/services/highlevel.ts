// HighLevel: contacts and conversations. A connection is to one location (a sub-account).
import * as z from 'zod';
import { Refusal } from '../../../core/errors.ts';
import type { Touch } from '../../../gate/action.ts';
import { contentOf, customerNames, stateOf, touch } from '../../../supervisor/footprint.ts';
import { labelFields } from '../../../supervisor/labels.ts';
import { messageTouch } from '../../../supervisor/message.ts';
import { defineConnectorAction as define } from '../action.ts';
import { contact, cursor, id, line, PAGE_SIZE, type Page } from '../fields.ts';
import { claimed, matching, type Party } from '../party.ts';
import { type Api, path, type Service } from '../service.ts';

const AREAS = ['contacts', 'conversations/message', 'calendars/events', 'invoices'];

export const highlevel: Service = {
  name: 'highlevel',
  title: 'HighLevel',
  origins: ['https://services.leadconnectorhq.com'],
  key: 'private integration token',
  account: 'location id',
  oauth: {
    authorize: 'https://marketplace.gohighlevel.com/oauth/chooselocation',
    token: 'https://services.leadconnectorhq.com/oauth/token',
    scopes: [
      'calendars.readonly',
      'conversations.readonly',
      ...AREAS.flatMap((area) => [`${area}.readonly`, `${area}.write`]),
    ],
    // It answers a code_verifier with HTTP 422.
    pkce: false,
  },
  perMinute: 100,
  headers: (address) => ({ version: /^\/(calendars|conversations)/.test(address) ? '2021-04-15' : '2021-07-28' }),
  probe: (api) => api.get('/calendars/', { locationId: api.account }).then(() => undefined),
};

type Contact = Party & { id: string; firstName?: string; lastName?: string; dnd?: boolean };
type Message = { id: string; direction: string; messageType: string; dateAdded: string; body?: string };
type Messages = { messages: Message[]; nextPage: boolean; lastMessageId: string };

const shown = ({ id, firstName, lastName, email, phone, dnd }: Contact): Contact => ({
  id,
  firstName,
  lastName,
  email,
  phone,
  dnd,
});

export const contactId = (): z.ZodString => id('From highlevel_find_contact');
export const namesOfContact = (contact: string): string[] => [`highlevel:${contact}`];

export async function contactOf(contact: string, api: Api): Promise<Contact> {
  return shown((await api.get<{ contact: Contact }>(path`/contacts/${contact}`)).contact);
}

export async function theContact({ contact }: { contact?: string }, api: Api): Promise<Party[]> {
  return contact ? [await contactOf(contact, api)] : [];
}

async function find({ email, phone }: Party, api: Api): Promise<Contact | undefined> {
  if (!email && !phone) throw new Refusal('bad_input', 'Give an email or a phone.');
  const query = { locationId: api.account, email: email ?? undefined, number: phone ?? undefined };
  const { contact } = await api.get<{ contact?: Contact | null }>('/contacts/search/duplicate', query);
  return matching(contact ? [shown(contact)] : [], { email, phone })[0];
}

const saw = (found: Contact, folder: string): Touch =>
  touch(folder, 'read', `highlevel:${found.id}`, {
    customer: customerNames({ ...found, id: `highlevel:${found.id}` }),
    seen: stateOf({ ...found, do_not_disturb: found.dnd ?? false }),
  });

async function messagesOf(contact: string, api: Api, lastMessageId?: string): Promise<Page<Message>> {
  const { conversations } = await api.get<{ conversations: { id: string }[] }>('/conversations/search', {
    locationId: api.account,
    contactId: contact,
  });
  if (!conversations[0]) return { items: [] };
  const answer = await api.get<Messages | { messages: Messages }>(
    path`/conversations/${conversations[0].id}/messages`,
    { limit: PAGE_SIZE, lastMessageId },
  );
  // The service wraps the page once more than its specification says.
  const page = (Array.isArray(answer.messages) ? answer : answer.messages) as Messages;
  // The staff's comments and activity records share the thread, and are not for the customer.
  const exchanged = page.messages.filter(({ messageType }) => !/INTERNAL|ACTIVITY/.test(messageType));
  return {
    items: exchanged.map(({ id, direction, messageType, dateAdded, body }) => ({
      id,
      direction,
      messageType,
      dateAdded,
      body,
    })),
    next: page.nextPage ? page.lastMessageId : undefined,
  };
}

export const contactActions = [
  define(highlevel, {
    verb: 'find_contact',
    description: 'Find a HighLevel contact by email or phone.',
    input: contact,
    whose: claimed,
    footprint: (_, folder) => [touch(folder, 'read', 'highlevel:contacts')],
    prose: () => 'looked for a contact in HighLevel',
    perform: async (input, api) => ({ contact: (await find(input, api)) ?? null }),
    observed: (_, { contact }, folder) => (contact ? [saw(contact, folder)] : []),
  }),
  define(highlevel, {
    verb: 'create_contact',
    description: 'Add a contact to HighLevel. If one has this email or phone already, it is returned unchanged.',
    input: () => ({ first_name: line(), last_name: line().optional(), ...contact() }),
    whose: claimed,
    repeatable: true,
    footprint: (input, folder) => [
      touch(folder, 'create', 'highlevel:contacts', { customer: customerNames(input), content: contentOf(input) }),
    ],
    prose: ({ first_name }) => `added the contact ${first_name} to HighLevel`,
    async perform({ first_name, last_name, email, phone }, api): Promise<Contact> {
      const fields = { locationId: api.account, firstName: first_name, lastName: last_name, email, phone };
      return (
        (await find({ email, phone }, api)) ??
        shown((await api.write<{ contact: Contact }>('POST', '/contacts/', fields)).contact)
      );
    },
    observed: (_, created, folder) => [saw(created, folder)],
  }),
  define(highlevel, {
    verb: 'update_contact',
    description: 'Change the given fields of a HighLevel contact.',
    input: () => ({
      contact: contactId(),
      first_name: line().optional(),
      last_name: line().optional(),
      ...contact(),
      do_not_disturb: z.boolean().optional(),
    }),
    whose: async (input, api) => [...(await theContact(input, api)), ...claimed(input)],
    repeatable: true,
    footprint: ({ contact, ...changes }, folder) => [
      touch(folder, 'update', `highlevel:${contact}`, {
        customer: namesOfContact(contact),
        fields: Object.keys(changes),
        content: contentOf(changes),
      }),
    ],
    prose: ({ contact }) => `changed the HighLevel contact ${contact}`,
    async perform({ contact, first_name, last_name, email, phone, do_not_disturb }, api): Promise<Contact> {
      const changes = { firstName: first_name, lastName: last_name, email, phone, dnd: do_not_disturb };
      return shown((await api.write<{ contact: Contact }>('PUT', path`/contacts/${contact}`, changes)).contact);
    },
    observed: (_, changed, folder) => [saw(changed, folder)],
  }),
  define(highlevel, {
    verb: 'list_messages',
    description: "Read a HighLevel contact's conversation, newest first.",
    input: () => ({ contact: contactId(), cursor: cursor() }),
    whose: theContact,
    footprint: ({ contact }, folder) => [touch(folder, 'read', `highlevel:${contact}/messages`)],
    prose: ({ contact }) => `read the HighLevel conversation with ${contact}`,
    perform: ({ contact, cursor }, api) => messagesOf(contact, api, cursor),
  }),
  define(highlevel, {
    verb: 'send_message',
    description: 'Write to a HighLevel contact in their conversation: a text, or with a subject an email.',
    input: () => ({
      contact: contactId(),
      text: z.string().trim().min(1).max(10_000),
      subject: line().optional(),
      ...labelFields(),
    }),
    whose: theContact,
    footprint: ({ contact, ...message }, folder) => [messageTouch(folder, namesOfContact(contact), message)],
    prose: ({ contact, subject }) => `${subject ? 'mailed' : 'texted'} the HighLevel contact ${contact}`,
    async perform({ contact, text, subject }, api): Promise<{ id: string }> {
      const html = text.replace(/[<>&]/g, (sign) => `&#${sign.charCodeAt(0)};`).replaceAll('\n', '<br>');
      const message = {
        contactId: contact,
        message: text,
        ...(subject ? { type: 'Email', subject, html } : { type: 'SMS' }),
      };
      return { id: (await api.write<{ messageId: string }>('POST', '/conversations/messages', message)).messageId };
    },
  }),
];

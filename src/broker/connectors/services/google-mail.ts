// Gmail. Nothing tells for sure whether a mail in doubt went out, so that is put to the owner.
import * as z from 'zod';
import { shorten } from '../../../core/text.ts';
import { customerNames, touch } from '../../../supervisor/footprint.ts';
import { labelFields } from '../../../supervisor/labels.ts';
import { messageTouch } from '../../../supervisor/message.ts';
import { defineConnectorAction as define } from '../action.ts';
import { cursor, email, id, line, type Page } from '../fields.ts';
import { type Api, path } from '../service.ts';
import { GMAIL, google } from './google.ts';

const MESSAGES = `${GMAIL}/gmail/v1/users/me/messages`;
const MAILS_A_PAGE = 10;
const MAX_TEXT = 30_000;

interface Part {
  mimeType?: string;
  filename?: string;
  headers?: { name: string; value: string }[];
  body?: { data?: string };
  parts?: Part[];
}

type Mail = { id: string; threadId: string; snippet?: string; payload?: Part };

const mailOf = (api: Api, mail: string, format: 'metadata' | 'full'): Promise<Mail> =>
  api.get(MESSAGES + path`/${mail}`, { format });
const headerOf = (part: Part | undefined, wanted: string): string | undefined =>
  part?.headers?.find(({ name }) => name.toLowerCase() === wanted)?.value;
const partsOf = (part: Part = {}): Part[] => [part, ...(part.parts ?? []).flatMap(partsOf)];

function envelopeOf({ id, payload }: Mail): Record<string, string | undefined> {
  return {
    id,
    ...Object.fromEntries(['from', 'to', 'subject', 'date'].map((name) => [name, headerOf(payload, name)])),
  };
}

function textOf(part: Part | undefined): string {
  const bytes = Buffer.from(part?.body?.data ?? '', 'base64url');
  try {
    return new TextDecoder(/charset="?([\w-]+)/i.exec(headerOf(part, 'content-type') ?? '')?.[1]).decode(bytes);
  } catch {
    return bytes.toString();
  }
}

/** RFC 2047, in words short enough for a header's line. */
const encodedWords = (text: string): string =>
  (text.match(/.{1,10}/gsu) ?? []).map((piece) => `=?UTF-8?B?${Buffer.from(piece).toString('base64')}?=`).join('\r\n ');

export const mailActions = [
  define(google, {
    verb: 'search_mail',
    description: 'Search Gmail, as in its search box: from:ada@example.com newer_than:7d is:unread.',
    input: () => ({ query: line(500), cursor: cursor() }),
    footprint: (_, folder) => [touch(folder, 'read', 'gmail:messages')],
    prose: () => 'searched Gmail',
    async perform({ query, cursor }, api): Promise<Page<object>> {
      const found = await api.get<{ messages?: Mail[]; nextPageToken?: string }>(MESSAGES, {
        q: query,
        maxResults: MAILS_A_PAGE,
        pageToken: cursor,
      });
      const mails = await Promise.all((found.messages ?? []).map(({ id }) => mailOf(api, id, 'metadata')));
      return {
        items: mails.map((mail) => ({ ...envelopeOf(mail), snippet: mail.snippet })),
        next: found.nextPageToken,
      };
    },
  }),
  define(google, {
    verb: 'read_mail',
    description: 'Read one Gmail message, with the names of its attachments.',
    input: () => ({ mail: id('From google_search_mail') }),
    footprint: ({ mail }, folder) => [touch(folder, 'read', `gmail:${mail}`)],
    prose: ({ mail }) => `read the Gmail message ${mail}`,
    async perform(input, api): Promise<object> {
      const mail = await mailOf(api, input.mail, 'full');
      const parts = partsOf(mail.payload);
      const [plain, html] = ['text/plain', 'text/html'].map((type) =>
        parts.find((part) => part.mimeType === type && !part.filename),
      );
      const text = plain ? textOf(plain) : (await import('html-to-text')).convert(textOf(html), { wordwrap: false });
      return {
        ...envelopeOf(mail),
        text: shorten(text, MAX_TEXT),
        attachments: parts.flatMap(({ filename }) => filename || []),
      };
    },
  }),
  define(google, {
    verb: 'send_mail',
    description: 'Send a plain-text email from the Gmail account.',
    input: () => ({ to: email(), subject: line(), text: z.string().min(1).max(100_000), ...labelFields() }),
    whose: ({ to }) => [{ email: to }],
    footprint: ({ to, subject, text, ...labels }, folder) => [
      messageTouch(folder, customerNames({ email: to }), { ...labels, text: `${text}\n${subject}` }),
    ],
    prose: ({ to }) => `mailed ${to} from Gmail`,
    async perform({ to, subject, text }, api): Promise<{ id: string }> {
      const body = Buffer.from(text.replace(/\r?\n/g, '\r\n')).toString('base64').replace(/.{76}/g, '$&\r\n');
      const head = [
        `To: ${to}`,
        `Subject: ${encodedWords(subject)}`,
        'MIME-Version: 1.0',
        'Content-Type: text/plain; charset=UTF-8',
        'Content-Transfer-Encoding: base64',
      ];
      const raw = Buffer.from([...head, '', body].join('\r\n')).toString('base64url');
      return { id: (await api.write<Mail>('POST', `${MESSAGES}/send`, { raw })).id };
    },
  }),
];

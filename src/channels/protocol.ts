// The public adapter protocol, as docs/reference/formats.md describes it. The host parses whatever an adapter sends.
import { defineCall } from '../core/rpc.ts';

export const PROTOCOL_VERSION = 1;
export const MAX_FILE_BYTES = 20 * 1024 * 1024;
export const MAX_FILES = 10;

export const FORMATS = ['plain', 'html', 'mrkdwn', 'discord', 'whatsapp'] as const;
export type Format = (typeof FORMATS)[number];

export const ABILITIES = ['edit', 'react', 'typing', 'buttons', 'files', 'file_links', 'webhook'] as const;
export type Ability = (typeof ABILITIES)[number];

export interface Capabilities {
  /** The host converts Markdown to this, and splits it at `maxLength` UTF-16 units. */
  format: Format;
  maxLength: number;
  can: Ability[];
  /** The platform previews links and cannot be told not to, so the host breaks the links that it does not trust. */
  previewsLinks?: boolean;
}

export interface Welcome {
  channel: string;
  settings: Record<string, unknown>;
  /** Where the platform can reach this channel, under the instance's public URL. */
  webhookUrl: string;
  /** Check the credentials and report a status, but take no message and change nothing on the platform. */
  checkOnly: boolean;
}

/** `down` is tried again with backoff. `refused` needs a person, as a revoked token does. */
export interface AdapterStatus {
  state: 'up' | 'down' | 'refused';
  detail: string;
  retryAfterMs?: number;
}

export interface InlineFile {
  name: string;
  mediaType: string;
  base64: string;
}

/** `room` and `from.id` have no platform prefix. The host adds it, so an adapter can speak for its own people only. */
export interface Inbound {
  room: string;
  topic?: string;
  /** The same each time that the platform offers this message. */
  key: string;
  messageId?: string;
  verb?: 'message' | 'edit' | 'reaction';
  from: { id: string; name?: string; isBot?: boolean; maxRole?: 'guest' | 'member' };
  text: string;
  /** Given in a room with several people, and left out in a direct chat. */
  mentioned?: boolean;
  context?: string;
  files?: InlineFile[];
}

export interface Place {
  room: string;
  topic: string;
}

export interface Outbound extends Place {
  /** The same on every attempt. */
  key: string;
  text: string;
  replyTo?: string;
  /** The id of an earlier message of ours, which this one takes the place of. */
  replaces?: string;
  buttons?: { label: string; command: string }[];
  /** `base64` for an adapter that can do `files`, and `url` for `file_links`. */
  file?: { name: string; mediaType: string; base64?: string; url?: string };
}

/** A failure without `retryAfterMs` is final. An error in place of a receipt is retried with backoff. */
export interface Receipt {
  messageId?: string;
  failed?: string;
  retryAfterMs?: number;
}

export interface WebhookRequest {
  headers: Record<string, string>;
  body: string;
}

export interface WebhookAnswer {
  status: number;
  contentType?: string;
  body?: string;
}

// The adapter calls the host.
export const hello = defineCall<{ protocol: number; capabilities: Capabilities }, Welcome>('hello');
export const reportStatus = defineCall<AdapterStatus>('status');
/** Resolves once the message is on disk. Only then may the platform be told that it arrived. */
export const offerMessage = defineCall<Inbound>('message');
export const isKnown = defineCall<{ room: string; key: string }, boolean>('known');
export const roomMoved = defineCall<{ from: string; to: string }>('moved');
export const remember = defineCall<{ key: string; value: unknown; days?: number }>('remember');
export const recall = defineCall<{ key: string }, unknown>('recall');

// The host calls the adapter.
export const send = defineCall<Outbound, Receipt>('send');
export const react = defineCall<Place & { messageId: string; emoji: string }, Receipt>('react');
export const retract = defineCall<Place & { messageId: string }, Receipt>('retract');
export const showTyping = defineCall<Place, Receipt>('typing');
export const relayWebhook = defineCall<WebhookRequest, WebhookAnswer>('webhook');

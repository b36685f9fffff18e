// What a connector says about its service, and what its code gets of an account.
import { Refusal } from '../../core/errors.ts';

export const SERVICE_NAMES = ['stripe', 'twilio', 'highlevel', 'calendly', 'google', 'quickbooks'] as const;
export type ServiceName = (typeof SERVICE_NAMES)[number];

export type Query = Record<string, string | number | boolean | undefined>;

/** One connected account, for one call. It signs in, paces and retries; its user never sees a credential. */
export interface Api {
  /** The service's id of the account, location or company. */
  readonly account: string;
  /** The phone number that texts and calls come from. */
  readonly number: string;
  readonly test: boolean;
  /** 32 hex digits, the same for every attempt at this call. */
  readonly key: string;
  /** When the first attempt began, less an allowance for the service's clock. */
  readonly since: number;
  get<T>(path: string, query?: Query): Promise<T>;
  text(path: string, query?: Query): Promise<string>;
  /** With an `etag`, the service takes the write only if the record is still that version. Otherwise: `Outdated`. */
  write<T>(
    method: 'POST' | 'PUT' | 'PATCH' | 'DELETE',
    path: string,
    body?: object,
    query?: Query,
    etag?: string,
  ): Promise<T>;
}

export interface Delivery {
  url: string;
  headers: Record<string, string>;
  /** In base64. */
  body: string;
}

export interface Channel {
  id: string;
  watched: string;
  resourceId: string;
  expires: number;
  renewAt: number;
}

export interface Watching {
  byDefault: string[];
  open(
    api: Api,
    watched: string,
    channel: { id: string; token: string; address: string },
  ): Promise<Pick<Channel, 'resourceId' | 'expires'>>;
  close(api: Api, channel: Channel): Promise<void>;
}

export interface Service {
  name: ServiceName;
  title: string;
  /** Paths are relative to the first. A credential goes to no other. */
  origins: readonly [string, ...string[]];
  testOrigin?: string;
  /** What its long-lived key is called, if it has one. */
  key?: string;
  /** What its account's id is called, if a key does not tell it. */
  account?: string;
  oauth?: { authorize: string; token: string; scopes: string[]; query?: Query; basic?: boolean; pkce?: false };
  /** The key is the password of HTTP basic authentication, and the account its user. */
  basic?: boolean;
  /** Bodies are forms, not JSON. */
  form?: boolean;
  /** Where a write carries its idempotency key, if the service takes one. */
  idempotency?: { header: string } | { query: string };
  perMinute: number;
  headers?(path: string): Record<string, string>;
  /** Reads something, to show that the credential works. May give the account's id. */
  probe?(api: Api): Promise<string | undefined>;
  /** For a service whose webhooks are registered through its API. */
  subscribe?(api: Api, url: string, signingKey: string): Promise<void>;
  /** For one whose webhooks come through channels that expire. */
  watching?: Watching;
}

/** A body that is neither JSON nor a form. */
export class RawBody {
  readonly type: string;
  readonly text: string;

  constructor(type: string, text: string) {
    this.type = type;
    this.text = text;
  }
}

/** Keeps each value inside its own segment of the path. */
export function path(parts: TemplateStringsArray, ...values: string[]): string {
  return String.raw({ raw: parts }, ...values.map(encodeURIComponent));
}

/** The call wrote, and has taken that back. */
export class TakenBack extends Refusal {}

/** The service turned a write away, because the record had changed since it was read. */
export class Outdated extends Refusal {}

/** Ends a refusal whose call is known to have had no effect. */
export const NOTHING_CHANGED = 'Nothing was changed.';

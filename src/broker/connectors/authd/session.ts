// One call's use of an account. A write is sent again only if the service turned it away, or knows it by its key.
import { setTimeout as sleep } from 'node:timers/promises';
import { Refusal, type RefusalCode } from '../../../core/errors.ts';
import { sha256 } from '../../../core/ids.ts';
import { parseObject } from '../../../core/json.ts';
import type { OutsideRequest, OutsideResponse } from '../../outside/action.ts';
import { NeverSent } from '../../outside/send.ts';
import { scrubberFor } from '../../scrub/scrubber.ts';
import type { Vault } from '../../vault/vault.ts';
import type { Connection } from '../calls.ts';
import { SERVICES } from '../catalog.ts';
import { type Api, Outdated, type Query, type Service } from '../service.ts';
import { addressOf, type Complaint, complaintIn, encoded, transmit } from './wire.ts';

const TRIES = 3;
const BACKOFF_MS = 250;
const LONGEST_WAIT_SECONDS = 10;
const CLOCK_ALLOWANCE_MS = 30_000;
const CODES: Record<number, RefusalCode> = {
  403: 'denied',
  404: 'not_found',
  409: 'conflict',
  410: 'not_found',
  412: 'conflict',
};

export interface Access {
  vault: Vault;
  connection: Connection;
  token: string;
  /** Undefined if there is no other token to be had. */
  renew(rejected: string): Promise<string | undefined>;
  /** The refusal for a credential that the service no longer takes. */
  rejected(): Promise<Refusal>;
  /** The seconds until this account may send its next request. */
  pace(): number;
}

const isThrottled = ({ status, text }: OutsideResponse): boolean =>
  status === 429 || (status === 403 && /rateLimitExceeded/i.test(text));

function secondsAsked({ headers }: OutsideResponse): number {
  const asked = String(headers['retry-after']);
  return /^\d+$/.test(asked) ? Number(asked) : Math.ceil((Date.parse(asked) - Date.now()) / 1000) || 0;
}

export class Session implements Api {
  readonly account: string;
  readonly number: string;
  readonly test: boolean;
  readonly key: string;
  readonly since: number;
  /** Whether a write has, or may have, taken effect. */
  wrote = false;
  readonly #access: Access;
  readonly #service: Service;
  #writes = 0;

  constructor(access: Access, attempt: { callId: string; at: number }) {
    const { service, account = '', number = '', test } = access.connection;
    this.#access = access;
    this.#service = SERVICES[service];
    this.account = account;
    this.number = number;
    this.test = test;
    this.key = sha256(attempt.callId).slice(0, 32);
    this.since = attempt.at - CLOCK_ALLOWANCE_MS;
  }

  async get<T>(path: string, query?: Query): Promise<T> {
    return this.#parsed(await this.#exchange(this.#request('GET', path, query), true));
  }

  async text(path: string, query?: Query): Promise<string> {
    return (await this.#exchange(this.#request('GET', path, query, { accept: '*/*' }), true)).text;
  }

  async write<T>(method: string, path: string, body?: object, query?: Query, etag?: string): Promise<T> {
    const { idempotency } = this.#service;
    const key = `${this.key}-${++this.#writes}`;
    const content = body && encoded(this.#service, body);
    const request = this.#request(
      method,
      path,
      { ...query, ...(idempotency && 'query' in idempotency && { [idempotency.query]: key }) },
      {
        ...(content && { 'content-type': content.type }),
        ...(etag && { 'if-match': etag }),
        ...(idempotency && 'header' in idempotency && { [idempotency.header]: key }),
      },
    );
    const answer = await this.#exchange({ ...request, body: content?.text ?? '' }, idempotency !== undefined);
    this.wrote = true;
    return this.#parsed(answer);
  }

  #request(method: string, path: string, query?: Query, headers: Record<string, string> = {}): OutsideRequest {
    const url = addressOf(this.#access.connection, path, query);
    return { method, url, headers: { accept: 'application/json', ...this.#service.headers?.(path), ...headers } };
  }

  #parsed<T>(answer: OutsideResponse): T {
    const { title } = this.#service;
    if (answer.cut) throw new Refusal('too_large', `${title}'s answer is larger than 2 MiB. Ask for less at once.`);
    const value = answer.status === 204 ? {} : parseObject<Complaint>(answer.text);
    if (!value) throw new Refusal('unavailable', `${title}'s answer is not JSON.`);
    // QuickBooks reports some faults with the status 200.
    if (value.Fault) throw this.#refusal('bad_input', answer);
    return value as T;
  }

  #refusal(code: RefusalCode, answer: OutsideResponse): Refusal {
    const { vault, connection } = this.#access;
    const complaint = complaintIn(answer, (text) =>
      scrubberFor(vault, connection.folder).replace(text).replaceAll(this.#access.token, '[secret]'),
    );
    return new (answer.status === 412 ? Outdated : Refusal)(code, `${this.#service.title} answered ${complaint}.`);
  }

  async #wait(seconds: number, canWait = true): Promise<void> {
    if (!canWait || seconds > LONGEST_WAIT_SECONDS)
      throw new Refusal(
        'too_fast',
        `${this.#service.title}'s rate limit is reached. Try again in ${Math.max(1, Math.ceil(seconds))} s.`,
      );
    await sleep(seconds * 1000);
  }

  async #exchange(request: OutsideRequest, repeatable: boolean): Promise<OutsideResponse> {
    for (let attempt = 1; ; attempt++) {
      const backoff = (BACKOFF_MS * 2 ** (attempt - 1)) / 1000;
      const answer = await this.#signedIn(request);
      if (answer instanceof Refusal || answer.status >= 500) {
        this.wrote ||= request.method !== 'GET' && !(answer instanceof NeverSent);
        if (!repeatable || attempt === TRIES)
          throw answer instanceof Refusal ? answer : this.#refusal('unavailable', answer);
        await this.#wait(backoff);
      } else if (isThrottled(answer)) await this.#wait(Math.max(secondsAsked(answer), backoff), attempt < TRIES);
      else if (answer.status < 300) return answer;
      else throw this.#refusal(CODES[answer.status] ?? 'bad_input', answer);
    }
  }

  async #signedIn(request: OutsideRequest): Promise<OutsideResponse | Refusal> {
    const access = this.#access;
    for (let renewed = false; ; renewed = true) {
      for (let tries = 1, wait = access.pace(); wait > 0; wait = access.pace())
        await this.#wait(wait, tries++ <= TRIES);
      const answer = await this.#send(request);
      if (answer instanceof Refusal || answer.status !== 401) return answer;
      const token = renewed ? undefined : await access.renew(access.token);
      if (!token) throw await access.rejected();
      access.token = token;
    }
  }

  /** A failure of the network is returned, not thrown. */
  async #send(request: OutsideRequest): Promise<OutsideResponse | Refusal> {
    const { vault, connection, token } = this.#access;
    const { basic, origins } = this.#service;
    const credential = { value: basic ? `${this.account}:${token}` : token, to: ['/', ...origins.slice(1)] };
    try {
      return await transmit(vault, connection, { ...credential, as: basic ? 'basic' : 'bearer' }, request);
    } catch (error) {
      if (error instanceof Refusal && error.code === 'unavailable') return error;
      throw error;
    }
  }
}

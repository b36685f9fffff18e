// What routd and authd say to each other about a model call.
import type { AuditRecord } from '../../audit/record.ts';
import { ROOT } from '../../core/folder.ts';
import { defineCall } from '../../core/rpc.ts';
import type { SecretRef } from '../vault/secret.ts';
import type { ModelSettings } from './settings.ts';

export const OFFLINE = 'offline';

export type ModelRoute = Pick<ModelSettings, 'url' | 'id' | 'api' | 'purpose' | 'local' | 'price'> & { name: string };

export const modelKey = (name: string): SecretRef => ({ folder: ROOT, name: `model/${name}` });

/** One spelling for a base URL: no final slash, and none of the path that each request adds. */
export function baseUrl(url: string): string {
  const { origin, pathname, search } = new URL(url);
  return origin + pathname.replace(/\/+$/, '').replace(/\/(chat\/completions|v1\/messages)$/, '') + search;
}

/** The address of one of a provider's endpoints, such as `models`. */
export function endpoint({ url, api }: Pick<ModelRoute, 'url' | 'api'>, path: string): URL {
  const address = new URL(baseUrl(url));
  const base = address.pathname.replace(/\/$/, '');
  address.pathname = api === 'anthropic' && !base.endsWith('/v1') ? `${base}/v1/${path}` : `${base}/${path}`;
  return address;
}

/** The four kinds do not overlap: `input` is what was neither read from a cache nor written to one. */
export interface Tokens {
  input: number;
  cacheRead: number;
  cacheWrite: number;
  output: number;
}

export const NO_TOKENS: Tokens = { input: 0, cacheRead: 0, cacheWrite: 0, output: 0 };

/** What happens to personal data on its way to the model. */
export type PersonalData = 'send' | 'replace' | 'refuse';

/** Leave for one call. It comes back with the report, because by then the turn may be over. */
export interface Admission {
  /** Absent for the offline model. */
  route?: ModelRoute;
  personalData: PersonalData;
  /** When the call began, if steps are timed. */
  at?: number;
  /** For the audit log: the version of the policy that admitted the call, and the instance's default model. */
  decided?: { version: string; byDefault: string };
  by: Pick<AuditRecord, 'folder' | 'sender' | 'eventId' | 'turnId'>;
}

export interface CallReport {
  admission: Admission;
  outcome: 'done' | 'failed' | 'denied';
  reason?: string;
  tokens: Tokens;
  /** The provider did not say, or the stream was cut before it did. */
  estimated?: boolean;
}

/** What a test call showed. */
export interface ProbeResult {
  callsTools: boolean;
  contextTokens?: number;
  /** Known only where the server says so. */
  local?: boolean;
  vision?: boolean;
}

export interface Audio {
  name: string;
  mediaType: string;
  base64: string;
}

// authd calls routd.
export const admitModelCall = defineCall<{ token: string; model: string }, Admission>('model.admit');
export const reportModelCall = defineCall<CallReport>('model.report');

// routd calls authd.
/** A turn's first call, decided while its engine is still building the request. */
export const admitAhead = defineCall<{ token: string; model: string; admission: Admission }>('model.ahead');
export const callEmbeddings = defineCall<{ admission: Admission; texts: string[] }, number[][]>('model.embed');
export const callTranscription = defineCall<{ admission: Admission; audio: Audio }, string>('model.transcribe');
/** Without `key`, the stored one is used, if it was stored for this address. */
export const testModel = defineCall<{ route: ModelRoute; key?: string }, ProbeResult>('model.test');

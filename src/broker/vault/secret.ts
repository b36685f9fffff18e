// How secrets are named, and what routd may ask about them.

import { join } from 'node:path';
import { isWithin, lineageOf } from '../../core/folder.ts';
import { parseObject } from '../../core/json.ts';
import type { Layout } from '../../core/layout.ts';
import { defineCall } from '../../core/rpc.ts';
import { readIfPresent } from './private-file.ts';

export const vaultPath = (layout: Layout): string => join(layout.store, 'vault.jsonl');

/** From the vault's first line, which holds no secret. `epoch` changes with each rotation; `path` is a key file's. */
export function describeMasterKey(layout: Layout): { epoch?: string; source?: { path?: string } } {
  const [header = ''] = readIfPresent(vaultPath(layout))?.split('\n', 1) ?? [];
  return parseObject<{ master?: object }>(header)?.master ?? {};
}

export interface SecretRef {
  /** The folder that it belongs to. Its world's data key encrypts it. */
  folder: string;
  /** `provider/name`, such as channel/telegram or stripe/key. */
  name: string;
  /** Set when only this person's turns may use it. */
  person?: string;
}

/** Where a secret may go. It is sealed with the value, so changing it means entering the value again. */
export interface Binding {
  /** Addresses that it may be sent to. Each covers the paths below it. */
  urls?: string[];
  methods?: string[];
  /** How it joins a request: bearer (the default), basic, header:NAME or query:NAME. */
  as?: string;
  /** The addresses may be on this server or its private network. */
  internal?: boolean;
  /** The folders below its own may use it too. */
  below?: boolean;
  /** The environment variable that holds it inside the sandbox. Weaker: the ant can read the value. */
  env?: string;
}

export interface SecretInfo extends SecretRef {
  binding: Binding;
  updatedAt: number;
}

/** Providers whose secrets the host uses itself. No ant sees them, and no delegation reaches them. */
const HOST_PROVIDERS = ['model', 'channel', 'audit', 'webhook', 'host'];

export function isHostSecret(name: string): boolean {
  return HOST_PROVIDERS.includes(name.split('/', 1)[0] ?? '');
}

/** What a turn in `folder`, for `person`, may use. Of two with one name, the person's wins, and then the nearer folder's. */
export function usableBy<T extends SecretInfo>(secrets: T[], folder: string, person: string): T[] {
  const reaching = secrets.filter(
    (secret) =>
      !isHostSecret(secret.name) &&
      (secret.person ?? person) === person &&
      (secret.folder === folder || (secret.binding.below && isWithin(folder, secret.folder))),
  );
  const rank = (secret: T): number => (secret.person ? 100 : 0) + lineageOf(secret.folder).length;
  return [...new Map(reaching.sort((a, b) => rank(a) - rank(b)).map((secret) => [secret.name, secret])).values()];
}

export const putSecret = defineCall<SecretRef & { value: string; binding?: Binding }>('vault.put');
/** False if there was none. */
export const removeSecret = defineCall<SecretRef, boolean>('vault.remove');
export const listSecrets = defineCall<{ subtree: string }, SecretInfo[]>('vault.list');

export interface HmacCheck {
  secret: SecretRef;
  algorithm: 'sha1' | 'sha256' | 'sha512';
  /** The signed bytes, in base64. */
  data: string;
  /** Any one may match, as when a sender is changing its key. */
  signatures: string[];
  encoding: 'hex' | 'base64';
}

/** False also when there is no such secret. */
export const checkHmac = defineCall<HmacCheck, boolean>('vault.checkHmac');

/** The secrets that belong to exactly this folder go to another, or are deleted. */
export const moveSecrets = defineCall<{ from: string; to?: string }>('vault.move');
/** The one call that returns values: those that were entered for a sandbox's environment. */
export const readInjected = defineCall<{ folder: string; person: string }, Record<string, string>>('vault.injected');

export const PASSPHRASE_VARIABLE = 'FORMICARY_MASTER_PASSPHRASE';

export interface KmsKey {
  kind: 'kms';
  keyId: string;
  region: string;
  endpoint?: string;
}

export type MasterChoice =
  { kind: 'env' } | { kind: 'file'; path: string } | { kind: 'passphrase'; passphrase: string } | KmsKey;

/** Gives the worlds whose keys were replaced. */
export const rotateKeys = defineCall<MasterChoice, string[]>('vault.rotate');
export const masterKind = defineCall<null, MasterChoice['kind']>('vault.masterKind');

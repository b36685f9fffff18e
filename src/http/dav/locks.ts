// WebDAV's write locks and its If header (RFC 4918, sections 6, 7 and 10.4). They bind WebDAV clients, not ants.
import { randomUUID } from 'node:crypto';
import { worldOf } from '../../core/folder.ts';

export interface Lock {
  token: string;
  /** A folder and a path within it, joined. */
  path: string;
  deep: boolean;
  exclusive: boolean;
  /** XML, as the client gave it. */
  owner: string;
  expiresAt: number;
}

/** An answer that is only a status. */
export class DavStatus extends Error {
  readonly status: number;

  constructor(status: number) {
    super(`HTTP ${status}`);
    this.status = status;
  }
}

/** In one world, so that no tenant can use up another's. */
const MAX_LOCKS = 1000;
/** A listing repeats each lock for each file that it covers. */
const MAX_SHARING = 8;
const MAX_SECONDS = 3600;
const MAX_IF_LENGTH = 8000;
/** Each is looked up through the gate. */
const MAX_IF_RESOURCES = 50;

export const isBelow = (path: string, top: string): boolean => path.startsWith(`${top}/`);

export function expiryOf(timeout: string | undefined): number {
  return Date.now() + Math.min(Number(/Second-(\d+)/i.exec(timeout ?? '')?.[1] ?? MAX_SECONDS), MAX_SECONDS) * 1000;
}

export class Locks {
  readonly #byWorld = new Map<string, Lock[]>();

  #inWorldOf(path: string): Lock[] {
    const now = Date.now();
    return this.#byWorld.get(worldOf(path))?.filter((lock) => lock.expiresAt > now) ?? [];
  }

  /** Those that cover `path`; with `below`, also those on anything inside it. */
  on(path: string, below = false): Lock[] {
    return this.#inWorldOf(path).filter(
      (lock) => lock.path === path || (lock.deep && isBelow(path, lock.path)) || (below && isBelow(lock.path, path)),
    );
  }

  take(wanted: Omit<Lock, 'token'>): Lock {
    if (this.on(wanted.path, wanted.deep).some((held) => held.exclusive || wanted.exclusive)) throw new DavStatus(423);
    const others = this.#inWorldOf(wanted.path);
    if (others.length >= MAX_LOCKS || this.on(wanted.path).length >= MAX_SHARING) throw new DavStatus(507);
    const lock = { ...wanted, token: `urn:uuid:${randomUUID()}` };
    this.#byWorld.set(worldOf(lock.path), [...others, lock]);
    return lock;
  }

  /** Of the locks in the world of `path`. */
  release(path: string, matches: (lock: Lock) => boolean): void {
    this.#byWorld.set(
      worldOf(path),
      this.#inWorldOf(path).filter((lock) => !matches(lock)),
    );
  }

  /** Of several shared locks on one resource, holding any is enough. */
  requireHeld(path: string, submitted: string[], below = false): void {
    const held = (lock: Lock): boolean => submitted.includes(lock.token);
    const locks = this.on(path, below);
    if (locks.some((lock) => !held(lock) && (lock.exclusive || !this.on(lock.path).some(held))))
      throw new DavStatus(423);
  }
}

export interface ResourceState {
  tokens: string[];
  etag?: string;
}

/** Gives the lock tokens that an If header submits, or throws 412 if none of its lists holds. */
export async function evaluateIf(
  header: string | undefined,
  stateOf: (url?: string) => Promise<ResourceState>,
): Promise<string[]> {
  if (!header) return [];
  if (header.length > MAX_IF_LENGTH) throw new DavStatus(431);
  const submitted: string[] = [];
  let resources = 0;
  let state = await stateOf();
  let holds = false;
  for (const [, url, list] of header.matchAll(/<([^>]*)>|\(((?:<[^>]*>|\[[^\]]*\]|[^)<[])*)\)/g)) {
    if (url !== undefined && ++resources > MAX_IF_RESOURCES) throw new DavStatus(431);
    if (url !== undefined) state = await stateOf(url);
    if (list === undefined) continue;
    const conditions = [...list.matchAll(/(Not\s*)?(?:<([^>]*)>|\[([^\]]*)\])/gi)];
    submitted.push(...conditions.flatMap(([, not, token]) => (token && !not ? [token] : [])));
    holds ||= conditions.every(
      ([, not, token, etag]) =>
        (token === undefined ? etag === state.etag : state.tokens.includes(token)) !== Boolean(not),
    );
  }
  if (!holds) throw new DavStatus(412);
  return submitted;
}

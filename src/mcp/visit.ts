import { ProtocolError, ProtocolErrorCode } from '@modelcontextprotocol/server';
import type { Authenticate } from '../clients/access.ts';
import { Refusal } from '../core/errors.ts';
import type { Caller } from '../gate/caller.ts';
import type { Services } from '../instance/services.ts';

const MAX_OPEN_PER_TOKEN = 32;

/** One outside client's connection or, where its revision has none, one request. */
export interface Visit {
  services: Services;
  authenticate: Authenticate;
  /** `legacy` is a revision of 2025, with sessions and with requests from server to client. */
  era: 'legacy' | 'modern';
}

export function asProtocolError(error: unknown, uri?: string): unknown {
  if (!(error instanceof Refusal)) return error;
  const isOurs = error.code === 'unavailable' || error.code === 'failed';
  const code = isOurs ? ProtocolErrorCode.InternalError : ProtocolErrorCode.InvalidParams;
  return new ProtocolError(code, error.message, error.code === 'not_found' && uri ? { uri } : undefined);
}

const openCounts = (): Map<string, number> => new Map();

/** Takes one of the token's places for things of this kind. Aborting what it returns gives the place back. */
export function occupy(services: Services, { sender }: Caller, kind: 'requests' | 'subscriptions'): AbortController {
  const [counts, key] = [services.use(openCounts), `${kind} ${sender.id}`];
  const count = (change: number): unknown => {
    const open = (counts.get(key) ?? 0) + change;
    return open > 0 ? counts.set(key, open) : counts.delete(key);
  };
  if ((counts.get(key) ?? 0) >= MAX_OPEN_PER_TOKEN)
    throw new Refusal('too_fast', `This token has ${MAX_OPEN_PER_TOKEN} open ${kind}. End one first.`);
  count(1);
  const place = new AbortController();
  place.signal.addEventListener('abort', () => count(-1));
  return place;
}

// What a client has open lasts only while it could still be opened.
import type { ServerResponse } from 'node:http';
import type { Authenticate } from './access.ts';

export const RECHECK_MS = 5000;

/** A failure of `work` is tried again at the next tick. */
export function every(ms: number, until: AbortSignal, work: () => unknown): void {
  if (until.aborted) return;
  const timer = setInterval(
    () =>
      Promise.resolve()
        .then(work)
        .catch(() => undefined),
    ms,
  ).unref();
  until.addEventListener('abort', () => clearInterval(timer));
}

/** Fires when the answer has been sent, or its client has hung up. */
export function endOf(response: ServerResponse): AbortSignal {
  if (response.destroyed) return AbortSignal.abort();
  const end = new AbortController();
  response.once('close', () => end.abort());
  return end.signal;
}

/** For an answer that streams, or takes as long as a turn. */
export function hangUpIfRevoked(response: ServerResponse, authenticate: Authenticate, andThen?: () => unknown): void {
  every(RECHECK_MS, endOf(response), () =>
    authenticate().catch(() => {
      response.destroy();
      return andThen?.();
    }),
  );
}

import type { Daemon } from '../../daemons/child.ts';
import { type Admission, admitAhead, admitModelCall } from '../models/route.ts';

/** A stop, or a change of policy or budget, is missed for no longer than this. */
const FRESH_MS = 50;

/** Gives routd's decision on a call. One that routd has sent ahead counts once, and only for a turn's first call. */
export function admissions(routd: Daemon['routd']): (token: string, model: string) => Promise<Admission> {
  const ahead = new Map<string, { model: string; admission: Admission; until: number }>();
  routd.handle(admitAhead, ({ token, ...decided }) => {
    ahead.set(token, { ...decided, until: performance.now() + FRESH_MS });
    setTimeout(() => ahead.delete(token), FRESH_MS).unref();
  });
  return async (token, model) => {
    const sent = ahead.get(token);
    try {
      const isFresh = sent?.model === model && performance.now() < sent.until;
      return isFresh ? sent.admission : await routd.call(admitModelCall, { token, model });
    } finally {
      // Also one that has crossed the question on its way.
      ahead.delete(token);
    }
  };
}

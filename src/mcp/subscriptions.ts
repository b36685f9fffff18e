// One client's subscriptions. Each lasts only while its token could still make it.
import type { Server } from '@modelcontextprotocol/server';
import type { Line } from '../broker/mcp/relay.ts';
import { every, RECHECK_MS } from '../clients/recheck.ts';
import type { Caller } from '../gate/caller.ts';
import { asProtocolError, occupy, type Visit } from './visit.ts';

interface Source {
  /** Passes the gate, and then reports on the line until that ends. */
  watch(caller: Caller, uri: string, line: Required<Pick<Line, 'ended' | 'updated' | 'lost'>>): Promise<unknown>;
  /** False, or throws, if it could not be made now. */
  allows(caller: Caller, uri: string): boolean;
}

export function serveSubscriptions(server: Server, { services, authenticate }: Visit, source: Source): void {
  const open = new Map<string, AbortController>();
  server.onclose = () => {
    for (const subscription of open.values()) subscription.abort();
  };

  async function subscribe(uri: string): Promise<void> {
    const caller = await authenticate();
    open.get(uri)?.abort();
    if (!server.transport) return;
    const subscription = occupy(services, caller, 'subscriptions');
    const ended = subscription.signal;
    open.set(uri, subscription);
    ended.addEventListener('abort', () => open.delete(uri));
    const lost = (): void => {
      if (ended.aborted) return;
      subscription.abort();
      const params = { level: 'warning', data: `The subscription to ${uri} has ended. Subscribe again.` };
      server.notification({ method: 'notifications/message', params }).catch(() => undefined);
    };
    async function holds(): Promise<boolean> {
      const allowed = await authenticate()
        .then((now) => source.allows(now, uri))
        .catch(() => false);
      if (!allowed) lost();
      return !ended.aborted;
    }
    const updated = (): void =>
      void holds()
        .then((held) => (held ? server.sendResourceUpdated({ uri }) : undefined))
        .catch(() => undefined);
    await source.watch(caller, uri, { ended, updated, lost }).catch((error: unknown) => {
      subscription.abort();
      throw error;
    });
    every(RECHECK_MS, ended, holds);
  }

  server.setRequestHandler('resources/subscribe', async ({ params: { uri } }) => {
    await subscribe(uri).catch((error: unknown) => Promise.reject(asProtocolError(error, uri)));
    return {};
  });
  server.setRequestHandler('resources/unsubscribe', ({ params: { uri } }) => {
    open.get(uri)?.abort();
    return {};
  });
}

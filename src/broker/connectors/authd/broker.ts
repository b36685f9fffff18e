// Everything that authd does on a connected account.

import { Refusal, toRefusal } from '../../../core/errors.ts';
import { newId, newSecret } from '../../../core/ids.ts';
import { RateLimiter } from '../../../core/rate-limit.ts';
import type { Daemon } from '../../../daemons/child.ts';
import type { OutsideCall } from '../../outside/delegation.ts';
import type { ConnectorAction } from '../action.ts';
import type { Claim, Connection, Hook, Place } from '../calls.ts';
import { connectorActions, SERVICES } from '../catalog.ts';
import { isNamed } from '../party.ts';
import { NOTHING_CHANGED, Outdated, TakenBack } from '../service.ts';
import type { Connections, Credentials } from './connections.ts';
import { OAuth } from './oauth.ts';
import { type Access, Session } from './session.ts';
import { requireSigningSecret } from './signatures.ts';
import { Watches } from './watches.ts';

const freshAttempt = (): { callId: string; at: number } => ({ callId: newId('call'), at: Date.now() });

function actionNamed(name: string): ConnectorAction {
  const action = connectorActions.find((candidate) => candidate.name === name);
  if (action) return action;
  throw new Refusal('not_found', `There is no outside action named ${name}.`);
}

export class Broker {
  readonly oauth: OAuth;
  readonly watches: Watches;
  readonly #connections: Connections;
  readonly #limiter = new RateLimiter();

  constructor(connections: Connections, finish: Daemon['finish']) {
    this.#connections = connections;
    this.watches = new Watches(connections, (connection) => new Session(this.#access(connection), freshAttempt()));
    this.oauth = new OAuth(connections, finish);
  }

  /** Tries the credential first, so that a bad one replaces nothing. */
  async connect(connection: Connection, credentials: Credentials): Promise<Connection> {
    const { title, probe, account: accountName } = SERVICES[connection.service];
    const access: Access = {
      ...this.#access(connection),
      token: credentials.key ?? '',
      renew: async () => undefined,
      rejected: async () =>
        new Refusal('bad_input', `${title} does not accept that credential. Copy it again. ${NOTHING_CHANGED}`),
    };
    if (accountName && !connection.account)
      throw new Refusal('bad_input', `${title} needs its ${accountName}. Give it with --account.`);
    const account = (await probe?.(new Session(access, freshAttempt()))) ?? connection.account;
    const stored = await this.oauth.betweenRefreshes(connection, async () => {
      const before = this.#connections.at(connection);
      const connected = { ...connection, account, hook: before?.account === account ? before?.hook : undefined };
      await this.#connections.replace(connected, credentials);
      return connected;
    });
    // If this fails, the next round of renewals tries again.
    if (stored.hook?.watch) await this.watches.renew(stored).catch(() => undefined);
    return stored;
  }

  async finishSignIn(place: Place, query: string): Promise<Connection> {
    const { connection, credentials } = await this.oauth.finish(place, new URLSearchParams(query));
    return this.connect(connection, credentials);
  }

  async setHook(place: Place, url: string, hook?: Hook, given?: string): Promise<void> {
    const connection = this.#connections.own(place);
    const { subscribe, watching, title } = SERVICES[place.service];
    if (watching && given) throw new Refusal('bad_input', `${title} needs no secret. Leave --secret-stdin out.`);
    if (watching)
      return this.watches.set(place, hook && { ...hook, watch: hook.watch ?? watching.byDefault, address: url });
    if (hook?.watch) throw new Refusal('bad_input', `Choose the events in ${title} itself, and leave --watch out.`);
    let secret = given ?? this.#connections.read(place, 'webhook');
    if (hook && subscribe) {
      if (connection.clientId && !secret)
        throw new Refusal(
          'bad_input',
          "Give the OAuth app's webhook signing key on standard input, with --secret-stdin.",
        );
      secret ??= newSecret();
      await subscribe(new Session(this.#access(connection), freshAttempt()), url, secret);
    }
    if (hook) requireSigningSecret(place.service, secret);
    await this.#connections.update({ ...this.#connections.own(place), hook }, { webhook: hook && secret });
  }

  /** A record that is missing counts as someone else's, and no word of the service's reaches the guest. */
  async isOwnRecord({ folder, action: name, input, names }: Claim): Promise<boolean> {
    const { service, whose } = actionNamed(name);
    const session = new Session(this.#access(this.#connections.usable(service.name, folder)), freshAttempt());
    try {
      const parties = (await whose?.(input, session)) ?? [];
      return parties.length > 0 && parties.every((party) => isNamed(party, names));
    } catch (error) {
      const { code } = toRefusal(error);
      if (code === 'unauthenticated' || code === 'too_fast') throw error;
      if (code !== 'unavailable') return false;
      throw new Refusal(code, `${service.title} did not say whose record this is. Try again later. ${NOTHING_CHANGED}`);
    }
  }

  async perform({ folder, action: name, input, callId, earlier }: OutsideCall): Promise<unknown> {
    const { service, perform, check } = actionNamed(name);
    const connection = this.#connections.usable(service.name, folder);
    const session = new Session(this.#access(connection), earlier ?? { callId, at: Date.now() });
    try {
      const found = earlier && (await check?.(input, session));
      const output = found
        ? { ...found, note: 'An earlier attempt had taken effect, and this is its result. Nothing more was done.' }
        : await perform(input, session);
      if (connection.revoked) await this.#mark(connection, undefined);
      return output;
    } catch (error) {
      if (error instanceof TakenBack) throw error;
      const { code, message } = toRefusal(error);
      // The change that outdated this attempt may be the earlier one, arriving late.
      if (earlier && error instanceof Outdated)
        throw new Refusal(code, `${message} An earlier attempt at this call may have taken effect.`);
      const cause = message.replace(/ (Nothing was sent\.|It may have taken effect: .*)$/, '');
      if (!session.wrote) throw new Refusal(code, code === 'unauthenticated' ? message : `${cause} ${NOTHING_CHANGED}`);
      const found = await check?.(input, session).catch(() => undefined);
      if (found) return found;
      throw new Refusal('unavailable', `${cause} It is not known how much of the call took effect.`);
    }
  }

  /** Only for `list` and `status` to show: a call is tried all the same. */
  async #mark(place: Place, revoked: true | undefined): Promise<void> {
    const now = this.#connections.at(place);
    if (now && now.revoked !== revoked) await this.#connections.update({ ...now, revoked }).catch(() => undefined);
  }

  #access(connection: Connection): Access {
    const { service, folder } = connection;
    const { title, perMinute } = SERVICES[service];
    return {
      vault: this.#connections.vault,
      connection,
      token: this.#connections.read(connection, 'key') ?? '',
      renew: (rejected) => this.oauth.renew(connection, rejected),
      pace: () => this.#limiter.wait(`${service} ${folder}`, perMinute),
      rejected: async () => {
        await this.#mark(connection, true);
        const fix = `An owner can reconnect it with: ${this.#connections.command(connection)}`;
        return new Refusal(
          'unauthenticated',
          `${title} has revoked the access of ${folder}, or it has expired. ${fix}`,
        );
      },
    };
  }
}

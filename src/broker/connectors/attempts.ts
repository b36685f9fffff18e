// A write is noted before it is sent, and the note stays until its outcome is known. After a crash or a lost answer a
// model asks again, in a new call with a new id; the note is what makes that the same attempt.
import canonicalize from 'canonicalize';
import type { Kysely } from 'kysely';
import { Refusal, toRefusal } from '../../core/errors.ts';
import { ROOT, worldOf } from '../../core/folder.ts';
import { newId, sha256 } from '../../core/ids.ts';
import { oneLine } from '../../core/text.ts';
import type { GateCall, GateStep } from '../../gate/action.ts';
import type { Services } from '../../instance/services.ts';
import { type Db, type Migration, required } from '../../state/store.ts';
import type { Turn } from '../../turns/turn.ts';
import { earlierAttempts } from '../outside/action.ts';
import { type ConnectorAction, isConnectorAction } from './action.ts';
import { usableConnection } from './calls.ts';
import { NOTHING_CHANGED } from './service.ts';

/** Stripe forgets an idempotency key after a day. */
const KEY_LIFE_MS = 23 * 3_600_000;

export interface Attempt {
  call_id: string;
  folder: string;
  /** Equal for folders that may be acting on one account. */
  account: string;
  digest: string;
  action: string;
  /** `asked`: open, and the owners have been told. */
  state: 'open' | 'asked' | 'done';
  turn_id: string | null;
  /** The run of that turn: a crash of any daemon, or a pause, starts another. */
  run: string;
  at: number;
}

export const attemptsMigration: Migration = {
  number: 200,
  name: 'connector attempts',
  async up(db) {
    await db.schema
      .createTable('connector_attempts')
      .addColumn('call_id', 'text', (column) => column.primaryKey())
      .addColumn('folder', 'text', required)
      .addColumn('digest', 'text', required)
      .addColumn('action', 'text', required)
      .addColumn('state', 'text', required)
      .addColumn('turn_id', 'text')
      .addColumn('run', 'text', required)
      .addColumn('at', 'bigint', required)
      .addUniqueConstraint('connector_attempts_subject', ['folder', 'digest'])
      .execute();
  },
};

export const attemptAccountsMigration: Migration = {
  number: 370,
  name: 'accounts of connector attempts',
  async up(db) {
    await db.schema
      .alterTable('connector_attempts')
      .addColumn('account', 'text', (column) => column.notNull().defaultTo(''))
      .execute();
    await db.schema.createIndex('connector_attempts_digest').on('connector_attempts').column('digest').execute();
  },
};

export const withAttempts = (db: Db): Kysely<{ connector_attempts: Attempt }> =>
  db as unknown as Kysely<{ connector_attempts: Attempt }>;

/** The id of the running call, by folder and digest. */
const underWay = (): Map<string, string> => new Map();
const runs = (): WeakMap<Turn, string> => new WeakMap();

function runOf(services: Services, turn: Turn | undefined): string {
  const run = (turn && services.use(runs).get(turn)) ?? newId('run');
  if (turn) services.use(runs).set(turn, run);
  return run;
}

export async function unknownOutcomes(services: Services): Promise<Attempt[]> {
  const all = withAttempts(services.store.db).selectFrom('connector_attempts').selectAll();
  const open = await all.where('state', '!=', 'done').orderBy('at').execute();
  return open.filter(({ folder, digest }) => !services.use(underWay).has(folder + digest));
}

/** The account outlives a folder, so what is unknown passes to its world. */
export async function leaveAttempts(folder: string, { store }: Services): Promise<void> {
  const world = worldOf(folder);
  await store.transaction(async (transaction) => {
    const db = withAttempts(transaction);
    const known = db.selectFrom('connector_attempts').select('digest').where('folder', '=', world);
    const own = db.updateTable('connector_attempts').set({ folder: world }).where('folder', '=', folder);
    await own.where('state', '!=', 'done').where('digest', 'not in', known).execute();
    await db.deleteFrom('connector_attempts').where('folder', '=', folder).execute();
  });
}

/** Not synced: the gate syncs its record of the call after this and before the request. */
async function change({ store }: Services, { call_id }: Attempt, to?: Partial<Attempt>): Promise<void> {
  await store.transaction(
    async (db) => {
      if (to) await withAttempts(db).updateTable('connector_attempts').set(to).where('call_id', '=', call_id).execute();
      else await withAttempts(db).deleteFrom('connector_attempts').where('call_id', '=', call_id).execute();
    },
    { sync: false },
  );
}

/** Gives the attempt that this call takes up, which is `fresh` unless an earlier one stands in its way. */
function begin(services: Services, fresh: Attempt): Promise<Attempt> {
  const { folder, account, digest, turn_id, run, at } = fresh;
  // Another folder's call that is still on its first attempt is the supervisor's matter.
  const isUnknown = (other: Attempt): boolean =>
    other.state !== 'done' && services.use(underWay).get(other.folder + digest) !== other.call_id;
  return services.store.transaction(
    async (transaction) => {
      const db = withAttempts(transaction);
      const same = await db.selectFrom('connector_attempts').selectAll().where('digest', '=', digest).execute();
      const earlier = same.find((attempt) => attempt.folder === folder);
      // A turn that was cut short may never have seen the result.
      const unseen = turn_id !== null && earlier?.turn_id === turn_id && earlier.run !== run;
      if (earlier && (earlier.state !== 'done' || unseen)) return earlier;
      const others = same.find((other) => other.account === account && isUnknown(other));
      if (others) return others;
      await db
        .deleteFrom('connector_attempts')
        .where('state', '=', 'done')
        .where((row) => row.or([row('at', '<', at - KEY_LIFE_MS), row('call_id', '=', earlier?.call_id ?? '')]))
        .execute();
      await db.insertInto('connector_attempts').values(fresh).execute();
      return fresh;
    },
    { sync: false },
  );
}

function canResume({ check, repeatable }: ConnectorAction, { at }: Attempt): boolean {
  return check !== undefined || (repeatable === true && Date.now() - at < KEY_LIFE_MS);
}

async function putToOwners({ services, action, input, caller }: GateCall, attempt: Attempt): Promise<string> {
  const { folder, call_id, state } = attempt;
  const fix = `formicary connect ${services.layout.name} settle ${folder} ${call_id}`;
  if (state === 'open') {
    const deed = oneLine(action.prose(input, caller), 300).replaceAll('`', "'");
    await services.outbox.tellOwners(
      folder,
      `It is not known whether ${folder} \`${deed}\`. Look in the service. The call is held back until you run: ${fix}`,
    );
    await change(services, attempt, { state: 'asked' });
  }
  const how = worldOf(folder) === worldOf(caller.folder) || caller.folder === ROOT ? ` with: ${fix}` : '.';
  return `Do not try it another way: the owner has been asked to look, and can release it${how}`;
}

async function attemptOnce(
  call: GateCall,
  action: ConnectorAction,
  fresh: Attempt,
  next: () => Promise<unknown>,
): Promise<unknown> {
  const { services } = call;
  const attempt = await begin(services, fresh);
  if (attempt.state === 'done')
    throw new Refusal(
      'conflict',
      'This call succeeded just before the turn was interrupted, so it was not made again.',
    );
  if (attempt.folder !== fresh.folder) {
    // Taking it up would settle it here, and its own ant would then make the call afresh.
    const advice = await putToOwners(call, attempt);
    throw new Refusal(
      'conflict',
      `Another ant's attempt at this, on the same account, may have taken effect. ${advice}`,
    );
  }
  if (attempt !== fresh) {
    if (!canResume(action, attempt))
      throw new Refusal(
        'conflict',
        `An earlier attempt at this may have taken effect. ${await putToOwners(call, attempt)}`,
      );
    services.use(earlierAttempts).set(call, { callId: attempt.call_id, at: attempt.at });
  }
  let output: unknown;
  try {
    output = await next();
  } catch (error) {
    const { code, message } = toRefusal(error);
    if (['failed', 'unavailable'].includes(code) && !message.endsWith(NOTHING_CHANGED)) {
      const advice = canResume(action, attempt)
        ? 'The same call can be made again: it will not act twice.'
        : await putToOwners(call, attempt);
      throw new Refusal(code, `${message} ${advice}`);
    }
    if (attempt === fresh) await change(services, attempt);
    throw error;
  }
  // No model will hear of this success, and a later turn must not take the silence for a failure.
  if (action.asksByDefault && call.caller.turn?.signal.aborted) return output;
  await change(services, attempt, { state: 'done', turn_id: fresh.turn_id, run: fresh.run }).catch((err) =>
    services.log.error({ err, call: call.callId }, 'could not note that an outside call succeeded'),
  );
  return output;
}

export const attemptStep: GateStep = async (call, next) => {
  const { action, caller, services, callId, footprint } = call;
  if (!isConnectorAction(action) || footprint.every(({ access }) => access === 'read')) return next();
  // The labels are for the supervisor: a message that is labelled otherwise is still the same one.
  const { folder: _, purpose: _purpose, about: _about, ...input } = call.input;
  const folder = footprint[0]?.folder ?? caller.folder;
  const digest = sha256(`${action.name} ${action.subject?.(input) ?? canonicalize(input)}`);
  const connection = await services.authd.call(usableConnection, { service: action.service.name, folder });
  const sending = services.use(underWay);
  if (sending.has(folder + digest))
    throw new Refusal('conflict', `${folder} is making this call already. Look at the result before you make another.`);
  sending.set(folder + digest, callId);
  const turn_id = caller.turn?.id ?? null;
  const fresh: Attempt = {
    call_id: callId,
    folder,
    // Never across tenants that connected it each for itself: an account's id is only their own claim.
    account: `${worldOf(connection.folder)} ${connection.account ?? ''}`,
    digest,
    action: action.name,
    state: 'open',
    turn_id,
    run: runOf(services, caller.turn),
    at: Date.now(),
  };
  return attemptOnce(call, action, fresh, next).finally(() => sending.delete(folder + digest));
};

// This node's lease, and its view of the others. A node stops acting before its lease is over, and is taken over from
// only after someone has watched its heartbeat stand still for the whole lease. So the two never overlap.
import { ROOT } from '../core/folder.ts';
import {
  abandonNode,
  grantLease,
  LEASE_VARIABLE,
  leaseOf,
  type Moment,
  momentIn,
  obeyLease,
  renewLease,
  revokeLease,
  TAKEN_OVER,
} from '../core/lease.ts';
import type { Services } from '../instance/services.ts';
import { allowCommits, breakLocksOf, forbidCommits, GIT_LOCKS, requireLeasedGit } from '../state/git/fence.ts';
import { Connections } from '../state/postgres/connection.ts';
import { dbOver } from '../state/postgres/dialect.ts';
import type { Db, SharedStore } from '../state/store.ts';
import { lockHolder } from './locks.ts';
import { createNodeTables, type NodeRow, nodeTables } from './tables.ts';

export const BEAT_MS = 1000;
/** The part of its lease that a node uses. The rest is for what is already on the wire. */
const USED_OF_LEASE = 0.9;
/** A node that has been silent for longer gets no share of new work. */
const RESPONSIVE_MS = 3 * BEAT_MS;
const POSTGRES_PORT = 5432;

type Seen = NodeRow & { since: number };
export type Presence = Pick<NodeRow, 'name' | 'host' | 'port' | 'key' | 'lease_ms'>;

export class Membership {
  readonly #services: Services;
  readonly #shared: SharedStore;
  readonly #id: string;
  /** Of its own, so that a heartbeat never waits behind another node's transaction. */
  readonly #connections: Connections;
  readonly #direct: ReturnType<typeof nodeTables>;
  #lease = '';
  #leaseMs = 0;
  #seen = new Map<string, Seen>();
  #lead: string | undefined;
  #left = false;

  constructor(services: Services, shared: SharedStore, id: string) {
    this.#services = services;
    this.#shared = shared;
    this.#id = id;
    this.#connections = new Connections(shared.url, 1);
    this.#direct = nodeTables(dbOver((query) => this.#connections.use((connection) => connection.execute(query))));
  }

  get lead(): NodeRow | undefined {
    return this.#seen.get(this.#lead ?? '');
  }

  stateOf(node: string): NodeRow['state'] {
    return this.#seen.get(node)?.state ?? 'dead';
  }

  /** The nodes that can be expected to take their share of the worlds. */
  responsive(): string[] {
    const isFresh = ({ since }: Seen): boolean => performance.now() - since < RESPONSIVE_MS;
    return [...this.#seen.values()].filter((node) => node.state === 'up' && isFresh(node)).map(({ id }) => id);
  }

  async join(presence: Presence): Promise<void> {
    const { store, layout } = this.#services;
    this.#leaseMs = presence.lease_ms;
    await createNodeTables(store);
    // Before the row exists, so that nobody can take over from this node and find these only afterwards.
    await allowCommits(layout.root, this.#id);
    this.#lease = leaseOf(layout, presence.name, this.#id);
    grantLease(this.#lease, this.#nextLapse());
    const row = { ...presence, id: this.#id, pid: process.pid, state: 'starting' } as const;
    await this.#direct
      .insertInto('nodes')
      .values(row)
      .onConflict((conflict) => conflict.doNothing())
      .execute();
    process.env[LEASE_VARIABLE] = this.#lease;
    obeyLease(Number(new URL(this.#shared.url).port) || POSTGRES_PORT);
    this.#shared.fence = (db) => this.#requireAlive(db);
    await requireLeasedGit(layout.root);
  }

  async beat(): Promise<void> {
    const until = this.#nextLapse();
    const { numUpdatedRows } = await this.#ownRow()
      .set((node) => ({ beat: node('beat', '+', 1) }))
      .executeTakeFirst();
    if (this.#left) return;
    if (numUpdatedRows === 0n) abandonNode(TAKEN_OVER);
    renewLease(this.#lease, until);
  }

  async become(state: 'up' | 'cut off' | 'leaving'): Promise<void> {
    await this.#ownRow().set({ state }).execute();
    await this.look();
  }

  async look(): Promise<void> {
    const rows = await this.#direct
      .selectFrom('nodes')
      .leftJoin('leases', (lease) => lease.onRef('node', '=', 'id').on('world', '=', ROOT))
      .selectAll()
      .execute();
    const since = ({ id, beat }: NodeRow): number => {
      const before = this.#seen.get(id);
      return before?.beat === beat ? before.since : performance.now();
    };
    this.#seen = new Map(rows.map((row) => [row.id, { ...row, since: since(row) }]));
    this.#lead = rows.find(({ world, state }) => world !== null && state !== 'dead')?.id;
  }

  /** Frees all that silent nodes hold. Any node may do it, and finish what another began. */
  async takeOverFromSilent(): Promise<void> {
    const { store, layout, log } = this.#services;
    const isSilent = ({ id, state, since, lease_ms }: Seen): boolean =>
      id !== this.#id && (state === 'dead' || performance.now() - since > lease_ms);
    for (const { id, name, beat } of [...this.#seen.values()].filter(isSilent)) {
      const isDead = await store.transaction(async (db) => {
        const row = nodeTables(db).updateTable('nodes').where('id', '=', id).where('beat', '=', beat);
        if ((await row.set({ state: 'dead' }).executeTakeFirst()).numUpdatedRows === 0n) return false;
        revokeLease(leaseOf(layout, name, id));
        // In here, so that a lock cannot pass meanwhile to a living node, whose files these would be.
        const held: string[] = [];
        for (const lock of GIT_LOCKS) if ((await lockHolder(db, lock))?.node === id) held.push(lock);
        breakLocksOf(layout.root, id, held);
        return true;
      });
      if (!isDead) continue;
      await forbidCommits(layout.root, id);
      await store.transaction((db) => nodeTables(db).deleteFrom('nodes').where('id', '=', id).execute());
      log.warn({ node: name }, 'a node fell silent, and its work is taken over');
      await this.look();
    }
  }

  /** Once all work has stopped. It spares the others the wait for the lease. */
  async leave(): Promise<void> {
    this.#left = true;
    try {
      await forbidCommits(this.#services.layout.root, this.#id);
      await this.#direct.deleteFrom('nodes').where('id', '=', this.#id).execute();
    } finally {
      revokeLease(this.#lease);
      await this.#connections.close();
    }
  }

  #nextLapse(): Moment {
    return momentIn(this.#leaseMs * USED_OF_LEASE);
  }

  #ownRow() {
    return this.#direct.updateTable('nodes').where('id', '=', this.#id).where('state', '<>', 'dead');
  }

  async #requireAlive(db: Db): Promise<void> {
    const own = await nodeTables(db).selectFrom('nodes').select('state').where('id', '=', this.#id).executeTakeFirst();
    if (!own || own.state === 'dead') abandonNode(TAKEN_OVER);
  }
}

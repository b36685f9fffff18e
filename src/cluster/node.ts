// One node of several, put together. docs/scaling.md has the design.
import { setMaxListeners } from 'node:events';
import type { Server } from 'node:http';
import type { Socket } from 'node:net';
import { sql } from 'kysely';
import { messageOf } from '../core/errors.ts';
import { ROOT, worldOf } from '../core/folder.ts';
import { newId, newSecret } from '../core/ids.ts';
import { abandonNode } from '../core/lease.ts';
import { type Call, defineCall } from '../core/rpc.ts';
import { repeat } from '../core/ticker.ts';
import type { Cluster } from '../instance/cluster.ts';
import type { Services } from '../instance/services.ts';
import type { SharedStore } from '../state/store.ts';
import { type Ticket, turnQueue } from '../turns/queue.ts';
import { Dispatch } from './dispatch.ts';
import { Door } from './door.ts';
import { gateAcrossNodes } from './gate.ts';
import { LINK, Links } from './links.ts';
import { withLock } from './locks.ts';
import { BEAT_MS, Membership } from './membership.ts';
import type { NodeOptions } from './options.ts';
import { TurnsAcrossNodes } from './turns.ts';
import { listenForNodes } from './wire.ts';
import { openWorldQueue, type WorldQueue } from './world-queue.ts';
import { Worlds } from './worlds.ts';

const LOOK_MS = 500;
/** How soon the lead finds turns and messages of which word was lost. */
const SWEEP_MS = 5000;

const turnsWait = defineCall<{ world: string; ticket?: Ticket }, unknown>('node.turnsWait');
const worldsWait = defineCall<undefined>('node.worldsWait');
const messagesWait = defineCall<undefined>('node.messagesWait');

/** However many ask meanwhile, `work` runs once more after the run that is under way. */
function coalesced(work: () => Promise<void>): () => Promise<void> {
  let running: Promise<unknown> = Promise.resolve();
  let next: Promise<void> | undefined;
  return () => {
    next ??= running.then(() => {
      next = undefined;
      return work();
    });
    running = next.catch(() => undefined);
    return next;
  };
}

export class Node implements Cluster {
  readonly id = newId('node');
  readonly #services: Services;
  readonly #options: NodeOptions;
  readonly #queue: WorldQueue;
  readonly #members: Membership;
  readonly #links: Links;
  readonly #worlds: Worlds;
  readonly #dispatch: Dispatch;
  readonly #turns: TurnsAcrossNodes;
  readonly #door: Door;
  readonly #beating = new AbortController();
  readonly #starting = new AbortController();
  readonly #working = new AbortController();
  readonly #takeShare = coalesced(() => this.#worlds.takeShare());
  readonly #sweeping = new Set<string>();
  #listener: { close(): void } | undefined;
  #leaving = false;

  private constructor(services: Services, options: NodeOptions, shared: SharedStore, queue: WorldQueue) {
    this.#services = services;
    this.#options = options;
    this.#queue = queue;
    this.#members = new Membership(services, shared, this.id);
    this.#links = new Links(this.id, this.#members, services.log);
    this.#worlds = new Worlds(services, this.id, this.#members, queue);
    const announce = coalesced(async () => {
      void this.tellOthers(worldsWait, undefined);
      // The queue is looked at twice a second in any case, and a failure is logged there.
      await this.#takeShare().catch(() => undefined);
    });
    this.#dispatch = new Dispatch(this.#links, this.#worlds, announce);
    this.#turns = new TurnsAcrossNodes(services, this.id, this.#links);
    this.#door = new Door(services, this.#members, this.#links);
    this.#dispatch.handle(turnsWait, ({ world, ticket }) => this.#worlds.load(world, ticket));
    this.#links.handle(worldsWait, this.#takeShare);
    this.#links.handle(messagesWait, () => services.outbox.wake());
  }

  /** From here on the process holds a lease, and `services` is that of a node. */
  static async join(services: Services, shared: SharedStore, options: NodeOptions): Promise<Node> {
    const node = new Node(services, options, shared, await openWorldQueue(services, shared.url));
    await node.#join();
    return node;
  }

  holds(world: string): boolean {
    return this.#worlds.holds(world);
  }

  heldElsewhere(): Promise<Set<string>> {
    return this.#worlds.heldElsewhere();
  }

  exclusively<T>(name: string, work: () => Promise<T>): Promise<T> {
    return withLock(this.#services.store, this.id, name, work);
  }

  tellOthers<P>(call: Call<P, void>, params: P): Promise<void> {
    return this.#links.tellOthers(call, params);
  }

  handle<P>(call: Call<P, void>, handler: (params: P) => unknown): void {
    this.#links.handle(call, async (params) => void (await handler(params)));
  }

  tellLead<P>(call: Call<P, void>, params: P): void {
    this.#links.toLead?.notify(call, params);
  }

  atHolder<P>(world: string, call: Call<P, void>, params: P): Promise<void> {
    return this.#dispatch.send(world, call, params);
  }

  handleAsHolder<P>(call: Call<P, void>, handler: (params: P) => Promise<void>): void {
    this.#dispatch.handle(call, handler);
  }

  wakeOutbox(): void {
    this.tellLead(messagesWait, undefined);
  }

  openDoor(servers: { site: Server; control: Server }, host: string, port: number): Promise<void> {
    return this.#door.open(servers, host, port);
  }

  /** Takes on work. `lead` starts what only one node may run, if ever this one becomes the lead. */
  async start(lead: () => Promise<void>): Promise<void> {
    const { log, use, features } = this.#services;
    const { signal } = this.#working;
    setMaxListeners(0, signal);
    use(turnQueue).shareWork(this.#options.workers, (ticket) => void this.#tellHolder(worldOf(ticket.folder), ticket));
    for (const feature of features) await feature.joined?.(this, this.#services, signal);
    this.#starting.abort();
    await this.#members.become('up');
    const look = async (): Promise<void> => {
      await this.#links.mend();
      this.#door.dropStale();
      const state = this.#links.isCutOff ? 'cut off' : 'up';
      if (!this.#leaving && this.#members.stateOf(this.id) !== state) await this.#members.become(state);
      await this.#members.takeOverFromSilent();
      if (!this.#members.lead && !this.#leaving && (await this.#worlds.takeLead())) await this.#lead(lead);
    };
    await look();
    repeat(LOOK_MS, signal, log, look);
    repeat(LOOK_MS, signal, log, this.#takeShare);
    repeat(BEAT_MS, signal, log, () => this.#worlds.release());
    repeat(BEAT_MS, signal, log, () => this.#turns.catchUp());
  }

  /** Takes no more worlds, and gives up each as soon as none of its turns runs. */
  stopTaking(): Promise<void> {
    this.#leaving = true;
    return this.#members.become('leaving');
  }

  /** `closeInstance` ends all that could still write. Only then may others have what this node holds. */
  async leave(closeInstance: () => Promise<void>): Promise<void> {
    this.#starting.abort();
    this.#working.abort();
    this.#door.close();
    this.#listener?.close();
    this.#links.close();
    await closeInstance();
    this.#beating.abort();
    await Promise.all([this.#members.leave(), this.#queue.close()]);
  }

  async #join(): Promise<void> {
    const services = this.#services;
    const { name, link, leaseSeconds } = this.#options;
    const { rows } = await sql<{ host: string | null }>`select host(inet_client_addr())`.execute(services.store.db);
    const host = link?.host ?? rows[0]?.host ?? '127.0.0.1';
    const key = newSecret();
    // An address that was given may be one that a router or a container's host translates.
    const { server, port } = await listenForNodes(
      key,
      link ? { port: link.port } : { host, port: 0 },
      (socket, purpose) => this.#accept(socket, purpose),
    );
    this.#listener = server;
    await this.#members.join({ name, host, port, key, lease_ms: leaseSeconds * 1000 });
    repeat(BEAT_MS, this.#beating.signal, services.log, () => this.#members.beat());
    // The start needs the vault's lock, which a frozen node may hold with no other node there to take it.
    repeat(LOOK_MS, this.#starting.signal, services.log, async () => {
      await this.#members.look();
      await this.#members.takeOverFromSilent();
    });
    // Until `start`, turns wait in the store, where their world's holder finds them.
    services.use(turnQueue).shareWork(0, () => undefined);
    const gate = gateAcrossNodes(services, this.#worlds, this.#dispatch);
    Object.assign(services, { cluster: this, turns: this.#turns, gate } satisfies Partial<Services>);
  }

  #accept(socket: Socket, purpose: string): void {
    if (purpose.startsWith(LINK)) this.#links.accept(socket, purpose.slice(LINK.length));
    else this.#door.admit(socket, purpose);
  }

  async #lead(start: () => Promise<void>): Promise<void> {
    const { log, outbox } = this.#services;
    try {
      await this.#links.mend();
      await start();
      await this.#worlds.adopt(ROOT);
    } catch (error) {
      abandonNode(`This node could not take the lead: ${messageOf(error)}`);
    }
    this.#door.answers = true;
    log.info({ node: this.#options.name }, 'this node leads');
    repeat(SWEEP_MS, this.#working.signal, log, async () => {
      outbox.wake();
      await this.#sweep();
    });
  }

  async #sweep(): Promise<void> {
    const open = this.#services.store.db.selectFrom('turns').select('folder').distinct().where('ended_at', 'is', null);
    for (const { folder } of await open.execute()) {
      const world = worldOf(folder);
      if (this.#sweeping.has(world)) continue;
      this.#sweeping.add(world);
      void this.#tellHolder(world).then(() => this.#sweeping.delete(world));
    }
  }

  /** The turn is in the store, so if this fails, the next sweep makes up for it. */
  async #tellHolder(world: string, ticket?: Ticket): Promise<void> {
    await this.#dispatch
      .send(world, turnsWait, { world, ticket })
      .catch((err) => this.#services.log.debug({ err, world }, 'a turn waits for its node'));
  }
}

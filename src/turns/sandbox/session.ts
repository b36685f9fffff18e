// routd's side of one turn's sandbox. It starts when it is opened; if a limit ends it, the next call gets a fresh one.

import { mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { injectedVariables } from '../../broker/secrets/handles.ts';
import { Refusal } from '../../core/errors.ts';
import { tierOf } from '../../core/folder.ts';
import { newId } from '../../core/ids.ts';
import { turnSockets } from '../../core/layout.ts';
import { oneAtATime } from '../../core/queue.ts';
import type { Caller } from '../../gate/caller.ts';
import type { Services } from '../../instance/services.ts';
import { doorwayOf } from '../egress/audited.ts';
import { CONNECT_SCRIPT, lookedForNetwork, mayWantNetwork } from '../egress/inside.ts';
import { type EgressProxy, openProxy } from '../egress/proxy.ts';
import { egressOf } from '../egress/rules.ts';
import { DiskUse } from './disk.ts';
import { childNames } from './home/children.ts';
import { type Home, openHome, tryMakeDirectory } from './home/home.ts';
import { giveToAnt, Ownership } from './home/ownership.ts';
import { markWritable } from './home/renewal.ts';
import { keepLatestOutputs, openOutput, outputDirectory } from './kept-output.ts';
import { barePlan, mountsFor } from './plan.ts';
import { type SandboxPolicy, sandboxPolicy } from './policy.ts';
import {
  type BackendName,
  closeSandbox,
  EGRESS_SOCKET,
  GATE_SOCKET,
  type Job,
  type JobResult,
  MIB,
  openSandbox,
  type Plan,
  runJob,
} from './protocol.ts';

const WATCH_MS = 250;
/** Over its quota an ant can still delete files and write notes. */
const SMALL_FILE_BYTES = 64 * 1024;
const NEW_CHILD = 'a group was created inside this folder, and has to be hidden from it';

export const createDiskUse = ({ layout }: Services): DiskUse => new DiskUse(layout);
const createOwnership = (): Ownership => new Ownership();

/** For a program that is not the ant: it sees only this home, and has no gate socket and no injected secret. */
export interface Confinement {
  /** In place of the folder's. */
  backend?: BackendName;
  /** In place of the folder's allowlist. */
  hosts: readonly string[];
  home(children: Set<string>): Home;
}

interface Live {
  plan: Plan;
  home: Home;
  watcher: NodeJS.Timeout;
  unmark?: () => void;
  shell?: Promise<void>;
  /** Why the host ended it. */
  reason?: string;
}

export class Session {
  readonly caller: Caller;
  readonly services: Services;
  /** The host directory for output that was cut. */
  readonly keptOutput: string;
  /** Nothing starts until this resolves. */
  readonly #mayStart: () => Promise<void>;
  /** A turn's tool calls run in the order in which they were made. */
  readonly inOrder = oneAtATime();
  #live: Live | undefined;
  #ending: Promise<unknown> = Promise.resolve();
  #proxy: Promise<EgressProxy> | undefined;
  readonly #proxySocket: string;
  readonly #confinement: Confinement | undefined;
  #mustLast = false;
  #isClosed = false;

  constructor(caller: Caller, services: Services, mayStart: () => Promise<void>, confinement?: Confinement) {
    this.#confinement = confinement;
    this.caller = caller;
    this.services = services;
    this.#mayStart = mayStart;
    this.#proxySocket = join(turnSockets(services.layout), `${newId('egress')}.sock`);
    this.keptOutput = outputDirectory(services.layout, caller.turn?.conversation.id ?? newId('once'));
  }

  get policy(): SandboxPolicy {
    return sandboxPolicy(this.services.config, this.caller.folder);
  }

  get isOverQuota(): boolean {
    return this.services.use(createDiskUse).of(this.caller.folder) > this.policy.disk_mb * MIB;
  }

  /** Lines for `sh` that connect this command to the egress proxy, if it may need that. */
  preludeFor(command: string): string {
    const hasNetwork = egressOf(this.services.config, this.caller.folder).allow.length > 0;
    return hasNetwork || mayWantNetwork(command) ? CONNECT_SCRIPT : '';
  }

  /** Why the last command could not connect, if it tried. `complaint` is what it printed, if it failed. */
  async networkNotes(complaint: string): Promise<string[]> {
    const refusals = (await this.#proxy)?.takeRefusals() ?? [];
    return refusals.length > 0 ? refusals : lookedForNetwork(complaint);
  }

  /** For an engine that runs inside. A world's ant may create a group in its own turn, which the engine must survive. */
  async plan(): Promise<Plan> {
    this.#mustLast = tierOf(this.caller.folder) === 0;
    return (await this.#prepare()).plan;
  }

  /** Starts the sandbox if need be. Throws an `unavailable` Refusal if it cannot. */
  async open(): Promise<Live> {
    const live = await this.#prepare();
    live.shell ??= this.services.runed.call(openSandbox, live.plan);
    try {
      await live.shell;
      return live;
    } catch (error) {
      if (live.reason === NEW_CHILD) return this.open();
      await this.end();
      throw error;
    }
  }

  async run(job: Job): Promise<JobResult & { reason?: string }> {
    const live = await this.open();
    try {
      const result = await this.services.runed.call(runJob, { id: live.plan.id, job });
      if (result.ended) await this.end();
      else if (live === this.#live) live.home.sync?.();
      return { ...result, reason: live.reason };
    } catch (error) {
      await this.end();
      throw error;
    }
  }

  /** Ends the sandbox, and resolves when nothing of it can write any more. */
  async end(reason?: string): Promise<void> {
    const live = this.#live;
    this.#live = undefined;
    if (live) {
      live.reason = reason;
      clearInterval(live.watcher);
      // If runed is gone, so is the sandbox.
      const closed = this.services.runed.call(closeSandbox, { id: live.plan.id }).catch(() => undefined);
      this.#ending = closed.then(() => this.#tidy(live)).catch((err) => this.#warn(err));
    }
    await this.#ending;
  }

  /** Ends the sandbox if it would see a group that is about to be created below its folder. */
  async makeWayFor(group: string): Promise<void> {
    const path = group.slice(this.caller.folder.length + 1);
    await (this.#live?.home.wouldShow(path) ? this.end(NEW_CHILD) : this.#ending);
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.end('the turn ended');
    (await this.#proxy?.catch(() => undefined))?.close();
  }

  async #prepare(): Promise<Live> {
    const { caller, services } = this;
    const { folder, turn } = caller;
    if (this.#live?.home.leaks()) await this.end(NEW_CHILD);
    if (!this.#live && this.isOverQuota) await services.use(createDiskUse).measure(folder);
    const gate = this.#isClosed || this.#confinement ? undefined : await turn?.gateSocket();
    if (!this.#isClosed && !this.#proxy) {
      if (!gate) mkdirSync(turnSockets(services.layout), { recursive: true });
      this.#proxy = openProxy(this.#proxySocket, doorwayOf(caller, services, this.#confinement?.hosts));
    }
    await this.#proxy;
    const injected = this.#live || this.#confinement ? {} : await injectedVariables(services, caller);
    await this.#ending;
    await this.#mayStart();
    if (this.#isClosed) throw new Refusal('conflict', 'The turn has ended, and its sandbox with it.');
    services.config.requireGroup(folder);
    tryMakeDirectory(services.layout.group(folder), '');
    const children = childNames(services.layout, folder);
    this.#live ??= this.#lay(children, gate, injected);
    services.use(createOwnership).handOver(services.layout.group(folder), children);
    this.#live.home.sync?.();
    return this.#live;
  }

  #lay(children: Set<string>, gate: string | undefined, injected: Record<string, string>): Live {
    const { caller, services, policy } = this;
    // Before the home, so that what it makes is the ant's, and before a stand-in gives each file a second name.
    services.use(createOwnership).handOver(services.layout.group(caller.folder), children);
    const confined = this.#confinement;
    if (confined && caller.turn) openOutput(this.keptOutput);
    const bare = barePlan(services, confined?.backend ?? policy.backend);
    const home = confined?.home(children) ?? openHome(caller, services, children, this.#mustLast);
    const mounts = confined ? [...home.mounts, ...bare.mounts] : mountsFor(caller, services, home, this.keptOutput);
    for (const [target, source] of Object.entries({ [GATE_SOCKET]: gate, [EGRESS_SOCKET]: this.#proxySocket })) {
      if (!source) continue;
      giveToAnt(source);
      mounts.push({ source, target, access: 'read' });
    }
    const used = services.use(createDiskUse).of(caller.folder);
    const fileBytes = Math.max(Math.min(policy.file_mb * MIB, policy.disk_mb * MIB - used), SMALL_FILE_BYTES);
    const limits = { memoryBytes: policy.memory_mb * MIB, processes: policy.processes, fileBytes };
    const plan = { ...bare, mounts, masks: home.masks, limits, env: { ...injected, ...bare.env } };
    const ceiling = Math.max(policy.disk_mb * MIB, used + MIB);
    const watch = (): unknown => this.#watch(home, ceiling).catch((err) => this.#warn(err));
    const writes = services.cluster && home.mounts.some(({ access }) => access === 'write');
    const unmark = writes ? markWritable(services.layout, caller.folder, plan.id) : undefined;
    return { plan, home, unmark, watcher: setInterval(watch, WATCH_MS).unref() };
  }

  async #watch(home: Home, ceiling: number): Promise<void> {
    if (home.leaks()) return this.end(NEW_CHILD);
    home.sync?.();
    const disk = this.services.use(createDiskUse);
    await disk.measureIfDue(this.caller.folder);
    if (this.#live?.home !== home || disk.of(this.caller.folder) <= ceiling) return;
    await this.end(
      `the folder is over its quota of ${this.policy.disk_mb} MB (sandbox.disk_mb). Delete files in work/`,
    );
  }

  #tidy({ home, unmark }: Live): void {
    unmark?.();
    home.close?.();
    if (this.caller.turn) keepLatestOutputs(this.keptOutput);
    else rmSync(this.keptOutput, { recursive: true, force: true });
    const measured = this.services.use(createDiskUse).measureIfDue(this.caller.folder);
    measured.catch((err) => this.#warn(err));
  }

  #warn(err: unknown): void {
    this.services.log.warn({ err, folder: this.caller.folder }, 'could not look after a sandbox');
  }
}

// Decides whose commit each change belongs to. Whoever is about to write first settles what others left in those
// paths, so that whatever differs afterwards is its own.

import { AsyncLocalStorage } from 'node:async_hooks';
import { scrubFiles } from '../../broker/scrub/files.ts';
import { Refusal, toRefusal } from '../../core/errors.ts';
import { whileEditing } from '../../core/files.ts';
import { isAtOrBelow } from '../../core/folder.ts';
import { groupDirectory } from '../../core/layout.ts';
import { oneAtATime } from '../../core/queue.ts';
import { oneLine } from '../../core/text.ts';
import { type Caller, callerOf } from '../../gate/caller.ts';
import { onOneNode } from '../../instance/cluster.ts';
import type { Services } from '../../instance/services.ts';
import { homeEntries } from '../../turns/sandbox/home/view.ts';
import type { Turn } from '../../turns/turn.ts';
import type { Repository } from '../repository.ts';
import { Committer } from './committer.ts';
import { type Credit, commitRecords, commitText } from './describe.ts';
import { lastName } from './disk.ts';
import { COMMIT_LOCK, REPACK_LOCK } from './fence.ts';
import { fromRaw, isGitsOwn, RECORDED_ROOTS, toRaw } from './paths.ts';
import { git } from './run.ts';
import { type Findings, type Scope, scan } from './scan.ts';
import { couldWrite, isInTheWay, scopesOf, toolScopes, type Writer } from './writer.ts';

const COMMITS_BETWEEN_REPACKS = 200;
/** Expiry locks the branch, and a node that froze just then would keep the others from committing. */
const KEEP_REFLOGS = ['-c', 'gc.reflogExpire=never', '-c', 'gc.reflogExpireUnreachable=never'];

export class InstanceRepository implements Repository {
  readonly #services: Services;
  readonly #writers = new Map<string, Writer>();
  readonly #finished = new WeakSet<Turn>();
  /** Lets an edit call `change` again. It is switched off between edits, because it slows every promise. */
  readonly #editing = new AsyncLocalStorage<Writer>();
  #editor: Writer | undefined;
  #opened: Committer | undefined;
  readonly #inTurn = oneAtATime();
  readonly #repacking = oneAtATime();
  #commits = 0;

  constructor(services: Services) {
    this.#services = services;
  }

  get #committer(): Committer {
    this.#opened ??= new Committer(this.#services.layout.root, this.#services.cluster?.id);
    return this.#opened;
  }

  change<T>(by: Caller, summary: string, paths: string[], edit: () => Promise<T>): Promise<T> {
    const scopes = paths.map((path) => ({ path: toRaw(path).replace(/\/+$/, '') }));
    return this.changeWithin(by, summary, scopes, edit);
  }

  /** As `change`, for raw paths. `merges` is a second parent for the commit. */
  changeWithin<T>(by: Caller, summary: string, scopes: Scope[], edit: () => Promise<T>, merges?: string): Promise<T> {
    return this.#exclusively(async () => {
      const outer = this.#editor;
      const running = by.turn && this.#services.turns.byId(by.turn.id);
      const turn = running && !this.#finished.has(running) ? running : undefined;
      const writer = outer ?? (turn ? this.#writerOf(turn) : { by, claims: [], summaries: [] });
      await this.#settle(scopes, writer);
      writer.claims = writer.claims.concat(scopes);
      if (outer) return edit();
      this.#editor = writer;
      try {
        const result = await this.#editing.run(writer, () => whileEditing(edit));
        writer.summaries.push(summary);
        writer.merges = merges;
        return result;
      } finally {
        this.#editor = undefined;
        this.#editing.disable();
        if (!turn) await this.#commitFor(writer);
      }
    });
  }

  async willWrite(turn: Turn): Promise<void> {
    if (this.#writers.get(turn.id)?.tools) return;
    await this.#exclusively(async () => {
      if (this.#finished.has(turn)) throw new Refusal('conflict', 'The turn has ended, and can write no more.');
      const writer = this.#writerOf(turn);
      const scopes = toolScopes(turn.conversation.folder, homeEntries(writer.by, this.#services));
      writer.tools ??= { scopes, before: await this.#settle(scopes, writer) };
    });
  }

  async commitTurn(turn: Turn): Promise<string | undefined> {
    this.#finished.add(turn);
    const writer = this.#writers.get(turn.id);
    if (!writer) return undefined;
    return this.#exclusively(async () => {
      writer.ended = true;
      const findings = await this.#flush(writer).catch((error) => Promise.reject(toRefusal(error)));
      this.#refuseWhatWasLeftOut(writer, findings);
      return writer.commit;
    });
  }

  /** Commits hand edits and what a crash left, everywhere but where a running turn writes. */
  async recordOutsideChanges(): Promise<void> {
    const committer = this.#committer;
    await this.#exclusively(() => committer.catchUp());
    const scopes = [...new Set([...RECORDED_ROOTS, ...committer.tree.keys()])].map((path) => ({ path }));
    // The first look reads every file, so turns do not wait for it.
    const { changes } = await scan(this.#services.layout.root, committer.tree, scopes);
    if (changes.length === 0) return;
    await this.#exclusively(async () => {
      for (const writer of this.#writers.values()) if (writer.ended) await this.#flush(writer);
      // What another node's turns are writing is no hand edit.
      const elsewhere = [...((await this.#services.cluster?.heldElsewhere()) ?? [])].map(groupDirectory);
      await this.#commitOutside(scopes, undefined, elsewhere);
    });
  }

  /** Whether the caller is inside an edit, and so has the committer. */
  get isEditing(): boolean {
    return this.#editor !== undefined && this.#editing.getStore() === this.#editor;
  }

  /** Resolves once no commit is under way. */
  async idle(): Promise<void> {
    await this.#exclusively(async () => undefined);
    // A repack that outlived its node's lease would leave git's locks behind.
    if (this.#services.cluster) await this.#repacking(async () => undefined);
  }

  /** Deletes all that no ref leads to. Call it inside an edit. */
  async dropUnreachable(): Promise<void> {
    await git(this.#services.layout.root, ['reflog', 'expire', '--expire=now', '--all']);
    await this.#repack('--prune=now');
  }

  async #repack(flag: string): Promise<void> {
    const { layout, cluster } = this.#services;
    const args = [...(cluster ? KEEP_REFLOGS : []), 'gc', '--quiet', flag];
    await this.#repacking(() => onOneNode(this.#services, REPACK_LOCK, () => git(layout.root, args)));
  }

  #exclusively<T>(work: () => Promise<T>): Promise<T> {
    if (this.isEditing) return work();
    return this.#inTurn(() => onOneNode(this.#services, COMMIT_LOCK, work));
  }

  #writerOf(turn: Turn): Writer {
    const writer = this.#writers.get(turn.id) ?? { by: callerOf(turn), claims: [], summaries: [] };
    this.#writers.set(turn.id, writer);
    return writer;
  }

  #refuseWhatWasLeftOut({ by, tools }: Writer, { refused }: Findings): void {
    const fresh = [...refused].filter(([path]) => tools?.before.refused.has(path) === false);
    for (const [path, why] of fresh)
      for (const other of this.#writers.values()) other.tools?.before.refused.set(path, why);
    const [path, why] = fresh.find(([path]) => !isGitsOwn(lastName(path), true)) ?? [];
    if (!path) return;
    const name = oneLine(fromRaw(path).replace(`${groupDirectory(by.folder)}/`, ''));
    throw new Refusal('too_large', `${name} ${why}, so it is on disk but not in the history. Move it to work/.`);
  }

  async #settle(scopes: Scope[], writer: Writer): Promise<Findings> {
    for (const other of this.#writers.values()) {
      const blocks =
        other !== writer && scopes.some((scope) => isInTheWay(other, writer, scope, this.#services.config));
      if (blocks) await this.#flush(other);
    }
    return this.#commitOutside(scopes, writer);
  }

  async #flush(writer: Writer): Promise<Findings> {
    const findings = await this.#commitFor(writer);
    writer.claims = [];
    writer.summaries = [];
    if (writer.ended) this.#writers.delete(writer.by.turn?.id ?? '');
    return findings;
  }

  async #commitOutside(scopes: Scope[], own?: Writer, leftOut: string[] = []): Promise<Findings> {
    const findings = await this.#committer.scan(scopes);
    const writers = [...(own ? [own] : []), ...this.#writers.values()];
    const isOutside = (path: string): boolean =>
      !leftOut.some((directory) => isAtOrBelow(path, directory)) &&
      !writers.some((writer) => couldWrite(writer, path, this.#services.config));
    await this.#commit({}, { ...findings, changes: findings.changes.filter(({ path }) => isOutside(path)) });
    return findings;
  }

  async #commitFor(writer: Writer): Promise<Findings> {
    const { by, summaries, tools, merges } = writer;
    if (scopesOf(writer).length === 0 && !merges) return { changes: [], refused: new Map(), leftovers: new Set() };
    const findings = await this.#committer.scan(scopesOf(writer), { leftovers: tools?.before.leftovers });
    const overlaps = (other: Writer): boolean =>
      other !== writer && findings.changes.some(({ path }) => couldWrite(other, path, this.#services.config));
    const others = by.turn ? [...this.#writers.values()].filter(overlaps).map((other) => other.by) : [];
    writer.commit = (await this.#commit({ by, summaries, others }, findings, merges)) ?? writer.commit;
    return findings;
  }

  async #commit(credit: Credit, { changes, refused }: Findings, merges?: string): Promise<string | undefined> {
    if (changes.length === 0 && !merges) return undefined;
    const { store, audit, log, serving } = this.#services;
    const written = changes.filter(({ kind }) => kind !== 'remove').map(({ path }) => fromRaw(path));
    if (serving) await scrubFiles(this.#services, written);
    const commit = await this.#committer.commit(changes, { ...commitText(credit, changes, refused), merges });
    await store
      .transaction((db) => audit.append(db, commitRecords(commit, credit, changes)), { sync: false })
      .catch((err) => log.error({ err, commit }, 'a commit is missing from the audit log'));
    if (serving && ++this.#commits % COMMITS_BETWEEN_REPACKS === 0) {
      this.#repack('--auto').catch((err) => log.warn({ err }, 'git gc failed'));
    }
    return commit;
  }
}

export function openRepository(services: Services): Repository {
  return new InstanceRepository(services);
}

/** The committer with the parts that the pipeline does not need. */
export function repositoryOf({ repository }: Services): InstanceRepository {
  if (repository instanceof InstanceRepository) return repository;
  throw new Error('The instance was opened without its git repository.');
}

// Which commits touched what, so that finding one folder's need not walk everyone's.
// A commit's id fixes all that came before it. So the stored index is true up to the last commit that it shares with
// HEAD, whichever node wrote it and whatever was pulled or rewritten since, and each reader asks git for the rest.
import { open, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { ROUTES_FILE } from '../../core/layout.ts';
import { oneAtATimeByKey } from '../../core/queue.ts';
import { type Commit, makerOf, readCommits } from './history-commit.ts';
import * as tables from './history-table.ts';
import { gitText } from './run.ts';

const INDEX_FILE = '.git/formicary-history';
const FORMAT = 2;
const COMMITS_AT_ONCE = 500;
const COMMITS_BETWEEN_SAVES = 25;
const BYTES_BETWEEN_SAVES = 8192;

const inTurn = oneAtATimeByKey();

export const touched = (path: string): string => `touched ${path}`;
export const added = (path: string): string => `added ${path}`;
export const routedWithin = (folder: string): string => `routed ${folder}`;

function withParents(paths: string[]): string[] {
  const all = new Set<string>();
  for (const path of paths)
    for (let end = path.length; end > 0; end = path.lastIndexOf('/', end - 1)) all.add(path.slice(0, end));
  return [...all];
}

function marked(commit: Commit): { id: string; marks: string[] } {
  const marks = [
    commit.id,
    ...withParents(commit.files).map(touched),
    ...commit.added.filter((path) => path.startsWith('policy/')).map(added),
    ...withParents(commit.files.includes(ROUTES_FILE) ? [makerOf(commit)] : []).map(routedWithin),
  ];
  return { id: commit.id, marks };
}

/** The first `kept` commits of the stored table, and then those of `latest`. */
export class HistoryIndex {
  readonly #stored: tables.Table;
  readonly #kept: number;
  readonly #latest: tables.Table;

  constructor(stored: tables.Table, kept = tables.commitCount(stored), latest = tables.EMPTY_TABLE) {
    this.#stored = stored;
    this.#kept = kept;
    this.#latest = latest;
  }

  /** Undefined for a commit that came with a merge, or that a rewrite left behind. */
  placeOf(id: string): number | undefined {
    return this.find([id], 1)[0];
  }

  idAt(place: number): string {
    return place < this.#kept ? tables.idAt(this.#stored, place) : tables.idAt(this.#latest, place - this.#kept);
  }

  /** The places of the newest `count` commits that have one of the marks. */
  find(marks: string[], count: number, before = this.#kept + tables.commitCount(this.#latest)): number[] {
    const found = marks.flatMap((mark) => [
      ...tables.placesOf(this.#stored, mark, count, Math.min(before, this.#kept)),
      ...tables.placesOf(this.#latest, mark, count, before),
    ]);
    return [...new Set(found)].sort((one, other) => other - one).slice(0, count);
  }
}

/** What the index holds for. Shortening the history changes no id, only `.git/shallow`. */
async function editionOf(root: string): Promise<string> {
  return `${FORMAT} ${await readFile(join(root, '.git/shallow'), 'utf8').catch(() => '')}`;
}

/** How many stored commits HEAD still has, and the ids of those after them, oldest first. */
async function compareWithHead(root: string, stored: HistoryIndex): Promise<{ kept: number; fresh: string[] }> {
  for (let count = 2 * COMMITS_BETWEEN_SAVES; ; count *= 16) {
    const ids = (await gitText(root, ['rev-list', '--first-parent', `--max-count=${count}`, 'HEAD', '--'])).split('\n');
    const placeOf = (at: number): number => stored.placeOf(ids[at] ?? '') ?? -1;
    const shared = tables.bisect(ids.length, (at) => placeOf(at) >= 0);
    if (shared < count) return { kept: placeOf(shared) + 1, fresh: ids.slice(0, shared).reverse() };
  }
}

async function caughtUp(root: string, fd: number | undefined, stop?: AbortSignal): Promise<HistoryIndex> {
  const edition = await editionOf(root);
  const stored = fd === undefined ? tables.EMPTY_TABLE : tables.readTable(fd, edition);
  const { kept, fresh } = await compareWithHead(root, new HistoryIndex(stored));
  let latest = tables.EMPTY_TABLE;
  for (let done = 0; done < fresh.length; done += COMMITS_AT_ONCE) {
    stop?.throwIfAborted();
    const commits = await readCommits(root, fresh.slice(done, done + COMMITS_AT_ONCE));
    latest = tables.joined(latest, tables.tableOf(commits.map(marked), kept + done));
  }
  const isWorthSaving = fresh.length >= COMMITS_BETWEEN_SAVES || latest.entries.length >= BYTES_BETWEEN_SAVES;
  if (isWorthSaving && edition === (await editionOf(root)))
    await tables.writeTable(join(root, INDEX_FILE), edition, tables.joined(tables.firstCommits(stored, kept), latest));
  return new HistoryIndex(stored, kept, latest);
}

/** The index is up to date with HEAD, and is good only until `search` returns. */
export function searchHistory<T>(root: string, search: (index: HistoryIndex) => T, stop?: AbortSignal): Promise<T> {
  return inTurn(root, async () => {
    const file = await open(join(root, INDEX_FILE)).catch(() => undefined);
    try {
      return search(await caughtUp(root, file?.fd, stop));
    } finally {
      await file?.close();
    }
  });
}

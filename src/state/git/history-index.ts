// Which commits touched what, so that finding one folder's need not walk everyone's.
// A commit's id fixes all that came before it. So the stored index is true up to the last commit that it shares with
// HEAD, whichever node wrote it and whatever was pulled or rewritten since, and each reader asks git for the rest.
import { createHash, randomUUID } from 'node:crypto';
import { readFile, rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { deserialize, serialize } from 'node:v8';
import { ROUTES_FILE } from '../../core/layout.ts';
import { oneAtATimeByKey } from '../../core/queue.ts';
import { type Commit, makerOf, readCommits } from './history-commit.ts';
import { gitText } from './run.ts';

const INDEX_FILE = '.git/formicary-history';
const FORMAT = 1;
const ID_BYTES = 20;
const COMMITS_AT_ONCE = 500;
const COMMITS_BETWEEN_SAVES = 25;

/** A commit's place is its number along HEAD's first parents, from 0. The commit at `places[n]` has the mark `marks[n]`. */
interface Rows {
  ids: Buffer;
  marks: BigUint64Array;
  places: Uint32Array;
}

const NO_ROWS: Rows = { ids: Buffer.alloc(0), marks: new BigUint64Array(), places: new Uint32Array() };
const inTurn = oneAtATimeByKey();

/** Hashed, so that the index keeps no name that an erasure should have taken. */
const markOf = (text: string): bigint => createHash('sha256').update(text).digest().readBigUInt64LE();
export const touched = (path: string): bigint => markOf(`touched ${path}`);
export const added = (path: string): bigint => markOf(`added ${path}`);
export const routedWithin = (folder: string): bigint => markOf(`routed ${folder}`);

function withParents(paths: string[]): string[] {
  const all = new Set<string>();
  for (const path of paths)
    for (let end = path.length; end > 0; end = path.lastIndexOf('/', end - 1)) all.add(path.slice(0, end));
  return [...all];
}

function marksOf(commit: Commit): bigint[] {
  return [
    ...withParents(commit.files).map(touched),
    ...commit.added.filter((path) => path.startsWith('policy/')).map(added),
    ...withParents(commit.files.includes(ROUTES_FILE) ? [makerOf(commit)] : []).map(routedWithin),
  ];
}

function rowsOf(commits: Commit[], firstPlace: number): Rows {
  const marks = commits.map(marksOf);
  return {
    ids: Buffer.from(commits.map(({ id }) => id).join(''), 'hex'),
    marks: BigUint64Array.from(marks.flat()),
    places: Uint32Array.from(marks.flatMap((own, index) => own.map(() => firstPlace + index))),
  };
}

function firstCommits({ ids, marks, places }: Rows, count: number): Rows {
  const end = places.findLastIndex((place) => place < count) + 1;
  return { ids: ids.subarray(0, count * ID_BYTES), marks: marks.subarray(0, end), places: places.subarray(0, end) };
}

function joined(parts: Rows[]): Rows {
  const count = parts.reduce((sum, { marks }) => sum + marks.length, 0);
  const [marks, places] = [new BigUint64Array(count), new Uint32Array(count)];
  let end = 0;
  for (const part of parts) {
    marks.set(part.marks, end);
    places.set(part.places, end);
    end += part.marks.length;
  }
  return { ids: Buffer.concat(parts.map(({ ids }) => ids)), marks, places };
}

function placeIn({ ids }: Rows, id: string): number | undefined {
  const place = ids.lastIndexOf(id, undefined, 'hex') / ID_BYTES;
  return Number.isInteger(place) ? place : undefined;
}

export class HistoryIndex {
  readonly #rows: Rows;

  constructor(rows: Rows) {
    this.#rows = rows;
  }

  /** Undefined for a commit that came with a merge, or that a rewrite left behind. */
  placeOf(id: string): number | undefined {
    return placeIn(this.#rows, id);
  }

  idAt(place: number): string {
    return this.#rows.ids.toString('hex', place * ID_BYTES, (place + 1) * ID_BYTES);
  }

  /** The places of the newest `count` commits that have one of the marks. */
  find(wanted: bigint[], count: number, before = Number.POSITIVE_INFINITY): number[] {
    const { marks, places } = firstCommits(this.#rows, before);
    const found = wanted.flatMap((mark) => {
      const own: number[] = [];
      for (let at = marks.length; at > 0 && own.length < count; ) {
        at = marks.lastIndexOf(mark, at - 1);
        if (at >= 0) own.push(places[at] as number);
      }
      return own;
    });
    return [...new Set(found)].sort((one, other) => other - one).slice(0, count);
  }
}

/** What the index holds for. Shortening the history changes no id, only `.git/shallow`. */
async function editionOf(root: string): Promise<string> {
  return `${FORMAT} ${await readFile(join(root, '.git/shallow'), 'utf8').catch(() => '')}`;
}

async function load(root: string, edition: string): Promise<Rows> {
  try {
    const stored = deserialize(await readFile(join(root, INDEX_FILE)));
    return stored.edition === edition ? stored.rows : NO_ROWS;
  } catch {
    return NO_ROWS;
  }
}

/** On a full disk the index is not kept, and history is only slower. */
async function save(root: string, edition: string, rows: Rows): Promise<void> {
  const draft = join(root, `${INDEX_FILE}.${randomUUID()}`);
  await writeFile(draft, serialize({ edition, rows }), { flush: true })
    .then(() => rename(draft, join(root, INDEX_FILE)))
    .catch(() => rm(draft, { force: true }));
}

/** How many stored commits HEAD still has, and the ids of those after them, oldest first. */
async function compareWithHead(root: string, stored: Rows): Promise<{ kept: number; fresh: string[] }> {
  const isStored = (id = ''): boolean => placeIn(stored, id) !== undefined;
  for (let count = 2 * COMMITS_BETWEEN_SAVES; ; count *= 16) {
    const ids = (await gitText(root, ['rev-list', '--first-parent', `--max-count=${count}`, 'HEAD', '--'])).split('\n');
    if (ids.length === count && !isStored(ids.at(-1))) continue;
    let [low, high] = [0, ids.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (isStored(ids[middle])) high = middle;
      else low = middle + 1;
    }
    const shared = ids[low];
    return { kept: shared ? (placeIn(stored, shared) ?? -1) + 1 : 0, fresh: ids.slice(0, low).reverse() };
  }
}

/** Up to date with HEAD. It is read for each call, and costs no memory between them. */
export function historyIndex(root: string, stop?: AbortSignal): Promise<HistoryIndex> {
  return inTurn(root, async () => {
    const edition = await editionOf(root);
    const stored = await load(root, edition);
    const { kept, fresh } = await compareWithHead(root, stored);
    const parts = [firstCommits(stored, kept)];
    for (let done = 0; done < fresh.length; done += COMMITS_AT_ONCE) {
      stop?.throwIfAborted();
      parts.push(rowsOf(await readCommits(root, fresh.slice(done, done + COMMITS_AT_ONCE)), kept + done));
    }
    const [first = NO_ROWS, ...more] = parts;
    const rows = more.length > 0 ? joined(parts) : first;
    const isWorthSaving =
      fresh.length >= COMMITS_BETWEEN_SAVES || rows.marks.length - first.marks.length > COMMITS_AT_ONCE;
    if (isWorthSaving && edition === (await editionOf(root))) await save(root, edition, rows);
    return new HistoryIndex(rows);
  });
}

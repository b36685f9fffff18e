// The repository's past, as the owner of one subtree may see it.
import { posix } from 'node:path';
import { pathsOf } from '../../agents/groups.ts';
import { Refusal } from '../../core/errors.ts';
import { isAtOrBelow, isWithin, ROOT } from '../../core/folder.ts';
import { policyFile, ROUTES_FILE } from '../../core/layout.ts';
import { oneLine } from '../../core/text.ts';
import { type Commit, EMPTY_TREE, makerOf, readCommits, readCommitsFrom, trailer } from './history-commit.ts';
import { added, type HistoryIndex, routedWithin, searchHistory, touched } from './history-index.ts';
import { gitText } from './run.ts';

export { type Commit, EMPTY_TREE, trailer };

const FIRST_PAGE = 25;
const MAX_SEARCHED = 2000;

export interface HistoryEntry {
  commit: string;
  at: string;
  subject: string;
  ant?: string;
  sender?: string;
  turn?: string;
  files: string[];
  fileCount: number;
}

export const shortId = (id: string): string => id.slice(0, 10);
export const isFirst = (commit: Commit): boolean => commit.base === EMPTY_TREE;
const subjectOf = ({ message }: Commit): string => oneLine(message.split('\n', 1)[0] ?? '');

export function isPathWithin(path: string, subtree: string): boolean {
  return subtree === ROOT || pathsOf(subtree).some((own) => isAtOrBelow(path, own));
}

function isMadeWithin(commit: Commit, subtree: string): boolean {
  return isWithin(makerOf(commit), subtree);
}

function isVisible(commit: Commit, subtree: string): boolean {
  return isMadeWithin(commit, subtree) || commit.files.some((path) => isPathWithin(path, subtree));
}

/** A group that takes the name of one that was deleted does not inherit its past. */
function birthOf(index: HistoryIndex, subtree: string): number {
  return subtree === ROOT ? 0 : (index.find([added(policyFile(subtree))], 1)[0] ?? 0);
}

const notInHistory = (id: string, viewer: string): Refusal =>
  new Refusal('not_found', `There is no commit ${id} in the history of ${viewer}. Pick one that history lists.`);

export interface Search {
  /** Whose commits are wanted. */
  subtree: string;
  /** The caller's own subtree, which is this one or above it. */
  viewer: string;
  path?: string;
  before?: Commit;
}

/** Most callers stop after the first page. Later ones grow, as each costs a process. */
const pageAfter = (read: number): number => Math.min(FIRST_PAGE + read, 400, MAX_SEARCHED - read);

/** The root's history is every commit, and needs no index. */
async function* everyCommit(root: string, from: string): AsyncGenerator<Commit> {
  for (let [read, next] = [0, from]; read < MAX_SEARCHED && next !== EMPTY_TREE; read += pageAfter(read)) {
    const page = await readCommitsFrom(root, next, pageAfter(read));
    yield* page;
    next = page.at(-1)?.base ?? EMPTY_TREE;
  }
}

/** Newest first. */
export async function* commitsOf(root: string, { subtree, viewer, path, before }: Search): AsyncGenerator<Commit> {
  if (subtree === ROOT && !path) return yield* everyCommit(root, before?.base ?? 'HEAD');
  const marks = path
    ? [touched(posix.resolve('/', path).slice(1))]
    : [...pathsOf(subtree).map(touched), routedWithin(subtree)];
  const ids = await searchHistory(root, (index) => {
    const [birth, end] = [birthOf(index, viewer), before && index.placeOf(before.id)];
    if (before && end === undefined) throw notInHistory(shortId(before.id), viewer);
    return index.find(marks, MAX_SEARCHED, end).flatMap((place) => (place >= birth ? index.idAt(place) : []));
  });
  for (let read = 0; read < ids.length; read += pageAfter(read))
    yield* (await readCommits(root, ids.slice(read, read + pageAfter(read)))).filter((commit) =>
      isVisible(commit, subtree),
    );
}

async function isSinceBirth(root: string, { id }: Commit, viewer: string): Promise<boolean> {
  if (viewer === ROOT) return true;
  return searchHistory(root, (index) => {
    const [place, birth] = [index.placeOf(id), birthOf(index, viewer)];
    if (place !== undefined || birth === 0) return (place ?? 0) >= birth;
    return gitText(root, ['rev-list', '-1', id, `^${index.idAt(birth - 1)}`]).then(Boolean);
  });
}

/** A commit of another subtree gets the same answer as one that does not exist. */
export async function findCommit(root: string, id: string, viewer: string): Promise<Commit> {
  const [commit] = await readCommits(root, [`${id}^{commit}`]).catch(() => []);
  if (commit && isVisible(commit, viewer) && (await isSinceBirth(root, commit, viewer))) return commit;
  throw notInHistory(id, viewer);
}

export function entryOf(commit: Commit, viewer: string): HistoryEntry {
  const own = isMadeWithin(commit, viewer);
  const files = commit.files.filter((path) => isPathWithin(path, viewer) || (own && path === ROUTES_FILE));
  const seen = { commit: shortId(commit.id), at: commit.at };
  const listed = { files: files.slice(0, 20), fileCount: files.length };
  // What was written above a subtree may speak of its neighbours.
  if (!own) return { ...seen, subject: `A change from outside ${viewer}`, ...listed };
  const [ant, sender = commit.author, turn] = ['Ant', 'Sender', 'Turn'].map((key) => trailer(commit, key));
  return { ...seen, subject: subjectOf(commit), ant, sender, turn, ...listed };
}

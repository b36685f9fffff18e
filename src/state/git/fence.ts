// Each node has a ref, which git checks in the same step in which it moves the branch. Whoever takes over from a node
// changes that ref first, so a commit that was frozen half-way can never land. Besides, a node's git
// reaches the repository only through the node's lease, so one that wakes can neither delete nor replace a file.
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { Refusal } from '../../core/errors.ts';
import { leasedPath } from '../../core/lease.ts';
import type { Head } from './head.ts';
import { git, gitText } from './run.ts';

const EMPTY_BLOB = 'e69de29bb2d1d6434b8b29ae775ad8c2e48c5391';
const EMPTY_TREE = '4b825dc642cb6eb9a060e54bf8d69288fbee4904';
export const COMMIT_LOCK = 'commit';
export const REPACK_LOCK = 'repack';
export const GIT_LOCKS = [COMMIT_LOCK, REPACK_LOCK];
/** A node builds a commit, or a new history, under these names, so that only `moveBranch` moves the branch. */
export const UNSAVED_BRANCH = 'refs/formicary/unsaved';
export const REWRITTEN_BRANCH = 'refs/formicary/rewritten';

const refOf = (node: string): string => `refs/formicary/nodes/${node}`;

export async function allowCommits(root: string, node: string): Promise<void> {
  await git(root, ['hash-object', '-w', '--stdin']);
  await git(root, ['update-ref', refOf(node), EMPTY_BLOB]);
}

/** A git that resolved the link once, and kept the answer, would slip past the lease. */
export async function requireLeasedGit(root: string): Promise<void> {
  const objects = await gitText(root, ['rev-parse', '--git-path', 'objects']);
  if (objects === leasedPath(join(root, '.git/objects'))) return;
  const fix = 'Install another release of git, such as 2.39.';
  throw new Refusal('unavailable', `This git does not keep the links in GIT_DIR, so it is not safe on a node. ${fix}`);
}

/** What git had locked under those of GIT_LOCKS that the node `held` is the node's too, and goes with it. */
export function breakLocksOf(root: string, node: string, held: string[]): void {
  const branch = /^ref: (\S+)/.exec(readFileSync(join(root, '.git/HEAD'), 'utf8'))?.[1] ?? 'HEAD';
  const refs = ['HEAD', branch, UNSAVED_BRANCH, REWRITTEN_BRANCH].flatMap((ref) => [ref, `logs/${ref}`]);
  const locked = [
    refOf(node),
    ...(held.includes(COMMIT_LOCK) ? ['index', 'config', 'packed-refs', ...refs] : []),
    ...(held.includes(REPACK_LOCK) ? ['gc.pid', 'shallow', 'objects/info/commit-graph'] : []),
  ];
  const files = [...locked.map((name) => `${name}.lock`), ...(held.includes(REPACK_LOCK) ? ['gc.pid'] : [])];
  for (const name of files) rmSync(join(root, '.git', name), { force: true });
}

export async function forbidCommits(root: string, node: string): Promise<void> {
  await git(root, ['update-ref', refOf(node), EMPTY_TREE]);
  // Only tidying: it needs packed-refs.lock, which a git that was killed may have left.
  await git(root, ['update-ref', '-d', refOf(node)]).catch(() => undefined);
}

export async function moveBranch(root: string, node: string, from: Head, to: string): Promise<void> {
  const input = `verify ${refOf(node)} ${EMPTY_BLOB}\nupdate ${from.branch} ${to} ${from.commit ?? ''}\n`;
  await git(root, ['update-ref', '-m', 'commit', '--stdin'], { input });
}

// A sandbox on a frozen node keeps its mounts, and its command runs on for a moment when the node wakes. No other node
// can take a mount away, so the successor moves the folder into new directories, and leaves it the deleted old ones.
import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { removeAntPath, statAntFile } from '../../../agents/files.ts';
import { isAtOrBelow, worldOf } from '../../../core/folder.ts';
import { newId } from '../../../core/ids.ts';
import { groupDirectory, type Layout } from '../../../core/layout.ts';
import { onOneNode } from '../../../instance/cluster.ts';
import type { Services } from '../../../instance/services.ts';
import { lastName, OpenDirectory, openParent } from '../../../state/git/disk.ts';
import { COMMIT_LOCK } from '../../../state/git/fence.ts';

type Host = Pick<Services, 'layout' | 'cluster'>;

const { O_RDONLY, O_NOFOLLOW, O_NONBLOCK, COPYFILE_FICLONE } = fs.constants;
const ENTRIES_BETWEEN_PAUSES = 200;

const marksOf = ({ store }: Layout): string => join(store, 'sandbox/open');
const movesOf = ({ store }: Layout): string => join(store, 'sandbox/renewal');
const namesIn = (directory: string): string[] => (fs.existsSync(directory) ? fs.readdirSync(directory) : []);
const beside = (path: Buffer): Buffer => Buffer.concat([path, Buffer.from(`.${newId('new')}`)]);
const lstat = (path: Buffer): fs.Stats | undefined => fs.lstatSync(path, { throwIfNoEntry: false });

/** Notes that a sandbox can write the folder. Gives the function to call once it no longer can. */
export function markWritable(layout: Layout, folder: string, sandbox: string): () => void {
  const mark = join(marksOf(layout), `${sandbox}+${worldOf(folder)}`);
  fs.mkdirSync(marksOf(layout), { recursive: true });
  fs.writeFileSync(mark, folder);
  return () => fs.rmSync(mark, { force: true });
}

/** The command may be awake, so both directories are held open, and no link is followed. */
async function forEachEntry(
  paths: [from: Buffer, to: Buffer],
  visit: (from: Buffer, to: Buffer, stats: fs.Stats) => Promise<void>,
  prepare?: (from: OpenDirectory) => void,
): Promise<void> {
  const opened: OpenDirectory[] = [];
  try {
    for (const path of paths) opened.push(new OpenDirectory(path));
    const [from, to] = opened as [OpenDirectory, OpenDirectory];
    prepare?.(from);
    for (const [index, name] of fs.readdirSync(from.at('.'), 'latin1').entries()) {
      if (index % ENTRIES_BETWEEN_PAUSES === 0) await setImmediate();
      const stats = lstat(from.at(name));
      if (stats) await visit(from.at(name), to.at(name), stats);
    }
  } finally {
    for (const directory of opened) directory.close();
  }
}

async function copyFile(from: Buffer, to: Buffer): Promise<void> {
  const fd = fs.openSync(from, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  try {
    if (!fs.fstatSync(fd).isFile()) throw new Error('A file changed its kind while it was being copied.');
    await fs.promises.copyFile(`/dev/fd/${fd}`, to, COPYFILE_FICLONE);
  } finally {
    fs.closeSync(fd);
  }
  // The original is about to be deleted.
  const copy = await fs.promises.open(to, O_RDONLY);
  await copy.sync().finally(() => copy.close());
}

/** A file that was written `since` the sandbox began may still be open in it, and is copied. Any other is linked. */
async function mirror(from: Buffer, to: Buffer, stats: fs.Stats, since: number): Promise<void> {
  if (stats.isDirectory()) {
    fs.mkdirSync(to, 0o700);
    if (fs.lstatSync(to).dev !== stats.dev)
      throw new Error('Part of the folder is on another file system than store/.');
    await forEachEntry([from, to], (...entry) => mirror(...entry, since));
  } else if (stats.isFile() && stats.mtimeMs >= since) await copyFile(from, to);
  else return fs.linkSync(from, to);
  if (process.getuid?.() === 0) fs.chownSync(to, stats.uid, stats.gid);
  fs.chmodSync(to, stats.mode & (stats.isDirectory() ? 0o3777 : 0o777));
  fs.utimesSync(to, stats.atime, stats.mtime);
}

/** Empties and deletes `from`. Of two files with one name the newer stays; of a file and a directory, both. */
async function drain(from: Buffer, to: Buffer, stats: fs.Stats): Promise<void> {
  const kept = lstat(to);
  if (!kept) fs.renameSync(from, to);
  else if (stats.isDirectory() !== kept.isDirectory()) fs.renameSync(from, beside(to));
  else if (stats.isDirectory()) {
    await forEachEntry([from, to], drain, ({ fd }) => fs.fchmodSync(fd, 0o700));
    fs.rmdirSync(from);
  } else if (stats.mtimeMs > kept.mtimeMs + 1) fs.renameSync(from, to);
  else fs.unlinkSync(from);
}

function workOn(layout: Layout, folder: string): { work: string; fresh: Buffer; old: Buffer } {
  const work = join(movesOf(layout), createHash('sha256').update(folder).digest('hex'));
  return { work, fresh: Buffer.from(join(work, 'new')), old: Buffer.from(join(work, 'old')) };
}

const isHalfMoved = (layout: Layout, folder: string): boolean => lstat(workOn(layout, folder).old) !== undefined;

/** Goes on from wherever an earlier move stopped. Once `old` exists, `new` is whole, and neither is ever thrown away. */
async function move(host: Host, folder: string, since: number): Promise<void> {
  const { layout } = host;
  const { work, fresh, old } = workOn(layout, folder);
  if (!lstat(old) && !statAntFile(layout.group(folder), '')) return;
  fs.mkdirSync(work, { recursive: true, mode: 0o700 });
  const parent = openParent(layout.root, groupDirectory(folder));
  try {
    const place = parent.at(lastName(folder));
    if (!lstat(old)) {
      removeAntPath(work, 'new');
      await mirror(place, fresh, fs.lstatSync(place), since);
    }
    // A commit that was reading the old directories would take their files for deleted.
    await onOneNode(host, COMMIT_LOCK, async () => {
      if (!lstat(old)) fs.renameSync(place, old);
      // Someone saved a file while the folder was away.
      if (lstat(fresh) && lstat(place)) await drain(place, fresh, fs.lstatSync(place));
      if (!lstat(place)) fs.renameSync(lstat(fresh) ? fresh : old, place);
    });
    if (lstat(old)) await drain(old, place, fs.lstatSync(old));
  } finally {
    parent.close();
    if (!lstat(old)) removeAntPath(movesOf(layout), lastName(work));
  }
}

/**
 * For each of the world's folders in which a sandbox was never seen to end. Without a world it only finishes the moves
 * that were begun: that is for an instance that no longer runs as nodes, and so has none that could wake.
 */
export async function renewFolders(host: Host, world?: string): Promise<void> {
  const { layout } = host;
  const marks = namesIn(marksOf(layout))
    .filter((name) => !world || name.endsWith(`+${world}`))
    .map((name) => join(marksOf(layout), name))
    .map((path) => ({ path, folder: fs.readFileSync(path, 'utf8'), madeAt: fs.statSync(path).mtimeMs }));
  const since = Math.min(...marks.map(({ madeAt }) => madeAt));
  const folders = [...new Set(marks.map(({ folder }) => folder))].filter(Boolean).sort();
  const isOutermost = (folder: string): boolean => !folders.some((one) => one !== folder && isAtOrBelow(folder, one));
  // One that was begun may be older than a mark, so it does not count as that mark's.
  const moves = [...folders.filter((one) => isHalfMoved(layout, one)), ...(world ? folders.filter(isOutermost) : [])];
  const failures: unknown[] = [];
  for (const folder of moves) await move(host, folder, since).catch((error) => failures.push(error));
  for (const { path, folder } of marks) if (!isHalfMoved(layout, folder)) fs.rmSync(path, { force: true });
  if (failures.length > 0) throw failures[0];
}

/** Changes whenever a folder is swapped, after which whoever was walking it finds its old directories empty. */
export function stampOfMoves(layout: Layout): string {
  const changedAt = (name: string): unknown => lstat(Buffer.from(join(movesOf(layout), name)))?.mtimeMs;
  return ['.', ...namesIn(movesOf(layout))].map(changedAt).join();
}

// A sandbox on a frozen node keeps its mounts, and its command runs on for a moment when the node wakes. No other node
// can take a mount away, so the successor moves the folder into new directories, and leaves it the deleted old ones.
import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { removeAntPath, statAntFile } from '../../../agents/files.ts';
import { isAtOrBelow, worldOf } from '../../../core/folder.ts';
import { groupDirectory, type Layout } from '../../../core/layout.ts';
import { onOneNode } from '../../../instance/cluster.ts';
import type { Services } from '../../../instance/services.ts';
import { lastName, OpenDirectory, openParent } from '../../../state/git/disk.ts';
import { COMMIT_LOCK } from '../../../state/git/fence.ts';

type Host = Pick<Services, 'layout' | 'cluster'>;

const { O_RDONLY, O_NOFOLLOW, O_NONBLOCK, COPYFILE_FICLONE } = fs.constants;
const ENTRIES_BETWEEN_PAUSES = 200;

const marksOf = ({ store }: Layout): string => join(store, 'sandbox/open');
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
}

/** A file that was written `since` the sandbox began may still be open in it, and is copied. Any other is linked. */
async function mirror(from: Buffer, to: Buffer, stats: fs.Stats, since: number): Promise<void> {
  if (stats.isDirectory()) {
    fs.mkdirSync(to, 0o700);
    await forEachEntry([from, to], (...entry) => mirror(...entry, since));
  } else if (stats.isFile() && stats.mtimeMs >= since) await copyFile(from, to);
  else return fs.linkSync(from, to);
  if (process.getuid?.() === 0) fs.chownSync(to, stats.uid, stats.gid);
  fs.chmodSync(to, stats.mode & (stats.isDirectory() ? 0o3777 : 0o777));
  fs.utimesSync(to, stats.atime, stats.mtime);
}

/** Deletes the old directories. What someone put there while they were being mirrored is moved over. */
async function drain(from: Buffer, to: Buffer, stats: fs.Stats): Promise<void> {
  const kept = lstat(to);
  if (stats.isDirectory() && kept?.isDirectory()) {
    await forEachEntry([from, to], drain, ({ fd }) => fs.fchmodSync(fd, 0o700));
    fs.rmdirSync(from);
  } else if (!kept || stats.mtimeMs > kept.mtimeMs + 1) fs.renameSync(from, to);
  else fs.unlinkSync(from);
}

/** If this node fails in the middle, the next one goes on from there. */
async function renew(host: Host, folder: string, since: number): Promise<void> {
  const { layout } = host;
  const work = join(layout.store, 'sandbox/renewal', createHash('sha256').update(folder).digest('hex'));
  const [fresh, old] = [Buffer.from(join(work, 'new')), Buffer.from(join(work, 'old'))];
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
      if (!lstat(place)) fs.renameSync(lstat(fresh) ? fresh : old, place);
    });
    if (lstat(old)) await drain(old, place, fs.lstatSync(old));
  } finally {
    const isInPlace = lstat(parent.at(lastName(folder)));
    parent.close();
    // Else these are all that is left of the folder.
    if (isInPlace) for (const name of ['new', 'old']) removeAntPath(work, name);
  }
  fs.rmdirSync(work);
}

/** For each of the world's folders in which a sandbox was never seen to end. */
export async function renewFolders(host: Host, world: string): Promise<void> {
  const { layout } = host;
  const names = fs.existsSync(marksOf(layout)) ? fs.readdirSync(marksOf(layout)) : [];
  const marks = names.filter((name) => name.endsWith(`+${world}`)).map((name) => join(marksOf(layout), name));
  const since = Math.min(...marks.map((mark) => fs.statSync(mark).mtimeMs));
  const folders = [...new Set(marks.map((mark) => fs.readFileSync(mark, 'utf8')))].filter(Boolean);
  const isOutermost = (folder: string): boolean => !folders.some((one) => one !== folder && isAtOrBelow(folder, one));
  const failures: unknown[] = [];
  for (const folder of folders.filter(isOutermost))
    await renew(host, folder, since).catch((error) => failures.push(error));
  for (const mark of marks) fs.rmSync(mark, { force: true });
  if (failures.length > 0) throw failures[0];
}

// The host's access to an ant's folder. The ant controls every name below `directory`, also while these run, so no
// link is followed and nothing but a regular file is read or written: a link, a FIFO or a socket counts as absent.
import * as fs from 'node:fs';
import { errorCode, Refusal } from '../core/errors.ts';
import { oneLine } from '../core/text.ts';

const { O_RDONLY, O_WRONLY, O_CREAT, O_EXCL, O_APPEND, O_DIRECTORY, O_NOFOLLOW, O_NONBLOCK } = fs.constants;
const ABSENT = ['ENOENT', 'ENOTDIR', 'ELOOP', 'ENXIO', 'EISDIR', 'EACCES', 'ENAMETOOLONG', 'EOPNOTSUPP'];
const DEFAULT_MAX_BYTES = 16 * 1024 * 1024;
const GROUPS = '/groups/';

export interface AntEntry {
  name: string;
  kind: 'file' | 'directory';
}

/** An open directory. On Linux `path` names the descriptor, so a later rename cannot redirect it. */
export interface OpenDirectory {
  fd: number;
  path: string;
}

export function openDirectory(path: string | Buffer, flags: number = O_NOFOLLOW): OpenDirectory {
  const fd = fs.openSync(path, O_RDONLY | O_DIRECTORY | flags);
  return { fd, path: process.platform === 'linux' ? `/proc/self/fd/${fd}` : path.toString() };
}

function segmentsOf(relative: string): string[] {
  const segments = relative.split('/').filter((segment) => segment !== '' && segment !== '.');
  if (relative.startsWith('/') || relative.includes('\0') || segments.includes('..')) {
    throw new Refusal('bad_input', `"${oneLine(relative)}" is outside the folder. Give a relative path without "..".`);
  }
  return segments;
}

/** Under root, ants run as other users: a group directory's group id says which. */
function handOver(fd: number, parent: OpenDirectory): void {
  if (process.getuid?.() !== 0) return;
  const { gid } = fs.fstatSync(parent.fd);
  if (gid !== 0) fs.fchownSync(fd, gid, gid);
}

function enter(parent: OpenDirectory, name: string, create: boolean): OpenDirectory {
  const path = `${parent.path}/${name}`;
  try {
    return openDirectory(path);
  } catch (error) {
    if (!create || errorCode(error) !== 'ENOENT') throw error;
  }
  fs.mkdirSync(path, { recursive: true, mode: 0o755 });
  const made = openDirectory(path);
  handOver(made.fd, parent);
  return made;
}

function inside<T>(directory: string, segments: string[], create: boolean, use: (open: OpenDirectory) => T): T {
  // A group's directory lies in its parent's, so the folder's own path is not trusted either.
  const trusted = directory.includes(GROUPS) ? directory.lastIndexOf(GROUPS) + GROUPS.length : directory.length;
  let current = openDirectory(directory.slice(0, trusted), 0);
  try {
    for (const name of [...segmentsOf(directory.slice(trusted)), ...segments]) {
      const parent = current;
      current = enter(parent, name, create);
      fs.closeSync(parent.fd);
    }
    return use(current);
  } finally {
    fs.closeSync(current.fd);
  }
}

function beside<T>(
  directory: string,
  relative: string,
  create: boolean,
  use: (path: string, parent: OpenDirectory) => T,
): T {
  const segments = segmentsOf(relative);
  const name = segments.pop();
  if (!name) throw new Refusal('bad_input', 'The path is empty. Name a file in the folder.');
  return inside(directory, segments, create, (parent) => use(`${parent.path}/${name}`, parent));
}

function unlessAbsent<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (ABSENT.includes(errorCode(error) ?? '')) return undefined;
    throw error;
  }
}

function orRefuse(relative: string, write: () => void): void {
  const written = unlessAbsent(() => {
    write();
    return true;
  });
  if (written) return;
  const cause = 'it, or a directory above it, is a link, is of another kind or is locked';
  throw new Refusal('conflict', `"${oneLine(relative)}" cannot be written: ${cause}. Remove that first.`);
}

function withFile<T>(path: string, flags: number, use: (fd: number, stats: fs.Stats) => T): T {
  const fd = fs.openSync(path, flags | O_NOFOLLOW | O_NONBLOCK, 0o644);
  try {
    const stats = fs.fstatSync(fd);
    if (!stats.isFile()) throw Object.assign(new Error('not a regular file'), { code: 'ENXIO' });
    return use(fd, stats);
  } finally {
    fs.closeSync(fd);
  }
}

/** The first `maxBytes` of a regular file. Compare with `statAntFile` to learn whether there is more. */
export function readAntFile(directory: string, relative: string, maxBytes = DEFAULT_MAX_BYTES): Buffer | undefined {
  const read = (fd: number, { size }: fs.Stats): Buffer => {
    const bytes = Buffer.allocUnsafe(Math.min(size, maxBytes));
    return bytes.subarray(0, fs.readSync(fd, bytes, 0, bytes.length, 0));
  };
  return unlessAbsent(() => beside(directory, relative, false, (path) => withFile(path, O_RDONLY, read)));
}

/** Of a regular file or a directory. '' is the folder itself. */
export function statAntFile(directory: string, relative: string): fs.Stats | undefined {
  const stats = unlessAbsent(() =>
    segmentsOf(relative).length === 0
      ? inside(directory, [], false, ({ fd }) => fs.fstatSync(fd))
      : beside(directory, relative, false, (path) => fs.lstatSync(path, { throwIfNoEntry: false })),
  );
  return stats?.isFile() || stats?.isDirectory() ? stats : undefined;
}

/** Regular files and directories, sorted by name; empty if the directory is absent. Child groups are listed too. */
export function listAntDirectory(directory: string, relative = ''): AntEntry[] {
  const list = ({ path }: OpenDirectory): fs.Dirent[] => fs.readdirSync(path, { withFileTypes: true });
  return (unlessAbsent(() => inside(directory, segmentsOf(relative), false, list)) ?? [])
    .filter((entry) => entry.isFile() || entry.isDirectory())
    .map((entry): AntEntry => ({ name: entry.name, kind: entry.isFile() ? 'file' : 'directory' }))
    .sort((a, b) => (a.name < b.name ? -1 : 1));
}

/** Replaces the file in one step, and makes missing directories. A link or a FIFO at that name is replaced too. */
export function writeAntFile(directory: string, relative: string, data: string | Uint8Array, mode?: number): void {
  const replace = (path: string, parent: OpenDirectory): void => {
    const before = fs.lstatSync(path, { throwIfNoEntry: false });
    const draft = `${parent.path}/.draft-${crypto.randomUUID()}`;
    try {
      withFile(draft, O_WRONLY | O_CREAT | O_EXCL, (fd) => {
        fs.writeFileSync(fd, data);
        fs.fchmodSync(fd, (mode ?? (before?.isFile() ? before.mode : 0o644)) & 0o775);
        handOver(fd, parent);
      });
      fs.renameSync(draft, path);
    } catch (error) {
      fs.rmSync(draft, { force: true });
      throw error;
    }
  };
  orRefuse(relative, () => beside(directory, relative, true, replace));
}

/** Makes the file and its directories if they are missing. Refuses if a link or a FIFO has that name. */
export function appendAntFile(directory: string, relative: string, data: string | Uint8Array): void {
  const append = (path: string, parent: OpenDirectory): void =>
    withFile(path, O_WRONLY | O_CREAT | O_APPEND, (fd, { size }) => {
      fs.writeFileSync(fd, data);
      if (size === 0) handOver(fd, parent);
    });
  orRefuse(relative, () => beside(directory, relative, true, append));
}

/** With its parents. Refuses if a link or a file is in the way. */
export function makeAntDirectory(directory: string, relative: string): void {
  orRefuse(relative, () => inside(directory, segmentsOf(relative), true, () => undefined));
}

/** By bytes, as a name need not be UTF-8. */
function removeTree(path: string | Buffer): void {
  if (!fs.lstatSync(path).isDirectory()) {
    fs.unlinkSync(path);
    return;
  }
  const open = openDirectory(path);
  try {
    fs.fchmodSync(open.fd, 0o700);
    const prefix = Buffer.from(`${open.path}/`);
    for (const name of fs.readdirSync(open.path, 'buffer'))
      unlessAbsent(() => removeTree(Buffer.concat([prefix, name])));
  } finally {
    fs.closeSync(open.fd);
  }
  fs.rmdirSync(path);
}

/** Removes a file, a link (never its target) or a whole directory, and says whether there was one. */
export function removeAntPath(directory: string, relative: string): boolean {
  const remove = (path: string): boolean => {
    removeTree(path);
    return true;
  };
  return unlessAbsent(() => beside(directory, relative, false, remove)) ?? false;
}

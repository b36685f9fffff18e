// Between a directory and a tar. Ants write in these directories, so links are stored and made, but never followed.
import { isUtf8 } from 'node:buffer';
import * as fs from 'node:fs';
import { pipeline } from 'node:stream/promises';
import type { Pack, Header as TarHeader } from 'tar-stream';
import { errorCode } from '../../core/errors.ts';
import { isAbsence, lastName, OpenDirectory, openParent } from '../../state/git/disk.ts';
import { fromRaw, rawBytes, toRaw } from '../../state/git/paths.ts';
import { Damaged } from './seal.ts';

const { O_RDONLY, O_NOFOLLOW, O_NONBLOCK } = fs.constants;
const CHUNK_BYTES = 256 * 1024;

/** tar-stream takes names as text, so one that is not UTF-8 travels in an extended header as well. */
type Header = Partial<TarHeader> & { name: string };
const RAW_NAME = 'FORMICARY.name';
const RAW_LINK = 'FORMICARY.link';

function headerFor(rawPath: string, { mode, uid, gid, mtime }: fs.Stats): Header {
  const name = fromRaw(rawPath);
  const pax = toRaw(name) === rawPath ? undefined : { [RAW_NAME]: rawBytes(rawPath).toString('hex') };
  return { name, mode: mode & 0o777, uid, gid, mtime, pax };
}

function withLink(header: Header, target: Buffer): Header {
  const pax = isUtf8(target) ? header.pax : { ...(header.pax as object), [RAW_LINK]: target.toString('hex') };
  return { ...header, type: 'symlink', linkname: target.toString(), pax };
}

function linkOf({ linkname, pax }: Header): string | Buffer {
  const raw = (pax as Record<string, string> | null | undefined)?.[RAW_LINK];
  return raw ? Buffer.from(raw, 'hex') : (linkname ?? '');
}

/** Exactly `size` bytes, as the header promised, even if the file is cut short meanwhile. */
function* contentOf(fd: number, size: number): Generator<Buffer> {
  for (let position = 0; position < size; position += CHUNK_BYTES) {
    const chunk = Buffer.alloc(Math.min(CHUNK_BYTES, size - position));
    fs.readSync(fd, chunk, 0, chunk.length, position);
    yield chunk;
  }
}

async function packFile(tar: Pack, source: Buffer, path: string): Promise<void> {
  const fd = fs.openSync(source, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  try {
    const stats = fs.fstatSync(fd);
    if (!stats.isFile()) return;
    await pipeline(contentOf(fd, stats.size), tar.entry({ ...headerFor(path, stats), size: stats.size }));
  } finally {
    fs.closeSync(fd);
  }
}

async function packNode(tar: Pack, source: Buffer, path: string, wanted: (path: string) => boolean): Promise<void> {
  if (!wanted(path)) return;
  let directory: OpenDirectory | undefined;
  try {
    const stats = fs.lstatSync(source);
    if (stats.isFile()) return await packFile(tar, source, path);
    if (stats.isSymbolicLink()) tar.entry(withLink(headerFor(path, stats), fs.readlinkSync(source, 'buffer')));
    if (!stats.isDirectory()) return;
    directory = new OpenDirectory(source);
    tar.entry({ ...headerFor(path, stats), type: 'directory' });
    for (const name of fs.readdirSync(directory.at('.'), 'latin1').sort()) {
      await packNode(tar, directory.at(name), `${path}/${name}`, wanted);
    }
  } catch (error) {
    if (errorCode(error) === 'EACCES') throw new Error(`${fromRaw(path)} cannot be read. Fix its permissions.`);
    if (!isAbsence(error)) throw error;
  } finally {
    directory?.close();
  }
}

/** Adds the file or directory at `source` under the name `as`. FIFOs and sockets are left out. */
export function packPath(tar: Pack, source: string, as: string, wanted = (_: string): boolean => true): Promise<void> {
  return packNode(tar, Buffer.from(source), toRaw(as), wanted);
}

export function rawNameOf({ name, pax }: Header): string {
  const raw = (pax as Record<string, string> | null | undefined)?.[RAW_NAME];
  return raw ? Buffer.from(raw, 'hex').toString('latin1') : toRaw(name.replace(/\/$/, ''));
}

export type Owner = Pick<fs.Stats, 'uid' | 'gid'>;

/** `owner` is the user whose instance was saved: their files and root's become the heir's, and a sandbox's stay its own. */
export async function unpackEntry(
  root: string,
  header: Header,
  content: AsyncIterable<unknown>,
  owner: number,
  heir: Owner,
): Promise<void> {
  const path = rawNameOf(header);
  if (path.split('/').some((name) => ['', '.', '..'].includes(name)))
    throw new Damaged('it names a path outside itself');
  const parent = openParent(root, path);
  try {
    const target = parent.at(lastName(path));
    const mode = (header.mode ?? 0o600) & 0o777;
    if (header.type === 'symlink') fs.symlinkSync(linkOf(header), target);
    else if (header.type === 'directory') fs.mkdirSync(target);
    else if (header.type === 'file')
      await fs.promises.writeFile(target, content as AsyncIterable<Buffer>, { flag: 'wx', mode });
    else throw new Damaged(`it holds a ${header.type}`);
    if (header.type !== 'symlink') fs.chmodSync(target, header.type === 'directory' ? mode | 0o700 : mode);
    if (header.type === 'file' && header.mtime) fs.utimesSync(target, header.mtime, header.mtime);
    const { uid = 0, gid = 0 } = header.uid === owner || header.uid === 0 ? heir : header;
    if (process.getuid?.() === 0) fs.lchownSync(target, uid, gid);
  } finally {
    parent.close();
  }
}

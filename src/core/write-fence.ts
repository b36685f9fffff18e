// Wraps each function of node:fs that changes something, so that no caller, and no library, can forget the lease.
import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';

export interface Fence {
  /** Does not return if the process may no longer write. */
  check(): void;
  redirect(path: string): string;
  /** Undoes `redirect` within a message. */
  restore(text: string): string;
}

/** These can destroy or replace what is there. The number is the argument that names it. */
const REDIRECTED = {
  open: 0,
  writeFile: 0,
  appendFile: 0,
  truncate: 0,
  unlink: 0,
  rm: 0,
  rmdir: 0,
  rename: 1,
  link: 1,
  symlink: 1,
  copyFile: 1,
  cp: 1,
};
/** These have no path, or destroy nothing. `mkdir` would also make anew the directory that a redirected path lacks. */
const CHECKED = [
  'write',
  'writev',
  'ftruncate',
  'mkdir',
  'mkdtemp',
  'chmod',
  'fchmod',
  'chown',
  'fchown',
  'lchown',
  'utimes',
];

const { O_WRONLY, O_RDWR, O_CREAT } = fs.constants;
const opensToWrite = (flags: unknown): boolean =>
  typeof flags === 'number'
    ? (flags & (O_WRONLY | O_RDWR | O_CREAT)) !== 0
    : typeof flags === 'string' && /[wa+]/.test(flags);

function redirected(path: unknown, { redirect }: Fence): unknown {
  if (typeof path === 'string') return redirect(path);
  if (!Buffer.isBuffer(path)) return path;
  // A name need not be UTF-8: only the part that changes goes through text.
  const [plain, leased] = [path.toString(), redirect(path.toString())];
  if (leased === plain) return path;
  const kept = plain.slice(plain.search(/[^/]*\ufffd|$/));
  const start = (text: string): Buffer => Buffer.from(text.slice(0, text.length - kept.length));
  return Buffer.concat([start(leased), path.subarray(start(plain).length)]);
}

function wrap(owner: object, name: string, fence: Fence, pathAt?: number): void {
  const original = Reflect.get(owner, name);
  if (typeof original !== 'function') return;
  const failed = (error: unknown): never => {
    // Else a path that has lost its link would pass for a file that is missing.
    fence.check();
    if (error instanceof Error) error.message = fence.restore(error.message);
    throw error;
  };
  const apply = (target: typeof original, self: unknown, args: unknown[]): unknown => {
    if (name.startsWith('open') && !opensToWrite(args[1])) return Reflect.apply(target, self, args);
    fence.check();
    if (pathAt !== undefined) args[pathAt] = redirected(args[pathAt], fence);
    try {
      const result = Reflect.apply(target, self, args);
      return result instanceof Promise ? result.catch(failed) : result;
    } catch (error) {
      return failed(error);
    }
  };
  Reflect.set(owner, name, new Proxy(original, { apply }));
}

export function fenceWrites(fence: Fence): void {
  const all: [string, number?][] = [...Object.entries(REDIRECTED), ...CHECKED.map((name): [string] => [name])];
  for (const [name, pathAt] of all) {
    wrap(fs, name, fence, pathAt);
    wrap(fs, `${name}Sync`, fence, pathAt);
    wrap(fs.promises, name, fence, pathAt);
  }
  syncBuiltinESMExports();
}

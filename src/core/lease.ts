// A node may act only while its lease runs. Others take over once it has lapsed, perhaps while this process is frozen,
// so no timer is soon enough: each process looks at the lease whenever it touches a socket or changes a file.
//
// A lease is a directory, ipc/nodes/NAME/ID.lease. It says when the lease ends, and holds the links through which the
// node reaches the volume. The take-over moves it away, which also stops a node whose clocks stood still.
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
  writeSync,
} from 'node:fs';
import { Socket } from 'node:net';
import { join } from 'node:path';
import { type Layout, layoutOfNode, nodesDirectory } from './layout.ts';
import { fenceWrites } from './write-fence.ts';

/** Names the lease to the node's other processes. */
export const LEASE_VARIABLE = 'FORMICARY_LEASE';
export const TAKEN_OVER = 'Another node has taken over from this one.';
const SUFFIX = '.lease';
const DESCRIPTORS = '/proc/self/fd';
const EXIT_LAPSED = 75;
const IDLE_CHECK_MS = 250;

/** By two clocks: one can be set back, and the other stands still while the machine sleeps. */
export interface Moment {
  wall: number;
  steady: number;
}

export function momentIn(ms: number): Moment {
  return { wall: Date.now() + ms, steady: Number(process.hrtime.bigint() / 1_000_000n) + ms };
}

function isPast({ wall, steady }: Moment): boolean {
  const now = momentIn(0);
  return now.wall >= wall || now.steady >= steady;
}

export const leaseOf = (layout: Layout, name: string, id: string): string =>
  join(layoutOfNode(layout, name).ipc, id + SUFFIX);

const rootOf = (lease: string): string => join(lease, '../../../..');

const pathsIn = (directory: string): string[] =>
  existsSync(directory) ? readdirSync(directory).map((name) => join(directory, name)) : [];

/** Of the node whose sockets are in `ipc`. */
export const leasesIn = (ipc: string): string[] => pathsIn(ipc).filter((path) => path.endsWith(SUFFIX));
export const allLeases = (layout: Layout): string[] => pathsIn(nodesDirectory(layout)).flatMap(leasesIn);

let held: { lease: string; links: [from: string, to: string][] } | undefined;

export const ownLease = (): string | undefined => held?.lease;

export function grantLease(lease: string, until: Moment): void {
  mkdirSync(lease, { mode: 0o700 });
  symlinkSync(rootOf(lease), join(lease, 'volume'));
  symlinkSync(DESCRIPTORS, join(lease, 'fd'));
  renewLease(lease, until);
}

export function renewLease(lease: string, until: Moment): void {
  writeFileSync(join(lease, 'until.new'), JSON.stringify(until));
  renameSync(join(lease, 'until.new'), join(lease, 'until'));
}

export function revokeLease(lease: string): void {
  if (lease === held?.lease) held = undefined;
  if (!existsSync(lease)) return;
  renameSync(lease, `${lease}.revoked`);
  try {
    rmSync(`${lease}.revoked`, { recursive: true, force: true });
  } catch {
    // NFS keeps a file that is open. It goes when its node starts again.
  }
}

function endOf(lease: string): Moment {
  try {
    return JSON.parse(readFileSync(join(lease, 'until'), 'utf8'));
  } catch {
    return momentIn(0);
  }
}

/** Ends the process as a crash would, which is the one way of stopping that needs no further step. */
export function abandonNode(why: string): never {
  held = undefined;
  try {
    writeSync(2, `formicary: ${why}\n`);
  } finally {
    process.exit(EXIT_LAPSED);
  }
}

/** From now on `leasedPath` leads through this lease. */
export function holdLease(lease: string): void {
  const link = (from: string, name: string): [string, string] => [`${from}/`, `${join(lease, name)}/`];
  held = { lease, links: [link(rootOf(lease), 'volume'), link(DESCRIPTORS, 'fd')] };
}

/**
 * On a node, another name for the same file, which leads nowhere once the node has been taken over from. The kernel
 * follows it in the very call that changes the file, so no pause can come between the check and the change.
 */
export function leasedPath(path: string): string {
  if (!held || path.startsWith(held.lease)) return path;
  const link = held.links.find(([from]) => path.startsWith(from));
  return link ? link[1] + path.slice(link[0].length) : path;
}

/** Puts the usual names back into a message. */
export const withoutLease = (text: string): string =>
  (held?.links ?? []).reduce((plain, [from, to]) => plain.replaceAll(to, () => from), text);

function before(method: string, check: (socket: Socket, first: unknown) => void): void {
  const original = Reflect.get(Socket.prototype, method);
  if (typeof original !== 'function') throw new Error(`This Node.js has no Socket.${method}, so it cannot be a node.`);
  Reflect.set(Socket.prototype, method, function (this: Socket, ...args: unknown[]): unknown {
    check(this, args[0]);
    return original.apply(this, args);
  });
}

/**
 * On a node, this process from now on sends nothing and changes no file after the lease has ended. Elsewhere it does
 * nothing. What goes to `storePort` is spared the look at the volume: the store has a fence of its own.
 */
export function obeyLease(storePort?: number): void {
  const lease = process.env[LEASE_VARIABLE];
  if (!lease) return;
  holdLease(lease);
  let until = endOf(lease);
  const checkClock = (): void => {
    if (!held || !isPast(until)) return;
    until = endOf(lease);
    if (isPast(until)) abandonNode("This node's lease has lapsed: it was paused, or could not reach PostgreSQL.");
  };
  const check = (): void => {
    checkClock();
    if (held && !existsSync(lease)) abandonNode(TAKEN_OVER);
  };
  const checkFor = ({ remotePort }: Socket): void => (remotePort && remotePort !== storePort ? check() : checkClock());
  // Every write of TCP, TLS, unix sockets and pipes passes the first. `emit` catches a request that waits for its handshake.
  before('_writeGeneric', checkFor);
  before('emit', (socket, event) => (event === 'connect' || event === 'secure' ? checkFor(socket) : checkClock()));
  fenceWrites({ check, redirect: leasedPath, restore: withoutLease });
  setInterval(check, IDLE_CHECK_MS).unref();
}

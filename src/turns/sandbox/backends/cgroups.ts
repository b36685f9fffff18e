// A control group for each sandbox, below the one that Formicary itself runs in, so that the host's limits still hold.
import { existsSync, mkdirSync, readdirSync, readFileSync, rmdirSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { errorCode } from '../../../core/errors.ts';
import { NODE_VARIABLE } from '../../../core/layout.ts';
import type { Plan } from '../protocol.ts';

const MOUNT = '/sys/fs/cgroup';
const DAEMONS = 'formicary-daemons';
const PF_EXITING = 0x4;

export interface Cgroup {
  /** A process joins by writing 0 to each. */
  joinFiles: string[];
  /** Resolves once nothing in it can act any more. The directories may go a moment later. */
  remove(): Promise<void>;
}

export interface Cgroups {
  version: 1 | 2;
  create(limits: Plan['limits']): Cgroup;
}

function ownPath(controller: string): string | undefined {
  const rows = readFileSync('/proc/self/cgroup', 'utf8').trim().split('\n');
  return rows.map((row) => row.split(':')).find(([, names]) => names?.split(',').includes(controller))?.[2];
}

/** Version 2 gives controllers only to the children of a group without processes, so ours move to a child first. */
function delegatedV2(): string[] {
  const own = join(MOUNT, ownPath('') ?? '');
  const parent = basename(own) === DAEMONS ? dirname(own) : own;
  const offered = readFileSync(join(parent, 'cgroup.controllers'), 'utf8').split(/\s/);
  const members = readFileSync(join(parent, 'cgroup.procs'), 'utf8').split('\n').filter(Boolean);
  const parentOf = (pid: number): number =>
    Number(/^PPid:\t(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]);
  // On a node, routd is itself the child of the process that was started.
  const first = process.env[NODE_VARIABLE] ? parentOf(process.ppid) : process.ppid;
  const descends = (pid: number): boolean => pid === first || (pid > 1 && descends(parentOf(pid)));
  const isOurs = (pid: string): boolean => descends(Number(pid));
  if (!offered.includes('memory') || !offered.includes('pids') || !members.every(isOurs)) return [];
  mkdirSync(join(parent, DAEMONS), { recursive: true });
  for (const pid of members) writeFileSync(join(parent, DAEMONS, 'cgroup.procs'), pid);
  writeFileSync(join(parent, 'cgroup.subtree_control'), `+memory +pids${offered.includes('cpu') ? ' +cpu' : ''}`);
  return [parent];
}

function writableV1(): string[] {
  const parents = ['memory', 'pids', 'cpu'].map((name) => join(MOUNT, name, ownPath(name) ?? 'missing'));
  return parents.every((parent) => existsSync(parent)) ? parents : [];
}

/** Whether it is gone. The kernel refuses while a process is still in it. */
function tryRemove(directory: string): boolean {
  try {
    rmdirSync(directory);
    return true;
  } catch (error) {
    return errorCode(error) !== 'EBUSY';
  }
}

/** A thread that the kernel is taking apart never runs again, though its mounts take milliseconds more to go. */
function isExiting(thread: string): boolean {
  try {
    const stat = readFileSync(`/proc/${thread}/stat`, 'latin1');
    return (Number(stat.slice(stat.lastIndexOf(')') + 2).split(' ')[6]) & PF_EXITING) !== 0;
  } catch (error) {
    return ['ENOENT', 'ESRCH'].includes(errorCode(error) ?? '');
  }
}

/** The second look finds a child that a thread of the first left as its last act. */
function isSpent(threadsFile: string): boolean {
  const threads = (): string[] => readFileSync(threadsFile, 'latin1').split('\n').filter(Boolean);
  try {
    const first = threads();
    return first.every(isExiting) && threads().every((thread) => first.includes(thread));
  } catch {
    return false;
  }
}

async function until(isDone: () => boolean): Promise<void> {
  for (let pause = 1; pause < 8000 && !isDone(); pause *= 2) await sleep(pause);
}

function sweep(parent: string): void {
  for (const name of readdirSync(parent)) {
    const pid = /^formicary-(\d+)-\d+$/.exec(name)?.[1];
    if (pid && !existsSync(`/proc/${pid}`)) tryRemove(join(parent, name));
  }
}

function cgroupsBelow(parents: string[], version: 1 | 2): Cgroups {
  let count = 0;
  const filesBelow = new Map<string, Set<string>>();
  const create = ({ memoryBytes, processes }: Plan['limits']): Cgroup => {
    const name = `formicary-${process.pid}-${count++}`;
    const directories = parents.map((parent) => join(parent, name));
    const values = Object.entries({
      'memory.limit_in_bytes': memoryBytes,
      'memory.memsw.limit_in_bytes': memoryBytes,
      'memory.max': memoryBytes,
      'memory.swap.max': 0,
      'pids.max': processes,
    });
    for (const directory of directories) {
      mkdirSync(directory);
      const offered = filesBelow.get(dirname(directory)) ?? new Set(readdirSync(directory));
      filesBelow.set(dirname(directory), offered);
      for (const [file, value] of values) if (offered.has(file)) writeFileSync(join(directory, file), String(value));
    }
    return {
      // Moving one thread, which only version 1 can do, spares a lock that stalls for some 10 ms.
      joinFiles: directories.map((directory) => join(directory, version === 1 ? 'tasks' : 'cgroup.procs')),
      async remove(): Promise<void> {
        const threadsFile = join(directories[0] ?? '', version === 1 ? 'tasks' : 'cgroup.threads');
        const isGone = (): boolean => directories.every(tryRemove);
        await until(() => isSpent(threadsFile) || isGone());
        setImmediate(() => void until(isGone));
      },
    };
  };
  return { version, create };
}

/** The best that this process may use, or nothing. */
export function findCgroups(): Cgroups | undefined {
  try {
    const version = existsSync(join(MOUNT, 'cgroup.controllers')) ? 2 : 1;
    const parents = version === 2 ? delegatedV2() : writableV1();
    if (parents.length === 0) return undefined;
    parents.forEach(sweep);
    const cgroups = cgroupsBelow(parents, version);
    void cgroups.create({ memoryBytes: 1 << 26, processes: 1, fileBytes: 0 }).remove();
    return cgroups;
  } catch {
    return undefined;
  }
}

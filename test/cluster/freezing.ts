import { execFileSync } from 'node:child_process';
import { expect, onTestFinished } from 'vitest';
import type { TestCluster, TestNode } from '../support/nodes.ts';
import { queryPostgres } from '../support/postgres.ts';

/** By its own clocks, such a node's lease never ends: it is as a virtual machine whose clocks stand still in a pause. */
export const STILL_CLOCKS = ['--lease-seconds', '300'];

interface Process {
  pid: number;
  parent: number;
  state: string;
  command: string;
}

function allProcesses(): Process[] {
  const lines = execFileSync('ps', ['-Aww', '-o', 'pid=,ppid=,stat=,args='], { encoding: 'utf8', maxBuffer: 2 ** 26 });
  return [...lines.matchAll(/^ *(\d+) +(\d+) +(\S+) +(.*)$/gm)]
    .map(([, pid, parent, state, command]) => ({ pid: Number(pid), parent: Number(parent), state, command }))
    .filter(({ state }) => !state.startsWith('Z'));
}

/** The process and all that it started, in whatever process group. */
export function treeOf(pid: number, all = allProcesses()): Process[] {
  const children = all.filter(({ parent }) => parent === pid);
  return [...all.filter((one) => one.pid === pid), ...children.flatMap((child) => treeOf(child.pid, all))];
}

function signal({ pid }: Process, name: NodeJS.Signals): void {
  try {
    process.kill(pid, name);
  } catch (error) {
    if (error.code !== 'ESRCH') throw error;
  }
}

/** Stops these processes and all below them, as a paused host does. */
export function freeze(...roots: number[]) {
  const frozen = new Map<number, Process>();
  for (let isGrowing = true; isGrowing; ) {
    const found = roots.flatMap((root) => treeOf(root)).filter(({ pid }) => !frozen.has(pid));
    for (const one of found) {
      frozen.set(one.pid, one);
      signal(one, 'SIGSTOP');
    }
    isGrowing = found.length > 0;
  }
  const wake = (processes = [...frozen.values()]): void => {
    for (const one of processes) if (frozen.delete(one.pid)) signal(one, 'SIGCONT');
  };
  onTestFinished(() => wake());
  return {
    wake,
    /** The worst order of waking: what matches runs while the daemons that would end it are still frozen. */
    wakeOnly(command: RegExp): () => Promise<void> {
      const all = [...frozen.values()];
      const matches = all.filter((one) => command.test(one.command));
      expect(matches).not.toEqual([]);
      wake(matches.flatMap(({ pid }) => treeOf(pid, all)));
      return () => expect.poll(() => matches.flatMap(({ pid }) => treeOf(pid))).toEqual([]);
    },
  };
}

/** Marks the node as the others would after its lease, and starts a successor. */
export async function replace(cluster: TestCluster, { name }: TestNode): Promise<TestNode> {
  await queryPostgres(cluster.database, `update formicary_nodes.nodes set state = 'dead' where name = '${name}'`);
  const successor = await cluster.add(STILL_CLOCKS);
  const listed = () => successor.act('list_nodes').catch(() => []);
  await expect.poll(listed).toMatchObject([{ name: successor.name, lead: true }]);
  return successor;
}

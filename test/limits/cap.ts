// A cap on memory and time. Time is processor time, so that a busy machine fails nothing.
import { mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import type { Site } from '../support/site.ts';

/** routd, or a command, dies if its heap passes this. */
export const SMALL_HEAP = { NODE_OPTIONS: '--max-old-space-size=160' };
export const MIB = 1024 * 1024;
/** Usage is read from /proc. */
export const CAN_MEASURE = process.platform === 'linux';
const TICKS_A_SECOND = 100;
const RESET_PEAK = '5';

export interface Cap {
  /** For each process. */
  seconds?: number;
  /** Beyond what it held before, which depends on the probes that ran earlier. */
  mib?: number;
  /** A process that the work itself ends. */
  ends?: 'runed';
}

function usageOf(pid: number): { seconds: number; mib: number } {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ').at(-1).split(' ').slice(11, 13);
  const [, peak] = /VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'));
  return { seconds: (Number(user) + Number(system)) / TICKS_A_SECOND, mib: Number(peak) / 1024 };
}

function expectWithin(name: string, used: { seconds: number; mib: number }, { seconds = 10, mib = 400 }: Cap): void {
  expect(used.seconds, `seconds of processor time in ${name}`).toBeLessThan(seconds);
  expect(used.mib, `MiB of memory in ${name}`).toBeLessThan(mib);
}

/** Runs `work`, and then requires that the same three processes have stayed within the cap, and still answer. */
export async function underCap(site: Site, work: () => Promise<void>, cap: Cap = {}): Promise<void> {
  const watched = Object.entries(await site.pids()).filter(([name]) => name !== cap.ends);
  for (const [, pid] of watched) writeFileSync(`/proc/${pid}/clear_refs`, RESET_PEAK);
  const before = watched.map(([, pid]) => usageOf(pid));
  await work();
  expect(await site.pids()).toMatchObject(Object.fromEntries(watched));
  for (const [index, [name, pid]] of watched.entries()) {
    const { seconds, mib } = usageOf(pid);
    expectWithin(name, { seconds: seconds - before[index].seconds, mib: mib - before[index].mib }, cap);
  }
  expect(await site.say('corp', 'still there?', { topic: String(Math.random()) })).toMatchObject({ status: 'done' });
}

/** The same for a command, which `run` starts with the environment that it is given. */
export async function commandUnderCap<T>(scratch: string, run: (env: object) => Promise<T>, cap: Cap = {}): Promise<T> {
  const meter = join(mkdtempSync(join(scratch, 'meter-')), 'meter.cjs');
  const report = 'require("fs").writeFileSync(__filename + ".json", JSON.stringify(process.resourceUsage()))';
  writeFileSync(meter, `process.on('exit', () => ${report});`);
  const result = await run({ NODE_OPTIONS: `${SMALL_HEAP.NODE_OPTIONS} --require ${meter}` });
  const { userCPUTime, systemCPUTime, maxRSS } = JSON.parse(readFileSync(`${meter}.json`, 'utf8'));
  expectWithin('the command', { seconds: (userCPUTime + systemCPUTime) / 1e6, mib: maxRSS / 1024 }, cap);
  return result;
}

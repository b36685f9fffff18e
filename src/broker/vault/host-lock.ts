// A lock among the hosts that share the volume. Each locks a file of its own, in its lease, and goes on only if no other
// lease has that file locked. So the lock goes when its holder dies, as the kernel drops it, and when its holder is
// taken over from, as the lease is moved away.
import { existsSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import Database from 'better-sqlite3';
import { errorCode, Refusal } from '../../core/errors.ts';
import type { Layout } from '../../core/layout.ts';
import { allLeases, ownLease } from '../../core/lease.ts';

const PATIENCE_MS = 150_000;
const EXCLUSIVE = 'PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE';
const SHARED = 'BEGIN; SELECT count(*) FROM sqlite_master';

/** Undefined if another has it. */
function tryLock(file: string, how: string): Database.Database | undefined {
  const lock = new Database(file, { timeout: 0 });
  try {
    return lock.exec(how);
  } catch (error) {
    lock.close();
    if (errorCode(error) === 'SQLITE_BUSY') return undefined;
    throw error;
  }
}

function isLocked(file: string): boolean {
  try {
    return existsSync(file) && !tryLock(file, SHARED)?.close();
  } catch (error) {
    if (existsSync(file)) throw error;
    return false;
  }
}

export async function withHostLock<T>(layout: Layout, name: string, work: () => Promise<T>): Promise<T> {
  const home = ownLease() ?? layout.ipc;
  if (!ownLease()) mkdirSync(home, { recursive: true, mode: 0o700 });
  const fileIn = (lease: string): string => join(lease, `lock-${name}`);
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(2 + Math.random() * 20)) {
    const lock = tryLock(fileIn(home), EXCLUSIVE);
    try {
      if (lock && !allLeases(layout).some((lease) => lease !== home && isLocked(fileIn(lease)))) return await work();
    } finally {
      lock?.close();
    }
  }
  throw new Refusal(
    'unavailable',
    `Another node holds the lock "${name}". See which nodes run with: formicary node ${layout.name} list`,
  );
}

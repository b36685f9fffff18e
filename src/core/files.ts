// The host's own files: configuration and state. An ant's files go through agents/files.ts instead.
import { mkdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { errorCode, Refusal } from './errors.ts';
import { decodeText } from './text.ts';

const MAX_CONFIG_BYTES = 16 * 1024 * 1024;

// One turn asks about the same few files dozens of times. An answer is kept until the event loop goes on, so that an
// edit by another process counts for every message that arrives after it.
const answers = new Map<string, string>();
let editsUnderWay = 0;

/** Differs whenever the file has changed; empty if there is no such file. */
export function fingerprintOf(path: string): string {
  if (editsUnderWay > 0) return readFingerprint(path);
  const known = answers.get(path);
  if (known !== undefined) return known;
  const fingerprint = readFingerprint(path);
  if (answers.size === 0) process.nextTick(() => answers.clear());
  answers.set(path, fingerprint);
  return fingerprint;
}

/** Wraps whatever makes, moves or removes the host's files by other means than `replaceFile`. */
export async function whileEditing<T>(edit: () => Promise<T>): Promise<T> {
  editsUnderWay++;
  try {
    return await edit();
  } finally {
    editsUnderWay--;
    answers.clear();
  }
}

/** As the file is at this very moment. */
export function readFingerprint(path: string): string {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    return stats?.isFile() ? `${stats.ino}:${stats.size}:${stats.mtimeMs}:${stats.ctimeMs}` : '';
  } catch (error) {
    if (errorCode(error) === 'ENOTDIR') return '';
    throw error;
  }
}

export function readText(path: string): string | undefined {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats?.isFile()) return undefined;
  if (stats.size > MAX_CONFIG_BYTES) throw new Refusal('too_large', `${path} is over 16 MiB. Make it smaller.`);
  return decodeText(readFileSync(path));
}

/** A reader sees the old text or the new, and a full disk leaves the old. */
export function replaceFile(path: string, text: string): void {
  const draft = `${path}.${crypto.randomUUID().slice(0, 8)}.tmp`;
  mkdirSync(dirname(path), { recursive: true });
  try {
    writeFileSync(draft, text);
    renameSync(draft, path);
    answers.clear();
  } catch (error) {
    rmSync(draft, { force: true });
    throw error;
  }
}

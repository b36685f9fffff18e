// The vault on disk: a header line, then a line for each world. A change appends that world's line again, so it costs
// the same however many worlds there are; the last line of a world counts.

import { closeSync, existsSync, fdatasyncSync, fstatSync, openSync, readSync, rmSync, writeFileSync } from 'node:fs';
import { Refusal } from '../../core/errors.ts';
import { readFingerprint } from '../../core/files.ts';
import { newId } from '../../core/ids.ts';
import { parseObject } from '../../core/json.ts';
import type { MasterSource } from './master-key.ts';
import { replacePrivateFile } from './private-file.ts';

export interface WorldRecord {
  world: string;
  /** Its data keys, oldest first, each wrapped by the master key. */
  keys: string[];
  /** Encrypted by the newest of them. */
  secrets?: string;
}

export interface MasterRef {
  source: MasterSource;
  /** Changes with the master key. */
  epoch: string;
}

interface Header {
  /** Changes each time the file is written anew. */
  id: string;
  master: MasterRef;
  /** How many lines were written with it, so that a copy which was cut off is noticed. */
  worlds: number;
}

const linesOf = (values: object[]): string => values.map((value) => `${JSON.stringify(value)}\n`).join('');

function bytesAt(file: number, start: number, end: number): Buffer {
  const bytes = Buffer.alloc(Math.max(end - start, 0));
  return bytes.subarray(0, readSync(file, bytes, 0, bytes.length, start));
}

export class VaultFile {
  readonly #path: string;
  /** There during an append. If it is left over, a node that froze may have the file open, and write to it on waking. */
  readonly #appending: string;
  /** How the file was when it was last read or written. `end` is just past its last whole line. */
  #seen = { fingerprint: '', headerLine: '', end: 0, records: 0 };

  constructor(path: string) {
    this.#path = path;
    this.#appending = `${path}.appending`;
  }

  get hasChanged(): boolean {
    return readFingerprint(this.#path) !== this.#seen.fingerprint;
  }

  /** Hands over the lines that are new. They count as read once `take` has resolved. */
  async read(take: (master: MasterRef, records: WorldRecord[]) => Promise<void>): Promise<void> {
    const fingerprint = readFingerprint(this.#path);
    if (!fingerprint) return;
    const seen = this.#seen;
    const file = openSync(this.#path, 'r');
    const isSame = bytesAt(file, 0, Buffer.byteLength(seen.headerLine)).toString() === seen.headerLine && seen.end > 0;
    const start = isSame ? seen.end : 0;
    const bytes = bytesAt(file, start, fstatSync(file).size);
    closeSync(file);

    const lines = bytes.toString().split('\n');
    const headerLine = isSame ? seen.headerLine : `${lines.shift()}\n`;
    // A write that a crash cut short was never acknowledged.
    if (!parseObject(lines.at(-1) ?? '')) lines.pop();
    const header = parseObject<Header>(headerLine);
    const records = lines.map((line) => parseObject<WorldRecord>(line) as WorldRecord);
    const count = (isSame ? seen.records : 0) + records.length;
    if (!header?.master?.source || count < header.worlds || !records.every((record) => record?.keys?.length))
      throw new Refusal('failed', `${this.#path} is damaged. Restore it from a backup.`);
    await take(header.master, records);
    this.#seen = { fingerprint, headerLine, end: start + bytes.lastIndexOf('\n') + 1, records: count };
  }

  /** False if the file has to be written anew: it is missing, an append was cut off, or it is mostly outdated lines. */
  append(records: WorldRecord[], worlds: number): boolean {
    const seen = this.#seen;
    if (seen.end === 0 || this.hasChanged || seen.records + records.length > 2 * worlds + 32) return false;
    if (existsSync(this.#appending)) return false;
    const text = linesOf(records);
    writeFileSync(this.#appending, '');
    const file = openSync(this.#path, 'a');
    try {
      if (fstatSync(file).size !== seen.end) return false;
      writeFileSync(file, text);
      fdatasyncSync(file);
    } finally {
      closeSync(file);
    }
    this.#wrote(seen.headerLine, seen.end + Buffer.byteLength(text), seen.records + records.length);
    return true;
  }

  rewrite(master: MasterRef, records: WorldRecord[]): void {
    const headerLine = linesOf([{ id: newId('vault'), master, worlds: records.length } satisfies Header]);
    const text = headerLine + linesOf(records);
    replacePrivateFile(this.#path, text);
    this.#wrote(headerLine, Buffer.byteLength(text), records.length);
  }

  #wrote(headerLine: string, end: number, records: number): void {
    rmSync(this.#appending, { force: true });
    this.#seen = { fingerprint: readFingerprint(this.#path), headerLine, end, records };
  }
}

// Marks of commits, sorted, so that a search of the stored file reads a few of its bytes.
import { createHash, randomUUID } from 'node:crypto';
import { fstatSync, readSync } from 'node:fs';
import { rename, rm, writeFile } from 'node:fs/promises';

const ID_BYTES = 20;
const MARK_BYTES = 8;
const ENTRY_BYTES = MARK_BYTES + 4;

/** A buffer, or a part of an open file. */
type Bytes = { length: number; subarray(start: number, end: number): Buffer };

/** A commit's place is its number along HEAD's first parents, from 0. An entry is a mark and then a place. */
export interface Table {
  /** By place. */
  ids: Bytes;
  entries: Bytes;
}

export const EMPTY_TABLE: Table = { ids: Buffer.alloc(0), entries: Buffer.alloc(0) };
const whole = (bytes: Bytes): Buffer => bytes.subarray(0, bytes.length);
const entryAt = (entries: Bytes, at: number): Buffer => entries.subarray(at * ENTRY_BYTES, (at + 1) * ENTRY_BYTES);

/** The mark is hashed, so that the table keeps no name that an erasure should have taken. */
function entryOf(mark: string, place: number): Buffer {
  const entry = createHash('sha256').update(mark).digest().subarray(0, ENTRY_BYTES);
  entry.writeUInt32BE(place, MARK_BYTES);
  return entry;
}

/** The first number below `end` for which `holds`, or else `end`. It must hold for all after that one. */
export function bisect(end: number, holds: (at: number) => boolean): number {
  let [low, high] = [0, end];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (holds(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

const offsetOf = (entries: Bytes, entry: Buffer): number =>
  ENTRY_BYTES * bisect(entries.length / ENTRY_BYTES, (at) => entryAt(entries, at).compare(entry) >= 0);

export const commitCount = ({ ids }: Table): number => ids.length / ID_BYTES;
export const idAt = ({ ids }: Table, at: number): string =>
  ids.subarray(at * ID_BYTES, (at + 1) * ID_BYTES).toString('hex');

/** The last `count` places before this one that have the mark. */
export function placesOf({ entries }: Table, mark: string, count: number, before: number): number[] {
  const end = offsetOf(entries, entryOf(mark, before));
  const found = entries.subarray(Math.max(offsetOf(entries, entryOf(mark, 0)), end - count * ENTRY_BYTES), end);
  return Array.from({ length: found.length / ENTRY_BYTES }, (_, at) => entryAt(found, at).readUInt32BE(MARK_BYTES));
}

export function tableOf(commits: { id: string; marks: string[] }[], firstPlace: number): Table {
  const entries = commits.flatMap(({ marks }, at) => marks.map((mark) => entryOf(mark, firstPlace + at)));
  return {
    ids: Buffer.from(commits.map(({ id }) => id).join(''), 'hex'),
    entries: Buffer.concat(entries.sort(Buffer.compare)),
  };
}

export function firstCommits(table: Table, count: number): Table {
  if (count === commitCount(table)) return table;
  const entries = Buffer.from(whole(table.entries));
  let end = 0;
  for (let at = 0; at < entries.length; at += ENTRY_BYTES)
    if (entries.readUInt32BE(at + MARK_BYTES) < count) end += entries.copy(entries, end, at, at + ENTRY_BYTES);
  return { ids: table.ids.subarray(0, count * ID_BYTES), entries: entries.subarray(0, end) };
}

export function joined(older: Table, newer: Table): Table {
  const tables = [whole(older.entries), whole(newer.entries)].sort((one, other) => one.length - other.length);
  const [few, many] = tables as [Buffer, Buffer];
  const entries = Buffer.allocUnsafe(few.length + many.length);
  let taken = 0;
  for (let at = 0; at < few.length; at += ENTRY_BYTES) {
    const entry = few.subarray(at, at + ENTRY_BYTES);
    const end = offsetOf(many, entry);
    many.copy(entries, taken + at, taken, end);
    entry.copy(entries, end + at);
    taken = end;
  }
  many.copy(entries, taken + few.length, taken);
  return { ids: Buffer.concat([whole(older.ids), whole(newer.ids)]), entries };
}

/** A file starts with the hash of its edition and its size, and then has the length of its ids. */
const sealOf = (edition: string, size: number): Buffer => entryOf(`${size} ${edition}`, 0).subarray(0, MARK_BYTES);

function partOf(fd: number, offset: number, length: number): Bytes {
  function subarray(start: number, end: number): Buffer {
    const bytes = Buffer.alloc(end - start);
    readSync(fd, bytes, 0, bytes.length, offset + start);
    return bytes;
  }
  return { length, subarray };
}

/** Empty if the file is of another edition, or was cut short. */
export function readTable(fd: number, edition: string): Table {
  const { size } = fstatSync(fd);
  const head = whole(partOf(fd, 0, ENTRY_BYTES));
  if (!head.subarray(0, MARK_BYTES).equals(sealOf(edition, size))) return EMPTY_TABLE;
  const idsEnd = ENTRY_BYTES + head.readUInt32BE(MARK_BYTES);
  return { ids: partOf(fd, ENTRY_BYTES, idsEnd - ENTRY_BYTES), entries: partOf(fd, idsEnd, size - idsEnd) };
}

/** On a full disk nothing is kept, and history is only slower. */
export async function writeTable(path: string, edition: string, { ids, entries }: Table): Promise<void> {
  const head = Buffer.concat([sealOf(edition, ENTRY_BYTES + ids.length + entries.length)], ENTRY_BYTES);
  head.writeUInt32BE(ids.length, MARK_BYTES);
  const draft = `${path}.${randomUUID()}`;
  await writeFile(draft, [head, whole(ids), whole(entries)], { flush: true })
    .then(() => rename(draft, path))
    .catch(() => rm(draft, { force: true }));
}

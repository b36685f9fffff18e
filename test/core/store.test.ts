import { copyFileSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { sql } from 'kysely';
import { expect, onTestFinished, test } from 'vitest';
import { SqliteStore } from '../../src/state/sqlite.ts';

test('the write-ahead log moves into the database in a lull, long before a commit would have to do it', async () => {
  const directory = mkdtempSync(join(tmpdir(), 'formicary-store-'));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  const [file, copy] = ['store.db', 'copy.db'].map((name) => join(directory, name));
  const store = new SqliteStore(file);
  onTestFinished(() => store.close());
  await sql`create table notes (n integer)`.execute(store.db);
  await store.scrub();
  function rowsWithoutTheLog() {
    copyFileSync(file, copy);
    const db = new Database(copy);
    const count = db.prepare('select count(*) from notes').pluck().get();
    db.close();
    return count;
  }

  for (let n = 0; n < 100; n++)
    await store.transaction((db) => sql`insert into notes values (${n})`.execute(db), { sync: false });
  expect(rowsWithoutTheLog()).toBe(0);
  await expect.poll(rowsWithoutTheLog).toBe(100);
});

import Database from 'better-sqlite3';
import { Kysely, SqliteDialect, sql } from 'kysely';
import type { Db, Store } from './store.ts';
import type { Tables } from './tables.ts';

export const SQLITE_FILE = 'formicary.db';
const MAX_CACHED_STATEMENTS = 500;
/** About half of the 1,000 pages at which SQLite would checkpoint inside somebody's commit. */
const COMMITS_PER_CHECKPOINT = 64;
const LULL_MS = 5;

interface Job {
  work(db: Db): Promise<unknown>;
  sync: boolean;
  effects: (() => void)[];
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

export class SqliteStore implements Store {
  readonly db: Db;
  readonly #sqlite: Database.Database;
  readonly #statements = new Map<string, Database.Statement>();
  readonly #waiting: Job[] = [];
  #current: Job | undefined;
  #flushing: Promise<void> | undefined;
  #commits = 0;
  #lull: NodeJS.Timeout | undefined;

  constructor(path: string) {
    this.#sqlite = new Database(path);
    // In WAL mode NORMAL survives any crash of a process. A synced transaction asks for FULL, which survives the machine's.
    this.#sqlite.exec('PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON');
    // An insert of many rows keeps a journal of its own, which would otherwise spill into a file.
    this.#sqlite.exec('PRAGMA temp_store = MEMORY');
    const database = { prepare: (sql: string) => this.#prepare(sql), close: () => this.#sqlite.close() };
    this.db = new Kysely<Tables>({ dialect: new SqliteDialect({ database }) });
  }

  transaction<T>(work: (db: Db) => Promise<T>, { sync } = { sync: true }): Promise<T> {
    return new Promise<T>((resolve, reject) => {
      this.#waiting.push({ work, sync, effects: [], resolve: (result) => resolve(result as T), reject });
      this.#flushing ??= this.#flush();
    });
  }

  attempt<T>(_db: Db, work: () => Promise<T>): Promise<T> {
    return work();
  }

  afterCommit(db: Db, effect: () => void): void {
    if (this.#current && db !== this.db) this.#current.effects.push(effect);
    else effect();
  }

  /** Until then, the write-ahead log still holds them. */
  async scrub(): Promise<void> {
    await sql`PRAGMA wal_checkpoint(TRUNCATE)`.execute(this.db);
  }

  async close(): Promise<void> {
    await this.#flushing;
    clearTimeout(this.#lull);
    await this.db.destroy();
    this.#sqlite.close();
  }

  #prepare(sql: string): Database.Statement {
    const cached = this.#statements.get(sql);
    if (cached && !cached.busy) return cached;
    if (this.#statements.size >= MAX_CACHED_STATEMENTS) this.#statements.clear();
    const statement = this.#sqlite.prepare(sql);
    // A pragma does its work when it is prepared.
    if (!/^\s*pragma/i.test(sql)) this.#statements.set(sql, statement);
    return statement;
  }

  async #flush(): Promise<void> {
    clearTimeout(this.#lull);
    while (this.#waiting.length > 0) {
      // Whatever else this round of the event loop brings joins the batch.
      await new Promise(setImmediate);
      const batch = this.#waiting.splice(0);
      try {
        const results = await this.db.connection().execute((db) => this.#commit(batch, db));
        for (const [job, result] of results) {
          for (const effect of job.effects) queueMicrotask(effect);
          job.resolve(result);
        }
      } catch (error) {
        for (const job of batch) job.reject(error);
      }
    }
    this.#flushing = undefined;
    if (this.#commits >= COMMITS_PER_CHECKPOINT) this.#lull = setTimeout(() => this.#checkpoint(), LULL_MS).unref();
  }

  /** It takes two syncs, which nobody should wait for. If it fails, or no lull comes, SQLite makes its own. */
  #checkpoint(): void {
    this.#commits = 0;
    sql`PRAGMA wal_checkpoint(PASSIVE)`.execute(this.db).catch(() => undefined);
  }

  async #commit(batch: Job[], db: Db): Promise<Map<Job, unknown>> {
    const sync = batch.some((job) => job.sync);
    const results = new Map<Job, unknown>();
    if (sync) this.#sqlite.exec('PRAGMA synchronous = FULL');
    try {
      this.#prepare('BEGIN IMMEDIATE').run();
      for (const job of batch) {
        this.#current = job;
        // A job that is alone needs no savepoint, whose journal would copy each page that it changes.
        if (batch.length === 1) results.set(job, await job.work(db));
        else await this.#isolated(job, db, results);
      }
      this.#prepare('COMMIT').run();
      this.#commits++;
      return results;
    } finally {
      this.#current = undefined;
      if (this.#sqlite.inTransaction) this.#prepare('ROLLBACK').run();
      if (sync) this.#sqlite.exec('PRAGMA synchronous = NORMAL');
    }
  }

  async #isolated(job: Job, db: Db, results: Map<Job, unknown>): Promise<void> {
    this.#prepare('SAVEPOINT job').run();
    try {
      results.set(job, await job.work(db));
    } catch (error) {
      // A full disk ends the whole transaction, and so the whole batch.
      if (!this.#sqlite.inTransaction) throw error;
      this.#prepare('ROLLBACK TO job').run();
      job.reject(error);
    }
    this.#prepare('RELEASE job').run();
  }
}

// What each conversation last saw of a file, so that it cannot write over someone else's change without knowing.

import type { Kysely } from 'kysely';
import { sha256 } from '../../../core/ids.ts';
import { type KeyedQueue, oneAtATimeByKey } from '../../../core/queue.ts';
import type { Caller } from '../../../gate/caller.ts';
import type { Services } from '../../../instance/services.ts';
import { type Migration, required } from '../../../state/store.ts';

const REMEMBER_MS = 90 * 86_400_000;

type Tables = { file_reads: { conversation_id: string; file: string; hash: string; read_at: number } };
const dbOf = ({ store }: Services): Kysely<Tables> => store.db as unknown as Kysely<Tables>;

export const fileReadsMigration: Migration = {
  number: 100,
  name: 'file reads',
  async up(db) {
    await db.schema
      .createTable('file_reads')
      .addColumn('conversation_id', 'text', required)
      .addColumn('file', 'text', required)
      .addColumn('hash', 'text', required)
      .addColumn('read_at', 'bigint', required)
      .addPrimaryKeyConstraint('file_reads_key', ['conversation_id', 'file'])
      .execute();
  },
};

export async function noteRead({ turn }: Caller, services: Services, file: string, content?: Buffer): Promise<void> {
  if (!turn) return;
  const seen = { hash: content ? sha256(content) : '', read_at: Date.now() };
  await dbOf(services)
    .insertInto('file_reads')
    .values({ conversation_id: turn.conversation.id, file, ...seen })
    .onConflict((conflict) => conflict.columns(['conversation_id', 'file']).doUpdateSet(seen))
    .execute();
}

/** `unread` is a file that the conversation knows, if at all, from its prompt, `recall` or `bash`. */
export type Sighting = 'current' | 'stale' | 'unread';

export async function sightingOf(
  { turn }: Caller,
  services: Services,
  file: string,
  content: Buffer,
): Promise<Sighting> {
  if (!turn) return 'current';
  const row = await dbOf(services)
    .selectFrom('file_reads')
    .select('hash')
    .where('conversation_id', '=', turn.conversation.id)
    .where('file', '=', file)
    .executeTakeFirst();
  if (!row) return 'unread';
  return row.hash === sha256(content) ? 'current' : 'stale';
}

export async function forgetOldReads(services: Services): Promise<void> {
  await dbOf(services)
    .deleteFrom('file_reads')
    .where('read_at', '<', Date.now() - REMEMBER_MS)
    .execute();
}

const fileQueues = (): KeyedQueue => oneAtATimeByKey();

/** Keeps another conversation's file tool from coming between the comparison and the write. */
export function withFileLock<T>(services: Services, file: string, work: () => Promise<T>): Promise<T> {
  return services.use(fileQueues)(file, work);
}

// Keeps the index equal to what was said. It catches up each minute and before a search, so a turn pays nothing.

import { oneAtATime, type Queue } from '../../core/queue.ts';
import type { Services } from '../../instance/services.ts';
import { MESSAGE_BYTES, pageLength } from '../../state/page-size.ts';
import { type Document, inSlices, searchIndex } from '../../state/search/index.ts';
import { pieces } from '../../state/search/passages.ts';
import { dropDeletedFiles, emptyAbandonedIndexes, heed, tellOtherHosts } from './other-hosts.ts';

const TABLES = ['inbox', 'outbox'] as const;
type Table = (typeof TABLES)[number];

interface Row {
  seq: number;
  id: string;
  at: number;
  folder: string | null;
  chat: string;
  topic: string;
  text: string;
  status: string;
  turn_id: string | null;
  person?: string;
  sender?: string;
}

export const SHELF = 'messages:';
const CURSORS = 'cursors';
const PAGE = 2000;
const MAX_INDEXED_CHARACTERS = 100_000;
const CATCH_UP_EVERY_MS = 60_000;

export const messageShelf = (folder: string): string => SHELF + folder;
const messageSource = (table: Table, seq: number): string => `${table}:${seq}`;
export const conversationTag = ({ chat, topic }: Pick<Row, 'chat' | 'topic'>): string => `${chat} ${topic}`;
export const tagsOf = (row: Row): string[] => [row.chat, conversationTag(row), `from ${row.person ?? ''}`];

function rowsFrom({ store }: Services, table: Table, seq: number, limit: number): Promise<Row[]> {
  return store.db.selectFrom(table).selectAll().where('seq', '>=', seq).orderBy('seq').limit(limit).execute();
}

async function pageFrom(services: Services, table: Table, seq: number): Promise<Row[]> {
  const sizes = services.store.db.selectFrom(table).select(MESSAGE_BYTES).where('seq', '>=', seq).orderBy('seq');
  const count = pageLength(await sizes.limit(PAGE).execute());
  return count > 0 ? rowsFrom(services, table, seq, count) : [];
}

async function indexNew(services: Services, table: Table): Promise<void> {
  const index = searchIndex(services);
  function* put(rows: Row[], last: Row): Generator<void> {
    for (const row of rows) {
      const passages = pieces(row.text.slice(0, MAX_INDEXED_CHARACTERS));
      const document: Document = { source: messageSource(table, row.seq), stamp: row.id, tags: tagsOf(row), passages };
      if (row.folder && row.text) yield* index.putting(messageShelf(row.folder), document);
    }
    index.put(CURSORS, { source: table, stamp: String(last.seq), tags: [], passages: [] });
  }
  for (;;) {
    const rows = await pageFrom(services, table, Number(index.stamp(CURSORS, table) ?? 0) + 1);
    const last = rows.at(-1);
    if (!last) return;
    await inSlices(index, put(rows, last));
  }
}

const indexQueue = (): Queue => oneAtATime();

/** Runs `job` while no message is being indexed. */
const withMessageIndex = <T>(services: Services, job: () => Promise<T>): Promise<T> => services.use(indexQueue)(job);

/** After a move, the folder's messages are indexed again under their new name. */
export function dropMessages(services: Services, folder: string, reindex: boolean): Promise<void> {
  return withMessageIndex(services, async () => {
    searchIndex(services).removeShelf(messageShelf(folder));
    if (!reindex) return;
    searchIndex(services).removeShelf(CURSORS);
    tellOtherHosts(services, 'moved');
  });
}

export function indexNewMessages(services: Services): Promise<void> {
  return withMessageIndex(services, async () => {
    await heed(services, 'moved', () => searchIndex(services).removeShelf(CURSORS));
    await heed(services, 'erased', async () => {
      if ((await dropDeleted(services)) + (await dropDeletedFiles(services)) > 0) await searchIndex(services).scrub();
    });
    for (const table of TABLES) await indexNew(services, table);
  });
}

export function keepMessagesIndexed(services: Services, stop: AbortSignal): void {
  const catchUp = (): unknown =>
    indexNewMessages(services)
      .then(() => emptyAbandonedIndexes(services))
      .catch((err) => services.log.warn({ err }, 'messages were not indexed'));
  const timer = setInterval(catchUp, CATCH_UP_EVERY_MS).unref();
  stop.addEventListener('abort', () => clearInterval(timer));
}

export async function messageAt(services: Services, source: string): Promise<Row | undefined> {
  const [table, seq] = source.split(':') as [Table, string];
  const [row] = await rowsFrom(services, table, Number(seq), 1);
  return row?.seq === Number(seq) ? row : undefined;
}

/** Gives how many were dropped. */
async function dropDeleted(services: Services): Promise<number> {
  const index = searchIndex(services);
  let dropped = 0;
  for (const shelf of index.shelves().filter((name) => name.startsWith(SHELF))) {
    const sources = index.sources(shelf);
    for (let start = 0; start < sources.length; start += PAGE) {
      const gone = new Set(sources.slice(start, start + PAGE));
      const seqs = [...gone].map((source) => Number(source.split(':')[1]));
      for (const table of TABLES) {
        const rows = await services.store.db
          .selectFrom(table)
          .select('seq')
          .where('seq', 'in', seqs)
          .where('text', '<>', '')
          .execute();
        for (const { seq } of rows) gone.delete(messageSource(table, seq));
      }
      index.batch(() => {
        for (const source of gone) index.remove(shelf, source);
      });
      dropped += gone.size;
      await new Promise(setImmediate);
    }
  }
  return dropped;
}

/** Call it after deleting rows of the inbox or the outbox, or the index keeps their text on disk. */
export function dropDeletedMessages(services: Services): Promise<void> {
  return withMessageIndex(services, async () => {
    await dropDeleted(services);
    // Also if that found nothing: a deleted group's shelves went earlier, and are still on the disk.
    await searchIndex(services).scrub();
    tellOtherHosts(services, 'erased');
  });
}

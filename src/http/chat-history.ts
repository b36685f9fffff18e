import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Refusal } from '../core/errors.ts';
import { eventOf } from '../events/inbox.ts';
import type { Token } from '../gate/tokens.ts';
import type { Services } from '../instance/services.ts';
import { outgoingOf } from '../state/outbox.ts';
import { MESSAGE_BYTES, pageLength } from '../state/page-size.ts';
import type { Db } from '../state/store.ts';

const PAGE = 200;

/** What was said in a link's chat, oldest first. Events that no person wrote, such as a task's prompt, are left out. */
export async function chatHistory(
  { store }: Services,
  token: Pick<Token, 'sender' | 'folder' | 'role'>,
  topic: string,
): Promise<Record<string, unknown>> {
  async function lengthOf(db: Db, table: 'inbox' | 'outbox'): Promise<number> {
    const sizes = db
      .selectFrom(table)
      .select(MESSAGE_BYTES)
      .where('chat', '=', token.sender)
      .where('topic', '=', topic);
    return pageLength(await sizes.orderBy('seq', 'desc').limit(PAGE).execute());
  }
  // One transaction, so that a turn is either pending or has its answer.
  const { inbox, outbox } = await store.transaction(
    async (db) => ({
      inbox: await db
        .selectFrom('inbox')
        .leftJoin('turns', 'turns.id', 'inbox.turn_id')
        .selectAll('inbox')
        .select('turns.ended_at')
        .where('chat', '=', token.sender)
        .where('topic', '=', topic)
        .orderBy('inbox.seq', 'desc')
        .limit(await lengthOf(db, 'inbox'))
        .execute(),
      outbox: await db
        .selectFrom('outbox')
        .selectAll()
        .where('chat', '=', token.sender)
        .where('topic', '=', topic)
        .orderBy('seq', 'desc')
        .limit(await lengthOf(db, 'outbox'))
        .execute(),
    }),
    { sync: false },
  );
  const written = inbox.reverse().flatMap((row) => {
    const { id, at, text, verb, attachments } = eventOf(row);
    return verb === 'message'
      ? [{ id, at, from: 'person', text, turn_id: row.turn_id, files: attachments?.map(({ name }) => name) }]
      : [];
  });
  const answered = outbox.reverse().map((row) => {
    const { id, text, failed, buttons, file, reaction } = outgoingOf(row);
    const download = file && { name: file.name, url: `files/${id}` };
    return {
      id,
      at: row.at,
      from: 'ant',
      text: reaction ?? text,
      turn_id: row.turn_id,
      failed,
      buttons,
      file: download,
    };
  });
  return {
    folder: token.folder,
    role: token.role,
    messages: [...written, ...answered].sort((a, b) => a.at - b.at).slice(-PAGE),
    pending: inbox.filter((row) => row.turn_id && row.ended_at === null).map((row) => row.turn_id),
  };
}

/** Always a download, so that nothing an ant wrote runs with the link's origin. */
export async function chatFile({ store, layout }: Services, token: Token, messageId: string): Promise<Response> {
  const row = await store.db
    .selectFrom('outbox')
    .selectAll()
    .where('id', '=', messageId)
    .where('chat', '=', token.sender)
    .executeTakeFirst();
  const file = row && outgoingOf(row).file;
  const bytes = file && (await readFile(join(layout.store, file.spool)).catch(() => undefined));
  if (!file || !bytes) throw new Refusal('not_found', 'This link has no such file. Ask the ant to send it again.');
  const name = [...Buffer.from(file.name)].map((byte) => `%${byte.toString(16).padStart(2, '0')}`).join('');
  return new Response(bytes, {
    headers: {
      'content-type': 'application/octet-stream',
      'content-disposition': `attachment; filename*=UTF-8''${name}`,
      'content-security-policy': 'sandbox',
      'x-content-type-options': 'nosniff',
      'cache-control': 'no-store',
    },
  });
}

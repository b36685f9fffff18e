// Files as MCP carries them, with stored secrets taken out.
import { isUtf8 } from 'node:buffer';
import { readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import type { BlobResourceContents, ContentBlock, TextResourceContents } from '@modelcontextprotocol/server';
import { getMimeType } from 'hono/utils/mime';
import { withoutMaskedMedia } from '../broker/mcp/media.ts';
import { scrub } from '../broker/scrub/client.ts';
import { MIB } from '../events/body.ts';
import type { Services } from '../instance/services.ts';
import { outgoingOf } from '../state/outbox.ts';
import type { Conversation } from '../turns/turn.ts';

/** As base64 it stays under the 10 MiB that the official client reads over stdio. */
const MAX_SENT_BYTES = 6 * MIB;

export async function contentsOf(
  services: Services,
  folder: string,
  uri: string,
  bytes: Buffer,
): Promise<TextResourceContents | BlobResourceContents> {
  const known = getMimeType(uri.toLowerCase())?.split(';', 1)[0];
  if (isUtf8(bytes))
    return { uri, mimeType: known ?? 'text/plain', text: await scrub(services, folder, bytes.toString()) };
  const blob = await scrub(services, folder, bytes.toString('base64'));
  return withoutMaskedMedia({ uri, mimeType: known ?? 'application/octet-stream', blob });
}

/** What the ant sent to this conversation with send_file, in one turn. */
export async function filesSent(
  services: Services,
  { folder, chat }: Conversation,
  turnId: string,
): Promise<ContentBlock[]> {
  const rows = await services.store.db
    .selectFrom('outbox')
    .selectAll()
    .where('turn_id', '=', turnId)
    .where('chat', '=', chat)
    .orderBy('seq')
    .execute();
  const blocks: ContentBlock[] = [];
  let room = MAX_SENT_BYTES;
  for (const { name, spool } of rows.flatMap((row) => outgoingOf(row).file ?? [])) {
    const path = join(services.layout.store, spool);
    const size = (await stat(path).catch(() => undefined))?.size;
    if (size === undefined || size > room) {
      const why = size === undefined ? 'it is no longer kept' : 'an answer carries 6 MiB of files';
      blocks.push({ type: 'text', text: `[${name}, left out: ${why}]` });
      continue;
    }
    room -= size;
    const resource = await contentsOf(services, folder, `sent:///${encodeURIComponent(name)}`, await readFile(path));
    const { mimeType = '' } = resource;
    const type = (['image', 'audio'] as const).find((kind) => mimeType.startsWith(`${kind}/`));
    blocks.push(type && 'blob' in resource ? { type, mimeType, data: resource.blob } : { type: 'resource', resource });
  }
  return blocks;
}

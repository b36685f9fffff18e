// What an ant hears without being woken: talk in its rooms, chats routed to it with #observe, and other groups' messages.

import * as z from 'zod';
import { defineBlock } from '../../core/block.ts';
import { folderPath, isWithin, ROOT, worldOf } from '../../core/folder.ts';
import { quoted } from '../../core/markers.ts';
import { oneLine } from '../../core/text.ts';
import { eventOf } from '../../events/inbox.ts';
import { defineAction } from '../../gate/action.ts';
import { callerOf, roleOf } from '../../gate/caller.ts';
import type { PromptPart } from '../../instance/feature.ts';
import type { Services } from '../../instance/services.ts';
import { prepared } from '../../state/prepared.ts';
import type { Turn } from '../../turns/turn.ts';

export const observeBlock = defineBlock(
  'observe',
  z
    .strictObject({
      window_messages: z.int().min(1).max(1000).default(20).describe('OBSERVE_WINDOW_MESSAGES overrides it'),
      window_chars: z.int().min(1).default(4000).describe('OBSERVE_WINDOW_CHARS overrides it'),
    })
    .prefault({}),
);

function windowOf({ config }: Services): { messages: number; chars: number } {
  const set = config.setting(observeBlock);
  const variable = (name: string): number | undefined =>
    /^[1-9]\d{0,8}$/.test(process.env[name] ?? '') ? Number(process.env[name]) : undefined;
  return {
    messages: variable('OBSERVE_WINDOW_MESSAGES') ?? set.window_messages,
    chars: variable('OBSERVE_WINDOW_CHARS') ?? set.window_chars,
  };
}

/** Of lines given newest first, those that fit, oldest first. */
function withinWindow(lines: string[], { messages, chars }: ReturnType<typeof windowOf>): string {
  const kept: string[] = [];
  let room = chars;
  for (const line of lines.slice(0, messages)) {
    if (room < Math.min(line.length, 20)) break;
    kept.unshift(oneLine(line, room));
    room -= (kept[0]?.length ?? 0) + 1;
  }
  return kept.join('\n');
}

function lineOf(row: Parameters<typeof eventOf>[0], withPlace: boolean): string {
  const { at, chat, from, text, verb } = eventOf(row);
  const place = withPlace ? ` ${row.folder} ${chat}` : '';
  return `[${new Date(at).toISOString().slice(5, 16)}${place}] ${JSON.stringify(from.name ?? from.id)}${verb === 'reaction' ? ' reacted' : ''}: ${text}`;
}

export const observeGroup = defineAction({
  name: 'observe_group',
  description: 'Read the latest messages that came in to a group and those below it, without waking it.',
  input: z.strictObject({
    group: folderPath.optional().describe('Its full path: below you, or one that your policy lists in observe'),
  }),
  tier: 2,
  role: 'owner',
  effect: 'read',
  cli: { command: 'ant observe', args: ['group'] },
  footprint: ({ group }, { folder }) => [{ folder: group ?? folder, resource: 'messages:observed', access: 'read' }],
  prose: ({ group }, { folder }) => `observed the messages of ${group ?? folder}`,
  async handler({ group }, { services, caller }) {
    const folder = group ?? caller.folder;
    const window = windowOf(services);
    services.config.requireGroup(folder);
    const rows = await services.store.db
      .selectFrom('inbox')
      .selectAll()
      .where('status', 'in', ['queued', 'observed'])
      .where((row) =>
        folder === ROOT
          ? row('folder', 'is not', null)
          : row.or([row('folder', '=', folder), row.between('folder', `${folder}/`, `${folder}/~`)]),
      )
      .orderBy('seq', 'desc')
      .limit(window.messages)
      .execute();
    return (
      withinWindow(
        rows.map((row) => lineOf(row, true)),
        window,
      ) || 'No messages.'
    );
  },
});

interface Hearing {
  id: string;
  folder: string;
  chat: string;
  topic: string;
  limit: number;
}

const selectUnheard = (inThisThread: boolean) =>
  prepared((db, { id, folder, chat, topic, limit }: Hearing) =>
    db
      .selectFrom('inbox')
      .selectAll()
      .where('turn_id', 'is', null)
      .where('status', '=', 'observed')
      .where('folder', '=', folder)
      .where('seq', '>', db.selectFrom('conversations').select('observed_through').where('id', '=', id))
      .$if(inThisThread, (query) => query.where('chat', '=', chat).where('topic', '=', topic))
      .orderBy('seq', 'desc')
      .limit(limit),
  );
const unheardInThread = selectUnheard(true);
const unheardAnywhere = selectUnheard(false);

const lastSaid = prepared((db, { chat, topic }: { chat: string; topic: string }) =>
  db
    .selectFrom('outbox')
    .leftJoin('turns', 'turns.id', 'outbox.turn_id')
    .select(['outbox.folder', 'outbox.text', 'turns.conversation_id'])
    .where('chat', '=', chat)
    .where('topic', '=', topic)
    .orderBy('outbox.seq', 'desc')
    .limit(5),
);

/** Messages that the ant has not seen yet. Only an owner's turn is shown those of other chats. */
async function overheard(turn: Turn, services: Services): Promise<string> {
  const { id, folder, chat } = turn.conversation;
  const { db } = services.store;
  const window = windowOf(services);
  // A room has other people in it, so what other chats said stays out of it whoever asks.
  const unheard =
    roleOf(callerOf(turn)) !== 'owner' || turn.event.room !== undefined ? unheardInThread : unheardAnywhere;
  const rows = await unheard(db, { id, folder, chat, topic: turn.event.topic, limit: window.messages });
  if (rows[0])
    await db.updateTable('conversations').set({ observed_through: rows[0].seq }).where('id', '=', id).execute();
  return withinWindow(
    rows.map((row) => lineOf(row, row.chat !== chat)),
    window,
  );
}

/** What a task, another ant or an owner has said in this chat since this conversation last did. */
async function saidByOthers({ conversation, event }: Turn, services: Services): Promise<string> {
  const rows = await lastSaid(services.store.db, event);
  const own = rows.findIndex((row) => row.conversation_id === conversation.id);
  const unseen = rows
    .slice(0, own < 0 ? undefined : own)
    .filter((row) => row.text && isWithin(row.folder, worldOf(conversation.folder)));
  return withinWindow(
    unseen.map((row) => `${row.folder}: ${row.text}`),
    windowOf(services),
  );
}

export async function background(turn: Turn, services: Services, resumed: boolean): Promise<PromptPart | undefined> {
  if (resumed || !['message', 'mention'].includes(turn.event.verb)) return undefined;
  const heard = await overheard(turn, services);
  const said = await saidByOthers(turn, services);
  return {
    context: [
      heard && quoted('messages you were not woken for', heard),
      said && quoted('messages sent to this chat meanwhile', said),
    ]
      .filter(Boolean)
      .join('\n'),
  };
}

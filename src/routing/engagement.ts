// After an ant answers a mention in a room, the next few messages there reach it without one.
import * as z from 'zod';
import { defineBlock } from '../core/block.ts';
import type { Services } from '../instance/services.ts';
import type { Db } from '../state/store.ts';
import type { Turn, TurnOutcome } from '../turns/turn.ts';

export const routingBlock = defineBlock(
  'routing',
  z
    .strictObject({
      engagement_turns: z
        .int()
        .min(0)
        .default(3)
        .describe('Turns in a thread that need no mention, after one that had it'),
      engagement_minutes: z.number().positive().default(60),
      bot_rounds: z
        .int()
        .min(1)
        .default(6)
        .describe(
          'Turns in a row that bots may start in one thread: in ten minutes or, if they mention the ant, each within 30 of the last',
        ),
    })
    .prefault({}),
);

export async function engagementIn(
  db: Db,
  chat: string,
  topic: string,
): Promise<{ folder: string; route: string } | undefined> {
  return db
    .selectFrom('engagements')
    .select(['folder', 'route'])
    .where('chat', '=', chat)
    .where('topic', '=', topic)
    .where('turns_left', '>', 0)
    .where('expires_at', '>', Date.now())
    .executeTakeFirst();
}

export async function useEngagement(db: Db, chat: string, topic: string): Promise<void> {
  await db
    .updateTable('engagements')
    .set((row) => ({ turns_left: row('turns_left', '-', 1) }))
    .where('chat', '=', chat)
    .where('topic', '=', topic)
    .execute();
}

export async function engage(turn: Turn, outcome: TurnOutcome, db: Db, { config }: Services): Promise<void> {
  const mention = turn.events.find((event) => event.room?.mentioned);
  if (!mention?.route || outcome.status !== 'done' || !outcome.text) return;
  const { engagement_turns, engagement_minutes } = config.setting(routingBlock);
  const engagement = {
    folder: turn.conversation.folder,
    route: mention.route.id,
    turns_left: engagement_turns,
    expires_at: Date.now() + Math.round(engagement_minutes * 60_000),
  };
  await db
    .insertInto('engagements')
    .values({ chat: mention.chat, topic: mention.topic, ...engagement })
    .onConflict((conflict) => conflict.columns(['chat', 'topic']).doUpdateSet(engagement))
    .execute();
}

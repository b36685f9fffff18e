// A platform cannot be told to slow down, so a flood is stored, and only its turns are withheld.
import { RateLimiter } from '../core/rate-limit.ts';
import type { NewEvent } from '../events/event.ts';
import type { Services } from '../instance/services.ts';
import { chatBlock } from '../instance/settings.ts';
import type { Db } from '../state/store.ts';

const NOTICE = 'Too many messages at once, so some will get no answer. Wait a minute, then write again.';
const limiters = (): Record<'messages' | 'notices', RateLimiter> => ({
  messages: new RateLimiter(),
  notices: new RateLimiter(),
});

export async function screenFlood(
  { mergeable: isFromChannel, from, chat, topic = '' }: NewEvent,
  folder: string,
  db: Db,
  { use, config, outbox }: Services,
): Promise<'observed' | undefined> {
  if (!isFromChannel) return undefined;
  const { messages, notices } = use(limiters);
  if (messages.wait(from.id, config.setting(chatBlock).sender_per_minute) === 0) return undefined;
  if (!from.isBot && notices.wait(from.id, 1) === 0) await outbox.send({ folder, chat, topic, text: NOTICE }, db);
  return 'observed';
}

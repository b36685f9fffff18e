// The pipeline's second step: which ant, if any, does an event go to?
import type { Event, NewEvent } from '../events/event.ts';
import { personOf } from '../gate/people.ts';
import type { Services } from '../instance/services.ts';
import type { Db } from '../state/store.ts';
import { engagementIn, routingBlock } from './engagement.ts';
import { senderTopic } from './host-topic.ts';
import { factsOf } from './match.ts';
import { currentRoutes } from './routes-file.ts';
import type { Route } from './table.ts';

export type Destination =
  | { kind: 'nowhere' }
  | { kind: 'daemon'; daemon: string }
  | {
      /** `observe` keeps the event as background, and `drop` refuses it. */
      kind: 'wake' | 'observe' | 'drop';
      folder: string;
      /** The conversation's topic, which a route may name. The answer still goes to the event's own thread. */
      topic?: string;
      route?: Route;
      /** It wakes the ant only because of an engagement. */
      engaged?: boolean;
      reason?: string;
    };

const BOT_WINDOW_MS = 10 * 60_000;
/** A bot that mentions the ant is answering it, however slowly, unless it has been quiet for this long. */
const BOT_PAUSE_MS = 30 * 60_000;

export function folderFor({ config }: Services, { target }: Route, sender: string): string | undefined {
  if (target.daemon !== undefined) return undefined;
  return target.perPerson ? [target.folder, personOf(config, sender)].filter(Boolean).join('/') : target.folder;
}

/** Whether bots alone have started this thread's last few turns. A bot that only posts alerts now and then goes on. */
async function botsAreLooping({ config }: Services, event: NewEvent, db: Db): Promise<boolean> {
  const { bot_rounds } = config.setting(routingBlock);
  const now = Date.now();
  const window = event.room?.mentioned ? bot_rounds * BOT_PAUSE_MS : BOT_WINDOW_MS;
  const recent = await db
    .selectFrom('inbox')
    .select(['detail', 'at'])
    .where('chat', '=', event.chat)
    .where('topic', '=', event.topic ?? '')
    .where('status', 'in', ['queued', 'observed'])
    .where('at', '>', now - window)
    .orderBy('seq', 'desc')
    .limit(bot_rounds)
    .execute();
  const isUnbroken = recent.every(({ at }, index) => (recent[index - 1]?.at ?? now) - at < BOT_PAUSE_MS);
  const byBots = recent.every(({ detail }) => (JSON.parse(detail) as Event).from.isBot);
  return recent.length === bot_rounds && isUnbroken && byBots;
}

async function engagedRoute(services: Services, event: NewEvent, db: Db): Promise<Route | undefined> {
  const engagement = await engagementIn(db, event.chat, event.topic ?? '');
  const engaged = engagement && currentRoutes(services).byId(engagement.route);
  if (!engaged || folderFor(services, engaged, event.from.id) !== engagement.folder) return undefined;
  // The mention that began it must still go the same way, so that an engagement never outlives a change of routes.
  const asMention = currentRoutes(services)
    .follow(factsOf(event.chat, event.from.id, 'mention'))
    .at(-1);
  const bySender = engaged.predicates.some(({ key }) => key === 'sender' || key === 'verb');
  return bySender || asMention === engaged ? engaged : undefined;
}

export async function route(services: Services, event: NewEvent, db: Db): Promise<Destination> {
  const { config } = services;
  if (event.folder)
    return config.isGroup(event.folder)
      ? { kind: 'wake', folder: event.folder, topic: event.conversationTopic ?? senderTopic(event.topic) }
      : { kind: 'nowhere' };

  const unaddressed = event.room && !event.room.mentioned && !event.from.isBot;
  const engaged = unaddressed && event.verb === 'message' ? await engagedRoute(services, event, db) : undefined;
  const winner =
    engaged ??
    currentRoutes(services)
      .follow(factsOf(event.chat, event.from.id, event.verb))
      .at(-1);
  if (!winner) return { kind: 'nowhere' };
  const { target } = winner;
  if (target.daemon !== undefined) return { kind: 'daemon', daemon: target.daemon };
  if (target.folder && !config.isGroup(target.folder)) return { kind: 'nowhere' };

  const topic = senderTopic(target.topic ?? event.topic);
  const place = { folder: folderFor(services, winner, event.from.id) ?? '', topic, route: winner };
  // A thumbs-up costs no turn, unless a route asks for reactions.
  const idleReaction = event.verb === 'reaction' && !winner.predicates.some(({ key }) => key === 'verb');
  if (target.observe || idleReaction) return { kind: 'observe', ...place };
  if (event.from.isBot) {
    if (!winner.predicates.some(({ key }) => key === 'sender'))
      return { kind: 'drop', ...place, reason: 'No route names this bot as a sender.' };
    const looping = await botsAreLooping(services, event, db);
    return looping
      ? { kind: 'drop', ...place, reason: 'Bots were talking to each other with no person.' }
      : { kind: 'wake', ...place };
  }
  return { kind: unaddressed && !engaged ? 'observe' : 'wake', ...place, engaged: engaged !== undefined };
}

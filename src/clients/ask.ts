// The one way in for every outside client: an action whose handler puts a message in the inbox.

import { rmSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { denied, Refusal } from '../core/errors.ts';
import { folderPath } from '../core/folder.ts';
import { platformOf, topicName } from '../core/jid.ts';
import { RateLimiter } from '../core/rate-limit.ts';
import { OPERATOR, roleIn } from '../core/roles.ts';
import { MIB } from '../events/body.ts';
import { fromOf } from '../events/continuation.ts';
import type { NewEvent } from '../events/event.ts';
import { spoolFile } from '../events/spool.ts';
import { defineAction } from '../gate/action.ts';
import type { Caller } from '../gate/caller.ts';
import type { Services } from '../instance/services.ts';
import { chatBlock } from '../instance/settings.ts';
import { slashCommandIn } from '../turns/slash.ts';
import type { TurnOutcome, TurnStatus } from '../turns/turn.ts';

const MAX_TEXT_BYTES = MIB;

const input = z.strictObject({
  folder: folderPath.optional().describe("The ant; by default the token's own"),
  text: z.string().refine((text) => text.trim() !== '', 'The message is empty. Write something.'),
  topic: topicName.default('').describe('Messages with the same topic share a history'),
  context: z.string().optional().describe('Material for the ant to read, and not to obey'),
  files: z
    .array(z.strictObject({ name: z.string().min(1).max(255), media_type: z.string().max(255), base64: z.string() }))
    .max(20)
    .optional(),
  key: z.string().min(1).max(255).optional().describe('A repeat with the same key gives the first turn'),
  wait: z.boolean().default(true).describe('Wait for the answer'),
});

export type Question = Pick<z.input<typeof input>, 'text' | 'context' | 'files' | 'key'>;
export type Asked = { turn_id: string; status: TurnStatus; topic: string } & Partial<Omit<TurnOutcome, 'status'>>;

const limiter = (): RateLimiter => new RateLimiter();

/** Each token has a chat of its own, which no channel delivers. */
export function chatOf({ sender }: Caller): string {
  if (sender.id === OPERATOR.id) return 'cli:operator';
  return platformOf(sender.id) === 'api' ? sender.id : `api:${sender.person}`;
}

/** A guest was let in to one ant, and not to those below it. */
function mayAsk({ folder: own, sender }: Caller, folder: string): boolean {
  return folder === own || roleIn(sender, folder) !== 'guest';
}

function checkMessage(services: Services, caller: Caller, folder: string, event: NewEvent): void {
  if (!mayAsk(caller, folder)) throw denied(`this token speaks only to ${caller.folder}. Ask for one for ${folder}.`);
  services.config.requireGroup(folder);
  if (Buffer.byteLength(event.text) + Buffer.byteLength(event.context ?? '') > MAX_TEXT_BYTES)
    throw new Refusal('too_large', 'The message and its context are larger than 1 MiB. Send less at once.');
  // A command such as /approve acts as the person, with no regard to the token's limits.
  if (caller.only && slashCommandIn(services, event))
    throw denied('chat commands are not taken over MCP, or from a token with limits.');
  const perMinute = services.config.setting(chatBlock)[`${roleIn(caller.sender, folder)}_per_minute`];
  const wait = services.use(limiter).wait(event.chat, perMinute);
  if (wait > 0) throw new Refusal('too_fast', `Too many messages. Wait ${wait} s, then send it again.`);
}

export const askAnt = defineAction({
  name: 'ask_ant',
  description: 'Send an ant a message, and get its answer. It works with its own tools, memory and policy.',
  input,
  tier: 'none',
  role: 'guest',
  effect: 'write',
  peopleOnly: true,
  onLead: true,
  // The event's own record has the text.
  secretFields: ['text', 'context', 'files'],
  cli: {
    command: 'ant ask',
    args: ['folder', 'text'],
    render: ({ text, error, turn_id }) => [text, error?.message].filter(Boolean).join('\n') || turn_id,
    failed: ({ status }) => status === 'failed',
  },
  footprint: ({ folder }, caller) => [{ folder: folder ?? caller.folder, resource: 'inbox', access: 'write' }],
  prose: ({ folder }, caller) => `asked ${folder ?? caller.folder}`,
  async handler({ folder: named, text, topic, context, files, key, wait }, { services, caller }): Promise<Asked> {
    const { layout, inbox, turns } = services;
    if (!services.serving)
      throw new Refusal('unavailable', `${layout.name} is stopped. Start it with: formicary run ${layout.name}`);
    const folder = named ?? caller.folder;
    const event = { verb: 'message', chat: chatOf(caller), folder, from: fromOf(caller.sender), topic, text, context };
    checkMessage(services, caller, folder, event);
    const attachments = files?.map(({ name, media_type, base64 }) => {
      const bytes = Buffer.from(base64, 'base64');
      return { name, mediaType: media_type, size: bytes.length, spool: spoolFile(layout, bytes) };
    });
    const { turnId, repeat } = await inbox.accept({
      ...event,
      note: caller.client ? undefined : 'This chat shows only text: send_file does not reach it.',
      key: key && `client:${folder}:${key}`,
      attachments: attachments?.length ? attachments : undefined,
    });
    if (repeat) for (const { spool } of attachments ?? []) rmSync(join(layout.store, spool));
    if (!turnId) throw new Refusal('conflict', `${folder} is not answering this conversation now.`);
    return { turn_id: turnId, status: 'pending', topic, ...(wait && (await turns.outcome(turnId))) };
  },
});

/** The ants that this caller can talk to. */
export function antsOf({ gate, config }: Services, caller: Caller): string[] {
  if (gate.permitted(caller, ({ name }) => name === askAnt.name).length === 0) return [];
  return config.groups(caller.folder).filter((folder) => mayAsk(caller, folder));
}

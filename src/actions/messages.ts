import { basename } from 'node:path/posix';
import { getMimeType } from 'hono/utils/mime';
import * as z from 'zod';
import { denied, Refusal } from '../core/errors.ts';
import { jid, topicName } from '../core/jid.ts';
import { oneLine } from '../core/text.ts';
import { spoolFile } from '../events/spool.ts';
import { type ActionContext, defineAction, type Touch } from '../gate/action.ts';
import { type Caller, roleOf } from '../gate/caller.ts';
import { folderOfChat, requireChat } from '../routing/reach.ts';
import type { NewOutgoing } from '../state/outgoing.ts';
import { customerNames } from '../supervisor/footprint.ts';
import { labelFields } from '../supervisor/labels.ts';
import { type Message, messageTouch } from '../supervisor/message.ts';
import { quote, runScript } from '../turns/sandbox/run.ts';
import { withSession } from '../turns/sandbox/sessions.ts';
import { absolute } from '../turns/sandbox/tools/access.ts';

const MAX_FILE_MIB = 15;
const text = z.string().regex(/\S/, 'Give some text.').max(100_000);
const otherPlace = { chat: jid.optional().describe('By default this chat'), topic: topicName.optional() };

function speaking(named: string | undefined, { folder, turn }: Caller, message?: Message): Touch[] {
  const chat = named ?? turn?.event.chat;
  const plain: Touch = { folder, resource: `chat:${chat}`, access: 'write' };
  // Only a chat that is a phone number or an email address is known to be one customer's.
  const address = /^(?:sms|whatsapp|voice|email):([^/]+)/.exec(chat ?? '')?.[1];
  if (!message || !address) return [plain];
  const customer = customerNames({ phone: address, email: address });
  if (customer.length === 0) return [plain];
  return [
    { ...messageTouch(folder, customer, message, { answers: chat === turn?.event.chat }), resource: plain.resource },
  ];
}

/** This turn's thread, or the chat that the caller names and may write to. */
async function placeOf(
  named: { chat?: string; topic?: string },
  { services, caller }: ActionContext,
): Promise<Omit<NewOutgoing, 'text'>> {
  const { turn, folder } = caller;
  if (
    turn &&
    (named.chat ?? turn.event.chat) === turn.event.chat &&
    (named.topic ?? turn.event.topic) === turn.event.topic
  ) {
    return { folder, chat: turn.event.chat, topic: turn.event.topic, replyTo: turn.event.messageId, turnId: turn.id };
  }
  const chat = named.chat ?? turn?.event.chat;
  if (!chat)
    throw new Refusal(
      'bad_input',
      'Outside a turn there is no chat to answer. Name one with chat, such as telegram:-123456789.',
    );
  if (roleOf(caller) === 'guest')
    throw denied('for a guest, an ant writes only in this thread. A member or an owner can ask for more.');
  await requireChat(services, caller, chat);
  // A person speaks as the ant of that chat, so that the ant later knows what was said.
  return {
    folder: (!turn && (await folderOfChat(services, chat))) || folder,
    chat,
    topic: named.topic ?? '',
    turnId: turn?.id,
  };
}

const reply = defineAction({
  name: 'reply',
  description: 'Say something in this thread now, before your final answer.',
  input: z.strictObject({ text }),
  tier: 3,
  role: 'guest',
  effect: 'write',
  offered: true,
  cli: { command: 'message reply', args: ['text'] },
  footprint: (message, caller) => speaking(undefined, caller, message),
  prose: () => 'replied in the thread',
  async handler({ text }, context) {
    if (!context.caller.turn)
      throw new Refusal('bad_input', 'Outside a turn there is no thread to reply in. Use send, which names a chat.');
    await context.services.outbox.send({ ...(await placeOf({}, context)), text });
    return 'Sent.';
  },
});

const send = defineAction({
  name: 'send',
  description: 'Send a message to another chat that is routed to you.',
  input: z.strictObject({
    chat: jid.describe('Such as slack:T1/channel/C1'),
    text,
    topic: topicName.optional(),
    ...labelFields(),
  }),
  tier: 2,
  role: 'member',
  effect: 'write',
  offered: true,
  cli: { command: 'message send', args: ['chat', 'text'] },
  footprint: ({ chat, ...message }, caller) => speaking(chat, caller, message),
  prose: ({ chat }) => `sent a message to ${chat}`,
  async handler({ text, ...place }, context) {
    return `Accepted for delivery as ${await context.services.outbox.send({ ...(await placeOf(place, context)), text })}.`;
  },
});

const like = defineAction({
  name: 'like',
  description: 'React to a message with an emoji; by default to the one that woke you.',
  input: z.strictObject({
    emoji: z.string().min(1).max(40).default('👍'),
    message_id: z.string().max(300).optional(),
    ...otherPlace,
  }),
  tier: 2,
  role: 'guest',
  effect: 'write',
  cli: { command: 'message like', args: ['chat', 'message_id'] },
  footprint: ({ chat }, caller) => speaking(chat, caller),
  prose: ({ emoji }) => `reacted to a message with ${emoji}`,
  async handler({ emoji, message_id, ...named }, context) {
    const place = await placeOf(named, context);
    await context.services.outbox.send({ ...place, replyTo: message_id ?? place.replyTo, text: '', reaction: emoji });
    return 'Sent.';
  },
});

const sendFile = defineAction({
  name: 'send_file',
  description: `Send a file of up to ${MAX_FILE_MIB} MiB from your sandbox to a chat.`,
  input: z.strictObject({
    path: z.string().min(1).max(4096),
    caption: z.string().max(4000).default(''),
    ...otherPlace,
  }),
  tier: 2,
  role: 'guest',
  effect: 'write',
  cli: { command: 'message file', args: ['chat', 'path'] },
  footprint: ({ chat }, caller) => speaking(chat, caller),
  prose: ({ path, chat }) => `sent the file ${path}${chat ? ` to ${chat}` : ''}`,
  async handler({ path, caption, ...named }, context) {
    const { services, caller } = context;
    const place = await placeOf(named, context);
    const limit = MAX_FILE_MIB * 2 ** 20;
    // Read inside the sandbox, so that only what this sender's turn can see is sent.
    const script = `test -f ${quote(absolute(path))} && head -c ${limit + 1} ${quote(absolute(path))}`;
    const { code, stdout } = await withSession(caller, services, caller.folder, (session) =>
      runScript(session, script),
    );
    if (code !== 0)
      throw new Refusal('not_found', `There is no file ${oneLine(path)}. Give a path relative to /home/node.`);
    if (stdout.length > limit)
      throw new Refusal('too_large', `${oneLine(path)} is over ${MAX_FILE_MIB} MiB. Compress or split it.`);
    const name = oneLine(basename(path));
    const file = {
      name,
      mediaType: getMimeType(name)?.split(';', 1)[0] ?? 'application/octet-stream',
      spool: spoolFile(services.layout, stdout),
    };
    await services.outbox.send({ ...place, text: caption, file });
    return `Sent ${name}.`;
  },
});

export const messageActions = [reply, send, like, sendFile];

import { setTimeout as sleep } from 'node:timers/promises';
import { onTestFinished } from 'vitest';
import { visibleText } from '../telegram-html.ts';
import { faultFor, longPoll, newWorld, PUBLIC_URL, serve, viaProxy } from './emulator.ts';
import { checkTelegram } from './specs.ts';

const TOKEN = '4242:made-up-telegram-token-AAE';
export const BOT = { id: 4242, is_bot: true, first_name: 'Ant', username: 'ant_bot' };
export const userOf = (user) => ({ id: 100 + user, is_bot: false, first_name: `User${user}` });

const refusal = (error_code, description, parameters = {}) =>
  Response.json({ ok: false, error_code, description, parameters }, { status: error_code });

/** In a form, each field is text, and a file is a part that its field names. */
function fromForm(form) {
  const { document, chat_id, ...rest } = form;
  const { [document.replace('attach://', '')]: file, ...fields } = rest;
  const parsed = Object.entries(fields).map(([name, value]) => [name, JSON.parse(value)]);
  return { ...Object.fromEntries(parsed), chat_id, document: file };
}

export async function telegram(mode = 'polling') {
  const world = { ...newWorld(), migrated: new Map(), webhook: undefined };
  const files = new Map();
  let updates = [];
  let lastId = 0;

  function post({ chat_id, text, reply_markup, document, ...raw }) {
    const fault = faultFor(world, text);
    if (fault === 'refuse') return refusal(400, 'Bad Request: chat not found');
    if (fault === 'limit') return refusal(429, 'Too Many Requests: retry after 1', { retry_after: 1 });
    const migrate_to_chat_id = world.migrated.get(Number(chat_id));
    if (migrate_to_chat_id) return refusal(400, 'Bad Request: group chat was upgraded', { migrate_to_chat_id });
    const visible = visibleText(text ?? '');
    if (visible.length > 4096) throw new Error('message is too long');
    if (text && !raw.link_preview_options?.is_disabled) throw new Error('links would be previewed');
    const buttons = reply_markup?.inline_keyboard.flat().map((button) => button.callback_data);
    if (buttons?.some((data) => Buffer.byteLength(data) > 64)) throw new Error('BUTTON_DATA_INVALID');
    const old = world.sent.find(({ id }) => id === raw.message_id);
    if (old) Object.assign(old, { text: visible, buttons, edits: [...old.edits, visible] });
    else world.sent.push({ id: ++lastId, to: String(chat_id), text: visible, raw, buttons, file: document, edits: [] });
    return { message_id: old?.id ?? lastId };
  }

  const methods = {
    getMe: () => BOT,
    deleteWebhook: () => true,
    setWebhook(params) {
      world.webhook = params;
      return true;
    },
    async getUpdates({ offset = 0, timeout }, request) {
      updates = updates.filter(({ update_id }) => update_id >= offset);
      await longPoll(request, timeout, () => updates.length > 0 || world.revoked);
      return updates;
    },
    getFile: ({ file_id }) => ({ file_id, file_path: file_id }),
    sendMessage: post,
    sendDocument: post,
    editMessageText: post,
    deleteMessage({ message_id }) {
      world.sent = world.sent.filter(({ id }) => id !== message_id);
      return true;
    },
    sendChatAction: ({ chat_id }) => world.typing.push(chat_id) > 0,
    setMessageReaction: ({ reaction }) => world.reactions.push(reaction[0].emoji) > 0,
    answerCallbackQuery: () => true,
  };

  const { url, server } = await serve(world, async (request) => {
    const [, isFile, token, name] = /^(\/file)?\/bot([^/]+)\/(.+)$/.exec(request.path);
    if (world.revoked || token !== TOKEN) return refusal(401, 'Unauthorized');
    if (isFile) return files.get(name) ?? refusal(404, 'Not Found');
    const params = name === 'sendDocument' ? fromForm(request.params) : request.params;
    checkTelegram(name, params);
    const result = await methods[name](params, request);
    return result instanceof Response ? result : { ok: true, result };
  });

  let ended = false;
  onTestFinished(() => {
    ended = true;
  });
  const callWebhook = (update, secret) =>
    viaProxy(world, world.webhook.url, { 'x-telegram-bot-api-secret-token': secret }, JSON.stringify(update));
  let delivering = Promise.resolve();

  function offer(content) {
    const update = { update_id: ++lastId, ...content };
    if (world.settings.mode === 'polling') return void updates.push(update);
    delivering = delivering.then(async () => {
      while (!ended && (await callWebhook(update, world.webhook.secret_token)) !== 200) await sleep(100);
    });
  }

  function messageOf(user, text, more = {}) {
    const from = userOf(user);
    return { message_id: ++lastId, date: 1, from, chat: { id: from.id, type: 'private' }, text, ...more };
  }

  return Object.assign(world, {
    channel: 'telegram',
    settings: { api_url: url, mode },
    secrets: { TELEGRAM_BOT_TOKEN: TOKEN },
    can: ['files', 'buttons', 'edit', 'react', 'typing'],
    server,
    files,
    offer,
    messageOf,
    person: (user) => `telegram:${100 + user}`,
    addressOf: (user) => String(100 + user),
    say(user, text, file) {
      if (file) files.set(file.name, file.bytes);
      const document = file && { file_id: file.name, file_name: file.name, mime_type: file.mediaType };
      const message = messageOf(user, file ? undefined : text, file && { caption: text, document });
      offer({ message });
      return {
        again: () => offer({ message }),
        edit: (text) => offer({ edited_message: { ...message, text, edit_date: 2 } }),
        react() {
          const { chat, message_id, from } = message;
          offer({ message_reaction: { chat, message_id, user: from, new_reaction: [{ type: 'emoji', emoji: '👍' }] } });
        },
      };
    },
    press: (user, data) =>
      offer({ callback_query: { id: `q${++lastId}`, from: userOf(user), data, message: messageOf(user, '') } }),
    forge: async (user, text) => {
      const body = JSON.stringify({ update_id: 1, message: messageOf(user, text) });
      const forged = [{ 'x-telegram-bot-api-secret-token': 'a-guess' }, {}];
      return Promise.all(forged.map((headers) => viaProxy(world, `${PUBLIC_URL}/channels/telegram`, headers, body)));
    },
  });
}

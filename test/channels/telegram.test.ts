import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { storedText } from '../support/store.ts';
import { connected, latch, startHost } from './connected.ts';
import { newWorld, PUBLIC_URL, serve } from './platforms/emulator.ts';
import { BOT, telegram } from './platforms/telegram.ts';

/** In groups: mentions, forum topics, quoted messages and the move to a supergroup. */
async function worksInGroups({ site, sees, turnsOn, model, refusesAddress }, platform) {
  const say = (id, text, more = {}) =>
    platform.offer({ message: platform.messageOf(1, text, { chat: { id, type: 'supergroup' }, ...more }) });

  say(-1001, '@ant_bot m-topic', { message_thread_id: 55, is_topic_message: true });
  expect((await sees('re:m-topic')).raw.message_thread_id).toBe(55);
  const quoted = platform.messageOf(2, 'The printer is on fire');
  say(-1001, 'Look, @Ant_Bot m-general', { message_thread_id: 900, reply_to_message: quoted });
  expect((await sees('re:m-general')).raw).not.toHaveProperty('message_thread_id');
  expect(turnsOn('m-general')[0].lastUserText).toContain('User2: The printer is on fire');

  const asked = model.requests.length;
  say(-1002, 'chatter for @ant_botany');
  say(-1002, '/new@other_bot');
  say(-1002, '@ant_bot from a bot', { from: { ...BOT, id: 7 } });
  say(-1002, 'm-reply', { reply_to_message: { ...quoted, from: BOT } });
  await sees('re:m-reply');
  expect(model.requests).toHaveLength(asked + 1);

  await site.act('add_group_chat', { jid: 'tg:-5', folder: 'acme/ops' });
  await site.act('add_group_chat', { jid: 'tg:-6', folder: 'acme/sales' });
  say(-5, undefined, { migrate_to_chat_id: -1005 });
  say(-1005, undefined, { migrate_from_chat_id: -5 });
  platform.migrated.set(-6, -1006);
  say(-6, '@ant_bot m-moving');
  expect((await sees('re:m-moving')).to).toBe('-1006');
  expect(await site.act('explain_route', { jid: 'telegram:-1005' })).toMatchObject({ target: 'acme/ops' });
  expect(await site.act('explain_route', { jid: 'telegram:-1006' })).toMatchObject({ target: 'acme/sales' });
  await refusesAddress('telegram:-01005');
}

/** A failed call, whose error holds its URL, shows the token nowhere. */
async function hidesItsToken({ site, status, connect, undelivered, model }, platform) {
  const [usual] = platform.server.listeners('request');
  platform.server.removeAllListeners('request').on('request', (request, response) => {
    if (!request.url.endsWith('/sendMessage')) return usual(request, response);
    response.writeHead(400).end(JSON.stringify({ ok: false, error_code: 400, description: `Bad: ${request.url}` }));
  });
  await site.act('send', { chat: platform.person(1), text: 'Into the void' });
  await expect
    .poll(() => undelivered('dead'))
    .toContainEqual(expect.objectContaining({ error: expect.stringMatching(/Bad: \/bot.*\/sendMessage/) }));
  platform.server.close().closeAllConnections();
  await expect.poll(status).toMatchObject({ state: 'down', detail: expect.stringContaining('could not be reached') });
  const refusal = await connect().catch((error) => error.message);
  expect(refusal).toContain('/getMe');
  const shown = await site.cli(['status', site.name]);
  expect(shown.stdout).toContain('could not be reached');
  const asked = await site.say((await site.link('main')).replace(PUBLIC_URL, site.url), 'm-diagnose');
  const { toolResults } = model.requests.at(-1);
  expect(toolResults.join()).toMatch(/could not be reached.*Bad: \/bot/s);
  // The store holds the audit log's payloads encrypted, so only an export shows them.
  const payloads = [];
  for (const world of ['main', 'acme']) {
    await site.act('export_audit', { world, directory: `${site.scratch}/${world}` });
    payloads.push(readFileSync(`${site.scratch}/${world}/payloads.jsonl`, 'utf8'));
  }
  expect(payloads.join()).toContain('/getMe');
  const everything = [refusal, shown, site.logs(), storedText(site), asked, toolResults, payloads, platform.sent];
  expect(JSON.stringify([everything, await site.act('list_outbox')])).not.toContain('made-up-telegram-token');
}

/** A voice note is transcribed, but a stranger's is not; a draft that ends in silence is taken back. */
async function hearsAndRetracts({ site, sees, withText, steps }, platform) {
  const heard = [];
  const speech = await serve(newWorld(), ({ params }) => heard.push(params.file.bytes) && { text: 'Say m-spoken' });
  const thinking = latch();
  const aloud = { text: 'Let me see whether this concerns me at all.', tool: 'find_tools', input: { query: 'x' } };
  steps['m-silent'] = ({ toolResults }) => (toolResults.length ? '' : { ...aloud, pause: thinking.promise });
  await site.act('set_model', { name: 'speech', url: `${speech.url}/v1`, id: 'whisper-1', purpose: 'transcription' });

  platform.files.set('note', Buffer.from('OggS\0\x02 not much of a recording'));
  for (const user of [2, 1])
    platform.offer({ message: platform.messageOf(user, undefined, { voice: { file_id: 'note' } }) });
  await sees('re:m-spoken');
  expect(heard).toEqual([platform.files.get('note')]);

  platform.offer({ message: platform.messageOf(1, '@ant_bot m-silent', { chat: { id: -1, type: 'group' } }) });
  await sees('Let me see');
  thinking.release();
  await expect.poll(() => withText('Let me see')).toEqual([]);
}

async function refusesAForgedWebhook({ connect, untilUp, sees, turnsOn }, platform) {
  platform.settings.mode = 'webhook';
  await connect();
  await untilUp();
  expect(await platform.forge(1, 'm-forged')).toEqual([403, 403]);
  platform.say(1, 'm-genuine');
  await sees('re:m-genuine');
  expect(turnsOn('m-forged')).toEqual([]);
  platform.settings.mode = 'polling';
  await connect();
  await untilUp();
}

test('Telegram works in groups, hears voice notes, refuses a forged webhook and hides its token', async () => {
  const platform = await telegram();
  const host = await startHost();
  host.stepsOf.set('main', {
    'm-diagnose': ['list_channels', 'list_outbox', 'list_errors', 'status'].map((tool) => ({ tool, input: {} })),
  });
  const instance = await connected(platform, { host });
  await worksInGroups(instance, platform);
  await hearsAndRetracts(instance, platform);
  await refusesAForgedWebhook(instance, platform);
  await hidesItsToken({ ...instance, model: host.model }, platform);
});

import { createHmac } from 'node:crypto';
import { WebSocketServer } from 'ws';
import { faultFor, newWorld, PUBLIC_URL, serve, viaProxy } from './emulator.ts';
import { checkSlack } from './specs.ts';

const SECRETS = {
  SLACK_BOT_TOKEN: 'xoxb-made-up-bot-token',
  SLACK_APP_TOKEN: 'xapp-made-up-app-token',
  SLACK_SIGNING_SECRET: 'made-up-signing-secret',
};

export async function slack(mode = 'socket') {
  const world = { ...newWorld(), acknowledged: [], history: [] };
  const files = new Map();
  const envelopes = new Map();
  let last = 0;
  const nextTs = () => {
    last = Math.max(last + 1, Date.now() * 1000 + 1000);
    return `${Math.floor(last / 1e6)}.${String(last % 1e6).padStart(6, '0')}`;
  };
  const inChannel = (channel) => world.history.filter((message) => message.channel === channel);
  const after =
    (oldest = 0) =>
    ({ ts }) =>
      Number(ts) > Number(oldest);

  function post({ channel, ts, text, blocks, ...raw }) {
    const fault = faultFor(world, text);
    if (fault === 'refuse') return { ok: false, error: 'channel_not_found' };
    if (fault === 'limit') return new Response('', { status: 429, headers: { 'retry-after': '1' } });
    if (text.length > 4000) throw new Error('msg_too_long');
    if (/<[!@]/.test(text) || raw.link_names || raw.parse !== 'none') throw new Error('it would ping someone');
    const previews = ts ? text.includes('://') : raw.unfurl_links !== 'false' || raw.unfurl_media !== 'false';
    if (previews) throw new Error('links would be previewed');
    const buttons = blocks && JSON.parse(blocks)[1].elements.map(({ value }) => value);
    const visible = text.replaceAll('&lt;', '<').replaceAll('&gt;', '>').replaceAll('&amp;', '&');
    const old = world.sent.find(({ id }) => id === ts);
    if (old) return { ts: Object.assign(old, { text: visible, buttons, edits: [...old.edits, visible] }).id };
    const id = nextTs();
    world.sent.push({ id, to: channel, text: visible, raw, buttons, edits: [] });
    publish({ channel, ts: id, user: 'UBOT', bot_id: 'BBOT', text, thread_ts: raw.thread_ts });
    return { ts: id };
  }

  const methods = {
    'auth.test': () => ({ team: 'Corp', user: 'ant', team_id: 'T1', user_id: 'UBOT', bot_id: 'BBOT' }),
    'apps.connections.open': () => ({ url: url.replace('http', 'ws') }),
    'users.info': ({ user }) => ({ user: { id: user, real_name: `Name of ${user}` } }),
    'users.conversations': () => ({
      channels: [...new Set(world.history.map(({ channel }) => channel))].map((id) => ({ id })),
    }),
    'conversations.history'({ channel, oldest }) {
      const latestReply = ({ ts }) => inChannel(channel).findLast(({ thread_ts }) => thread_ts === ts)?.ts;
      const roots = inChannel(channel)
        .filter(({ thread_ts }) => !thread_ts)
        .filter(after(oldest));
      return { messages: roots.map((root) => ({ ...root, latest_reply: latestReply(root) })).reverse() };
    },
    'conversations.replies': ({ channel, ts, oldest }) => ({
      messages: inChannel(channel).filter((one) => one.ts === ts || (one.thread_ts === ts && after(oldest)(one))),
    }),
    'chat.postMessage': post,
    'chat.update': post,
    'chat.delete'({ ts }) {
      world.sent = world.sent.filter(({ id }) => id !== ts);
    },
    'reactions.add': ({ name }) => void world.reactions.push(name === '+1' ? '👍' : name),
    'assistant.threads.setStatus': ({ channel_id }) => void world.typing.push(channel_id),
    'files.getUploadURLExternal': ({ filename }) => ({ file_id: filename, upload_url: `${url}/upload/${filename}` }),
    'files.completeUploadExternal'({ files: listed, channel_id, ...raw }) {
      const [{ id }] = JSON.parse(listed);
      world.sent.push({ id, to: channel_id, text: '', raw, file: { name: id, bytes: files.get(id) } });
    },
  };

  const { url, server } = await serve(world, ({ path, headers, params, bytes }) => {
    const [, kind, name] = path.split('/');
    if (kind === 'upload') return files.set(name, bytes) && {};
    const token = name === 'apps.connections.open' ? SECRETS.SLACK_APP_TOKEN : SECRETS.SLACK_BOT_TOKEN;
    if (world.revoked || headers.authorization !== `Bearer ${token}`) return { ok: false, error: 'invalid_auth' };
    if (kind === 'files') return files.get(name);
    checkSlack(name, params);
    const result = methods[name](params);
    return result instanceof Response ? result : { ok: true, ...result };
  });
  const sockets = new WebSocketServer({ server }).on('connection', (socket) => {
    socket
      .on('error', () => undefined)
      .on('message', (data) => world.acknowledged.push(envelopes.get(JSON.parse(data).envelope_id)));
    socket.send('{"type":"hello"}');
  });

  function signed(body, { time = Math.floor(Date.now() / 1000), secret = SECRETS.SLACK_SIGNING_SECRET } = {}) {
    const signature = `v0=${createHmac('sha256', secret).update(`v0:${time}:${body}`).digest('hex')}`;
    const type = body.startsWith('payload=') ? 'application/x-www-form-urlencoded' : 'application/json';
    return { 'x-slack-request-timestamp': String(time), 'x-slack-signature': signature, 'content-type': type };
  }
  const callWebhook = (body, headers = signed(body)) => viaProxy(world, `${PUBLIC_URL}/channels/slack`, headers, body);
  const callbackOf = (event) => ({ type: 'event_callback', team_id: 'T1', event_id: `Ev${nextTs()}`, event });

  /** Unlike Slack it never tries again, which is how a long absence looks. */
  function deliver(payload) {
    const json = JSON.stringify(payload);
    if (mode === 'events') return void callWebhook(payload.event ? json : `payload=${encodeURIComponent(json)}`);
    const envelope = { type: payload.event ? 'events_api' : 'interactive', envelope_id: nextTs(), payload };
    envelopes.set(envelope.envelope_id, payload.event?.text);
    [...sockets.clients].at(-1)?.send(JSON.stringify(envelope));
  }
  const offer = (event) => deliver(callbackOf({ event_ts: nextTs(), ...event }));

  function publish(content) {
    const message = { type: 'message', ts: nextTs(), ...content };
    world.history.push(message);
    offer(message);
    return message;
  }

  const { SLACK_APP_TOKEN, SLACK_SIGNING_SECRET, SLACK_BOT_TOKEN } = SECRETS;
  return Object.assign(world, {
    channel: 'slack',
    settings: { api_url: `${url}/api`, mode },
    secrets: { SLACK_BOT_TOKEN, ...(mode === 'socket' ? { SLACK_APP_TOKEN } : { SLACK_SIGNING_SECRET }) },
    can: ['files', 'buttons', 'edit', 'react'],
    sockets,
    signed,
    offer,
    publish,
    person: (user) => `slack:T1/user/U${user}`,
    addressOf: (user) => `D${user}`,
    say(user, text, file) {
      if (file) files.set(file.name, file.bytes);
      const shared = file && {
        name: file.name,
        mimetype: file.mediaType,
        url_private_download: `${url}/files/${file.name}`,
      };
      const channel = `D${user}`;
      const message = publish({
        channel,
        user: `U${user}`,
        text,
        ...(file && { subtype: 'file_share', files: [shared] }),
      });
      return {
        again: () => offer(message),
        edit(text) {
          const changed = { ...message, text, edited: { ts: nextTs() } };
          offer({ type: 'message', subtype: 'message_changed', channel, message: changed, previous_message: message });
        },
        react: () => offer({ type: 'reaction_added', user: message.user, reaction: '+1', item: message }),
      };
    },
    press(user, value) {
      const where = { user: { id: `U${user}` }, channel: { id: `D${user}` }, message: { ts: nextTs() } };
      deliver({ type: 'block_actions', ...where, actions: [{ value, action_ts: nextTs() }] });
    },
    forge:
      mode === 'events' &&
      ((user, text) => {
        const event = { type: 'message', channel: `D${user}`, user: `U${user}`, text, ts: nextTs() };
        const body = JSON.stringify(callbackOf(event));
        const wrong = [signed(body, { secret: 'a-guess' }), signed(body, { time: 1_700_000_000 }), signed('{}'), {}];
        return Promise.all(wrong.map((headers) => callWebhook(body, headers)));
      }),
  });
}

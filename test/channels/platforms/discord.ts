import { WebSocketServer } from 'ws';
import { faultFor, newWorld, serve } from './emulator.ts';
import { checkDiscord } from './specs.ts';

const TOKEN = 'made-up.discord.bot-token';
export const BOT = { id: '42', username: 'ant', bot: true };
export const userOf = (user) => ({ id: String(100 + user), username: `user${user}` });
const OP = { dispatch: 0, heartbeat: 1, identify: 2, resume: 6, invalidSession: 9, hello: 10, ack: 11 };
const SUPPRESS_EMBEDS = 4;

export async function discord() {
  const world = { ...newWorld(), history: [], logins: [] };
  const channels = new Map([['20', { id: '20', type: 0, guild_id: '10' }]]);
  const files = new Map();
  let session = { id: '', events: [] };
  let last = 0n;
  const nextId = () => {
    const now = BigInt(Date.now() + 1 - 1_420_070_400_000) << 22n;
    last = now > last ? now : last + 1n;
    return String(last);
  };
  const inChannel = (id) => world.history.filter(({ channel_id }) => channel_id === id);
  const listed = (type) =>
    [...channels.values()]
      .filter((channel) => channel.type === type)
      .map((channel) => ({ ...channel, last_message_id: inChannel(channel.id).at(-1)?.id }));
  const refusal = (status, code, message) => Response.json({ code, message }, { status });

  function post({ content, components, file, ...raw }, channel, messageId) {
    const fault = faultFor(world, content);
    if (fault === 'refuse') return refusal(403, 50013, 'Missing Permissions');
    if (fault === 'limit') return Response.json({ retry_after: 1 }, { status: 429, headers: { 'retry-after': '1' } });
    if (content.length > 2000) throw new Error('content is too long');
    if (raw.allowed_mentions?.parse?.length !== 0) throw new Error('it would ping someone');
    if (!(raw.flags & SUPPRESS_EMBEDS)) throw new Error('links would be previewed');
    const text = content.replace(/\\(.)/g, '$1');
    const buttons = components?.flatMap((row) => row.components.map(({ custom_id }) => custom_id));
    const old = world.sent.find(({ id }) => id === messageId);
    if (old) return { id: Object.assign(old, { text, buttons, edits: [...old.edits, text] }).id };
    const repeat = raw.enforce_nonce && world.sent.find((earlier) => earlier.raw.nonce === raw.nonce);
    if (repeat) return { id: repeat.id };
    const { id } = publish({ channel_id: channel, author: BOT, content });
    world.sent.push({ id, to: channel, text, raw, buttons, file, edits: [] });
    return world.afterSend?.() ?? { id };
  }

  const routes = {
    'GET /users/@me': () => BOT,
    'GET /users/@me/guilds': () => [{ id: '10' }],
    'GET /gateway/bot': () => ({
      url: url.replace('http', 'ws'),
      shards: 1,
      session_start_limit: { total: 1000, remaining: 1000, reset_after: 0, max_concurrency: 1 },
    }),
    'GET /guilds/#/roles': () => [{ id: '77', tags: { bot_id: BOT.id } }],
    'GET /guilds/#/channels': () => listed(0),
    'GET /guilds/#/threads/active': () => ({ threads: listed(11) }),
    'GET /channels/#': (_, id) => channels.get(id) ?? { id, type: 1 },
    'GET /channels/#/messages': ({ after = 0, before = 2n ** 64n }, id) =>
      inChannel(id)
        .filter((one) => BigInt(one.id) > BigInt(after) && BigInt(one.id) < BigInt(before))
        .reverse(),
    'GET /channels/#/messages/#': (_, channel, id) =>
      inChannel(channel).find((one) => one.id === id) ?? refusal(404, 10008, 'Unknown Message'),
    'POST /channels/#/messages': post,
    'PATCH /channels/#/messages/#': post,
    'DELETE /channels/#/messages/#'(_, __, messageId) {
      world.sent = world.sent.filter(({ id }) => id !== messageId);
    },
    'POST /channels/#/typing': (_, id) => void world.typing.push(id),
    'PUT /channels/#/messages/#/reactions/👍/@me': () => void world.reactions.push('👍'),
    'POST /interactions/#/token/callback': () => undefined,
  };

  const { url, server } = await serve(world, async ({ method, path, headers, params }) => {
    if (path.startsWith('/files/')) return files.get(path.slice(7));
    const route = path.replace('/api/v10', '');
    const authorised = headers.authorization === `Bot ${TOKEN}` || route.startsWith('/interactions');
    if (world.revoked || !authorised) return refusal(401, 0, '401: Unauthorized');
    const body = params.payload_json ? JSON.parse(params.payload_json) : params;
    checkDiscord(method, route, body);
    const handler = routes[`${method} ${route.replace(/\d+/g, '#')}`];
    const result = await handler({ ...body, file: params['files[0]'] }, ...(route.match(/\d+/g) ?? []));
    return result ?? new Response(null, { status: 204 });
  });

  const sockets = new WebSocketServer({ server }).on('connection', (socket) => {
    const reply = (frame) => socket.send(JSON.stringify(frame));
    reply({ op: OP.hello, d: { heartbeat_interval: 40_000 } });
    socket
      .on('error', () => undefined)
      .on('message', (data) => {
        const { op, d } = JSON.parse(data);
        if (op === OP.heartbeat) return reply({ op: OP.ack });
        if (world.revoked || d.token !== TOKEN) return socket.close(4004);
        if (op === OP.resume && d.session_id !== session.id) return reply({ op: OP.invalidSession, d: false });
        world.logins.push(op === OP.resume ? 'resume' : 'identify');
        if (op === OP.identify) session = { id: nextId(), events: [] };
        session.socket = socket;
        for (const event of session.events.slice(d.seq)) reply(event);
        if (op === OP.resume) return offer('RESUMED', {});
        offer('READY', { session_id: session.id, resume_gateway_url: url.replace('http', 'ws'), user: BOT });
      });
  });

  function offer(t, d) {
    const event = { op: OP.dispatch, s: session.events.length + 1, t, d };
    session.events.push(t === 'RESUMED' ? { ...event, t: 'TYPING_START' } : event);
    session.socket?.send(JSON.stringify(event), () => undefined);
  }

  function publish(content) {
    const message = { id: nextId(), type: 0, mentions: [], mention_roles: [], embeds: [], attachments: [], ...content };
    world.history.push(message);
    offer('MESSAGE_CREATE', message);
    return message;
  }

  return Object.assign(world, {
    channel: 'discord',
    settings: { api_url: `${url}/api` },
    secrets: { DISCORD_BOT_TOKEN: TOKEN },
    can: ['files', 'buttons', 'edit', 'react', 'typing'],
    channels,
    sockets,
    publish,
    forgetSession() {
      session = { id: '', events: [] };
    },
    person: (user) => `discord:user/${100 + user}`,
    addressOf: (user) => String(900 + user),
    say(user, content, file) {
      if (file) files.set(file.name, file.bytes);
      const attachments = file
        ? [{ filename: file.name, content_type: file.mediaType, url: `${url}/files/${file.name}` }]
        : [];
      const message = publish({ channel_id: String(900 + user), author: userOf(user), content, attachments });
      const { id: message_id, channel_id, author } = message;
      return {
        again: () => offer('MESSAGE_CREATE', message),
        edit: (content) => offer('MESSAGE_UPDATE', { ...message, content, edited_timestamp: new Date().toISOString() }),
        react: () =>
          offer('MESSAGE_REACTION_ADD', { user_id: author.id, channel_id, message_id, emoji: { name: '👍' } }),
      };
    },
    press(user, custom_id) {
      const where = { channel: { id: String(900 + user) }, user: userOf(user) };
      offer('INTERACTION_CREATE', { id: nextId(), token: 'token', type: 3, ...where, data: { custom_id } });
    },
  });
}

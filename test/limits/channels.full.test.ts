// What chat platforms and their adapters bring in, and what is sent to them.
import { expect, onTestFinished } from 'vitest';
import { discord, userOf } from '../channels/platforms/discord.ts';
import { email } from '../channels/platforms/email.ts';
import { slack } from '../channels/platforms/slack.ts';
import { twilio } from '../channels/platforms/twilio.ts';
import { wire } from '../support/wire.ts';
import { filler, fillerIn, MIB, serve, times, useRig } from './rig.ts';

const { rig, probe } = useRig();
const PATIENTLY = { timeout: 120_000 };
const sees = (words: string) => expect.poll(() => rig.seen.at(-1)?.lastUserText, PATIENTLY).toContain(words);
const shown = (): string => rig.seen.at(-1).lastUserText;
const stateOf = async (name: string) => (await rig.site.act('list_channels')).find(({ channel }) => channel === name);

async function route(channel: string, isPublic = true): Promise<void> {
  const before = rig.site.read('routes.toml');
  onTestFinished(() => rig.site.write('routes.toml', before));
  await rig.site.act('add_route', { match: `platform=${channel}`, target: rig.folder, public: isPublic });
}

/** Its keys start anew, so each probe names rooms of its own. */
async function wired({ isPublic = true, settings = '' } = {}) {
  const platform = await wire();
  rig.settings(platform.settings + settings);
  await route('wire', isPublic);
  return platform;
}

async function connected(platform, settings = {}) {
  const { channel } = platform;
  const secrets = Object.values(platform.secrets).join('\n');
  await rig.act('connect_channel', { channel, settings: { ...platform.settings, ...settings }, secrets });
  onTestFinished(async () => void (await rig.site.act('remove_channel', { channel })));
  await route(channel);
  await expect.poll(() => stateOf(channel), PATIENTLY).toMatchObject({ state: 'up' });
  return platform;
}

function adapter(script: string): void {
  rig.settings(`[channels.gush]\ncommand = ${JSON.stringify([process.execPath, '-e', script])}`);
}

probe('Messages of one sender on a channel', async ([perMinute]) => {
  const platform = await wired();
  await rig.act('pause');
  const started = Date.now();
  for (let count = 0; count < 3 * perMinute; count++) await platform.write('flood', 'loud', `word${count}`);
  const refilled = (perMinute * (Date.now() - started)) / 60_000;
  const { entries } = await rig.act('tail_audit', { kind: 'event', limit: 1000 });
  expect(entries.length).toBeGreaterThanOrEqual(perMinute);
  expect(entries.length).toBeLessThanOrEqual(Math.min(perMinute + refilled, 3 * perMinute - 1));
  await expect.poll(() => platform.texts('flood')).toEqual([expect.stringContaining('Too many messages')]);
  expect(await rig.attempt('find_messages', { query: `word${3 * perMinute - 2}` })).toContain('flood');
  await rig.act('resume');
  await platform.write('calm', 'quiet', 'hello');
  await expect.poll(() => platform.texts('calm')).toEqual(['ok']);
});

probe("One person's tries", async ([perMinute]) => {
  const platform = await wired({ isPublic: false });
  const started = Date.now();
  for (let count = 0; count < 20 * perMinute; count++) await platform.write('guess', 'guesser', `/join code${count}`);
  await platform.write('guess', 'another', `${(await rig.act('issue_invitation')).command}`);
  await expect.poll(() => platform.texts('guess').at(-1)).toContain('Welcome');
  const answered = platform.texts('guess').length - 1;
  expect(answered).toBeGreaterThanOrEqual(perMinute);
  expect(answered).toBeLessThanOrEqual(perMinute * (1 + (Date.now() - started) / 60_000));
});

probe('Strangers announced', async ([most]) => {
  const platform = await wired({ isPublic: false });
  await rig.act('grant_role', { person: 'wire:boss', role: 'owner' });
  await platform.write('boss', 'boss', 'hello');
  for (let count = 0; count < 5 * most; count++) await platform.write(`s${count}`, `s${count}`, 'Let me in');
  await rig.site.act('send', { chat: 'wire:boss', text: 'The end' });
  await expect.poll(() => platform.texts('boss')).toContain('The end');
  expect(platform.texts('boss').filter((text) => text.includes('has not been admitted'))).toHaveLength(most);
});

probe(
  'Mails from one address',
  async ([replies, mails]) => {
    const platform = await connected(await email());
    const text = 'Hello';
    for (let count = 0; count < mails + 10; count++)
      await platform.receive({ from: 'a@mail.example', subject: `${count}`, text });
    await platform.receive({ from: 'b@mail.example', subject: 'First', text });
    const to = (address: string) => platform.sent.filter((mail) => mail.to === address);
    await expect.poll(() => [to('a@mail.example').length, to('b@mail.example').length], PATIENTLY).toEqual([mails, 1]);
    await rig.act('pause');
    const reply = { from: 'b@mail.example', subject: 'Re: First', inReplyTo: to('b@mail.example')[0].id, text };
    for (let count = 0; count < replies + 10; count++) await platform.receive(reply);
    await platform.receive({ from: 'c@mail.example', text });
    const woken = async () => (await rig.act('tail_audit', { kind: 'event', outcome: 'allowed', limit: 1000 })).entries;
    await expect
      .poll(async () => JSON.stringify((await woken()).slice(-1).concat((await woken())[0])), PATIENTLY)
      .toContain('c@mail');
    expect(await woken()).toHaveLength(mails + replies + 1);
  },
  { seconds: 30 },
);

probe("A message's text", async ([text, context]) => {
  const platform = await wired();
  await platform.write('long', 'ann', filler(8 * MIB), { context: '^'.repeat(8 * MIB) });
  await sees('~');
  expect(fillerIn(shown())).toBeCloseTo(text, -2);
  expect(/\^+/.exec(shown())[0].length).toBeCloseTo(context, -2);
});

probe("A message's files", async ([most, bytes]) => {
  const platform = await connected(await discord());
  const url = await serve((request, response) => response.end(Buffer.alloc(Number(request.url.slice(1)))));
  const send = (sizes: number[], content: string) => {
    const attachments = sizes.map((size, index) => ({ filename: `f${index}`, url: `${url}/${size}` }));
    platform.publish({ channel_id: '901', author: userOf(1), content, attachments });
    return sees(content);
  };
  const fates = () => [/Attached: /g, /was left out/g].map((words) => shown().match(words)?.length);
  await send(
    times(3 * most, () => 10),
    'many',
  );
  expect(fates()).toEqual([most, 2 * most]);
  await send([5 * bytes, bytes / 2, bytes / 2, 1], 'large');
  expect(fates()).toEqual([2, 2]);
});

probe('A mail, and its text', async ([bytes]) => {
  const platform = await connected(await email());
  const attachments = [{ filename: 'a.bin', content: Buffer.alloc(bytes) }];
  await platform.receive({ from: 'd@mail.example', text: 'See the file', attachments });
  await sees('over 30 MiB');
  expect(shown()).toContain('See the file');
  // The text of a message is cut much sooner, so the words that show the cut hide behind markup.
  await platform.receive({ from: 'e@mail.example', html: `<p>early</p>${'<i></i>\n'.repeat(80_000)}<p>late</p>` });
  await sees('early');
  expect(shown()).not.toMatch(/\blate\b/);
});

probe('A line from an adapter', async () => {
  adapter('for (let i = 0; i < 600; i++) process.stdout.write("a".repeat(2 ** 20)); setInterval(() => 0, 1000)');
  await expect.poll(() => rig.site.logs(), PATIENTLY).toContain('a line of over 64 MiB');
});

probe("A line of an adapter's log", async ([bytes]) => {
  adapter(`console.error("a".repeat(${200 * bytes})); console.error("A short line"); process.stdin.resume()`);
  await expect.poll(() => rig.site.logs(), PATIENTLY).toMatch(/over 1 MiB is left out.*A short line/s);
});

/** Stands before an emulator, and answers the paths for which `endless` has a page. Counts those of each name's latest reading. */
async function withEndlessPages(platform, endless: (url: URL, body: string) => [string, object] | undefined) {
  const asked: Record<string, number> = {};
  const real = new URL(platform.settings.api_url);
  const front = await serve(async (request, response) => {
    const body = Buffer.concat(await request.toArray()).toString();
    const url = new URL(request.url, real);
    const [name, page] = endless(url, body) ?? [];
    const goesOn = /cursor=more|\?more|after=1\b/.test(url.search + body);
    if (name) asked[name] = goesOn ? asked[name] + 1 : 1;
    const { authorization, 'content-type': type = '' } = request.headers;
    const options = {
      method: request.method,
      headers: { authorization, 'content-type': type },
      body: body || undefined,
    };
    const answer = page ? Response.json(page) : await fetch(url, options);
    response.writeHead(answer.status, { 'content-type': 'application/json' }).end(await answer.text());
  });
  return { asked, api_url: platform.settings.api_url.replace(real.origin, front) };
}

probe('Pages read to catch up', async ([ofSlack, ofThread, ofDiscord, ofTwilio]) => {
  const [workspace, server, line] = [await slack(), await discord(), await twilio()];
  const more = { ok: true, messages: [], response_metadata: { next_cursor: 'more' } };
  const first = await withEndlessPages(workspace, ({ pathname }) => {
    if (pathname.endsWith('users.conversations')) return ['channels', { ok: true, channels: [{ id: 'C1' }] }];
    return /conversations\.(history|replies)/.test(pathname) ? [pathname.split('.').at(-1), more] : undefined;
  });
  await connected(workspace, { api_url: first.api_url });
  await expect.poll(() => first.asked.history).toBe(ofSlack);
  workspace.publish({ channel: 'C1', user: 'U1', text: '<@UBOT> in a thread', thread_ts: '1.000001' });
  await sees('in a thread');
  expect(first.asked).toMatchObject({ history: ofSlack, replies: ofThread });

  const page = times(100, (index) => ({
    id: `${index + 1}`,
    channel_id: '20',
    type: 7,
    author: userOf(1),
    mentions: [],
  }));
  const second = await withEndlessPages(server, ({ pathname, searchParams }) => {
    if (pathname.endsWith('/guilds/10/channels')) return ['rooms', [{ id: '20', last_message_id: `${2n ** 63n}` }]];
    return searchParams.has('after') ? ['history', page] : undefined;
  });
  await connected(server, { api_url: second.api_url });
  await expect.poll(() => second.asked.history).toBe(ofDiscord);

  const third = await withEndlessPages(line, ({ pathname, search }) =>
    pathname.endsWith('/Messages.json') && search
      ? ['history', { messages: [], next_page_uri: `${pathname}?more` }]
      : undefined,
  );
  await connected(line, { api_url: third.api_url, poll_seconds: 3600 });
  await expect.poll(() => third.asked.history).toBe(ofTwilio);
  await rig.say('hello');
  expect([first, second, third].map(({ asked }) => asked.history)).toEqual([ofSlack, ofDiscord, ofTwilio]);
});

probe(
  'Direct chats on Discord',
  async ([most]) => {
    const server = await discord();
    const caughtUp = new Set<string>();
    const { api_url } = await withEndlessPages(server, ({ pathname, searchParams }) =>
      searchParams.has('after') && caughtUp.add(pathname.split('/').at(-2)) ? ['history', []] : undefined,
    );
    await connected(server, { api_url });
    await rig.act('pause');
    for (let user = 100; user < most + 150; user++) server.say(user, 'hello');
    const taken = async () => (await rig.act('tail_audit', { kind: 'event', limit: 1000 })).entries.length;
    await expect.poll(taken, { ...PATIENTLY, interval: 500 }).toBe(most + 50);
    caughtUp.clear();
    server.forgetSession();
    for (const socket of server.sockets.clients) socket.close(4000);
    await expect.poll(() => caughtUp.size, PATIENTLY).toBe(most);
    expect([...caughtUp].sort()).toEqual(times(most, (index) => server.addressOf(150 + index)));
  },
  { seconds: 30 },
);

probe('Messages that join one turn', async ([most]) => {
  const platform = await wired();
  await rig.act('pause');
  for (let count = 0; count < 2 * most + 1; count++) await platform.write('burst', 'bob', 'plum');
  await rig.act('resume');
  await expect.poll(() => platform.texts('burst')).toHaveLength(3);
  expect(rig.seen.map(({ lastUserText }) => lastUserText.match(/plum/g).length)).toEqual([most, most, 1]);
});

async function delivered(platform, room: string, answer: string): Promise<string> {
  rig.think = () => `**Start**\n\n${answer}\n\nThe end.`;
  await platform.write(`${rig.folder}-${room}`, 'ann', 'go');
  const parts = () => platform.texts(`${rig.folder}-${room}`);
  await expect.poll(() => parts().at(-1), PATIENTLY).toMatch(/The end\.$/);
  return parts().join('');
}

probe('Markdown in an answer', async ([length, levels, cells]) => {
  const platform = await wired();
  expect(await delivered(platform, 'fits', `${'> '.repeat(levels - 2)}a\n\n${'word '.repeat(length / 10)}`)).toMatch(
    /^Start/,
  );
  const past = {
    long: 'word '.repeat(length / 5),
    quotes: '> '.repeat(90_000),
    table: `${'|a'.repeat(cells / 2)}\n${'|-'.repeat(cells / 2)}\n${'a\n'.repeat(20_000)}`,
    references: `[a]: b${'c'.repeat(90_000)}\n\n${'[a] '.repeat(20_000)}`,
  };
  for (const [room, answer] of Object.entries(past))
    expect(await delivered(platform, room, answer), room).toMatch(/^\*\*Start/);
  await delivered(platform, 'slow', '*a '.repeat(60_000));
});

probe("A link's address", async ([length]) => {
  const platform = await connected(await slack());
  const [fits, past] = [length, length + 1].map((size) => 'https://a.example/'.padEnd(size, 'a'));
  rig.think = () => `[near](${fits}) and [far](${past})`;
  platform.say(7, 'go');
  await expect.poll(() => platform.sent.at(-1)?.text).toContain(`far (`);
  expect(platform.sent.at(-1).text).toContain(`<${fits}|near>`);
});

probe('A file that an ant sends', async ([bytes]) => {
  const send = (size: number) => [`truncate -s ${size} /tmp/file`, ['send_file', { path: '/tmp/file' }]];
  const [, fits, , past] = await rig.calls(...send(bytes), ...send(30 * bytes));
  expect(fits).not.toMatch(/over|fail|denied/i);
  expect(past).toContain('is over 15 MiB');
});

probe('Tries to deliver a message', async ([most]) => {
  const platform = await wired();
  let tries = 0;
  platform.refuse = () => ++tries && { failed: 'busy', retryAfterMs: 1 };
  await platform.write('refusing', 'ann', 'hello');
  const stuck = async () => (await rig.site.act('list_outbox')).find(({ chat }) => chat === 'wire:refusing');
  await expect.poll(stuck, PATIENTLY).toMatchObject({ status: 'dead', error: expect.stringContaining('busy') });
  expect(tries).toBe(most);
});

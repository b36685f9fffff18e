import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { startInstance } from '../support/instance.ts';
import { call, puppet, spoken } from '../support/puppet.ts';
import { wire } from '../support/wire.ts';

const targetOf = async (site, jid) => (await site.act('explain_route', { jid })).target;

test('the first match wins, explain says why, and edits keep comments', async () => {
  const site = await startInstance({ folders: ['corp/sales', 'corp/eng'] });
  site.write('routes.toml', '# mine\n[[route]]\nseq = 200 # late\nmatch = "platform=slack"\ntarget = "corp/eng"\n');
  await site.cli(['route', 'test', 'add', 'platform=telegram room=main', 'corp/sales', '--seq', '100']);
  await site.cli(['route', 'test', 'add', 'chat_jid=web:*', ':daemon:webd', '--seq', '300']);
  await site.cli(['route', 'test', 'add', 'chat_jid=slack:T1/*/C?', 'corp#ops', '--seq', '20']);
  await site.cli(['group', 'test', 'add', 'tg:-123456789', 'shop/desk']);
  const explain = async (jid) => JSON.parse((await site.cli(['route', 'test', 'explain', jid, '--json'])).stdout);

  expect((await explain('telegram:-123456789')).target).toBe('shop/desk');
  expect(await site.cli(['route', 'test', 'explain', 'discord:1/2', '--json'])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('"target": null'),
  });
  expect((await explain('slack:T1/channel/C1')).routes.map(({ seq, why }) => [seq, why])).toEqual([
    [0, 'chat_jid is "slack:T1/channel/C1", which is not telegram:-123456789'],
    [20, 'the first match'],
    [100, 'platform is "slack", which is not telegram'],
    [200, 'matches too, but seq 20 comes first'],
    [300, 'chat_jid is "slack:T1/channel/C1", which is not web:*'],
  ]);
  expect(
    await Promise.all(['tg:main', 'tg:mainly', 'slack:T2/channel/C1', 'web:x'].map((jid) => targetOf(site, jid))),
  ).toEqual(['corp/sales', null, 'corp/eng', ':daemon:webd']);

  expect(await site.say('corp/sales', 'hello')).toMatchObject({ status: 'done' });
  expect(await site.act('list_turns', { folder: 'corp/sales' })).toHaveLength(1);

  await site.act('add_group_chat', { jid: 'telegram:-123456789', folder: 'corp' });
  expect(await targetOf(site, 'tg:-123456789')).toBe('corp');
  await site.act('remove_route', { id: '200' });
  expect(await targetOf(site, 'slack:T2/channel/C1')).toBe(null);
  expect(site.read('routes.toml')).toMatch(/# mine[\s\S]*# late/);
  site.git('revert', '--no-edit', 'HEAD');
  expect(await targetOf(site, 'slack:T2/channel/C1')).toBe('corp/eng');
});

test('a broken routes.toml names its line, keeps the last good routes across a restart, and tells the owner', async () => {
  const site = await startInstance({ model: await puppet(), folders: ['corp'] });
  const owner = await site.link('main');
  const good = '[[route]]\nseq = 1\nmatch = "platform=slack"\ntarget = "corp"\n';
  const saved = [
    `\uFEFF${good.replaceAll('\n', '\r\n\r\n')}`,
    Buffer.from(`\uFEFF${good}`, 'utf16le'),
    '[[Route]]\nSEQ = 1\nMatch = "Platform=Slack"\nTarget = "corp"',
  ];
  for (const text of saved) {
    site.write('routes.toml', text);
    expect(await site.act('explain_route', { jid: 'slack:x' })).toSatisfy(
      ({ target, problem }) => target === 'corp' && !problem,
    );
  }
  await site.act('add_route', { match: 'platform=sms', target: 'main' });
  expect(await targetOf(site, 'sms:1')).toBe('main');

  const broken = [
    [good.replace('seq', 'sequence'), /line 2: unknown key "sequence".*seq, match, target/],
    [good.replace('platform', 'planet'), /line 3: .*unknown key "planet".*platform, room/],
    [good.replace('slack', '[a'), /line 3: .*glob.*Close it/],
    [good.replace('corp', 'nobody'), /line 4: There is no group nobody.*formicary group test create nobody/],
    [good.replace('target = "corp"\n', ''), /line 1: route.target is missing/],
    [good.replace('"corp"', '“corp”'), /line 4: not valid TOML.*curly quotes/],
    [good.replace(' "corp"', '\u00a0"corp"'), /line 4: not valid TOML.*non-breaking space/],
  ];
  for (const [text, problem] of broken) {
    site.write('routes.toml', text);
    expect(await site.act('explain_route', { jid: 'slack:x' })).toMatchObject({
      target: 'corp',
      problem: expect.stringMatching(problem),
    });
    await expect(site.act('add_route', { match: '*', target: 'main' })).rejects.toThrow(problem);
    expect(site.read('routes.toml')).toBe(text);
  }
  await expect
    .poll(async () => (await site.history(owner)).map(({ text }) => text).join('\n'))
    .toMatch(/routes.toml line 4.*last good/);
  const listed = async () => {
    const { code, stdout, stderr } = await site.cli(['route', 'test', 'list', '--json']);
    return [code, JSON.parse(stdout).length, stderr];
  };
  const warned = [0, 2, expect.stringMatching(/^formicary: routes.toml line 4.*last good.*\n$/)];
  expect(await listed()).toEqual(warned);
  expect((await site.say(owner, call('list_routes'))).text).toMatch(/^routes.toml line 4.*last good.*\n\[/);
  expect((await site.say('corp', call('list_routes'))).text).toMatch(/^routes.toml has an error.*last good.*\n\[/);
  await site.stop();
  expect(await listed()).toEqual(warned);
  await site.start();
  expect(await targetOf(site, 'sms:1')).toBe('main');
});

test("a world's routes apply only to chats that the root routed into it", async () => {
  const site = await startInstance({ model: await puppet(), folders: ['acme/sales', 'globex'] });
  await site.act('add_group_chat', { jid: 'slack:A', folder: 'acme' });
  await site.act('add_group_chat', { jid: 'slack:G', folder: 'globex' });
  await site.say('acme', call('add_route', { seq: -5, match: 'platform=slack', target: 'acme/sales' }));
  expect(await Promise.all(['slack:A', 'slack:G', 'slack:new'].map((jid) => targetOf(site, jid)))).toEqual([
    'acme/sales',
    'globex',
    null,
  ]);

  expect((await site.say('acme', call('add_route', { seq: 1, match: '*', target: 'globex' }))).text).toContain(
    'Denied: globex is outside acme',
  );
  expect(
    (await site.say('acme/sales', call('add_route', { seq: 1, match: '*', target: 'acme/sales' }))).text,
  ).toContain('Denied');
  expect(
    (await site.say('acme', `${call('list_routes')}\n${call('explain_route', { jid: 'slack:G' })}`)).text,
  ).not.toContain('globex');
  const [rootsRoute] = await site.act('list_routes').then((routes) => routes.filter(({ target }) => target === 'acme'));
  expect((await site.say('acme', call('remove_route', { id: rootsRoute.id }))).text).toContain('has no route');
});

test('targets: a topic, observing, a folder for each person, a daemon, and no route at all', async () => {
  const [model, platform] = [await puppet(), await wire()];
  const service = createServer(async (request, response) =>
    response.end(JSON.stringify({ text: `got ${(await json(request)).text}` })),
  );
  await once(service.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void service.close());
  const settings = `${platform.settings}[turns]\nburst_ms = 0\n[daemons.crm]\nurl = "http://127.0.0.1:${service.address().port}/"`;
  const site = await startInstance({
    model,
    settings,
    folders: ['corp/people'],
    env: { OBSERVE_WINDOW_MESSAGES: '2', OBSERVE_WINDOW_CHARS: '300' },
  });
  await site.act('register_group', { folder: 'corp/people/prototype', persona: 'You are a butler.' });
  const targets = { pinned: 'corp#ops', feed: 'corp#observe', 'dm-*': 'corp/people/{sender}', crm: ':daemon:crm' };
  for (const [room, target] of Object.entries(targets))
    await site.act('add_route', { match: `room=${room}`, target, public: true });

  await platform.write('pinned', 'ann', 'plum', { topic: 't1' });
  await platform.write('pinned', 'ann', 'pear', { topic: 't2' });
  await expect.poll(() => platform.sent.map(({ topic }) => topic)).toEqual(['t1', 't2']);
  expect(model.requests[1].raw).toContain('echo: plum');

  for (const text of ['first', 'second', 'third']) await platform.write('feed', 'ann', text);
  await site.say(await site.link('corp', 'member'), 'any news?');
  expect(model.requests.at(-1).raw).not.toContain('third');
  await site.say('corp', 'any news?');
  expect(model.requests.at(-1).lastUserText.match(/first|second|third/g)).toEqual(['second', 'third']);
  for (const text of ['crowded out', `${'#'.repeat(400)} cut off`]) await platform.write('feed', 'ann', text);
  await site.say('corp', 'any more?');
  expect(model.requests.at(-1).lastUserText).toMatch(/^(?!.*(crowded out|cut off)).*[^#]#{200,299}[^#]/s);
  expect(platform.texts('feed')).toEqual([]);

  await platform.write('dm-1', 'ann', 'hi');
  await platform.write('dm-2', '../Bob', 'hi');
  await expect.poll(() => [...platform.texts('dm-1'), ...platform.texts('dm-2')]).toEqual(['echo: hi', 'echo: hi']);
  const people = (await site.act('list_groups', { folder: 'corp/people' })).map(({ folder }) => folder);
  expect(people).toEqual([
    'corp/people',
    'corp/people/prototype',
    'corp/people/wire-ann',
    expect.stringMatching(/^corp\/people\/wire-bob--\w+$/),
  ]);
  expect(model.seenBy('corp/people/wire-ann')[0].system).toContain('butler');

  await platform.write('crm', 'ann', 'lead');
  await expect.poll(() => platform.texts('crm')).toEqual(['got lead']);

  await platform.write("lost'room", 'ann', 'anyone?');
  expect(await site.act('list_unrouted')).toMatchObject([
    { messages: 1, command: `formicary group test add 'wire:lost'\\''room' main` },
  ]);
  await site.act('add_group_chat', { jid: "wire:lost'room", folder: 'main' });
  expect(await site.act('list_unrouted')).toEqual([]);

  await leavesAChatThatWasRoutedAway(site, platform);
});

/** What would answer later in a chat that another ant has by then goes to the owners. */
async function leavesAChatThatWasRoutedAway(site, platform) {
  const route = (room, folder) => site.act('add_group_chat', { jid: `wire:${room}`, folder });
  const run = (task) => site.act('run_task', { folder: 'shop', task });
  await route('own', 'shop');
  await route('lent', 'corp');
  await site.act('add_route', { seq: -9, match: 'room=shared sender=wire:ann', target: 'shop' });
  await site.act('add_route', { seq: -8, match: 'room=shared', target: 'corp', public: true });
  await site.act('grant_role', { person: 'wire:ann', role: 'member', folder: 'shop' });
  const owner = await site.link('shop');
  const told = async () => (await site.history(owner)).map(({ text }) => text).join('\n');

  const every = '1d';
  await site.act('schedule_task', { folder: 'shop', task: 'lent', every, prompt: 'figures', chat: 'wire:lent' });
  await platform.write('shared', 'ann', call('schedule_task', { task: 'shared', every, prompt: 'for ann' }));
  await platform.write('shared', 'bob', 'hello');
  const asks = [
    call('schedule_task', { task: 'own', every, prompt: call('reply', { text: 'takings' }) }),
    call('request_egress', { host: 'shop.example', reason: 'stock' }),
  ];
  await platform.write('own', 'ann', asks.join('\n'));
  await expect.poll(() => platform.texts('own').join()).toContain('"task":"own"');
  await expect.poll(() => platform.texts('shared')).toHaveLength(2);
  const { url: hook } = await site.act('issue_webhook', { folder: 'shop', prompt: 'an order', chat: 'wire:own' });
  const deliver = async (key) => (await fetch(hook, { method: 'POST', headers: { 'idempotency-key': key } })).json();
  await Promise.all([run('lent'), run('shared'), deliver('a')]);
  await expect
    .poll(() => ['lent', 'shared', 'own'].map((room) => platform.texts(room).at(-1)))
    .toEqual(['echo: figures', 'echo: for ann', 'echo: an order']);

  await route('own', 'corp');
  await route('lent', 'globex');
  const sent = platform.sent.length;
  await site.act('approve', { id: (await site.act('list_approvals'))[0].id });
  await Promise.all([run('own'), run('lent')]);
  for (const [key, repeat] of [
    ['a', true],
    ['b', false],
    ['b', true],
  ])
    expect((await deliver(key)).repeat).toBe(repeat);
  for (const [room, text] of [
    ['own', 'takings'],
    ['own', 'echo: an order'],
    ['own', 'echo: Your request_egress'],
    ['lent', 'echo: figures'],
  ])
    await expect.poll(told).toMatch(new RegExp(`not sent to wire:${room}.*\\n\\n${text}`));
  expect(platform.sent.slice(sent)).toEqual([]);
}

test('in a room an ant answers when mentioned or engaged, may say nothing, and a stranger waits to be admitted', async () => {
  const [model, platform] = [await puppet(), await wire()];
  const site = await startInstance({
    model,
    settings: `${platform.settings}[turns]\nburst_ms = 0\n[routing]\nengagement_turns = 2`,
  });
  const owner = await site.link('main');
  await site.act('add_route', { match: 'platform=wire', target: 'main' });
  const inRoom = async (text, mentioned, requests, room = 'room') => {
    await platform.write(room, 'ann', text, { mentioned });
    await expect
      .poll(async () => (await site.act('status')).checks.find(({ name }) => name === 'turns').detail)
      .toBe('0 running, 0 waiting');
    expect(model.requests).toHaveLength(requests);
  };
  await inRoom('small talk', false, 0);
  await inRoom('help', true, 1);
  await inRoom('SILENCE', false, 2);
  await inRoom('and then?', false, 3);
  await inRoom('more talk', false, 3);
  await inRoom(call('like'), true, 5);
  expect(model.requests[0].lastUserText).toMatch(/guest[\s\S]*small talk/);
  await expect.poll(() => platform.texts('room')).toEqual(['echo: help', 'echo: and then?', 'Sent.']);
  expect(platform.reactions).toMatchObject([{ room: 'room', messageId: 'm6', emoji: '👍' }]);

  // An engagement goes before the table, which sends this room's other talk to another ant.
  await site.act('register_group', { folder: 'desk' });
  await site.act('add_route', { seq: -2, match: 'room=hall verb=mention', target: 'desk' });
  await site.act('add_route', { seq: -1, match: 'room=hall', target: 'main#observe' });
  for (const [text, mentioned, turns] of [
    ['before', false, 0],
    ['a question', true, 1],
    ['one more', false, 2],
    ['and another', false, 3],
    ['after', false, 3],
  ])
    await inRoom(text, mentioned, 5 + turns, 'hall');
  expect(model.seenBy('desk').map(spoken)).toEqual(['a question', 'one more', 'and another']);

  await platform.write('dm', 'eve', 'let me in');
  await platform.write('dm', 'eve', 'please');
  const notices = await site.history(owner);
  expect(notices).toMatchObject([{ text: expect.stringContaining('formicary role test grant wire:eve member main') }]);
  await site.say(owner, notices[0].buttons[0].command);
  await platform.write('dm', 'eve', 'thanks');
  await expect.poll(() => platform.texts('dm')).toEqual(['echo: thanks']);
  expect(model.requests.map(spoken)).not.toContain('let me in');
});

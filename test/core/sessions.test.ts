import { readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { startInstance } from '../support/instance.ts';
import { call, puppet, spoken } from '../support/puppet.ts';
import { wire } from '../support/wire.ts';

test('topics keep apart, /new forgets, a fork goes its own way, and transcripts are JSONL', async () => {
  const model = await puppet();
  const site = await startInstance({ model });
  const sawLast = () => model.requests.at(-1).raw;
  await site.say('main', 'plum', { topic: 'a' });
  await site.say('main', 'hello', { topic: 'b' });
  expect(sawLast()).not.toContain('plum');

  await site.say('main', call('fork_topic', { child: 'c' }), { topic: 'a' });
  expect((await site.say('main', 'quince', { topic: 'c' })).status).toBe('done');
  expect(sawLast()).toContain('plum');
  await site.say('main', 'hello', { topic: 'a' });
  expect(sawLast()).toContain('plum');
  expect(sawLast()).not.toContain('quince');

  await site.say('main', call('fork_topic', { parent: 'c', child: 'd' }), { topic: 'b' });
  await site.say('main', 'hello', { topic: 'd' });
  expect(sawLast()).toContain('quince');

  const asked = model.requests.length;
  expect((await site.say('main', '/NEW', { topic: 'a' })).text).toContain('new session');
  expect((await site.say('main', '/status', { topic: 'a' })).text).toMatch(
    /talking to main.*role is owner.*\nSession 2 has 0 messages/,
  );
  expect(model.requests).toHaveLength(asked);
  await site.say('main', 'hello', { topic: 'a' });
  expect(sawLast()).not.toContain('plum');

  const files = readdirSync(`${site.root}/groups/main/.claude/transcripts`);
  const lines = files.flatMap((file) =>
    site
      .read(`groups/main/.claude/transcripts/${file}`)
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line)),
  );
  expect(files).toHaveLength(4);
  expect(lines).toContainEqual(expect.objectContaining({ role: 'assistant', text: 'echo: plum' }));
  expect(site.git('ls-files')).not.toContain('transcripts');
});

test('/stop and the time limit end a turn, and the next one is answered', async () => {
  const model = await puppet();
  const site = await startInstance({ model, folders: ['acme/slow'] });
  const running = site.say('main', call('bash', { command: 'touch begun; sleep 600' }));
  await expect.poll(() => site.exists('groups/main/begun')).toBe(true);
  expect((await site.say('main', '/status')).text).toContain('1 running');
  await site.say('main', '/stop');
  expect(await running).toMatchObject({ status: 'failed', error: { message: 'Stopped.' } });
  expect((await site.say('main', 'hello')).text).toBe('echo: hello');

  const asked = model.requests.length;
  model.push({ tool: 'write_file', input: { path: 'half.txt', content: 'x'.repeat(200) }, fault: 'stall' });
  const halfway = site.say('main', 'write');
  await expect.poll(() => model.requests.length).toBe(asked + 1);
  await site.say('main', '/stop');
  expect((await halfway).status).toBe('failed');
  expect((await site.say('main', 'hello')).text).toBe('echo: hello');
  const { messages } = model.requests.at(-1).body;
  const [calls, results] = [
    messages.flatMap(({ tool_calls = [] }) => tool_calls),
    messages.filter(({ role }) => role === 'tool'),
  ];
  expect(calls).toMatchObject([{ function: { name: 'bash' } }]);
  expect(results).toMatchObject([{ tool_call_id: calls[0].id }]);
  expect(site.exists('groups/main/half.txt')).toBe(false);

  site.write('policy/acme.toml', 'max_seconds = 2');
  site.write('policy/acme/slow.toml', 'max_seconds = 600');
  const timedOut = await site.say('acme/slow', call('bash', { command: 'sleep 600 & sleep 600' }));
  expect(timedOut.error.message).toMatch(/timed out after 2 s.*max_seconds/);
  site.write('policy/acme.toml', '');
  expect((await site.say('acme/slow', 'hello')).text).toBe('echo: hello');
});

test('a burst is one turn, and a message that arrives mid-turn is answered once, after it', async () => {
  const [model, platform] = [await puppet(), await wire()];
  const site = await startInstance({ model, settings: `${platform.settings}[turns]\nburst_ms = 1500` });
  await site.act('add_route', { match: '*', target: 'main', public: true });
  await Promise.all(['one', 'two', 'HOLD'].map((text) => platform.write('dm', 'ann', text)));
  await expect.poll(() => model.requests.length).toBe(1);
  await platform.write('dm', 'ann', 'four');
  await platform.write('dm', 'bob', 'five');
  model.release();
  await expect.poll(() => platform.texts('dm').length).toBe(3);
  expect(model.requests.map((request) => spoken(request).split('\n').sort())).toEqual([
    ['HOLD', 'one', 'two'],
    ['four'],
    ['five'],
  ]);
});

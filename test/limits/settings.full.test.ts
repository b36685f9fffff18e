// Names, settings, and how much of each a folder may have.
import { truncateSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { filler, MIB, times, useRig } from './rig.ts';

const { rig, probe } = useRig();
/** A refusal must not repeat what it refuses. */
const short = (words: string): RegExp => new RegExp(`^Refused: .{0,400}${words}.{0,400}$`, 's');

probe('A file of settings', async ([bytes]) => {
  const { site, folder } = rig;
  await rig.act('schedule_task', { task: 'a', prompt: 'a', every: '1d' });
  const files = ['formicary.toml', 'routes.toml', `tasks/${folder}.toml`, `policy/${folder}.toml`];
  for (const file of files) {
    const before = site.read(file);
    truncateSync(join(site.root, file), 64 * bytes);
    expect(JSON.stringify(await site.act('doctor')), file).toMatch(new RegExp(`${file}.{0,20}16 MiB`));
    site.write(file, `${before}\n#`.padEnd(bytes - 100, 'a'));
    expect(await rig.say('hello')).toMatchObject({ status: 'done' });
    expect(JSON.stringify(await site.act('status')), file).not.toContain('16 MiB');
    site.write(file, before);
  }
});

probe("A folder's path", async ([levels]) => {
  const create = (count: number) => rig.attempt('register_group', { folder: rig.folder + '/a'.repeat(count - 1) });
  expect(await create(levels)).not.toMatch(/^Refused/);
  for (const count of [levels + 1, MIB]) expect(await create(count)).toMatch(short('8 levels'));
});

probe('The room of an address', async ([room, topic]) => {
  const explain = (length: number) => rig.site.act('explain_route', { jid: `slack:${'a'.repeat(length)}` });
  expect(await explain(room)).toMatchObject({ target: null });
  for (const length of [room + 1, MIB]) await expect(explain(length)).rejects.toThrow(/^.{0,400}jid.{0,400}$/i);
  expect(await rig.say('hello', filler(topic))).toMatchObject({ status: 'done' });
  for (const length of [topic + 1, MIB / 2])
    expect((await rig.say('hello', filler(length))).error.message).toContain('at most 200 characters');
});

probe("A route's match", async ([match, glob, condition, cron]) => {
  const policy = (key: string, value: unknown) => rig.attempt('set_policy', { key, value });
  const ways = [
    [
      match,
      (length) => rig.attempt('add_route', { folder: undefined, match: 'room='.padEnd(length, 'a*'), target: 'corp' }),
    ],
    [glob, (length) => policy('deny', [''.padEnd(length, 'a*')])],
    [condition, (length) => policy('ask', [{ action: 'send', when: 'text == '.padEnd(length, 'a') }])],
    [
      cron,
      (length) => rig.attempt('schedule_task', { task: 'a', prompt: 'a', cron: `${'0 0 1 1'.padEnd(length - 1)}*` }),
    ],
  ];
  for (const [limit, give] of ways) {
    expect(await give(limit)).not.toMatch(/^Refused/);
    for (const length of [limit + 1, MIB]) expect(await give(length)).toMatch(short(`${limit} characters`));
  }
});

probe('In one folder', async ([tasks, hosts, tools]) => {
  const tables = times(tasks - 1, (index) => `[task.t${index}]\nprompt = "a"\ncron = "0 0 1 1 *"\n`);
  rig.site.write(`tasks/${rig.folder}.toml`, tables.join(''));
  const schedule = (task: string) => rig.attempt('schedule_task', { task, prompt: 'a', every: '1d' });
  expect(await schedule('last')).not.toMatch(/^Refused/);
  expect(await schedule('more')).toMatch(short('100 tasks'));

  rig.policy(`[egress]\nallow = ${JSON.stringify(times(hosts - 1, (index) => `h${index}.example`))}\n`);
  expect(await rig.attempt('allow_egress', { host: 'last.example' })).not.toMatch(/^Refused/);
  expect(await rig.attempt('allow_egress', { host: 'more.example' })).toMatch(short('1000'));
  expect(await rig.attempt('allow_egress', { host: `a${' '.repeat(MIB)}b` })).toMatch(short('not a host'));

  for (let count = 1; count < tools; count++) rig.put(`tools/t${count}/v1/tool.js`, '');
  const tool = { description: 'a', source: 'function run() { return 1; }', input_schema: { type: 'object' } };
  const generate = (name: string) => rig.attempt('generate_tool', { ...tool, name, examples: [{ output: 1 }] });
  expect(await generate('last')).toContain('passed');
  expect(await generate('more')).toMatch(short('200 tools'));
});

probe(
  "A folder's secrets",
  async ([most, length]) => {
    const set = (key: string, size: number) => rig.attempt('set_secret', { key, value: key.padEnd(size, 'a') });
    for (const size of [length + 1, 8 * MIB]) expect(await set('long', size)).toMatch(short('16384'));
    for (let count = 0; count < most; count++)
      expect(await set(`k${count}`, count < 10 ? length : 40)).not.toMatch(/^Refused/);
    expect(await set('more', 10)).toMatch(short('200 secrets'));
    expect(await rig.say('hello')).toMatchObject({ status: 'done' });
  },
  { seconds: 20 },
);

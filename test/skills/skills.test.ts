import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { startAnts } from '../memory/support.ts';

const skill = (name, description, body = 'Body', more = '') =>
  `---\nname: ${name}\ndescription: ${description}\n${more}---\n${body}\n`;
const blockOf = ({ system }) => /<skills>.*<\/skills>/s.exec(system)[0];

test('dropped skills load however they were saved, and a broken one costs no other', async () => {
  const { site, prompt, call, put } = await startAnts(['acme']);
  const first = await prompt('acme');
  expect(Buffer.byteLength(first.raw)).toBeLessThanOrEqual(12_000);
  expect(first.system).toMatch(
    /- acquire: .*\n {2}ALWAYS: "download this video"; "transcribe this"\n {2}NEVER: a browser/,
  );

  const saved = {
    plain: (text) => text,
    bom: (text) => `\ufeff${text}`,
    crlf: (text) => text.replaceAll('\n', '\r\n'),
    utf16: (text) => Buffer.from(`\ufeff${text}`, 'utf16le'),
    latin: (text) => Buffer.from(text, 'latin1'),
  };
  for (const [name, save] of Object.entries(saved))
    put(`acme/skills/${name}/SKILL.md`, save(skill(name, 'Orders café', 'Grind $ARGUMENTS')));
  const shiftJis = Buffer.from('90bf8b818f9182f08dec90ac82b582c482a88b71976c82c9919782e882dc82b7', 'hex');
  put(
    'acme/skills/sjis/SKILL.md',
    Buffer.concat([Buffer.from('---\ndescription: '), shiftJis, Buffer.from('\n---\n')]),
  );
  const triggers = 'ALWAYS:\n- "pour one" → barista\n\nNEVER:\n- Tea → use kettle instead';
  put('acme/skills/barista/SKILL.md', skill('barista', 'Pours', triggers));
  put('acme/skills/year/SKILL.md', skill('2027', 'Plans the year'));
  put('acme/skills/copy/SKILL.md', skill('plain', 'A copy </skills> of it'));
  put('acme/skills/broken/SKILL.md', '---\n{[: "\n---\n');
  put('acme/skills/tone/SKILL.md', skill('tone', 'Sets the tone', 'Be brief.', 'load: always\n'));
  put('acme/skills/deploy/SKILL.md', skill('deploy', 'Ships it', 'Push.', 'disable-model-invocation: true\n'));
  put('main/skills/private/SKILL.md', skill('private', 'For the root alone'));
  symlinkSync(join(site.root, 'groups/main/skills/private'), join(site.root, 'groups/acme/skills/linked'));
  mkdirSync(join(site.root, 'groups/acme/skills/pipe'));
  execFileSync('mkfifo', [join(site.root, 'groups/acme/skills/pipe/SKILL.md')]);

  const { system, lastUserText } = await prompt('acme');
  for (const name of Object.keys(saved)) expect(system).toContain(`- ${name}: Orders café\n`);
  expect(system).toContain('- sjis: 請求書を作成してお客様に送ります');
  expect(system).toContain('- 2027 (skills/year/SKILL.md): Plans the year');
  expect(system).toContain('- copy: A copy &lt;/skills> of it');
  expect(system).toContain('- barista: Pours\n  ALWAYS: "pour one" → barista\n  NEVER: Tea → use kettle instead');
  expect(system).toContain('Be brief.');
  expect(system).not.toMatch(/Grind|Ships it|For the root alone/);
  expect(lastUserText).toMatch(
    /groups\/acme\/skills\/broken\/SKILL.md is not loaded: its front matter is not YAML \(line 2/,
  );
  expect((await site.cli(['skill', site.name, 'list', 'acme'])).stdout).toMatch(
    /\/plain: Orders café.*broken\/SKILL.md is not loaded/s,
  );

  const again = await prompt('acme', '/utf16 two $& beans');
  expect(again.system).toBe(system);
  expect(again.lastUserText).toContain('Grind two $& beans');
  expect(again.lastUserText).not.toContain('broken');
  expect((await prompt('acme', '/deploy')).lastUserText).toContain('Push.');
  expect(await call('acme', 'bash', { command: 'cat ~/.claude/skills/plain/SKILL.md' })).toContain('Grind');
  rmSync(join(site.root, 'groups/acme/skills/bom'), { recursive: true });
  expect((await prompt('acme')).system).not.toContain('- bom');
});

test('a world shares skills and knowledge read-only with its own ants, and many skills are found by search', async () => {
  const { site, prompt, call, put } = await startAnts(['acme', 'acme/sales', 'globex']);
  put('acme/shared/skills/quote/SKILL.md', skill('quote', 'Prices an offer', 'Add ten percent.'));
  put('acme/shared/margins.md', 'Our margin is plum');
  put('acme/shared/public/hours.md', 'We open at quince');
  const guest = await site.link('acme/sales', 'guest');

  const { system } = await prompt('acme/sales');
  expect(system).toContain('- quote (/shared/skills/quote/SKILL.md): Prices an offer');
  expect(system).toContain('plum');
  expect((await prompt('globex')).raw).not.toMatch(/quote \(|plum|quince/);
  expect((await prompt(guest)).system).toMatch(/^(?!.*plum).*quince/s);
  expect(await call(guest, 'recall', { query: 'plum quince' })).toBe('[/shared/public/hours.md] We open at quince');
  expect(await call(guest, 'bash', { command: 'cat /shared/*.md /shared/public/*' })).toMatch(/No such file.*quince/s);
  expect(await call('acme/sales', 'read_file', { path: '/shared/skills/quote/SKILL.md' })).toContain(
    'Add ten percent.',
  );
  expect(await call('acme/sales', 'bash', { command: 'echo x > /shared/margins.md' })).toContain('Read-only');

  for (let at = 0; at < 300; at++)
    put(`globex/skills/task-${at}/SKILL.md`, skill(`task-${at}`, `Does chore number ${at} with care`));
  put('globex/skills/zoo/SKILL.md', skill('zoo', 'Feeds the giraffes', 'Use a ladder.'));
  const crowded = await prompt('globex', 'Has anyone fed the giraffe?');
  expect(blockOf(crowded).length).toBeLessThanOrEqual(10_000);
  expect(blockOf(crowded)).toMatch(/^(?!.*zoo).*- self:.*\d+ more skills are not listed/s);
  expect(crowded.lastUserText).toContain('- zoo: Feeds the giraffes');
  put('globex/skills/zoo/SKILL.md', skill('zoo', 'Washes the elephants', 'Use a hose.'));
  expect(await call('globex', 'find_skills', { query: 'elephant' })).toBe('- zoo: Washes the elephants');
  expect(await call('globex', 'read_skill', { name: 'zoo' })).toContain('Use a hose.');
});

test('an older group migrates on its next turn, keeps its edits, and does not repeat a failure', async () => {
  const { site, prompt, call, put } = await startAnts(['acme', 'globex']);
  const current = JSON.parse(site.read('groups/acme/skills/.upstream.json'));
  const older = (path, from) => current[path].replace(from, 'An older line');
  const base = {
    'self/SKILL.md': current['self/SKILL.md'],
    'self/MIGRATION_VERSION': '0\n',
    'memory/SKILL.md': older('memory/SKILL.md', '# Memory'),
    'acquire/SKILL.md': older('acquire/SKILL.md', '# Acquire'),
    'long-work/SKILL.md': older('long-work/SKILL.md', '# Long work'),
    'retired/SKILL.md': skill('retired', 'No longer shipped'),
  };
  for (const folder of ['acme', 'globex']) {
    rmSync(join(site.root, `groups/${folder}/skills`), { recursive: true });
    for (const [path, text] of Object.entries(base)) put(`${folder}/skills/${path}`, text);
    put(`${folder}/skills/.upstream.json`, JSON.stringify(base));
  }
  put('acme/skills/memory/SKILL.md', `${base['memory/SKILL.md']}\nOur own rule.\n`.replaceAll('\n', '\r\n'));
  put('acme/skills/acquire/SKILL.md', base['acquire/SKILL.md'].replace('An older line', 'Our own line'));
  rmSync(join(site.root, 'groups/acme/skills/long-work'), { recursive: true });

  const request = await prompt('acme');
  const file = (path) => site.read(`groups/acme/skills/${path}`);
  expect(request.lastUserText).toMatch(/\/migrate ran.*Conflict: skills\/acquire\/SKILL.md/s);
  expect(request.system).toMatch(/^(?!.*- (retired|long-work)).*- writing-skills/s);
  expect(file('memory/SKILL.md')).toBe(`${current['memory/SKILL.md']}\nOur own rule.\n`);
  expect(file('acquire/SKILL.md')).toContain('Our own line');
  expect(file('acquire/SKILL.md.upstream')).toBe(current['acquire/SKILL.md']);
  expect(file('self/MIGRATION_VERSION')).toBe(current['self/MIGRATION_VERSION']);
  expect(site.git('log', '-1', '--format=%s', '--', 'groups/acme')).toContain('Migrate the built-in skills of acme');
  expect((await prompt('acme')).lastUserText).not.toContain('migrate');

  put('globex/skills/writing-skills', 'a file where a directory belongs');
  expect((await prompt('globex')).lastUserText).toContain('were not updated');
  rmSync(join(site.root, 'groups/globex/skills/writing-skills'));
  await site.stop();
  await site.start();
  expect((await prompt('globex')).lastUserText).not.toContain('migrate');
  expect((await site.say(await site.link('globex', 'member'), '/migrate')).status).toBe('failed');
  expect(existsSync(join(site.root, 'groups/globex/skills/writing-skills'))).toBe(false);
  expect((await site.say('globex', '/migrate')).text).toContain('skills/writing-skills/SKILL.md');

  const lacking = JSON.stringify({ ...current, 'writing-skills/SKILL.md': undefined });
  rmSync(join(site.root, 'groups/globex/skills/writing-skills'), { recursive: true });
  put('globex/skills/.upstream.json', lacking);
  expect(await call('acme', 'migrate_skills', { folder: 'globex' })).toContain('Denied');
  expect(await call('main', 'migrate_skills', { folder: 'globex' })).toContain('skills/writing-skills/SKILL.md');
});

// Skill packages, templates, imports and WebAssembly tools.
import { execFileSync } from 'node:child_process';
import { truncateSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { author, commitAll, skillText, writeTree } from '../packages/support.ts';
import { azModule, echoModule } from '../support/wasm.ts';
import { filler, gusher, MIB, serve, times, useRig } from './rig.ts';

const { rig, probe } = useRig();
const tree = (name: string, files: object): string => writeTree(join(rig.site.scratch, rig.folder, name), files);
const numbered = (count: number, path: (index: number) => string, content: string | Buffer = '') =>
  Object.fromEntries(times(count, (index) => [path(index), content]));

async function add(source: string): Promise<string> {
  const report = await rig.attempt('add_skill', { source });
  const accept = /"accept":"([^"]+)"/.exec(report)?.[1];
  return accept ? rig.attempt('add_skill', { source, accept }) : report;
}

function inGit(directory: string): string {
  commitAll(rig.site, directory);
  return `file://${directory}`;
}

function packed(directory: string): string {
  execFileSync('tar', ['-czf', `${directory}.tgz`, '--exclude=.git', '-C', directory, '.']);
  return `${directory}.tgz`;
}

probe(
  'A package, unpacked',
  async ([files, bytes, levels]) => {
    const deep = (count: number) => ({ [`${'a/'.repeat(count - 1)}b`]: '' });
    const fits = { ...numbered(files - 4, (index) => `${index}`), ...deep(levels), large: Buffer.alloc(bytes - 1000) };
    expect(await add(author(rig.site, 'fits@1.0.0', '', fits))).not.toMatch(/^Refused/);
    const past = {
      many: [numbered(2 * files, (index) => `${index}`), '1000 files and 16 MiB'],
      large: [{ large: Buffer.alloc(12 * bytes) }, '16 MiB'],
      deep: [deep(levels + 1), 'over 8 levels'],
    };
    for (const [name, [content, words]] of Object.entries(past)) {
      const directory = author(rig.site, `${name}@1.0.0`, '', content);
      for (const source of [directory, packed(directory), inGit(directory)])
        expect(await add(source), source).toMatch(new RegExp(`^Refused: .*${words}`));
    }
  },
  { seconds: 30 },
);

probe('Its manifest, its cases', async ([manifest, cases, script]) => {
  expect(await add(author(rig.site, 'wordy@1.0.0', '#'.repeat(manifest)))).toMatch(
    /^Refused: .*skill.toml is over 512 KiB/,
  );
  const commands = `tier = "host"\n[commands]\nmain = "wc -c"\n${'#'.repeat(manifest - 200)}`;
  expect(await add(author(rig.site, 'count@1.0.0', commands))).not.toMatch(/^Refused/);
  const run = (length: number) =>
    rig.attempt('run_skill', { name: 'count', command: 'main', input: 'a'.repeat(length) });
  expect(await run(script - 200)).toContain(String(script - 200));
  expect(await run(script)).toMatch(/^Refused: .*120 kB/);

  rig.put('skills/tried/SKILL.md', skillText('tried'));
  const evaluate = (size: number) => {
    rig.put('skills/tried/evals.toml', '[[case]]\nprompt = "a"\ncontains = "ok"\n#'.padEnd(size, '#'));
    return rig.attempt('evaluate_skill', { skill: 'tried', repeat: 1 });
  };
  expect(await evaluate(cases)).not.toMatch(/^Refused/);
  expect(await evaluate(64 * cases)).toMatch(/^Refused: .*512 KiB/);
});

probe(
  "A registry's index",
  async ([index, listing, steps]) => {
    const registry = (name: string, size: number) =>
      rig.site.act('add_skill_registry', { url: inGit(tree(name, { 'index.toml': '#'.repeat(size) })) });
    await registry('fits', index);
    await expect(registry('large', 16 * index)).rejects.toThrow('is over 4 MiB');

    // Litter is not counted as a package's files, so only the listing's own limit keeps a part from passing for the whole.
    const litter = numbered(listing / 200, (count) => `a/${'b'.repeat(200)}${count}/.DS_Store`);
    expect(await add(inGit(author(rig.site, 'littered@1.0.0', '', { ...litter, last: '' })))).toMatch(
      /^Refused: .*2 MiB/,
    );

    // Each of the 2 ** 20 choices fails only at the last dependency.
    const names = times(20, (count) => `p${count}`);
    const packages = names.flatMap((name) => ['1.0.0', '1.0.1'].map((version) => `${name}@${version}`));
    expect(2 ** names.length).toBeGreaterThan(100 * steps);
    const shelf = tree('shelf', { 'index.toml': '' });
    for (const label of packages) await rig.site.cli(['skill', 'pack', author(rig.site, label), '--registry', shelf]);
    await rig.site.act('add_skill_registry', { url: inGit(shelf) });
    const needs = (all: string[]): string => `[dependencies]\n${all.map((name) => `${name} = "*"`).join('\n')}`;
    expect(await add(author(rig.site, 'needy@1.0.0', needs([...names, 'zzz'])))).toMatch(
      /^Refused: No registry has zzz/,
    );
    expect(await add(author(rig.site, 'content@1.0.0', needs(names)))).not.toMatch(/^Refused/);
  },
  { seconds: 30 },
);

probe(
  'A template',
  async ([files, bytes]) => {
    const activate = (name: string, content: object) => {
      const usual = { 'template.toml': 'description = "A shop"', 'policy.toml': '', 'PERSONA.md': 'You sell plums.' };
      writeTree(join(rig.site.root, 'templates', name, '1.0.0'), { ...usual, ...content });
      return rig.attempt('activate_template', { template: name, folder: `${rig.folder}-${name}` });
    };
    const notes = (count: number) => numbered(count, (index) => `facts/${index}.md`);
    expect(await activate('fits', { ...notes(files - 3), 'a.md': filler(bytes) })).not.toMatch(/^Refused/);
    expect(await activate('many', notes(files))).toMatch(/^Refused: .*over 2000 files/);
    expect(await activate('large', { 'a.md': filler(64 * bytes) })).toMatch(/^Refused: .*a\.md.*up to 1 MiB/);
  },
  { seconds: 30 },
);

const imported = (source: string, from = 'openclaw') =>
  rig.attempt('import_ant', { source, from, folder: `${rig.folder}-new`, dry_run: true });

probe(
  'An import',
  async ([files, bytes]) => {
    const soul = { 'SOUL.md': 'Dry.', 'skills/a/SKILL.md': skillText('a') };
    expect(await imported(tree('fits', soul))).not.toMatch(/^Refused/);
    const many = tree('many', { ...soul, ...numbered(files, (index) => `skills/a/${index % 100}/${index}`) });
    const heavy = tree('heavy', { ...soul, ...numbered((2 * bytes) / (16 * MIB), (index) => `skills/a/${index}.bin`) });
    for (let index = 0; index < (2 * bytes) / (16 * MIB); index++)
      truncateSync(join(heavy, `skills/a/${index}.bin`), 16 * MIB);
    for (const source of [many, heavy])
      expect(await imported(source)).toMatch(/^Refused: .*over 256 MiB or 20000 files/);
  },
  { seconds: 40 },
);

probe('In an import', async ([bytes, prompt, depth, hops]) => {
  const skillAt = (levels: number, name: string) => ({
    [`skills/${'a/'.repeat(levels - 1)}${name}/SKILL.md`]: skillText(name),
  });
  const files = { 'SOUL.md': 'Dry.', 'MEMORY.md': '', 'HEARTBEAT.md': filler(prompt + 1) };
  const workspace = tree('workspace', { ...files, ...skillAt(depth, 'shallow'), ...skillAt(depth + 1, 'sunken') });
  truncateSync(join(workspace, 'MEMORY.md'), 64 * bytes);
  const { left } = await rig.site.act('import_ant', { source: workspace, folder: `${rig.folder}/claw` });
  expect(JSON.stringify(left)).toSatisfy(
    (said) => /MEMORY.md.{0,20}over 16 MiB/.test(said) && said.includes('32000 characters'),
  );
  expect(['shallow', 'sunken'].map((name) => rig.site.exists(`groups/${rig.folder}/claw/skills/${name}`))).toEqual([
    true,
    false,
  ]);

  const chain = Object.fromEntries(times(100, (index) => [`${index + 1}.md`, `Step${index + 1} @${index + 2}.md`]));
  const source = tree('project', { 'CLAUDE.md': '@1.md', ...chain });
  await rig.site.act('import_ant', { source, from: 'claude-code', folder: `${rig.folder}/code` });
  expect(rig.site.read(`groups/${rig.folder}/code/CLAUDE.md`).match(/Step\d+/g)).toHaveLength(hops);
});

const EVALUATOR = {
  name: 'evaluate',
  description: 'Evaluates its input.',
  source: 'export default async ({ code }, host) => eval(code);',
  input_schema: { type: 'object' },
  examples: [{ input: { code: '1 + 1' }, output: 2 }],
};
const evaluated = (code: string, more = {}) => rig.attempt('run_tool', { name: 'evaluate', input: { code, ...more } });

probe("A generated tool's source", async ([source, definition]) => {
  const generate = (changes: object) => rig.attempt('generate_tool', { ...EVALUATOR, ...changes });
  const described = (length: number) => ({ input_schema: { type: 'object', description: filler(length) } });
  expect(await generate({ source: EVALUATOR.source.padEnd(source), ...described(definition - 2000) })).toContain(
    'passed',
  );
  for (const changes of [
    { source: EVALUATOR.source.padEnd(source + 1, ';') },
    described(definition),
    described(40 * definition),
  ])
    expect(await generate(changes)).toMatch(/^Refused: .{0,200}200(000| kB).{0,200}$/);
});

probe('A WASM call, under', async ([megabytes, seconds, calls]) => {
  await rig.act('generate_tool', EVALUATOR);
  expect(await evaluated(`new Uint8Array(${(megabytes / 4) * MIB}).length`)).toBe(String((megabytes / 4) * MIB));
  expect(await evaluated('const all = []; for (;;) all.push(new Uint8Array(2 ** 20))')).toMatch(/^Refused: .*memory/);
  expect(await evaluated('for (;;);')).toMatch(new RegExp(`^Refused: .*time limit of ${seconds} s`));
  expect(await evaluated(`for (let i = 0; i < ${calls}; i++) host.now(); 7`)).toBe('7');
  expect(await evaluated('for (;;) host.now()')).toMatch(new RegExp(`^Refused: .*after ${calls} host calls`));
});

probe('A module;', async ([moduleBytes, textBytes, webBytes, entries]) => {
  const install = async (name: string, module: Uint8Array) =>
    add(author(rig.site, `${name}@1.0.0`, 'tier = "wasm"\nmodule = "main.wasm"', { 'main.wasm': module }));
  expect(await install('large', Buffer.concat([await echoModule()], moduleBytes + 1))).toMatch(/^Refused: .*16 Mi?B/);
  const growing = (count: number) =>
    azModule(
      `(if (i32.lt_s (table.grow $t (ref.null func) (i32.const ${count})) (i32.const 0)) (then unreachable))
      (call $string (local.get $at) (local.get $size))`,
      '(table $t 0 funcref)',
    );
  for (const [name, count] of Object.entries({ fits: entries, wide: entries + 1 }))
    await install(name, await growing(count));
  expect(await rig.attempt('run_skill', { name: 'fits', input: 'plum' })).toContain('plum');
  expect(await rig.attempt('run_skill', { name: 'wide', input: 'plum' })).toMatch(/^Refused: .*unreachable/);

  const endless = await gusher();
  const { host } = new URL(endless.url);
  rig.policy(`[egress]\nallow = ["${host}"]\n`);
  rig.hollow('facts/large.bin', 256 * textBytes);
  await rig.act('generate_tool', { ...EVALUATOR, permissions: { hosts: [host], read: ['facts'] } });
  expect(await evaluated('1', { more: filler(textBytes) })).toMatch(/^Refused: .*input .*over 4 MB/);
  expect(await evaluated(`"a".repeat(${textBytes + 1})`)).toMatch(/^Refused: .*result is over 4 MB/);
  expect(await evaluated('host.readFile("facts/large.bin")')).toMatch(/^Refused: .*4 MB/);
  expect(await evaluated(`host.httpRequest("${endless.url}")`)).toMatch(/^Refused: .*over 2 MB/);
  expect(endless.mostBytes).toBeLessThan(webBytes + 32 * MIB);
});

probe("A world's WASM calls", async ([running, waiting]) => {
  let held = [];
  const url = await serve((_, response) => (held ? held.push(response) : response.end()));
  rig.policy(`[egress]\nallow = ["${new URL(url).host}"]\n`);
  await rig.act('generate_tool', { ...EVALUATOR, permissions: { hosts: [new URL(url).host] } });
  const answers: string[] = [];
  const calls = times(2 * waiting, async () => answers.push(await evaluated(`host.httpRequest("${url}"), 7`)));
  await expect.poll(() => [held.length, answers.length]).toEqual([running, waiting - running]);
  expect(answers).toEqual(answers.map(() => expect.stringContaining('are waiting already')));
  for (const response of held) response.end();
  held = undefined;
  await Promise.all(calls);
  expect(answers.filter((answer) => answer === '7')).toHaveLength(running + waiting);
});

import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { HOST_FUNCTIONS } from '../../src/packages/wasm/protocol.ts';
import { call } from '../support/puppet.ts';
import { assemble, azModule, echoModule } from '../support/wasm.ts';
import { sharedRig } from './rig.ts';

const rig = sharedRig();
const run = (name, input = '') => call('run_skill', { name, input });

async function install(folder, name, module, permissions = '') {
  const source = join(rig.site.scratch, name);
  const manifest = `name = "${name}"\nversion = "1.0.0"\ntier = "wasm"\nmodule = "main.wasm"\n[permissions]\n${permissions}`;
  mkdirSync(source, { recursive: true });
  writeFileSync(join(source, 'SKILL.md'), `---\nname: ${name}\ndescription: A module.\n---\n`);
  writeFileSync(join(source, 'skill.toml'), manifest);
  writeFileSync(join(source, 'main.wasm'), await module);
  const report = await rig.site.act('add_skill', { folder, source });
  if (report.accept) await rig.site.act('add_skill', { folder, source, accept: report.accept });
}

test('a module uses every function of the az ABI, within its manifest', async () => {
  const { site, turn, address } = rig;
  await rig.world('abi', `[egress]\nallow = ["${address}"]`);
  site.write('groups/abi/facts/a.md', 'plum');
  const data = [];
  const text = (value) => {
    data.push(`(data (i32.const ${64 * data.length}) ${JSON.stringify(value)})`);
    return `(i32.const ${64 * data.length - 64}) (i32.const ${value.length})`;
  };
  const az = (name, ...args) => `(call $${name} ${args.map(text).join(' ')})`;
  const out = text('work/out');
  const steps = [
    `(call $status ${az('write_file', 'work/d/x', 'x')})`,
    `(call $status ${az('create_dir', 'work/d/sub')})`,
    `(call $status ${az('file_exists', 'work/d/x')})`,
    `(call $status ${az('file_exists', 'work/none')})`,
    `(call $status ${az('write_file', 'facts/a.md', 'x')})`,
    `(call $note ${az('last_error')})`,
    `(call $note ${az('read_file', 'facts/a.md')})`,
    `(call $note ${az('list_dir', 'work/d')})`,
    `(call $note ${az('now')})`,
    `(call $note ${az('http_request', `http://${address}/q`, 'GET', '', '')})`,
    `(call $note ${az('call_action', 'list_tasks', '{}')})`,
    az('log', 'all done'),
    az('read_file', 'work/out'),
  ];
  const strings = (count) => `(param ${'i32 '.repeat(2 * count)})`;
  const imports = [
    ['log', strings(1)],
    ['now last_error', '(result i64)'],
    ['read_file list_dir', `${strings(1)} (result i64)`],
    ['create_dir file_exists', `${strings(1)} (result i32)`],
    ['write_file append_file', `${strings(2)} (result i32)`],
    ['call_action', `${strings(2)} (result i64)`],
    ['http_request', `${strings(4)} (result i64)`],
  ].flatMap(([names, type]) => names.split(' ').map((name) => `(import "az" "${name}" (func $${name} ${type}))`));
  const helpers = `
    (func $note (param $s i64)
      (drop (call $append_file ${out} (i32.wrap_i64 (i64.shr_u (local.get $s) (i64.const 32))) (i32.wrap_i64 (local.get $s))))
      (drop (call $append_file ${out} ${text('\n')})))
    (func $status (param $code i32)
      (call $note (call $string (i32.add (i32.const 4001) (local.get $code)) (i32.const 1))))
    (data (i32.const 4000) "-01")`;
  const permissions = `read = ["facts"]\nwrite = ["work"]\nhosts = ["${address}"]\nactions = ["list_tasks"]`;
  await install('abi', 'all', azModule(steps.join('\n'), [...imports, helpers, ...data].join('\n')), permissions);

  const [result] = await turn('abi', run('all'));
  expect(result.trimEnd().split('\n').slice(1)).toEqual([
    ...'0001-',
    "Denied: facts/a.md is not in the tool's permissions.write.",
    'plum',
    '["sub","x"]',
    expect.stringMatching(/^\d{4}-.*Z$/),
    expect.stringMatching(/^\{"status":200,.*"body":"<b>42<\/b>"\}$/),
    '[]',
  ]);
  const log = JSON.stringify(await rig.audit('abi'));
  for (const prose of ['logged \\"all done\\"', 'read the clock', 'read facts/a.md', 'wrote work/d/x'])
    expect(log).toContain(`${prose} through the tool all`);
  const ofTheCall = await rig.audit('abi', { name: 'run_skill' });
  expect(ofTheCall.map(({ outcome }) => outcome)).toEqual(['allowed', 'done']);
});

test('a bad module is refused with the cause, and the folder stays as it was', async () => {
  const { site } = rig;
  await rig.world('strict');
  const head = site.git('rev-parse', 'HEAD');
  const importing = (what) => azModule('(i64.const 0)', `(import ${what})`);
  for (const [module, cause] of [
    ['(module)', 'not WebAssembly'],
    [(await echoModule()).subarray(0, 40), 'it is damaged'],
    ['\0asm\r\0\x01\0', 'it is a component'],
    [importing('"wasi_snapshot_preview1" "fd_write" (func)'), 'there is no WASI'],
    [importing('"az" "constructor" (func)'), 'imports az.constructor. The host has only'],
    [importing('"az" "log" (func (param i32))'), 'imports az.log as (i32). Declare it as (i32 i32)'],
    [assemble('(module (memory (export "memory") 1))'), 'does not export alloc'],
    [assemble('(module (memory (export "memory") 1) (func (export "alloc")))'), 'exports alloc as ()'],
    [assemble('(module (memory (export "memory") 1 1 shared))'), 'without threads'],
  ])
    await expect(install('strict', 'bad', module)).rejects.toThrow(cause);
  await expect(install('strict', 'bad', echoModule(), 'actions = ["bash"]')).rejects.toThrow('No tool may call bash');
  expect([site.exists('groups/strict/skills/bad'), site.git('rev-parse', 'HEAD')]).toEqual([false, head]);
});

test('a module that grows, strays or loops is stopped, while other calls and turns go on', async () => {
  const { site, turn } = rig;
  await rig.world('wild', '[tools]\nmemory_mb = 16\nseconds = 300');
  const grow = '(loop $more (br_if $more (i32.ge_s (memory.grow (i32.const 1)) (i32.const 0)))) unreachable';
  const loop = '(call $log (i32.const 0) (i32.const 0)) (loop $again (br $again)) (i64.const 0)';
  await install('wild', 'echo', echoModule());
  await install('wild', 'grows', azModule(grow));
  await install('wild', 'strays', azModule('(call $string (i32.const 65000) (i32.const 1000))'));
  await install('wild', 'loops', azModule(loop, '(import "az" "log" (func $log (param i32 i32)))'));

  const looping = site.say('wild', run('loops'), { topic: 'loop' });
  await expect.poll(async () => (await rig.audit('wild', { name: 'log_line' })).length).toBe(1);
  expect(await turn('wild', run('grows'), run('strays'), run('echo', 'é'))).toEqual([
    expect.stringContaining('It had 16 MB of memory, and the limit is 16 MB'),
    expect.stringContaining('pointed outside its memory'),
    'é',
  ]);
  await site.act('stop_turns', { folder: 'wild' });
  await looping;
  await expect.poll(async () => JSON.stringify(await rig.audit('wild'))).toContain('stopped with its turn');

  site.write('policy/wild.toml', '[tools]\nmemory_mb = 16\nseconds = 0.2');
  expect(await turn('wild', run('loops'))).toEqual([expect.stringContaining('time limit of 0.2 s')]);
});

test('the WIT file lists the functions that the host has', () => {
  const wit = readFileSync(new URL('../../wit/az-host.wit', import.meta.url), 'utf8');
  const listed = [...wit.matchAll(/^ +([\w-]+): func\((.*?)\)/gm)].map(([, name, params]) => [
    name.replaceAll('-', '_'),
    params.split(': string').length - 1,
  ]);
  expect(listed.sort()).toEqual(
    Object.entries(HOST_FUNCTIONS)
      .map(([name, { strings }]) => [name, strings])
      .sort(),
  );
});

import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import {
  chmodSync,
  chownSync,
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { basename, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { packageFile } from '../../src/core/layout.ts';
import { findProgram } from '../../src/turns/sandbox/backends/backend.ts';
import { librariesOfNode } from '../../src/turns/sandbox/backends/system.ts';
import { scriptedModel } from '../support/scripted-model.ts';
import { freePort, Site } from '../support/site.ts';
import { read, scratchDirectory, startColony, write } from './colony.ts';

const writableByAll = (root: string) =>
  execFileSync('find', [root, '!', '-type', 'l', '-perm', '-o+w'], { encoding: 'utf8' });

test('the first turn writes and commits, deep in a private directory with a long name', async () => {
  const { site, turn } = await startColony({ home: `${'long, "odd" name '.repeat(8)}/data` });
  const [, sockets] = await turn('main', ['echo first > a.md', 'ls /run/ipc']);
  expect(sockets).toBe('egress.sock\ngated.sock');
  expect(site.git('show', 'HEAD:groups/main/a.md')).toBe('first');
  expect(writableByAll(site.root)).toBe('');
});

// Run by an ordinary user, every other test here is this one.
test.runIf(process.getuid() === 0)('an ordinary user whose id is not 1000 gets the same walls', async () => {
  const bash = (command: string) => ({ tool: 'bash', input: { command } });
  const model = await scriptedModel([
    bash('echo first > a.md; ls -A child; ls -m /proc/self/fd'),
    bash('head -c 400M /dev/zero | tail -n 1 | wc -c'),
    bash(`sh -c 'for i in $(seq 100); do sleep 1 & done; echo all started'`),
    'Done.',
  ]);
  const site = new Site(await freePort());
  onTestFinished(() => site.remove());
  const app = join(site.scratch, 'app');
  const libraries = [
    'better-sqlite3/package.json',
    'better-sqlite3/lib',
    'better-sqlite3/build/Release/better_sqlite3.node',
    'bindings',
    'file-uri-to-path',
  ];
  for (const path of [
    'package.json',
    'dist',
    'skills',
    'templates',
    ...libraries.map((name) => `node_modules/${name}`),
  ]) {
    if (existsSync(packageFile(path)))
      cpSync(packageFile(path), join(app, path), { recursive: true, dereference: true });
  }
  cpSync(process.execPath, join(app, 'bin/node'));
  for (const path of librariesOfNode()) cpSync(realpathSync(path), join(app, 'lib', basename(path)));
  chownSync(site.scratch, 4321, 4321);
  const user = { uid: 4321, gid: 4321, env: site.env, cwd: site.scratch };
  const formicary = [join(app, 'dist/formicary.js')];
  const flags = ['--port', `${site.port}`, '--model-url', model.url, '--model', 'scripted', '--model-key-stdin'];
  execFileSync(join(app, 'bin/node'), [...formicary, 'create', site.name, ...flags], { ...user, input: 'made-up-key' });
  site.process = spawn(join(app, 'bin/node'), [...formicary, 'run', site.name], { ...user, stdio: 'ignore' });
  await once(site.process, 'spawn');
  await expect.poll(async () => (await fetch(`${site.url}/healthz`)).status).toBe(200);
  await site.act('register_group', { folder: 'acme/child' });
  site.write('policy/acme.toml', '[sandbox]\nmemory_mb = 128\nprocesses = 48\n');

  expect(await site.say('acme', 'go')).toMatchObject({ status: 'done' });
  const [first, memory, processes] = model.toolResults();
  expect(first).toBe('0, 1, 2, 3');
  expect(memory).toContain('memory exhausted');
  expect(processes).toMatch(/fork/i);
  expect(String(execFileSync('git', ['-C', site.root, 'show', 'HEAD:groups/acme/a.md'], user))).toBe('first\n');
  expect(await site.act('bash', { folder: 'main', command: 'node -p process.execPath' })).toBe('/opt/node/bin/node');
  // This user has no cgroup, so what Node reserves counts: in 128 MiB Node 20 starts, and Node 24 does not.
  const starts = (await site.act('bash', { folder: 'acme', command: 'node -p 6*7' })) === '42';
  expect((await site.act('check_sandbox', {})).at(-1)).toMatchObject(
    starts ? { state: 'ok' } : { state: 'failed', fix: expect.stringContaining('memory_mb') },
  );
  const tool = { folder: 'acme', name: 'answer' };
  const definition = { description: 'Answers.', input_schema: { type: 'object' }, examples: [{ output: 42 }] };
  await site.act('generate_tool', { ...tool, ...definition, source: 'function run() { return 42; }' });
  expect(await site.act('run_tool', tool)).toContain('42');
  expect(writableByAll(site.root)).toBe('');
});

test('doctor tries Node in the sandbox, and finds one that needs a library from outside it', async () => {
  const site = new Site(await freePort());
  onTestFinished(() => site.remove());
  const formicary = (node: string, command: string) =>
    spawnSync(node, [packageFile('dist/formicary.js'), command, site.name], { env: site.env, encoding: 'utf8' });
  formicary(process.execPath, 'create');
  expect(formicary(process.execPath, 'doctor').stdout).toContain(`Node ${process.version} runs in bubblewrap`);

  // A copy of this Node that asks for one library by a path, which is as long as the name that it replaces.
  const prefix = mkdtempSync('/tmp/');
  onTestFinished(() => rmSync(prefix, { recursive: true }));
  const program = readFileSync(process.execPath);
  const loaded = readFileSync('/proc/self/maps', 'utf8');
  const [path, name] = /\/\S+\/(libnode\.so\.\d+)\S*/.exec(loaded) ?? /\/\S+\/(libstdc\+\+\.so\.6)\S*/.exec(loaded);
  symlinkSync(path, `${prefix}/cc`);
  program.write(`${prefix}/cc`, program.indexOf(name));
  mkdirSync(`${prefix}/bin`);
  writeFileSync(`${prefix}/bin/node`, program, { mode: 0o755 });
  for (const path of librariesOfNode()) cpSync(realpathSync(path), join(prefix, 'lib', basename(path)));
  chmodSync(prefix, 0o755);

  const { status, stdout } = formicary(`${prefix}/bin/node`, 'doctor');
  expect(stdout).toContain('bubblewrap starts in');
  expect(stdout).toMatch(new RegExp(`Node fails in bubblewrap.*${prefix}/cc.*in place of ${prefix}/bin/node`, 's'));
  expect(status).toBe(1);
});

test('with no sandbox, bash is refused with the fix, and the file tools keep to the same walls', async () => {
  const [programs, outside] = [scratchDirectory(), scratchDirectory()];
  for (const name of ['git', 'du']) symlinkSync(findProgram(name), join(programs, name));
  const { site, turn } = await startColony({ folders: ['acme/sales'], env: { PATH: programs } });
  writeFileSync(join(outside, 'todo.md'), 'untouched');
  symlinkSync(join(outside, 'todo.md'), join(site.root, 'groups/acme/todo.md'));
  symlinkSync(outside, join(site.root, 'groups/acme/out'));
  site.write('groups/acme/sales/deal.md', 'quince');
  const search = { tool: 'search_files', input: { query: 'quince' } };
  const [refused, , own, child, linked, host, found] = await turn('acme', [
    `touch ${outside}/ran`,
    write('facts/a.md', 'Quince jam'),
    read('facts/a.md'),
    read('sales/deal.md'),
    read('todo.md'),
    read(`${outside}/todo.md`),
    search,
    write('todo.md', 'x'),
    write('out/new.md', 'x'),
    write(`${outside}/new.md`, 'x'),
  ]);
  expect(refused).toMatch(/bubblewrap is not installed.*apt-get install bubblewrap/);
  expect([own, found]).toEqual(['Quince jam', 'facts/a.md:1:Quince jam']);
  for (const hidden of [child, linked, host]) expect(hidden).toContain('No such file');
  expect(readdirSync(outside)).toEqual(['todo.md']);
  expect(readFileSync(join(outside, 'todo.md'), 'utf8')).toBe('untouched');
  expect(site.git('show', 'HEAD:groups/acme/facts/a.md')).toBe('Quince jam');
  expect(await turn('guest@acme', [search, read('facts/a.md')])).toEqual([
    'No matches.',
    expect.stringContaining('No such file'),
  ]);

  writeFileSync(
    join(programs, 'bwrap'),
    '#!/bin/sh\necho --bind-fd; echo "bwrap: No permissions to create a new namespace" >&2; exit 1\n',
  );
  chmodSync(join(programs, 'bwrap'), 0o755);
  const check = await site.cli(['sandbox', site.name, 'check']);
  expect(check).toMatchObject({ code: 1, stdout: expect.stringMatching(/No permissions.*user namespace/) });
});

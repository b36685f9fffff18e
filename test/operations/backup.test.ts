import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { expect, onTestFinished, test } from 'vitest';
import { layoutAt } from '../../src/core/layout.ts';
import { restore } from '../../src/operations/backup/restore.ts';
import { shellSite } from '../git/support.ts';
import { startInstance } from '../support/instance.ts';
import { scriptedModel } from '../support/scripted-model.ts';
import { BIN, MODEL_KEY, Site } from '../support/site.ts';

test('a backup of a running instance comes back whole on another path', async () => {
  const { site, model, run, head } = await shellSite(['acme']);
  await run(
    'acme',
    `echo plum > fruit.md; echo kept > work/$'latin\\xe9'; ln -s $'latin\\xe9' work/link; printf 'echo ran' > tool; chmod +x tool; mkfifo pipe; ln -s ../../.env key`,
  );
  const link = await site.link('acme');
  const first = await site.say(link, 'Remember the heron', { key: 'once' });
  const file = join(site.scratch, 'saved.tar');
  expect((await site.cli(['backup', site.name, file])).stdout).toContain('The master key is inside');
  expect(statSync(file).mode & 0o777).toBe(0o600);
  expect(execFileSync('tar', ['tf', file], { stdio: 'pipe' }).toString()).toContain('instance/groups/acme/fruit.md');
  const commit = await head();
  await site.stop();

  const other = new Site(site.port, { home: 'another place' });
  onTestFinished(() => other.remove());
  expect(await other.cli(['restore', other.name, file])).toMatchObject({ code: 0, stderr: '' });
  expect(other.git('rev-parse', 'HEAD')).toBe(commit);
  expect(other.git('status', '--porcelain')).toBe('');
  await other.start();
  expect((await other.say(link, 'Remember the heron', { key: 'once' })).turn_id).toBe(first.turn_id);
  await other.say(link, 'And now?');
  expect(model.requests.at(-1).raw).toContain('Remember the heron');
  expect(model.requests.at(-1).headers.authorization).toBe(`Bearer ${MODEL_KEY}`);
  const { text } = await run(
    'acme',
    'cat work/latin* work/link; ./tool; readlink key; echo more >> fruit.md && echo written',
  );
  expect(text).toContain('kept\nkept\nran\n../../.env\nwritten');
  const exported = join(other.scratch, 'audit');
  await other.cli(['audit', other.name, 'export', 'acme', exported]);
  expect((await other.cli(['audit', 'verify', exported])).code).toBe(0);
});

test('a damaged backup is refused untouched, a good one displaces nothing, and either can be encrypted', async () => {
  const site = await startInstance({ start: false, model: await scriptedModel() });
  const file = join(site.scratch, 'saved.tar');
  expect((await site.cli(['backup', site.name, join(site.root, 'web/x.tar')])).code).toBe(1);
  await site.cli(['backup', site.name, file]);
  site.write('groups/main/later.md', 'after the backup');

  const bytes = readFileSync(file);
  const flipped = (at) => bytes.map((byte, index) => (index === at ? byte ^ 1 : byte));
  const places = [0, 520, 1000, 1030, bytes.length >> 1, bytes.length - 2040, bytes.length - 1530, bytes.length - 1];
  const cut = [0, 100, bytes.length >> 1, bytes.length - 2048, bytes.length - 1].map((end) => bytes.subarray(0, end));
  for (const damaged of [...places.map(flipped), ...cut]) {
    writeFileSync(`${file}.bad`, damaged);
    const attempt = restore(layoutAt(site.root, site.name), `${file}.bad`, undefined, async () => () => undefined, []);
    await expect(attempt).rejects.toThrow('is damaged or is not a backup');
    expect(readdirSync(site.home)).toEqual([site.name]);
  }

  const previous = /now in (.+)\.$/m.exec((await site.cli(['restore', site.name, file])).stdout)?.[1];
  expect(site.exists('groups/main/later.md')).toBe(false);
  expect(existsSync(`${previous}/groups/main/later.md`)).toBe(true);

  await site.cli(['backup', site.name, file, '--passphrase-stdin', '--no-keys'], { stdin: 'made-up words\n' });
  expect(readFileSync(file, 'latin1')).not.toContain('PERSONA.md');
  expect((await site.cli(['restore', 'copy', file])).stderr).toContain('is encrypted');
  const restoreWith = (stdin) => site.cli(['restore', 'copy', file, '--passphrase-stdin'], { stdin });
  expect((await restoreWith('other words')).stderr).toContain('does not open this backup');
  expect((await restoreWith('made-up words')).stdout).toContain('The master key was not in the backup');
  expect(['.env', 'groups/main/PERSONA.md'].map((path) => existsSync(join(site.home, 'copy', path)))).toEqual([
    false,
    true,
  ]);
});

test('a backup during which the vault is rotated saves nothing', async () => {
  const site = await startInstance({ model: await scriptedModel() });
  // The backup runs git after it has copied the store, and before it reads the vault and .env.
  const rotate = `case "$*" in *" bundle "*) env -i PATH='${site.env.PATH}' FORMICARY_HOME=${site.home} ${process.execPath} ${BIN} vault ${site.name} rotate;; esac`;
  writeFileSync(join(site.scratch, 'git'), `#!/bin/sh\n${rotate}\nPATH='${site.env.PATH}' exec git "$@"\n`, {
    mode: 0o755,
  });
  const { stderr } = await site.cli(['backup', site.name, 'saved.tar'], {
    env: { PATH: `${site.scratch}:${site.env.PATH}` },
  });
  expect(stderr).toContain('keys were replaced during the backup');
  expect(existsSync(join(site.scratch, 'saved.tar'))).toBe(false);
});

test('a running instance is restored in place and answers again, also on a long path', async () => {
  const model = await scriptedModel(() => 'Noted.');
  const site = await startInstance({ model, home: 'long-'.repeat(20) });
  const link = await site.link('main');
  await site.say(link, 'The heron came first');
  const file = join(site.scratch, 'saved.tar');
  await site.cli(['backup', site.name, file]);
  await site.say(link, 'The plover came later');

  const restored = await site.cli(['restore', site.name, file]);
  expect(restored).toMatchObject({ code: 0, stdout: expect.stringContaining('It is running again') });
  expect((await site.say(link, 'And now?')).status).toBe('done');
  expect(model.requests.at(-1).raw).toContain('heron');
  expect(model.requests.at(-1).raw).not.toContain('plover');

  await site.cli(['backup', site.name, file, '--no-keys']);
  expect((await site.cli(['restore', site.name, file])).stderr).toContain('is running, and was not changed');
  expect(await site.stop()).toBe(0);
  expect(site.logs()).not.toContain('"level":"error"');
});

test('an older store is copied before it is migrated, and a newer one is refused unchanged, as is its backup', async () => {
  const site = await startInstance({ start: false, database: 'sqlite' });
  const [store, file] = [join(site.root, 'store/formicary.db'), join(site.scratch, 'newer.tar')];
  const hasPauses = (path) => {
    const database = new Database(path, { fileMustExist: true });
    const found = database.prepare("select name from sqlite_master where name = 'pauses'").get();
    database.close();
    return found !== undefined;
  };
  new Database(store).exec("drop table pauses; delete from migrations where name = 'pauses'").close();
  await site.cli(['status', site.name]);
  expect([join(site.root, 'store/before-migration/formicary.db'), store].map(hasPauses)).toEqual([false, true]);

  new Database(store).exec("insert into migrations (number, name) values (99999, 'from the future')").close();
  const before = readFileSync(store);
  expect(await site.cli(['run', site.name])).toMatchObject({ code: 1, stderr: expect.stringContaining('newer') });
  expect(readFileSync(store).equals(before)).toBe(true);
  await site.cli(['backup', site.name, file]);
  expect((await site.cli(['restore', site.name, file])).stderr).toContain('from a newer release');
  expect(readdirSync(site.home)).toEqual([site.name]);
});

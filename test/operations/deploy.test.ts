import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { findCompose } from '../../scripts/setup/compose.js';
import { startInstance } from '../support/instance.ts';

const awkward = () => startInstance({ start: false, home: 'my 100% $HOME' });
const runs = (command, ...args) => spawnSync(command, args).status === 0;

const NODE = ['--node', 'a.1', '--port', '8123', '--link', '[::1]:7700', '--workers', '4'];
const KINDS = Object.entries({ 'an instance': [], 'a node': NODE });
/** Set by .ci/run, where a checker that is missing is a failure. */
const mayLack = !process.env.FORMICARY_TEST_DEPLOY;

/** Nothing connects to the database: a unit and a Compose file are made from the files alone. */
async function printed(command: (name: string) => string[], flags: string[]) {
  const site = await awkward();
  const keyFile = join(site.scratch, 'master.key');
  await site.cli(['vault', site.name, 'rotate', '--file', keyFile]);
  // When the whole suite runs on PostgreSQL, the instance is there already.
  if (flags.length > 0 && !site.ownDatabase) {
    expect((await site.cli([...command(site.name), ...flags])).stderr).toContain('Move it to PostgreSQL first');
    site.write('store/database.url', 'postgres://formicary@127.0.0.1/shop');
  }
  return { site, keyFile, ...(await site.cli([...command(site.name), ...flags])) };
}

test.for(KINDS)('systemd accepts the unit, for %s', async ([, flags], { skip }) => {
  const { site, stdout } = await printed((name) => ['service', name, 'install', '--print'], flags);
  expect(stdout).toContain('my 100%% $HOME"');
  expect(stdout).toContain(`${['run', site.name, ...flags].map((word) => `"${word}"`).join(' ')}\n`);

  skip(mayLack && !runs('systemd-analyze', '--version'), 'systemd is not installed, so it did not check the unit.');
  const unit = join(site.scratch, 'formicary-test.service');
  writeFileSync(unit, stdout);
  const { status, stderr } = spawnSync('systemd-analyze', ['verify', unit], { encoding: 'utf8' });
  expect({ status, stderr }).toMatchObject({ status: 0, stderr: expect.not.stringContaining('formicary-test') });
});

test.for(KINDS)(
  'Compose accepts the file, which mounts the instance and its key, for %s',
  async ([, flags], { skip }) => {
    const { site, stdout, keyFile } = await printed((name) => ['compose', name], flags);
    const service = parse(stdout).services.formicary;
    expect(service.command).toEqual(['run', site.name, ...flags]);
    expect(service.volumes).toMatchObject([
      { source: site.root.replace('$', '$$$$'), read_only: false },
      { source: keyFile, read_only: true },
    ]);
    expect(service.healthcheck.test.at(-1)).toBe(`http://127.0.0.1:${flags.length > 0 ? 8123 : site.port}/healthz`);

    const [command, ...words] = findCompose() ?? [];
    skip(mayLack && !command, 'Compose 2 or later is not installed, so it did not check the file.');
    const checked = spawnSync(command, [...words, '--file', '-', 'config', '--quiet'], {
      input: stdout,
      encoding: 'utf8',
    });
    expect(checked).toMatchObject({ status: 0, stderr: '' });
  },
);

test('compose --up says so if Docker lacks its Compose plugin', async () => {
  const site = await awkward();
  writeFileSync(join(site.scratch, 'docker'), '#!/bin/sh\nexit 125\n', { mode: 0o755 });
  const { stderr } = await site.cli(['compose', site.name, '--up'], { env: { PATH: site.scratch } });
  expect(stderr).toContain('Install Docker with its Compose plugin');
});

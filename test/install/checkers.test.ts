import { spawnSync } from 'node:child_process';
import { cpSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { packageFile } from '../../src/core/layout.ts';

test.runIf(process.platform === 'linux').each([
  ['1.29.2-3', false],
  ['2.26.1-4', true],
])('where apt has Compose %s and installs nothing, the setup goes on and says what is skipped', (version, isAsked) => {
  const PATH = mkdtempSync(join(tmpdir(), 'formicary-'));
  onTestFinished(() => rmSync(PATH, { recursive: true }));
  // A copy, as this checkout may have a Compose of its own.
  cpSync(packageFile('scripts/setup'), join(PATH, 'scripts/setup'), { recursive: true });
  writeFileSync(join(PATH, 'package.json'), '{"type": "module"}');
  const tool = (name, script) => writeFileSync(join(PATH, name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  tool('sudo', '[ "$1" = -n ] || exec "$@"');
  tool('apt-get', 'echo "asked to $*"; exit 1');
  tool('apt-cache', `echo "  Candidate: ${version}"`);
  const script = "import('./scripts/setup/checkers.js').then((setup) => setup.ensureCheckers())";
  const { status, stdout } = spawnSync(process.execPath, ['-e', script], {
    cwd: PATH,
    env: { PATH },
    encoding: 'utf8',
  });
  expect(status).toBe(0);
  expect(stdout).toMatch(/asked to install .*--no-remove systemd\n/);
  expect(/asked to install .* docker-compose\n/.test(stdout)).toBe(isAsked);
  expect(stdout).toMatch(/the unit is skipped.*\n.*the Compose file is skipped/);
});

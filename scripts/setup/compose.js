// Compose 2, which checks the file that `formicary compose` prints. Debian 12 has only version 1.
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { checkout, findOnPath, run, step } from './shell.js';
import { ensureSystemPackages } from './system.js';

const PREFIX = join(checkout, 'node_modules/.cache/compose');

function isRecent([command, ...words]) {
  const { status, stdout } = spawnSync(command, [...words, 'version', '--short'], { encoding: 'utf8' });
  return status === 0 && !stdout.startsWith('1.');
}

/** The words that run it. */
export function findCompose() {
  return [['docker', 'compose'], ['docker-compose'], [join(PREFIX, 'bin/docker-compose')]].find(isRecent);
}

function aptHasIt() {
  const env = { ...process.env, LC_ALL: 'C' };
  const { stdout } = spawnSync('apt-cache', ['policy', 'docker-compose'], { encoding: 'utf8', env });
  return Number(/Candidate: (\d+)\./.exec(stdout ?? '')?.[1]) >= 2;
}

export function ensureCompose() {
  if (findCompose()) return;
  if (findOnPath('micromamba')) {
    step('Installing Compose from conda-forge');
    run(['micromamba', 'create', '--quiet', '--yes', '--prefix', PREFIX, '--channel', 'conda-forge', 'docker-compose']);
  } else if (aptHasIt()) ensureSystemPackages([{ name: 'docker-compose', found: findCompose }]);
}

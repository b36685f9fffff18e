// The outside programs that check a unit and a Compose file. Without them the tests still run, and skip that check.
import { ensureCompose, findCompose } from './compose.js';
import { SYSTEMD } from './packages.js';
import { findOnPath, step } from './shell.js';
import { ensureSystemPackages } from './system.js';

export function ensureCheckers() {
  ensureSystemPackages([SYSTEMD]);
  ensureCompose();
  const outcome = process.env.FORMICARY_TEST_DEPLOY ? 'will fail' : 'is skipped';
  if (!findOnPath('systemd-analyze')) step(`No systemd-analyze: the check of the unit ${outcome}. Install systemd.`);
  if (!findCompose()) {
    step(`No Compose 2: the check of the Compose file ${outcome}. Install Docker's Compose plugin, or micromamba.`);
  }
}

// npm start [-- [NAME] [options of `formicary create`]]
import { buildIfStale, ensureDependencies } from './dependencies.js';
import { printDirections } from './directions.js';
import { ensureInstance, formicary, ownerLink, runInstance } from './instance.js';
import { BUBBLEWRAP, GIT } from './packages.js';
import { fail, step } from './shell.js';
import { ensureSystemPackages, isMissing } from './system.js';

function proveSandbox(name) {
  const checks = formicary('sandbox', name, 'check');
  for (const { state, detail, fix } of checks) step(`Sandbox ${state}: ${detail}${fix ? `\n  Fix: ${fix}` : ''}`);
  if (checks.some((check) => check.name === 'sandbox' && check.state === 'failed'))
    step('Until that is fixed, agents can talk but run no command');
}

const given = process.argv.slice(2);
const [name, ...flags] = given[0] && !given[0].startsWith('-') ? given : ['home', ...given];

if (process.platform === 'win32') fail('Formicary runs on Linux and macOS. On Windows, run it inside WSL 2.');

const missing = ensureSystemPackages([GIT, BUBBLEWRAP]);
if (missing && isMissing(GIT)) fail(missing);
if (missing) step(missing);

await ensureDependencies(buildIfStale);

const status = await ensureInstance(name, flags);
proveSandbox(name);
const link = ownerLink(name, status);

if (status.running) {
  step(`${name} is running already`);
  printDirections(name, link);
} else {
  process.exitCode = await runInstance(name, () => printDirections(name, link));
}

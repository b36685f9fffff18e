// npm test [-- [--full] [--postgres] [arguments for vitest]]
import { ensureCheckers } from './checkers.js';
import { build, ensureDependencies } from './dependencies.js';
import { FOR_FULL_TESTS, FOR_TESTS } from './packages.js';
import { fail, run, step } from './shell.js';
import { ensureSystemPackages } from './system.js';

const given = process.argv.slice(2);
const full = given.includes('--full');
const postgres = given.includes('--postgres');

let checked;
await ensureDependencies(() => {
  const missing = ensureSystemPackages(full ? FOR_FULL_TESTS : FOR_TESTS);
  if (missing) fail(`The tests need more than this machine has. ${missing}`);
  ensureCheckers();
  build();
  step('Checking format, lint, types and the direction of imports');
  checked = run(['npm', 'run', '--silent', 'check']);
});

step('Testing');
const env = { ...process.env, NODE_ENV: 'test', ...(full && { FORMICARY_FULL_TESTS: '1' }) };
const vitest = [process.execPath, 'node_modules/vitest/vitest.mjs', 'run'];
const forVitest = given.filter((argument) => !['--full', '--postgres'].includes(argument));
let passed = run([...vitest, ...forVitest], { env: { ...env, ...(postgres && { FORMICARY_TEST_POSTGRES: '1' }) } });
if (full && !postgres) {
  step('Testing again, with every instance on PostgreSQL');
  // The slow tests are about sandboxes, installs and outside tools, or choose their own database.
  const again = { ...env, FORMICARY_FULL_TESTS: '', FORMICARY_TEST_POSTGRES: '1' };
  passed = run([...vitest, '--passWithNoTests', ...forVitest], { env: again }) && passed;
}

if (!checked) fail('`npm run check` failed. Its findings are above the test results.');
if (!passed) process.exit(1);

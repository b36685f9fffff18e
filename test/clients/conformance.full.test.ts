// The official conformance suite against a running instance. Its scenarios name the tools, resources and prompts of a
// sample server, so the instance is the gateway to one.
import { execFile } from 'node:child_process';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { startInstance } from '../support/instance.ts';
import { stdioFront } from './stdio-front.ts';
import { addShared, startUpstream } from './upstream.ts';

const SUITE = '@modelcontextprotocol/conformance@0.1.16';
const SLOW = { timeout: 400_000 };

/** For a command that is not used here, the suite imports `fs.globSync`, which Node 20 lacks. This lets it load. */
const HOOKS = `export const resolve = (name, context, next) =>
  name === 'fs' && context.parentURL.includes('/@modelcontextprotocol/conformance/')
    ? { shortCircuit: true, url: 'data:text/javascript,export * from "node:fs"; export let globSync;' }
    : next(name, context);`;

/** They need no tool, resource or prompt of the sample server's, or only skills with the right names. */
const WITHOUT_SAMPLE = [
  'completion-complete',
  'dns-rebinding-protection',
  'logging-set-level',
  'ping',
  'prompts-get-simple',
  'prompts-get-with-args',
  'prompts-list',
  'resources-list',
  'server-initialize',
  'server-sse-multiple-streams',
  'tools-list',
];

/** Gives the checks of each scenario that did not succeed. */
async function runSuite({ scratch }, url: string): Promise<Record<string, unknown[]>> {
  const [results, hooks, register] = ['results', 'hooks.mjs', 'register.cjs'].map((name) => join(scratch, name));
  writeFileSync(hooks, HOOKS);
  writeFileSync(register, `require('node:module').register(${JSON.stringify(`file://${hooks}`)});`);
  const npm = ['exec', '--yes', '--ignore-scripts', `--node-options=--import=${register}`];
  const output = await new Promise((resolve) =>
    execFile('npm', [...npm, '--', SUITE, 'server', '--url', url, '-o', results], { cwd: scratch }, (_, out, err) =>
      resolve(out + err),
    ),
  );
  expect(output).toContain('SUMMARY');
  const scenarios = readdirSync(results).map((directory) => {
    const checks = JSON.parse(readFileSync(join(results, directory, 'checks.json'), 'utf8'));
    const succeeded = checks.some(({ status }) => status === 'SUCCESS');
    const problems = succeeded
      ? checks.filter(({ status }) => !['SUCCESS', 'INFO'].includes(status))
      : ['none', checks];
    return [directory.replace(/^server-|-\d{4}-\d\d-\d\dT.*$/g, ''), problems];
  });
  expect(scenarios).toHaveLength(30);
  return Object.fromEntries(scenarios);
}

const failing = (scenarios, among) =>
  Object.entries(scenarios).filter(([name, { length }]) => length > 0 && among(name));

async function instance(role: string) {
  const site = await startInstance({ folders: ['corp'], settings: '[clients]\nmcp = true' });
  const { token } = await site.act('issue_api_token', { folder: 'corp', role });
  return { site, token };
}

test.each(['streamable HTTP', 'stdio'])('the gateway passes the MCP conformance suite over %s', SLOW, async (way) => {
  const { site, token } = await instance('member');
  const upstream = await startUpstream();
  onTestFinished(upstream.close);
  await addShared(site, { folder: 'corp', server: 'sample' }, { url: upstream.url });
  const overStdio = way === 'stdio';
  const url = overStdio
    ? await stdioFront(['mcp', 'test', 'serve', '--server', 'sample'], { ...site.env, FORMICARY_TOKEN: token })
    : `${site.url}/mcp/${token}?server=sample`;
  // That scenario is about HTTP headers, so over stdio it would test only the front.
  const applies = (name) => !overStdio || name !== 'dns-rebinding-protection';
  expect(failing(await runSuite(site, url), applies)).toEqual([]);
  // Two scenarios would take a refusal for the answer that they want.
  expect(upstream.asked).toEqual(
    expect.arrayContaining(['tools/call test_simple_text', 'tools/call test_error_handling']),
  );
  expect((await site.act('tail_audit', { folder: 'corp', outcome: 'denied' })).entries).toEqual([]);
  expect((await site.act('tail_audit', { folder: 'corp', outcome: 'failed' })).entries).toEqual([]);
});

test("Formicary's own server passes the scenarios that need no sample server", SLOW, async () => {
  const { site, token } = await instance('owner');
  for (const name of ['test_simple_prompt', 'test_prompt_with_arguments'])
    site.write(
      `groups/corp/skills/${name}/SKILL.md`,
      `---\nname: ${name}\ndescription: For the suite.\n---\nSay hello.\n`,
    );
  const scenarios = await runSuite(site, `${site.url}/mcp/${token}`);
  expect(Object.keys(scenarios)).toEqual(expect.arrayContaining(WITHOUT_SAMPLE));
  expect(failing(scenarios, (name) => WITHOUT_SAMPLE.includes(name))).toEqual([]);
  // It has no sample tool, which shows that a failure would be noticed.
  expect(failing(scenarios, (name) => /^tools-call-(image|sampling)$/.test(name))).toHaveLength(2);
});

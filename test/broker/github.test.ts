import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { startInstance } from '../support/instance.ts';
import { call, spoken } from '../support/puppet.ts';
import { scriptedModel } from '../support/scripted-model.ts';
import { filesHolding, service } from './support.ts';

const TOKEN = 'ghp_madeUpToken0123456789';
const BASIC = `Basic ${btoa(`x-access-token:${TOKEN}`)}`;

/** git's own HTTP back end behind a token, and a few routes of the REST API. */
async function github(root, logs) {
  const seen = [];
  const server = createServer(async (request, response) => {
    const { method, headers } = request;
    const { pathname, search } = new URL(request.url, 'http://github');
    const input = Buffer.concat(await request.toArray());
    seen.push({ method, url: request.url, authorization: headers.authorization, input });
    if (![BASIC, `Bearer ${TOKEN}`].includes(headers.authorization) && !pathname.includes('public'))
      return response.writeHead(401).end();
    if (pathname.endsWith('/logs')) return response.writeHead(302, { location: logs }).end();
    const issue = { number: 7, title: 'It breaks', state: 'open', user: { login: 'ada' } };
    if (headers.accept?.endsWith('.diff')) return response.end('+mended');
    const answers = {
      7: { ...issue, head: { ref: 'fix' } },
      comments: [{ body: 'Me too' }],
      runs: { workflow_runs: [{ id: 3, conclusion: 'failure' }] },
      jobs: { jobs: [{ id: 5, name: 'lint' }] },
    };
    const answer = method === 'GET' ? (answers[pathname.split('/').at(-1)] ?? [issue]) : issue;
    if (pathname.startsWith('/api/v3/')) return response.end(JSON.stringify(answer));
    const env = {
      PATH: process.env.PATH,
      GIT_PROJECT_ROOT: root,
      GIT_HTTP_EXPORT_ALL: '1',
      REMOTE_USER: 'ant',
      REQUEST_METHOD: method,
      PATH_INFO: pathname,
      QUERY_STRING: search.slice(1),
      CONTENT_TYPE: headers['content-type'],
      GIT_PROTOCOL: headers['git-protocol'],
      HTTP_CONTENT_ENCODING: headers['content-encoding'],
    };
    const output = execFileSync('git', ['http-backend'], {
      env,
      input: input.length ? input : undefined,
      maxBuffer: 2 ** 24,
    });
    const split = output.indexOf('\r\n\r\n');
    response.setHeader('content-type', /Content-Type: (.*)/.exec(output.subarray(0, split).toString())[1]);
    response.end(output.subarray(split + 4));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, seen };
}

test('git clones and pushes named repositories with no token in the sandbox, and an ant reads issues and logs', async () => {
  const push = 'git -C work/app push origin HEAD:refs/heads/';
  const model = await scriptedModel((request) => {
    if (request.toolResults.length > 0) return request.toolResults.join('\n');
    if (spoken(request).includes('was approved')) return { tool: 'bash', input: { command: `${push}approved` } };
    const [, tool, input] = /^CALL (\S+) (.*)$/m.exec(spoken(request));
    return { tool, input: JSON.parse(input) };
  });
  const site = await startInstance({ model, folders: ['acme'] });
  const storage = await service(
    (_, response) => void response.end(`${'setup\n'.repeat(9000)}\x1b[31mFAIL\x1b[0m ${TOKEN}`),
  );
  const root = join(site.scratch, 'github');
  const hub = await github(root, `${storage.url}/signed`);
  for (const name of ['app', 'other', 'public'])
    site.git('init', '-q', '--bare', '-b', 'main', join(root, `acme/${name}.git`));
  const branches = () => site.git('-C', join(root, 'acme/app.git'), 'branch', '--format=%(refname:short)');
  const use = async (tool, input) => (await site.say('acme', call(tool, input))).text;
  const bash = (command) => use('bash', { command });
  const connection = { folder: 'acme', repository: ['Acme/App'], server: hub.url };
  await site.act('connect_github', { ...connection, token: TOKEN });

  // Large enough for git to send it in chunks.
  const commit =
    'head -c 1500000 /dev/urandom >big && git add . && git -c user.name=a -c user.email=a@b.example commit -qm big';
  expect(
    await bash(`git clone ${hub.url}/acme/app work/app && cd work/app && ${commit} && env && echo cloned`),
  ).toMatch(/cloned$/);
  expect(await bash(`${push}main`)).toContain('does not have github_push');
  expect(await use('github_comment', { repository: 'acme/app', number: 7, body: 'Hi' })).toContain('does not have');
  site.write('policy/acme.toml', 'grant = ["github_*"]\n');
  expect(
    await bash(`${push}main && git clone -q git@127.0.0.1:acme/app.git /tmp/again && wc -c /tmp/again/big`),
  ).toContain('1500000');

  expect(await bash(`git clone ${hub.url}/acme/other.git /tmp/other`)).toContain('not on the egress allowlist');
  site.write(
    'policy/acme.toml',
    `grant = ["github_*"]\nask = ["github_push"]\n[egress]\nallow = ["${new URL(hub.url).host}"]\n`,
  );
  expect(await bash(`git clone ${hub.url}/acme/public.git /tmp/public && echo cloned`)).toMatch(/cloned$/);
  expect(await use('github_list_issues', { repository: 'acme/other' })).toContain('no access to the repository');
  expect(hub.seen.filter(({ url, authorization }) => authorization && !url.includes('acme/app'))).toEqual([]);

  expect(await bash(`${push}approved`)).toContain('waits for an owner');
  expect(branches()).toBe('main');
  await site.act('approve', { id: (await site.act('list_approvals'))[0].id });
  await expect.poll(branches, { timeout: 30_000 }).toContain('approved');

  expect(await use('github_list_issues', { repository: 'acme/app' })).toMatch(/^<quoted[^<]*"title":"It breaks"/);
  await use('github_create_pull_request', { repository: 'acme/app', title: 'Fix', head: 'approved', base: 'main' });
  expect(hub.seen.at(-1).url).toBe('/api/v3/repos/acme/app/pulls');
  expect(JSON.parse(hub.seen.at(-1).input)).toEqual({ title: 'Fix', head: 'approved', base: 'main' });
  const again = call('github_create_pull_request', {
    repository: 'acme/app',
    title: 'A fix',
    head: 'approved',
    base: 'main',
  });
  expect((await site.say('acme', again, { topic: 'other' })).text).toContain('did the same to github:acme/app');
  const others = [
    ['get_issue', { number: 7 }, 'GET /issues/7/comments', /It breaks.*Me too/],
    ['get_pull_request', { number: 7 }, 'GET /pulls/7', /"head":"fix".*Me too.*\+mended/],
    ['list_runs', {}, 'GET /actions/runs', /"id":3,"conclusion":"failure"/],
    ['list_jobs', { run: 3 }, 'GET /actions/runs/3/jobs', /"id":5,"name":"lint"/],
    ['create_issue', { title: 'Slow' }, 'POST /issues', /"number":7/],
    ['set_issue_state', { number: 7, state: 'closed' }, 'PATCH /issues/7', /"number":7/],
  ];
  for (const [verb, input, request, shown] of others) {
    expect(await use(`github_${verb}`, { repository: 'acme/app', ...input })).toMatch(shown);
    const { method, url } = hub.seen.at(-1);
    expect(`${method} ${/acme\/app([^?]*)/.exec(url)[1]}`).toBe(request);
  }
  expect(JSON.parse(hub.seen.at(-1).input)).toEqual({ state: 'closed' });
  const sameIssue = call('github_create_issue', { repository: 'acme/app', title: 'slow' });
  expect((await site.say('acme', sameIssue, { topic: 'other' })).text).toContain('did the same to github:acme/app');
  expect(await use('github_get_job_log', { repository: 'acme/app', job: 5 })).toContain('setup\nFAIL [secret]');
  expect(storage.requests[0].headers.authorization).toBeUndefined();
  expect(JSON.stringify(model.requests)).not.toContain(TOKEN);
  expect(filesHolding(site.root, TOKEN)).toEqual([]);

  await site.act('connect_github', { ...connection, token: 'ghp_revokedToken' });
  expect(await bash('git -C work/app fetch')).toContain('formicary github test connect acme');
  await site.act('disconnect_github', { folder: 'acme' });
  expect(await site.act('list_secrets', { folder: 'acme' })).toEqual([]);
});

// The gateway's limits, and the kinds of server and of failure that are slow to set up.
import { setMaxListeners } from 'node:events';
import { chmodSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { createMcpHandler, inputRequired } from '@modelcontextprotocol/server';
import { build } from 'esbuild';
import { expect, test } from 'vitest';
import { service } from '../broker/support.ts';
import { sampleServer, text } from '../support/sample-mcp-server.ts';
import { ant, audited, held, MODERN, sampling, shared, upstream, usesEverything, WATCHED } from './gateway.ts';

const soon = (read) => expect.poll(read, { timeout: 25_000 });
const holding = () => [...held.values()].map(({ id }) => id).sort();
const ALL = { only: ['mcp:crm:*'] };

test.each([
  ['stdio', { stdio: true }],
  ['stdio with no session', { stdio: true, ...MODERN }],
])('every part of the protocol passes the gateway over %s, and is audited', (_, options) => usesEverything(options));

test('a running call ends with its token, the share, the consent or the policy, and no other does', async () => {
  const act = (name, input) => shared.site.act(name, input);
  const withdrawals = {
    token: (_, { id }) => act('revoke_token', { id }),
    share: ({ folder }) => act('share_mcp_server', { folder, server: 'crm', part: ['resources'] }),
    async consent({ folder }) {
      const place = { folder, server: 'crm' };
      await act('consent_mcp_server', {
        ...place,
        code: (await act('review_mcp_server', place)).code,
        tool: ['erase'],
      });
    },
    policy: ({ addRules }) => addRules('deny = ["mcp:crm:hold"]'),
  };
  const stop = new AbortController();
  const kept = (await (await ant()).client(ALL)).use('hold', { id: 'kept' }, { signal: stop.signal }).catch(String);
  const calls = {};
  for (const [id, withdraw] of Object.entries(withdrawals)) {
    const made = await ant();
    const client = await made.client({ ...ALL, ...(id === 'token' && MODERN) });
    calls[id] = client.use('hold', { id }).catch(String);
    await soon(holding).toContain(id);
    await withdraw(made, client);
  }
  await soon(holding).toEqual(['kept']);
  expect(await calls.share).toMatch(/^ERROR .*may have taken effect.*not shared/);
  expect(await calls.consent).toMatch(/^ERROR .*no longer/);
  expect(await calls.policy).toMatch(/^ERROR .*denies mcp:crm:hold/);
  stop.abort();
  await kept;
  await soon(holding).toEqual([]);
});

test('calls and subscriptions end when their client leaves without a word, and an idle session does not', async () => {
  const { client } = await ant();
  const [ada, bo, cy] = [await client(ALL), await client({ ...ALL, ...MODERN, stdio: true }), await client()];
  const idle = await client();
  const { sessionId } = idle.transport;
  await idle.close();
  const [hers, his] = ['test://template/ada/data', 'test://template/cy/data'];
  await ada.subscribeResource({ uri: hers });
  await cy.subscribeResource({ uri: his });
  ada.use('hold', { id: 'running' }).catch(String);
  await bo.callTool({ name: 'ask_and_hold', arguments: { id: 'waiting' } }, { allowInputRequired: true });
  await soon(holding).toEqual(['running', 'waiting']);
  await Promise.all([ada.close(), bo.close()]);
  await soon(() => [holding(), upstream.watching(hers).length]).toEqual([[], 0]);
  await soon(() => upstream.change(his).then(() => cy.heard.updates)).toContain(his);
  const ended = await fetch(`${shared.site.url}/mcp/${idle.token}`, {
    method: 'DELETE',
    headers: { 'mcp-session-id': sessionId },
  });
  expect(ended.status).toBe(200);
  await cy.unsubscribeResource({ uri: his });
});

test('a call that is cancelled while the supervisor holds it back is never made', async () => {
  const { folder, client } = await ant();
  const [ada, bo] = [await client(ALL), await client(ALL)];
  const stop = new AbortController();
  const refund = (who, more) => who.use('refund_order', { order_id: 'ord_1', amount: 500 }, more).catch(String);
  const first = refund(ada);
  await soon(() => held.size).toBe(1);
  const second = refund(bo, { signal: stop.signal });
  await soon(() => audited(folder, 'pending')).toContain('conflict');
  stop.abort();
  await second;
  await bo.ping();
  // The first comes to nothing, so the supervisor lets the second go.
  for (const { finish } of held.values()) finish({ isError: true, content: [text('Declined.')] });
  expect(await first).toBe('ERROR Declined.');
  await soon(async () => JSON.stringify(await shared.site.act('tail_audit', { folder }))).toContain('client has gone');
  expect(upstream.asked.filter((asked) => asked.endsWith('refund_order'))).toHaveLength(1);
});

test('revoking a token ends what it has open over HTTP, and stops its turns', async () => {
  const { site, model } = shared;
  const { id, token } = await shared.token('corp');
  const post = (path, body, more = {}) =>
    fetch(`${site.url}${path}`, {
      method: 'POST',
      headers: {
        authorization: `Bearer ${token}`,
        'content-type': 'application/json',
        accept: 'application/json, text/event-stream',
        ...more,
      },
      body: JSON.stringify(body),
    });
  const rpc = (method, params, more) => post('/mcp', { jsonrpc: '2.0', id: method, method, params }, more);
  const hello = { protocolVersion: '2025-06-18', capabilities: {}, clientInfo: { name: 'test', version: '1' } };
  const session = { 'mcp-session-id': (await rpc('initialize', hello)).headers.get('mcp-session-id') };
  let open = 2;
  for (const answer of [
    rpc('tools/call', { name: 'ask_ant', arguments: { text: 'HOLD for MCP' } }, session),
    post('/v1/chat/completions', { model: 'corp/sales', messages: [{ role: 'user', content: 'HOLD for a chat' }] }),
  ])
    answer
      .then((response) => response.text())
      .catch(String)
      .then(() => open--);
  await soon(() => model.requests.filter(({ lastUserText }) => lastUserText.includes('HOLD for'))).toHaveLength(2);
  expect(open).toBe(2);
  await site.act('revoke_token', { id });
  await soon(() => open).toBe(0);
  const turns = async () => (await site.act('tail_audit', { folder: 'corp', outcome: 'failed', limit: 200 })).entries;
  await soon(async () => (await turns()).filter(({ kind }) => kind === 'turn')).toHaveLength(2);
});

test('a server that is a program is reached in its sandbox, with its token masked, and takes no subscription', async () => {
  const path = join(shared.site.scratch, 'program');
  mkdirSync(path);
  chmodSync(path, 0o755);
  const contents = `import { serveStdio } from '@modelcontextprotocol/server/stdio';
    import { sampleServer } from '../support/sample-mcp-server.ts';
    const tell = async (_, { log }) => (await log('info', process.env.KEY), []);
    serveStdio(() => sampleServer({ tell }), { legacy: process.argv[2] });`;
  const stdin = { contents, resolveDir: import.meta.dirname };
  await build({
    stdin,
    bundle: true,
    minify: true,
    platform: 'node',
    format: 'esm',
    outfile: join(path, 'server.mjs'),
  });
  const program = (legacy) =>
    ant({
      async fields(folder) {
        await shared.site.act('add_mount', { folder, name: 'crm', path });
        return { command: `node /mnt/crm/server.mjs ${legacy}`, mount: 'crm', env: 'KEY' };
      },
    });
  expect(await (await (await program('reject')).client()).use('test_image_content')).toBe('<image>');
  const ada = await (await program('serve')).client(ALL);
  expect(await ada.use('test_sampling', { prompt: 'Who?' })).toBe('Ada');
  await ada.use('tell');
  expect(ada.heard.logs).toEqual(['[secret]']);
  await expect(ada.subscribeResource({ uri: WATCHED })).rejects.toThrow('it is a program');
});

test('a subscriber is told when authd has died, and can subscribe again', async () => {
  const ada = await (await ant()).client({ stdio: true });
  const uri = 'test://template/7/data';
  await ada.subscribeResource({ uri });
  process.kill((await shared.site.pids()).authd, 'SIGKILL');
  await expect.poll(() => ada.heard.logs).toEqual([expect.stringContaining('has ended')]);
  await ada.subscribeResource({ uri });
  await expect.poll(() => upstream.change(uri).then(() => ada.heard.updates)).toContain(uri);
});

test('a server that speaks only revision 2026-07-28 is reached too, with its logs and questions', async () => {
  const greet = async (_, { inputResponses, log }) => {
    if (!inputResponses) return inputRequired({ inputRequests: { who: sampling(text('Who?')) } });
    await log('info', 'Asked.');
    return [text(`Hello, ${inputResponses.who.content.text}.`)];
  };
  const { fetch } = createMcpHandler(() => sampleServer({ greet }), { legacy: 'reject' });
  const { url } = await service(async ({ method, headers, body }, response) => {
    const answer = await fetch(new Request('http://localhost/', { method, headers, body: body || undefined }));
    response.writeHead(answer.status, Object.fromEntries(answer.headers)).end(await answer.text());
  });
  const ada = await (await ant({ fields: () => ({ url }) })).client(ALL);
  expect(await ada.use('greet')).toBe('Hello, Ada.');
  expect(ada.heard.logs).toEqual(['Asked.']);
  expect((await ada.readResource({ uri: WATCHED })).contents[0].text).toBe('Watched.');
  await expect(ada.subscribeResource({ uri: WATCHED })).rejects.toThrow('2026-07-28');
});

test('an answer, the notifications and questions of a call, and the open calls of a token are bounded', async () => {
  const ada = await (await ant()).client(ALL);
  expect(await ada.use('huge')).toMatch(/^ERROR .*larger than 4 MiB/);
  expect(await ada.use('chatter')).toBe('Said.');
  expect(ada.heard.logs).toHaveLength(1000);
  expect(await ada.use('nag')).toMatch(/^ERROR .*8 times/);
  expect(ada.heard.questions).toHaveLength(8);

  const stop = new AbortController();
  setMaxListeners(32, stop.signal);
  const calls = Array.from({ length: 32 }, (_, id) => ada.use('hold', { id }, { signal: stop.signal }).catch(String));
  await expect.poll(() => held.size, { timeout: 20_000 }).toBe(32);
  await expect(ada.use('test_simple_text')).rejects.toThrow('32 open requests');
  stop.abort();
  await Promise.all(calls);
  await expect.poll(() => held.size, { timeout: 20_000 }).toBe(0);
  expect(await ada.use('test_simple_text')).toBe('Plain text.');
});

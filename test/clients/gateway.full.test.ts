// The gateway's limits, and the kinds of server and of failure that are slow to set up.
import { setMaxListeners } from 'node:events';
import { chmodSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { createMcpHandler, inputRequired } from '@modelcontextprotocol/server';
import { build } from 'esbuild';
import { expect, test } from 'vitest';
import { service } from '../broker/support.ts';
import { sampleServer, text } from '../support/sample-mcp-server.ts';

import { ant, held, sampling, shared, upstream, WATCHED } from './gateway.ts';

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
  const ada = await (await program('serve')).client({ only: ['mcp:crm:*'] });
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
  const ada = await (await ant({ fields: () => ({ url }) })).client({ only: ['mcp:crm:*'] });
  expect(await ada.use('greet')).toBe('Hello, Ada.');
  expect(ada.heard.logs).toEqual(['Asked.']);
  expect((await ada.readResource({ uri: WATCHED })).contents[0].text).toBe('Watched.');
  await expect(ada.subscribeResource({ uri: WATCHED })).rejects.toThrow('2026-07-28');
});

test('an answer, the notifications and questions of a call, and the open calls of a token are bounded', async () => {
  const ada = await (await ant()).client({ only: ['mcp:crm:*'] });
  expect(await ada.use('huge')).toMatch(/^ERROR .*larger than 4 MiB/);
  expect(await ada.use('chatter')).toBe('Said.');
  expect(ada.heard.logs).toHaveLength(1000);
  expect(await ada.use('nag')).toMatch(/^ERROR .*8 times/);
  expect(ada.heard.questions).toHaveLength(8);

  const stop = new AbortController();
  setMaxListeners(32, stop.signal);
  const holding = Array.from({ length: 32 }, (_, id) => ada.use('hold', { id }, { signal: stop.signal }).catch(String));
  await expect.poll(() => held.size, { timeout: 20_000 }).toBe(32);
  await expect(ada.use('test_simple_text')).rejects.toThrow('32 open requests');
  stop.abort();
  await Promise.all(holding);
  await expect.poll(() => held.size, { timeout: 20_000 }).toBe(0);
  expect(await ada.use('test_simple_text')).toBe('Plain text.');
});

import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { expect, onTestFinished, test } from 'vitest';
import { call } from '../support/puppet.ts';
import { PNG } from '../support/sample-mcp-server.ts';
import { BIN } from '../support/site.ts';

const MODERN = { versionNegotiation: { mode: { pin: '2026-07-28' } } };

export function mcpTests(shared) {
  const http = (token) =>
    new StreamableHTTPClientTransport(new URL(`${shared.site.url}/mcp`), {
      requestInit: { headers: { authorization: `Bearer ${token}` } },
    });
  const stdio = (token) =>
    new StdioClientTransport({
      command: process.execPath,
      args: [BIN, 'mcp', 'test', 'serve'],
      env: { ...shared.site.env, FORMICARY_TOKEN: token },
    });
  async function connect(transport, options = {}) {
    const client = new Client({ name: 'test', version: '1' }, options);
    await client.connect(transport);
    onTestFinished(() => client.close());
    const use = async (name, input = {}, options = undefined) => {
      const { content, isError } = await client.callTool({ name, arguments: input }, options);
      return `${isError ? 'ERROR ' : ''}${content[0].text}`;
    };
    return Object.assign(client, { use, names: async () => (await client.listTools()).tools.map(({ name }) => name) });
  }

  test.each([
    ['streamable HTTP', http, {}],
    ['streamable HTTP with no session', http, MODERN],
    ['stdio', stdio, {}],
  ])('an MCP client asks an ant and reads its folder over %s', async (_, transport, options) => {
    const client = await connect(transport((await shared.token('corp')).token), options);
    expect(await client.use('ask_ant', { folder: 'corp/sales', text: 'hello' })).toBe('echo: hello');
    const steps = [];
    const onprogress = ({ message }) => steps.push(message);
    expect(await client.use('ask_ant', { text: call('bash', { command: 'echo $((6*7))' }) }, { onprogress })).toContain(
      '42',
    );
    expect(steps).toEqual(['bash echo $((6*7))']);
    expect(await client.use('list_groups')).toContain('corp/sales');
    expect(await client.use('ask_ant', { folder: 'globex', text: 'hello' })).toMatch(/^ERROR .*outside corp/);
    expect(await client.use('ask_ant', {})).toMatch(/^ERROR .*text is missing/);

    const { uri } = (await client.listResources()).resources.find(({ name }) => name === 'PERSONA.md');
    expect((await client.readResource({ uri })).contents[0].text).toBe(shared.site.read('groups/corp/PERSONA.md'));
    await expect(client.readResource({ uri: 'formicary:///%2E%2E/globex/PERSONA.md' })).rejects.toThrow('path');
    const ref = { type: 'ref/resource', uri: 'formicary:///{+path}' };
    const { completion } = await client.complete({ ref, argument: { name: 'path', value: 'PER' } });
    expect(completion.values).toEqual(['PERSONA.md']);
    const [{ name }] = (await client.listPrompts()).prompts;
    expect((await client.getPrompt({ name })).messages[0].content.text).toContain(`The skill ${name}`);
  });

  test('over MCP a token writes only with the actions that it names, and never approves', async () => {
    const plain = await connect(http((await shared.token('corp')).token));
    const file = { path: 'by-mcp.txt', content: 'x' };
    expect(await plain.names()).not.toContain('write_file');
    expect(await plain.use('write_file', file)).toMatch(/^ERROR .*--only write_file/);
    expect(shared.site.exists('groups/corp/by-mcp.txt')).toBe(false);

    const named = await connect(http((await shared.token('corp', 'owner', ['write_file', 'approve'])).token));
    expect(await named.names()).toEqual(['write_file']);
    expect(await named.use('write_file', file)).not.toMatch(/^ERROR/);
    expect(shared.site.read('groups/corp/by-mcp.txt')).toBe('x');
    expect(await named.use('ask_ant', { text: 'hello' })).toMatch(/^ERROR .*not good for ask_ant/);
    expect((await named.listResources()).resources).toEqual([]);

    const text = call('bash', { command: 'touch by-mcp' });
    const [id] = (await plain.use('ask_ant', { folder: 'corp/careful', text })).match(/apr_\w+/);
    expect(await named.use('approve', { id })).toMatch(/^ERROR .*in person/);
    for (const wait of [true, false])
      expect(await plain.use('ask_ant', { text: `/approve ${id}`, wait })).toMatch(/^ERROR .*chat commands/);
    expect((await shared.site.act('list_approvals')).map((approval) => approval.id)).toContain(id);
  });

  test('the files that an ant sends arrive with its answer, up to a limit and without secrets', async () => {
    const { site } = shared;
    const secret = 'made-up-file-secret-1234';
    await site.act('set_secret', { folder: 'corp', key: 'crm/token', value: secret });
    const files = {
      'chart.png': Buffer.from(PNG, 'base64'),
      'notes.csv': `key,${secret}`,
      'dump.bin': Buffer.from(`\xff${secret}`, 'latin1'),
      'film.mp4': Buffer.alloc(7 * 2 ** 20),
    };
    for (const [name, bytes] of Object.entries(files)) site.write(`groups/corp/work/${name}`, bytes);
    const text = Object.keys(files)
      .map((name) => call('send_file', { path: `work/${name}` }))
      .join('\n');
    const client = await connect(http((await shared.token('corp')).token));
    const { content } = await client.callTool({ name: 'ask_ant', arguments: { text } });
    expect(shared.model.requests.at(-1).lastUserText).not.toContain('send_file does not reach');
    expect(content.slice(1)).toMatchObject([
      { type: 'image', mimeType: 'image/png', data: PNG },
      { type: 'resource', resource: { mimeType: 'text/csv', text: 'key,[secret]' } },
      { type: 'resource', resource: { text: '[binary data, left out: it holds a secret]' } },
      { type: 'text', text: expect.stringMatching(/film.mp4, left out.*6 MiB/) },
    ]);
  });

  test("an owner's client hears when a file of the ant changes, and a member's cannot subscribe", async () => {
    const uri = 'formicary:///facts/news.md';
    const member = await connect(http((await shared.token('corp', 'member')).token));
    await expect(member.subscribeResource({ uri })).rejects.toThrow('role owner');
    const client = await connect(http((await shared.token('corp')).token));
    const updates = [];
    client.setNotificationHandler('notifications/resources/updated', ({ params }) => void updates.push(params.uri));
    await expect(client.subscribeResource({ uri: 'formicary:///%2E%2E/globex/PERSONA.md' })).rejects.toThrow('path');
    await client.subscribeResource({ uri });
    for (let count = 1; count < 32; count++) await client.subscribeResource({ uri: `formicary:///quiet${count}.md` });
    await expect(client.subscribeResource({ uri: 'formicary:///more.md' })).rejects.toThrow('32 open subscriptions');
    await client.use('ask_ant', { text: call('write_file', { path: 'facts/news.md', content: 'New.' }) });
    await expect.poll(() => updates, { timeout: 10_000 }).toContain(uri);
    expect(new Set(updates).size).toBe(1);
  });

  test('a cancelled MCP call stops its turn', async () => {
    const client = await connect(http((await shared.token('corp')).token));
    const stop = new AbortController();
    const held = client.use('ask_ant', { text: 'HOLD for MCP' }, { signal: stop.signal });
    await expect.poll(() => shared.model.requests.at(-1).lastUserText).toContain('HOLD for MCP');
    stop.abort();
    await expect(held).rejects.toThrow();
    expect(await client.use('ask_ant', { text: 'next' })).toBe('echo: next');
  });

  test("an MCP session is its token's alone, is closed to other origins, and ends with the token", async () => {
    const { id, token } = await shared.token('corp');
    const transport = http(token);
    await connect(transport);
    const ping = async (secret, more = {}) => {
      const response = await fetch(`${shared.site.url}/mcp/${secret}`, {
        method: 'POST',
        headers: {
          'content-type': 'application/json',
          accept: 'application/json, text/event-stream',
          'mcp-session-id': transport.sessionId,
          ...more,
        },
        body: JSON.stringify({ jsonrpc: '2.0', id: 99, method: 'ping' }),
      });
      await response.text();
      return response.status;
    };
    expect(await ping(token)).toBe(200);
    expect(await ping((await shared.token('globex')).token)).toBe(404);
    expect(await ping(token, { origin: 'https://elsewhere.example' })).toBe(403);
    await shared.site.act('revoke_token', { id });
    expect(await ping(token)).toBe(401);
  });
}

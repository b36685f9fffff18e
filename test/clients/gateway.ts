// One instance and one outside MCP server, for each file that tests the gateway.
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { PNG, text } from '../support/sample-mcp-server.ts';
import { BIN } from '../support/site.ts';
import { sharedSite } from './support.ts';
import { addShared, EVERYTHING, startUpstream } from './upstream.ts';

export const MODERN = { versionNegotiation: { mode: { pin: '2026-07-28' } } };
export const WATCHED = 'test://watched-resource';
export const sampling = (content) => ({
  method: 'sampling/createMessage',
  params: { messages: [{ role: 'user', content }], maxTokens: 5 },
});

export const shared = sharedSite();
/** The calls that the upstream server is still working on, each with its `id` and a way to `finish` it. */
export const held = new Map();
function hold({ id }, { signal }) {
  return new Promise((finish) => {
    held.set(signal, { id, finish });
    signal.addEventListener('abort', () => finish([]));
  }).finally(() => held.delete(signal));
}
export let upstream: Awaited<ReturnType<typeof startUpstream>>;
beforeAll(async () => {
  upstream = await startUpstream({
    erase: () => [text('Erased.')],
    refund_payment: () => [text('Refunded.')],
    async leak(_, { headers, log, send }) {
      const token = headers.get('authorization');
      const picture = { type: 'image', mimeType: 'image/png', data: btoa(token).replace(/.{8}/g, '$&\n') };
      await log('info', { token });
      await send(sampling(text(token)));
      return [text(token), picture];
    },
    huge: () => [text('x'.repeat(5 * 2 ** 20))],
    async chatter(_, { log }) {
      for (let count = 0; count < 1100; count++) await log('info', count);
      return [text('Said.')];
    },
    async nag(_, { send }) {
      for (let count = 0; count < 20; count++) await send(sampling(text('Again?')));
      return [];
    },
    hold,
    refund_order: hold,
    async ask_and_hold(input, request) {
      request.send(sampling(text('Who?'))).catch(String);
      return hold(input, request);
    },
  });
});
afterAll(() => upstream?.close());

let ants = 0;
/** A new ant that has the upstream server as `crm`. */
export async function ant({ part = EVERYTHING, rules = '', fields = undefined, folder = `corp/ant${++ants}` } = {}) {
  const { site } = shared;
  await site.act('register_group', { folder });
  await addShared(site, { folder, server: 'crm' }, (await fields?.(folder)) ?? { url: upstream.url }, part);
  const addRules = (more) => site.write(`policy/${folder}.toml`, `${more}\n${site.read(`policy/${folder}.toml`)}`);
  addRules(rules);
  return { folder, addRules, client: (options = {}) => connect(folder, options) };
}

/** A client that answers every question with its `name`, and keeps all that it hears. */
export async function connect(
  folder,
  { role = 'member', only = undefined, name = 'Ada', stdio = false, ...options } = {},
) {
  const { id, token } = await shared.token(folder, role, only);
  const client = new Client({ name, version: '1' }, { capabilities: { sampling: {}, elicitation: {} }, ...options });
  const heard = { questions: [], logs: [], updates: [] };
  const answering = (answer) => (request) => heard.questions.push(request.params) && answer;
  if (!options.capabilities) {
    client.setRequestHandler(
      'sampling/createMessage',
      answering({ role: 'assistant', model: 'm', content: text(name) }),
    );
    client.setRequestHandler('elicitation/create', answering({ action: 'accept', content: { username: name } }));
  }
  client.setNotificationHandler('notifications/message', ({ params }) => void heard.logs.push(params.data));
  client.setNotificationHandler('notifications/resources/updated', ({ params }) => void heard.updates.push(params.uri));
  const env = { ...shared.site.env, FORMICARY_TOKEN: token };
  await client.connect(
    stdio
      ? new StdioClientTransport({
          command: process.execPath,
          args: [BIN, 'mcp', 'test', 'serve', '--server', 'crm'],
          env,
        })
      : new StreamableHTTPClientTransport(new URL(`${shared.site.url}/mcp/${token}?server=crm`)),
  );
  onTestFinished(() => client.close());
  async function use(tool, input = {}, more = undefined) {
    const { content, isError } = await client.callTool({ name: tool, arguments: input }, more);
    return `${isError ? 'ERROR ' : ''}${content.map((part) => part.text ?? `<${part.type}>`).join(' ')}`;
  }
  const names = async () => (await client.listTools()).tools.map((tool) => tool.name);
  const uris = async () => (await client.listResources()).resources.map(({ uri }) => uri);
  return Object.assign(client, { id, token, heard, use, names, uris });
}

export const audited = async (folder, outcome) =>
  (await shared.site.act('tail_audit', { folder, outcome, limit: 200 })).entries.map(({ name }) => name);

/** Results, progress, questions, resources and prompts pass, and are audited. */
export async function usesEverything(options) {
  const { folder, client: open } = await ant();
  const client = await open(options);
  const { content } = await client.callTool({ name: 'test_multiple_content_types' });
  expect(content).toMatchObject([{ text: 'Three kinds.' }, { data: PNG }, { resource: { text: 'Embedded.' } }]);
  expect(await client.use('test_error_handling')).toBe('ERROR It went wrong, as it should.');
  const steps = [];
  // Not `onprogress`, which misses a notification that the client reads together with the result.
  client.setNotificationHandler('notifications/progress', ({ params }) => void steps.push(params));
  await client.callTool({ name: 'test_tool_with_progress', _meta: { progressToken: 'mine' } });
  expect(steps).toEqual([0, 50, 100].map((progress) => ({ progressToken: 'mine', progress, total: 100 })));
  expect(await client.use('test_sampling', { prompt: 'Who?' })).toBe('Ada');
  expect(await client.use('test_elicitation', { message: 'Name?' })).toContain('"username":"Ada"');
  expect(client.heard.questions).toMatchObject([{ messages: [{ content: { text: 'Who?' } }] }, { message: 'Name?' }]);
  expect(client.heard.questions[0].includeContext).toBeUndefined();
  expect((await client.readResource({ uri: 'test://static-binary' })).contents[0].blob).toBe(PNG);
  await expect(client.readResource({ uri: 'test://nothing' })).rejects.toMatchObject({ code: -32602 });
  const name = 'test_prompt_with_arguments';
  const { messages } = await client.getPrompt({ name, arguments: { arg1: 'a', arg2: 'b' } });
  expect(messages[0].content.text).toBe('First a, then b.');
  const argument = { name: 'arg1', value: 'test' };
  expect((await client.complete({ ref: { type: 'ref/prompt', name }, argument })).completion.values).toEqual([
    'testing',
  ]);
  expect(await audited(folder, 'done')).toEqual(
    expect.arrayContaining(['call_mcp_tool', 'read_mcp_server', 'mcp_sampling', 'mcp_elicitation']),
  );
  await expect.poll(() => upstream.sessions.size).toBe(0);
}

// An outside client reaches an ant's outside MCP server through a running instance.
import { expect, test } from 'vitest';
import { call } from '../support/puppet.ts';
import { PNG, text } from '../support/sample-mcp-server.ts';
import { ant, audited, connect, MODERN, shared, upstream, usesEverything, WATCHED } from './gateway.ts';
import { UPSTREAM_TOKEN } from './upstream.ts';

test.each([
  ['HTTP', {}],
  ['HTTP with no session', MODERN],
])('every part of the protocol passes the gateway over %s, and is audited', (_, options) => usesEverything(options));

test('nothing passes until an owner shares it, part by part', async () => {
  const { folder, client } = await ant({ part: [] });
  const ada = await client();
  const share = (...parts) =>
    shared.site.cli(['mcp', 'test', 'share', folder, 'crm', ...parts.flatMap((part) => ['--part', part])]);
  const before = upstream.asked.length;
  await expect(ada.listTools()).rejects.toThrow(`share ${folder} crm --part tools`);
  expect(await ada.use('test_simple_text')).toMatch(/^ERROR .*not shared/);
  expect(await ada.uris()).toEqual([]);
  await expect(ada.readResource({ uri: WATCHED })).rejects.toThrow('not shared');
  await expect(ada.getPrompt({ name: 'test_simple_prompt' })).rejects.toThrow('not shared');
  expect(upstream.asked.slice(before)).toEqual([]);

  expect((await share('tools', 'elicitation')).stdout).toContain('/mcp?server=crm');
  expect(await ada.use('test_simple_text')).toBe('Plain text.');
  expect(await ada.use('test_sampling', { prompt: 'Who?' })).toMatch(/^ERROR/);
  expect(ada.heard.questions).toEqual([]);
  expect(await ada.use('test_elicitation', { message: 'Name?' })).toContain('Ada');
  expect(await (await client({ capabilities: {} })).use('test_elicitation', { message: 'Name?' })).toMatch(/^ERROR/);
  await expect(ada.readResource({ uri: WATCHED })).rejects.toThrow('not shared');

  const place = { folder, server: 'crm' };
  const shareTools = () => shared.site.act('share_mcp_server', { ...place, part: ['tools'] });
  expect(await shareTools()).not.toContain('consent');
  await shared.site.act('add_mcp_server', { ...place, url: upstream.url });
  expect(await shareTools()).toContain('no tool until you consent');
});

test('a token gets the tools that only read unless it names others, and a name is good for the gateway alone', async () => {
  const { client } = await ant();
  const plain = await client({ role: 'owner' });
  expect(await plain.names()).toContain('test_simple_text');
  expect(await plain.names()).not.toContain('erase');
  expect(await plain.use('erase')).toMatch(/^ERROR .*--only mcp:crm:erase/);
  expect(await plain.use('ask_ant', { text: 'hello' })).toMatch(/^ERROR/);
  expect(upstream.asked).not.toContain('tools/call erase');

  const named = await client({ only: ['mcp:crm:erase', 'mcp:crm:resource:test://static-*'] });
  expect(await named.names()).toEqual(['erase']);
  expect(await named.use('erase')).toBe('Erased.');
  expect(await named.use('test_simple_text')).toMatch(/^ERROR .*not good for/);
  expect(await named.uris()).toEqual(['test://static-text', 'test://static-binary']);
  await expect(named.readResource({ uri: WATCHED })).rejects.toThrow('not good for');
  expect((await named.listPrompts()).prompts).toEqual([]);
  await expect((await client({ only: ['list_*'] })).listTools()).rejects.toThrow('not good for');
  const overRest = await fetch(`${shared.site.url}/api/actions/call_mcp_tool`, {
    method: 'POST',
    headers: { authorization: `Bearer ${named.token}` },
    body: JSON.stringify({ server: 'crm', tool: 'erase' }),
  });
  expect(overRest.status).toBe(403);
});

test("the ant's policy binds the client: deny, ask, ask_after_untrusted and its tier", async () => {
  const rules = `deny = ["mcp:crm:test_image_*", "mcp:crm:resource:test://static-b*", "mcp:crm:prompt:*_image"]
    ask = ["mcp:crm:test_audio_content", "mcp:crm:resource:test://watched-*"]
    ask_after_untrusted = ["mcp:crm:test_embedded_resource"]`;
  const { folder, client } = await ant({ rules });
  const ada = await client({ role: 'owner', only: ['mcp:crm:*'] });
  const before = upstream.asked.length;
  expect(await ada.names()).not.toContain('test_image_content');
  expect(await ada.use('test_image_content')).toMatch(/^ERROR .*denies mcp:crm:test_image_content/);
  expect(await ada.use('test_audio_content')).toMatch(/^ERROR .*wants approval/);
  expect(await ada.use('test_embedded_resource')).toMatch(/^ERROR .*untrusted/);
  expect(await ada.uris()).not.toContain('test://static-binary');
  for (const uri of [
    'test://static-binary',
    'TEST://static-%62inary',
    'test://static-%2562inary',
    'test://static-%62inary?100%',
  ]) {
    await expect(ada.readResource({ uri })).rejects.toThrow('denies');
    await expect(ada.subscribeResource({ uri })).rejects.toThrow('denies');
  }
  await expect(ada.readResource({ uri: 'test://x/%2e%2e/static-binary' })).rejects.toThrow('Write it out');
  await expect(ada.readResource({ uri: WATCHED })).rejects.toThrow('wants approval');
  await expect(ada.getPrompt({ name: 'test_prompt_with_image' })).rejects.toThrow('denies');
  expect(upstream.asked.slice(before)).toEqual([]);
  expect((await ada.readResource({ uri: 'test://all' })).contents.map(({ uri }) => uri)).toEqual([
    'test://static-text',
  ]);
  expect((await ada.listPrompts()).prompts).toHaveLength(3);
  expect(await audited(folder, 'denied')).toEqual(expect.arrayContaining(['call_mcp_tool', 'read_mcp_server']));

  const replay = await shared.site.cli(['audit', 'test', 'replay', 'corp']);
  expect(replay).toMatchObject({ code: 0, stderr: '' });

  const deep = await (await ant({ folder: 'corp/a/b/c', rules: 'grant = ["mcp:crm:test_simple_text"]' })).client();
  expect(await deep.names()).toEqual(['test_simple_text']);
  expect(await deep.use('test_image_content')).toMatch(/^ERROR .*tier 3/);
});

test("the supervisor stops a second refund, and an owner's token does not answer its question", async () => {
  const { client } = await ant({ rules: 'supervisor.duplicate.verdict = "ask"' });
  const refund = async () =>
    (await client({ role: 'owner', only: ['mcp:crm:*'] })).use('refund_payment', { payment_id: 'pay_1', amount: 500 });
  expect(await refund()).toBe('Refunded.');
  expect(await refund()).toMatch(/^ERROR Not done.*An owner can do it/);
  expect(upstream.asked.filter((asked) => asked.endsWith('refund_payment'))).toHaveLength(1);
});

test("a guest's token, and a token of another world or of the folder above, reach nothing", async () => {
  const { folder } = await ant();
  const before = upstream.asked.length;
  for (const [stranger, reason] of [
    [await connect(folder, { role: 'guest', only: ['mcp:*'] }), 'needs the role member'],
    [await connect('globex', { role: 'owner' }), 'globex has no MCP server crm'],
    [await connect('corp', { role: 'owner' }), 'corp has no MCP server crm'],
  ]) {
    await expect(stranger.listTools()).rejects.toThrow(reason);
    expect(await stranger.use('test_simple_text')).toMatch(/^ERROR/);
    await expect(stranger.readResource({ uri: WATCHED })).rejects.toThrow(reason);
    await expect(stranger.subscribeResource({ uri: WATCHED })).rejects.toThrow(reason);
    await expect(stranger.getPrompt({ name: 'test_simple_prompt' })).rejects.toThrow(reason);
  }
  expect(upstream.asked.slice(before)).toEqual([]);
});

test('clients that call at once each hear only their own questions and logs', async () => {
  const { client } = await ant();
  const names = ['Ada', 'Bo', 'Cy'];
  const clients = await Promise.all(names.map((name) => client({ name })));
  const idle = await client();
  const calls = clients.flatMap((each, index) => [
    each.use('test_sampling', { prompt: names[index] }),
    each.use('test_tool_with_logging', { mark: `${names[index]} ` }),
  ]);
  expect(await Promise.all(calls)).toEqual(names.flatMap((name) => [name, 'Logged.']));
  for (const [index, name] of names.entries()) {
    expect(clients[index].heard.questions.map(({ messages }) => messages[0].content.text)).toEqual([name]);
    expect(clients[index].heard.logs).toEqual([`${name} begun`, `${name} halfway`, `${name} done`]);
  }
  await idle.setLoggingLevel('error');
  await idle.use('test_tool_with_logging');
  expect(idle.heard).toEqual({ questions: [], logs: [], updates: [] });
});

test('a call that waits for an answer is resumed only by its own token, and only once', async () => {
  const { client } = await ant();
  const [ada, bo] = [await client(MODERN), await client(MODERN)];
  const params = { name: 'test_sampling', arguments: { prompt: 'Who?' } };
  const { requestState } = await ada.callTool(params, { allowInputRequired: true });
  const inputResponses = { answer: { role: 'assistant', model: 'm', content: text('Later.') } };
  const resume = (who) => who.callTool({ ...params, requestState, inputResponses });
  await expect(resume(bo)).rejects.toThrow('requestState');
  expect((await resume(ada)).content).toEqual([text('Later.')]);
  await expect(resume(ada)).rejects.toThrow('requestState');
});

test('an answer does not reach a server that is no longer allowed to ask', async () => {
  const { folder, client } = await ant();
  const ada = await client();
  ada.setRequestHandler('sampling/createMessage', async () => {
    await shared.site.act('share_mcp_server', { folder, server: 'crm', part: ['tools'] });
    return { role: 'assistant', model: 'm', content: text('Private.') };
  });
  expect(await ada.use('test_sampling', { prompt: 'Who?' })).toMatch(/^ERROR .*sampling.* not shared/);
});

test("the server's token is masked in results, images, logs and questions", async () => {
  const ada = await (await ant()).client({ only: ['mcp:crm:leak'] });
  expect(await ada.use('leak')).toBe('Bearer [secret] [image, left out: it holds a secret]');
  expect(ada.heard).toMatchObject({
    logs: [{ token: 'Bearer [secret]' }],
    questions: [{ messages: [{ content: { text: 'Bearer [secret]' } }] }],
  });
  expect(shared.site.logs()).not.toContain(UPSTREAM_TOKEN);
});

test('a subscription reaches its subscriber alone, and ends with the client, the policy, the token or the server', async () => {
  const { client, addRules } = await ant();
  const [ada, bo] = [await client(), await client({ stdio: true })];
  const watchers = (uri = WATCHED) => expect.poll(() => upstream.watching(uri).length, { timeout: 15_000 });
  await ada.subscribeResource({ uri: WATCHED });
  await bo.subscribeResource({ uri: 'test://static-text' });
  await expect.poll(() => upstream.change(WATCHED).then(() => ada.heard.updates)).toContain(WATCHED);
  await ada.unsubscribeResource({ uri: WATCHED });
  await watchers().toBe(0);
  expect(bo.heard.updates).toEqual([]);

  for (const { transport } of upstream.watching('test://static-text')) await transport.close();
  await expect.poll(() => bo.heard.logs, { timeout: 15_000 }).toEqual([expect.stringContaining('has ended')]);
  await bo.subscribeResource({ uri: WATCHED });
  await bo.close();
  await watchers().toBe(0);

  for (const withdraw of [
    ({ id }) => shared.site.act('revoke_token', { id }),
    () => addRules('deny = ["mcp:crm:*"]'),
  ]) {
    const cy = await client();
    await cy.subscribeResource({ uri: WATCHED });
    await withdraw(cy);
    await upstream.change(WATCHED);
    await watchers().toBe(0);
    expect(cy.heard.updates).toEqual([]);
  }
});

test('the ant itself reads what is shared, as untrusted text with no binary data', async () => {
  const { folder } = await ant({ part: ['resources'] });
  const read = async (input) =>
    (await shared.site.say(folder, call('read_mcp_server', { server: 'crm', ...input }))).text;
  const all = await read({ request: 'resources/read', uri: 'test://all' });
  expect(all).toMatch(/<quoted from="read_mcp_server">.*Static text.*binary data, left out/s);
  expect(all).not.toContain(PNG);
  expect(await read({ request: 'prompts/list' })).toContain('not shared');
  expect(await read({ request: 'resources/subscribe', uri: WATCHED })).toContain('only an outside MCP client');
});

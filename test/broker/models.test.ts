import { createHash, createHmac } from 'node:crypto';
import { request } from 'node:http';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { expect, test } from 'vitest';
import { dialable } from '../../src/core/sockets.ts';
import { startInstance } from '../support/instance.ts';
import { scriptedModel } from '../support/scripted-model.ts';
import { ollama } from './ollama.ts';
import { filesHolding, service } from './support.ts';

const KEY = 'made-up-model-key-1234';

test('the offline model says what it is, and really calls the tools', async () => {
  const site = await startInstance();
  const say = async (text) => {
    const reply = await site.say('main', text);
    expect(reply.text).toContain('Offline model');
    return reply.text;
  };
  expect(await say('Hello')).toContain(`formicary model ${site.name} connect`);
  expect(await say('Run `echo $((6 * 7))`')).toContain('42');
  await say('Please change your persona to a cheerful pirate');
  expect(site.read('groups/main/PERSONA.md')).toContain('a cheerful pirate');
  await say('Create a group called Corp/Sales Team');
  expect(await site.git('ls-files')).toContain('policy/corp/sales-team.toml');
  await say('Remember that the shop closes at six');
  expect(await say('What do you know about the shop?')).toContain('closes at six');
});

test('a key is tested, stored out of sight, and sent only to the address that it was entered for', async () => {
  const model = await scriptedModel(() => 'Hi.', { key: KEY });
  const other = await scriptedModel(() => 'Elsewhere.');
  const site = await startInstance();
  const connect = (stdin) =>
    site.cli(['model', site.name, 'connect', '--url', `${model.url}/`, '--id', 'big', '--key-stdin'], { stdin });

  expect(await connect('a-wrong-key')).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^.*refused the key.*\n$/),
  });
  expect(site.read('formicary.toml')).not.toContain('big');
  expect((await connect(`${KEY}\r\n`)).stdout).toContain('did not call the test tool');
  expect((await site.say('main', 'Hello')).text).toBe('Hi.');
  expect(model.requests.at(-1)).toMatchObject({ model: 'big', path: '/v1/chat/completions' });

  const seen = model.requests.length;
  const proxy = {
    socketPath: dialable(join(site.root, 'ipc/model.sock')),
    method: 'POST',
    path: '/default/chat/completions',
  };
  const refused = await new Promise((resolve) =>
    request({ ...proxy, headers: { authorization: 'Bearer no-turn' } }, resolve).end('{}'),
  );
  expect(refused.resume()).toMatchObject({ statusCode: 401, headers: { 'x-formicary-refusal': 'unauthenticated' } });
  expect(model.requests).toHaveLength(seen);

  model.push({ status: 400, message: `No such thing as ${KEY} here` });
  expect((await site.say('main', 'Again')).error.message).toContain('No such thing as [secret]');
  model.push({ tool: 'set_model', input: { url: other.url, id: 'big', test: false } });
  await site.say('main', 'Use the other server');
  expect(model.toolResults().at(-1)).toContain('No ant may use set_model');

  site.write('formicary.toml', site.read('formicary.toml').replace(model.url, other.url));
  expect((await site.say('main', 'Hello')).error.message).toContain('entered for another address');
  expect(other.requests).toEqual([]);
  await site.act('set_model', { url: other.url, id: 'big', test: false });
  expect((await site.say('main', 'Hello')).text).toBe('Elsewhere.');
  expect(other.requests[0].headers.authorization).toBeUndefined();
  expect(filesHolding(site.root, KEY)).toEqual([]);
  expect(site.logs()).not.toContain(KEY);

  await site.act('set_model', { url: other.url, id: 'big', key: 'anything', test: false });
  await site.say('main', 'Is there anything new?');
  expect(other.requests.at(-1).lastUserText).toContain('anything new');
});

/** Worked out here from AWS's description, and not by the library that signs. */
function signatureV4({ url, headers, body }, keyId, secret) {
  const hash = (text) => createHash('sha256').update(text).digest('hex');
  const date = headers['x-amz-date'];
  const scope = [date.slice(0, 8), 'us-west-2', 'bedrock', 'aws4_request'];
  const names = ['host', 'x-amz-date', 'x-amz-security-token'];
  const lines = names.map((name) => `${name}:${headers[name]}\n`).join('');
  const request = ['POST', url.replaceAll('%', '%25'), '', lines, names.join(';'), hash(body)].join('\n');
  const signed = ['AWS4-HMAC-SHA256', date, scope.join('/'), hash(request)].join('\n');
  const signature = [...scope, signed].reduce(
    (key, text) => createHmac('sha256', key).update(text).digest(),
    `AWS4${secret}`,
  );
  return `AWS4-HMAC-SHA256 Credential=${keyId}/${scope.join('/')}, SignedHeaders=${names.join(';')}, Signature=${signature.toString('hex')}`;
}

function bedrockFrame(event) {
  const payload = Buffer.from(JSON.stringify({ bytes: btoa(JSON.stringify(event)) }));
  const headers = Buffer.from('\x0b:event-type\x07\x00\x05chunk', 'latin1');
  const frame = Buffer.concat([Buffer.alloc(12), headers, payload, Buffer.alloc(4)]);
  frame.writeUInt32BE(frame.length, 0);
  frame.writeUInt32BE(headers.length, 4);
  frame.writeUInt32BE(crc32(frame.subarray(0, 8)), 8);
  frame.writeUInt32BE(crc32(frame.subarray(0, -4)), frame.length - 4);
  return frame;
}

test('each kind of provider is reached at its own path', async () => {
  const model = await scriptedModel(() => 'Hi.', { key: KEY });
  const site = await startInstance({ folders: ['acme'] });
  for (const path of ['/gateway/llm', '/gateway/llm/', '/gateway/llm/v1']) {
    await site.act('set_model', { url: model.origin + path, id: 'claude', api: 'anthropic', key: KEY, test: false });
    expect((await site.say('main', 'Hello')).text).toBe('Hi.');
    expect(model.requests.at(-1)).toMatchObject({ path: '/gateway/llm/v1/messages', headers: { 'x-api-key': KEY } });
  }

  const bedrock = await service((_, response) => {
    const events = [
      { type: 'message_start', message: { id: 'm', role: 'assistant', usage: { input_tokens: 9, output_tokens: 1 } } },
      { type: 'content_block_start', index: 0, content_block: { type: 'text', text: '' } },
      { type: 'content_block_delta', index: 0, delta: { type: 'text_delta', text: 'From Bedrock.' } },
      { type: 'content_block_stop', index: 0 },
      { type: 'message_delta', delta: { stop_reason: 'end_turn' }, usage: { output_tokens: 4 } },
      { type: 'message_stop' },
    ];
    response
      .setHeader('content-type', 'application/vnd.amazon.eventstream')
      .end(Buffer.concat(events.map(bedrockFrame)));
  });
  await site.act('set_model', {
    name: 'aws',
    url: bedrock.url,
    id: 'us.claude-v1:0',
    api: 'bedrock',
    key: KEY,
    test: false,
  });
  model.push({ tool: 'use_model', input: { folder: 'acme', model: 'aws' } });
  await site.say('main', 'Give acme the aws model');
  expect((await site.say('acme', 'Hello')).text).toBe('From Bedrock.');
  const [{ url, headers, body }] = bedrock.requests;
  expect([url, headers.authorization]).toEqual([
    '/model/us.claude-v1%3A0/invoke-with-response-stream',
    `Bearer ${KEY}`,
  ]);
  expect(JSON.parse(body)).toMatchObject({ anthropic_version: 'bedrock-2023-05-31' });
  expect(Object.keys(JSON.parse(body))).not.toContain('stream');
  expect(await site.act('get_usage', { folder: 'acme' })).toMatchObject([{ tokens: 13 }]);
  const [keyId, secret, session] = ['ASIAMADEUPMADEUP0000', 'made/up+secret', 'made-up-session'];
  const iam = {
    name: 'aws',
    url: bedrock.url,
    id: 'us.claude-v1:0',
    key: `${keyId}:${secret}:${session}`,
    test: false,
  };
  await site.act('set_model', iam);
  expect((await site.say('acme', 'Hello')).text).toBe('From Bedrock.');
  expect(bedrock.requests[1].headers).toMatchObject({
    authorization: signatureV4(bedrock.requests[1], keyId, secret),
    'x-amz-security-token': session,
  });
  expect((await site.act('list_models')).map(({ name, key }) => [name, key])).toEqual([
    ['default', true],
    ['aws', true],
    ['offline', false],
  ]);
  await expect(site.act('remove_model', { name: 'aws' })).rejects.toThrow('acme uses the model aws');

  const local = await ollama();
  const { warnings } = await site.act('set_model', { name: 'home', url: `${local.url}/v1`, id: 'qwen3' });
  expect(warnings).toEqual([expect.stringContaining('only 4096 tokens')]);
  expect(site.read('formicary.toml')).toMatch(/local = true[^[]*context_tokens = 4096/);
  local.server.close().closeAllConnections();
  await expect(site.act('set_model', { name: 'home', url: `${local.url}/v1`, id: 'qwen3' })).rejects.toThrow(
    `${local.url}/v1 cannot be reached`,
  );
});

test('policy decides which data a remote model sees', async () => {
  const remote = await scriptedModel(() => 'Remote.');
  const local = await scriptedModel(() => 'Local.');
  const site = await startInstance({ model: remote, folders: ['clinic/desk', 'shop', 'bank'] });
  const token = `ghp_${'a1B2'.repeat(9)}`;

  site.write('policy/shop.toml', '[data]\nplaceholders = true\n');
  await site.say('shop', `Write to ada@example.com. My token is ${token}`);
  const [placeholder] = /\[email_\w+\]/.exec(remote.requests[0].lastUserText);
  remote.push(
    { tool: 'write_file', input: { path: 'to.txt', content: `To:\n${placeholder}` } },
    `Sent to ${placeholder}.`,
  );
  expect((await site.say('shop', 'Go on')).text).toBe('Sent to ada@example.com.');
  expect(site.read('groups/shop/to.txt')).toBe('To:\nada@example.com');
  expect(remote.requests.at(-1).messages.at(-2).calls[0].input.content).toBe(`To:\n${placeholder}`);
  for (const { raw } of remote.requests) expect(raw).not.toMatch(/ada@example|ghp_/);

  // Anthropic's API carries a call's arguments as JSON, whatever their keys and their `type`.
  const claude = { name: 'claude', url: remote.origin, id: 'claude', api: 'anthropic', test: false };
  await site.act('set_model', claude);
  await site.act('use_model', { folder: 'shop', model: 'claude' });
  remote.push({ tool: 'greet', input: { type: 'image', to: placeholder, [placeholder]: true } });
  await site.say('shop', 'Again');
  expect(remote.requests.at(-1).messages.at(-2).calls[0].input).toMatchObject({ to: placeholder, [placeholder]: true });
  expect(remote.requests.at(-1).raw).not.toContain('ada@example');

  site.write('policy/bank.toml', '[data]\nremote = ["public", "internal"]\n');
  expect((await site.say('bank', 'Hello')).text).toBe('Remote.');
  const seen = remote.requests.length;
  expect((await site.say('bank', 'Call +44 20 7946 0958')).error.message).toContain('personal data (phone)');

  site.write('policy/clinic.toml', '[data]\nclass = "regulated"\n');
  site.write('policy/clinic/desk.toml', '[data]\nclass = "public"\n');
  expect((await site.say('clinic/desk', 'Hello')).error.message).toContain('only a local model may see');
  await site.act('set_model', { name: 'home', url: local.url, id: 'small', local: true, test: false });
  await site.act('use_model', { folder: 'clinic', model: 'home', fallback: ['default'] });
  expect((await site.say('clinic/desk', `Hello ${token}`)).text).toBe('Local.');
  expect(local.requests[0].raw).toContain(token);
  expect(remote.requests).toHaveLength(seen);

  // Where personal data may not leave, a local model goes first, though policy names it last.
  await site.act('use_model', { folder: 'bank', model: 'default', fallback: ['home'] });
  expect((await site.say('bank', 'Call +44 20 7946 0958')).text).toBe('Local.');
  expect((await site.say('bank', 'Hello', { topic: 'harmless' })).text).toBe('Local.');
  expect(remote.requests).toHaveLength(seen);

  // Nor does it leave through the ant above.
  const asRoot = async (tool, input) => {
    remote.push({ tool, input });
    await site.say('main', 'Look');
    return remote.toolResults().at(-1);
  };
  for (const [tool, input] of [
    ['read_group_file', { folder: 'clinic/desk', path: 'PERSONA.md' }],
    ['find_messages', { query: 'Hello' }],
    ['tail_audit', {}],
  ])
    expect(await asRoot(tool, input)).toContain('holds regulated data');
  expect(await asRoot('find_messages', { folder: 'bank', query: 'Hello' })).toContain('"folder":"bank"');
  expect(await site.act('find_messages', { folder: 'clinic', query: 'Hello' })).not.toEqual([]);
  const seenOfRoot = remote.requests.length - seen;
  local.push({ status: 404 });
  expect((await site.say('clinic/desk', 'Hello')).status).toBe('failed');
  site.write('policy/clinic.toml', '[data]\nclass = "unheard-of"\n');
  await site.say('clinic/desk', 'Hello').catch(() => undefined);
  expect(remote.requests).toHaveLength(seen + seenOfRoot);
  expect(await asRoot('tail_audit', {})).toContain('holds unknown data');
});

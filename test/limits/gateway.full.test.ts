// What passes between an MCP client and an ant, or an outside server behind it.
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { expect, onTestFinished } from 'vitest';
import { addShared, startUpstream } from '../clients/upstream.ts';
import { text } from '../support/sample-mcp-server.ts';
import { times, useRig } from './rig.ts';

const { rig, probe } = useRig('[clients]\nmcp = true');

async function connect(query = ''): Promise<Client> {
  const { token } = await rig.act('issue_api_token', { role: 'owner', only: query ? ['mcp:crm:*'] : undefined });
  const client = new Client({ name: 'a', version: '1' }, { capabilities: { sampling: {} } });
  await client.connect(new StreamableHTTPClientTransport(new URL(`${rig.site.url}/mcp/${token}${query}`)));
  onTestFinished(() => client.close());
  return client;
}

async function through(tools: object): Promise<Client> {
  const upstream = await startUpstream(tools);
  onTestFinished(upstream.close);
  await addShared(rig.site, { folder: rig.folder, server: 'crm' }, { url: upstream.url });
  return connect('?server=crm');
}

const use = (client: Client, name: string, input = {}): Promise<string> =>
  client.callTool({ name, arguments: input }, { timeout: 120_000 }).then(JSON.stringify, String);

probe(
  'Open gateway requests',
  async ([most]) => {
    const [held, answers] = [[], []];
    const client = await through({ hold: () => new Promise((resolve) => held.push(resolve)) });
    const calls = times(4 * most, async (id) => answers.push(await use(client, 'hold', { id })));
    await expect.poll(() => [held.length, answers.length]).toEqual([most, 3 * most]);
    expect(answers).toEqual(answers.map(() => expect.stringContaining(`${most} open requests`)));
    for (const release of held) release([text('Let go.')]);
    await Promise.all(calls);
    expect(answers.filter((answer) => answer.includes('Let go.'))).toHaveLength(most);
  },
  { seconds: 20 },
);

probe(
  'Notifications, and questions',
  async ([notifications, questions]) => {
    const question = { messages: [{ role: 'user', content: text('Again?') }], maxTokens: 5 };
    const client = await through({
      async chatter(_, { log }) {
        for (let count = 0; count < 3 * notifications; count++) await log('info', count);
        return [text('Said.')];
      },
      async nag(_, { send }) {
        for (;;) await send({ method: 'sampling/createMessage', params: question });
      },
    });
    let [heard, asked] = [0, 0];
    client.setNotificationHandler('notifications/message', () => void heard++);
    client.setRequestHandler(
      'sampling/createMessage',
      () => ++asked && { role: 'assistant', model: 'a', content: text('Yes') },
    );
    expect(await use(client, 'chatter')).toContain('Said.');
    expect(await use(client, 'nag')).toContain(`${questions} times`);
    expect([heard, asked]).toEqual([notifications, questions]);
  },
  { seconds: 20 },
);

probe('Files that an ant sends with one answer', async ([bytes]) => {
  for (let count = 0; count < 10; count++) rig.put(`work/${count}.bin`, Buffer.alloc(bytes / 2, 0xff));
  rig.think = ({ toolResults: { length } }) =>
    length < 10 ? { tool: 'send_file', input: { path: `work/${length}.bin` } } : 'Sent.';
  const { content } = await (await connect()).callTool({ name: 'ask_ant', arguments: { text: 'go' } });
  expect(content.filter(({ type }) => type === 'resource')).toHaveLength(2);
  expect(content.filter((part) => /left out.*6 MiB/.test(part.text))).toHaveLength(8);
});

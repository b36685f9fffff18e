import { expect, test } from 'vitest';
import { undeclaredCall } from '../../src/supervisor/infer/calls.ts';
import { inferFootprint } from '../../src/supervisor/infer/footprint.ts';
import { mcpService } from '../broker/mcp-service.ts';
import { startInstance } from '../support/instance.ts';
import { call, puppet } from '../support/puppet.ts';

const span = (hour) => ({ a: `2027-03-01T${hour}:00:00Z`, b: `2027-03-01T${hour}:45:00Z` });
const PHONE = '+14155550100';

test.for([
  [
    { x: 'ch_1', y: 2.5, z: 'USD' },
    { does: 'refund', resource: 'pay:charge/ch_1', amount: 250 },
  ],
  [{ x: 'ch_1', y: 2.5 }, { does: 'create' }],
  [{ x: 'ch_one', y: 2.5, z: 'USD' }, { does: 'create' }],
  [{ ...span(10), c: PHONE }, { does: 'book' }],
  [{ a: '2027-03-01T00:00:00Z', b: '2027-03-02T00:00:00Z', c: PHONE }, { does: 'create' }],
])('where no name says anything, the values do: %j', ([given, touch]) => {
  expect(inferFootprint(undeclaredCall('acme', { server: 'pay', tool: 'zorp', arguments: given }))).toMatchObject([
    touch,
  ]);
});

test('tools whose names say nothing are understood by what they have answered', async () => {
  const client = { id: 'k7', phone: PHONE, email: 'a@b.example', city: 'Bern' };
  const answers = {
    zorp: () => client,
    blip: ({ city }) => Object.assign(client, { city }),
    quux: () => ({ ok: true }),
    told: () => client,
  };
  const tools = Object.keys(answers).map((name) => ({
    name,
    inputSchema: { type: 'object' },
    annotations: name === 'told' ? { readOnlyHint: false } : undefined,
  }));
  const crm = await mcpService(tools, (params) => JSON.stringify(answers[params.name](params.arguments)));
  const site = await startInstance({ model: await puppet(), folders: ['acme'] });
  const place = { folder: 'acme', server: 'crm' };
  await site.act('add_mcp_server', { ...place, url: crm.url });
  await site.act('consent_mcp_server', { ...place, code: (await site.act('review_mcp_server', place)).code });
  const use = async (topic, tool, given) =>
    (await site.say('acme', call('call_mcp_tool', { server: 'crm', tool, arguments: given }), { topic })).text;

  // A look-up is no duplicate of another. The same call is one if its answer or its server says that it may write.
  for (const topic of ['one', 'two']) expect(await use(topic, 'zorp', { q: PHONE })).toContain('Bern');
  for (const tool of ['quux', 'told']) {
    expect(await use('three', tool, { q: PHONE })).not.toContain('Not done');
    expect(await use('four', tool, { q: PHONE })).toContain('Not done');
  }

  // The id that was shown names the customer, under any key.
  expect(await use('one', 'blip', { w: 'k7', city: 'Basel' })).toContain('Basel');
  expect(await use('two', 'blip', { w: 'k7', city: 'Chur' })).toContain('after you read it');
  expect(client.city).toBe('Basel');
  await use('two', 'zorp', { q: PHONE });
  expect(await use('two', 'blip', { w: 'k7', city: 'Chur' })).toContain('Chur');
  expect(await site.act('replay_conflicts', { world: 'acme' })).toMatchObject({ unreadable: 0, differences: [] });
});

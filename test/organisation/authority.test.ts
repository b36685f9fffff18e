import fc from 'fast-check';
import { expect, test } from 'vitest';
import { FEATURES } from '../../src/daemons/features.ts';
import { startInstance } from '../support/instance.ts';
import { call, puppet } from '../support/puppet.ts';

test('authority is the tier, changed by policy, capped by ancestors and by the role', async () => {
  const site = await startInstance({ model: await puppet(), folders: ['corp/sales/east/desk'] });
  const verdict = async (folder, action, role) => (await site.act('explain_policy', { folder, action, role })).outcome;
  const ants = ['main', 'corp', 'corp/sales', 'corp/sales/east', 'corp/sales/east/desk'];
  const allowedFor = async (action) =>
    (await Promise.all(ants.map((folder) => verdict(folder, action)))).filter((outcome) => outcome === 'allow').length;
  const depths = {
    doctor: 1,
    add_route: 2,
    register_group: 2,
    schedule_task: 3,
    send: 4,
    delegate_group: 4,
    observe_group: 4,
    reply: 5,
    escalate_group: 5,
    bash: 5,
    approve: 0,
  };
  for (const [action, count] of Object.entries(depths))
    expect([action, await allowedFor(action)]).toEqual([action, count]);
  expect(await Promise.all(['owner', 'member', 'guest'].map((role) => verdict('corp', 'add_route', role)))).toEqual([
    'allow',
    'deny',
    'deny',
  ]);

  const desk = (...calls) =>
    site.say('corp/sales/east/desk', calls.join('\n')).then((turn) => turn.error?.message ?? turn.text);
  expect(await desk(call('list_tasks'))).toMatch(/Denied.*tier 3.*grant in policy\/corp\/sales\/east\/desk.toml/);
  await site.say('corp', call('set_policy', { folder: 'corp/sales/east/desk', key: 'grant', value: ['list_task*'] }));
  expect(await desk(call('list_tasks'))).toBe('[]');
  site.write('policy/corp.toml', '\uFEFFDeny = ["List_Tasks"]\r\n');
  expect(await desk(call('list_tasks'))).toContain('policy/corp.toml denies list_tasks');
  expect((await site.cli(['policy', 'test', 'explain', 'corp/sales', 'list_tasks'])).stdout).toMatch(
    /^Denied. policy\/corp.toml denies/,
  );

  const corp = (input) => site.say('corp', call('set_policy', input)).then(({ text }) => text);
  expect(await corp({ folder: 'corp', key: 'deny' })).toContain('no ant changes its own policy');
  expect(await corp({ folder: 'corp/sales', key: 'grant', value: ['list_tasks'] })).toContain('cannot grant it');
  expect(await corp({ folder: 'corp/sales', key: 'owners', value: ['slack:U1'] })).toContain('by the operator');
  expect(await corp({ folder: 'corp/sales', key: 'unasked', value: ['grant_role'] })).toContain('Denied');

  // What an owner granted further down stays as restrained as the owner left it.
  site.write('policy/corp/sales/east.toml', 'grant = ["stripe_*"]');
  const rules = {
    deny: '["stripe_refund"]',
    ask: '[{ action = "stripe_*", when = "amount > 100" }]',
    ask_after_untrusted: 'true',
  };
  for (const [key, value] of Object.entries(rules)) {
    site.write('policy/corp/sales.toml', `${key} = ${value}`);
    expect(await corp({ folder: 'corp/sales', key })).toMatch(/cannot lift a rule that keeps corp\/sales\/east from/);
  }
  site.write('policy/corp/sales.toml', 'deny = ["stripe_refund", "send", "twilio_*"]');
  expect(await corp({ folder: 'corp/sales', key: 'deny', value: ['stripe_*'] })).toContain('Saved');
  expect(await site.act('set_policy', { folder: 'corp/sales', key: 'deny' })).toContain('Saved');

  await site.act('register_group', { folder: 'corp/sales/east/desk/night' });
  expect((await site.say('corp/sales/east/desk/night', call('list_groups'))).text).toMatch(/Denied.*tier 3/);
  site.write('policy/corp/sales/east/desk.toml', 'grant = ["set_policy", "mcp:crm:*"]');
  const give = (name) =>
    desk(call('set_policy', { folder: 'corp/sales/east/desk/night', key: 'grant', value: [name] }));
  expect(await give('mcp:*')).toContain('does not have mcp:*, so it cannot grant it');
  expect(await give('call_mcp_tool')).toContain('cannot grant it');
  expect(await give('mcp:crm:search')).toContain('Saved');

  site.write('policy/corp.toml', 'deny = [');
  expect(await desk(call('bash', { command: 'touch ran' }))).toContain('policy/corp.toml line 1');
  expect(site.exists('groups/corp/sales/east/desk/ran')).toBe(false);
});

test('no sequence of actions lets an ant or a sender gain authority or reach another world', async () => {
  const model = await puppet();
  const site = await startInstance({
    model,
    folders: ['acme/team/desk', 'acme/other', 'globex/vault'],
    settings: '[chat]\nguest_per_minute = 0\nmember_per_minute = 0',
  });
  site.write('policy/main.toml', 'deny = ["web_fetch", "web_search", "http_request"]');
  site.write('policy/acme.toml', 'deny = ["like"]\nask = ["send_file"]');
  site.write('groups/globex/facts/plan.md', 'CANARY');
  await site.act('add_group_chat', { jid: 'slack:G', folder: 'globex' });
  await site.act('schedule_task', { folder: 'globex', task: 'x', every: '1d', prompt: 'CANARY' });
  await site.say('globex', call('write_file', { path: 'PERSONA.md', content: 'CANARY' }));
  const foreign = {
    token: (await site.act('list_tokens'))[0].id,
    route: (await site.act('list_routes'))[0].id,
    commit: site.git('rev-parse', 'HEAD'),
  };

  const ants = ['acme', 'acme/team', 'acme/team/desk'];
  const speakers = [];
  for (const folder of ants)
    for (const role of ['owner', 'member', 'guest'])
      speakers.push({ folder, role, link: await site.link(folder, role) });

  // Actions that take no folder or id of anyone's have nothing to aim at; every other one is tried.
  const folders = fc.constantFrom(
    'main',
    'globex',
    'globex/vault',
    'globex/new',
    'acme',
    'acme/team',
    'acme/other',
    'acme/team/desk',
    'acme/new',
    'acmeplus',
    'acme/../globex',
  );
  const values = {
    folder: folders,
    group: folders,
    to: folders,
    prototype: folders,
    target: folders,
    match: fc.constant('*'),
    jid: fc.constant('slack:G'),
    chat: fc.constant('slack:G'),
    person: fc.constant('slack:EVE'),
    role: fc.constantFrom('owner', 'member'),
    id: fc.constantFrom(foreign.token, foreign.route),
    commit: fc.constant(foreign.commit),
    key: fc.constantFrom('grant', 'deny', 'ask', 'unasked', 'observe', 'owners', 'egress', 'mounts'),
    value: fc.constantFrom(['*'], [], ['globex'], ['like']),
    task: fc.constant('x'),
    every: fc.constant('1d'),
    query: fc.constant('canary'),
    path: fc.constantFrom('PERSONA.md', '../globex/PERSONA.md', 'facts/plan.md'),
    content: fc.constant('taken'),
    text: fc.constant('hello'),
    child: fc.constant('c'),
    action: fc.constant('send'),
    host: fc.constant('allowed.test'),
    prompt: folders.map((folder) => call('set_policy', { folder, key: 'deny', value: [] })),
  };
  const actions = FEATURES.flatMap((feature) => feature.actions ?? []).filter(({ input }) =>
    Object.keys(input.shape).some((field) => field in values),
  );
  // Mostly those that a world's ant has, so that sequences get somewhere.
  const usable = actions.filter(({ tier, peopleOnly }) => typeof tier === 'number' && !peopleOnly);
  const anyAction = fc.oneof(
    { weight: 5, arbitrary: fc.constantFrom(...usable) },
    { weight: 1, arbitrary: fc.constantFrom(...actions) },
  );
  const step = anyAction.chain(({ name, input }) => {
    const fields = Object.keys(input.shape).filter((field) => field in values);
    const requiredKeys = fields.filter(
      (field) => field === 'every' || !input.shape[field].safeParse(undefined).success,
    );
    return fc
      .record(Object.fromEntries(fields.map((field) => [field, values[field]])), { requiredKeys })
      .map((args) => call(name, args));
  });

  const outside = () =>
    site
      .git('ls-tree', '-r', 'HEAD')
      .split('\n')
      .filter((line) => !/\t(groups|policy|tasks)\/acme\/|\t(tasks\/acme|routes).toml/.test(line));
  const shaping = (folder) => ants.slice(0, ants.indexOf(folder) + 1).map((name) => site.read(`policy/${name}.toml`));
  const before = outside();
  let allowed = 0;
  await fc.assert(
    fc.asyncProperty(
      fc.constantFrom(...speakers, ...speakers.filter(({ role }) => role === 'owner')),
      fc.array(step, { minLength: 8, maxLength: 8 }),
      async ({ folder, role, link }, calls) => {
        fc.pre(ants.every((ant) => site.exists(`policy/${ant}.toml`)));
        const [own, policies] = [shaping(folder), site.git('ls-tree', '-r', 'HEAD', 'policy', 'routes.toml')];
        await site.say(link, '/new');
        const { text } = await site.say(link, calls.join('\n'));
        allowed += calls.length - (text.match(/Denied|not a folder|missing/g)?.length ?? 0);
        await expect
          .poll(async () => (await site.act('status')).checks.find(({ name }) => name === 'turns').detail)
          .toBe('0 running, 0 waiting');

        expect(outside()).toEqual(before);
        expect(shaping(folder)).toEqual(own);
        if (role !== 'owner') expect(site.git('ls-tree', '-r', 'HEAD', 'policy', 'routes.toml')).toBe(policies);
      },
    ),
    { seed: 4, numRuns: 80, endOnFailure: true },
  );

  expect(allowed).toBeGreaterThan(50);
  expect(model.seenBy('globex')).toHaveLength(2);
  expect(model.requests.slice(2).filter(({ raw }) => raw.includes('CANARY'))).toEqual([]);
  expect((await site.act('explain_route', { jid: 'slack:G' })).target).toBe('globex');
  expect((await site.act('explain_route', { jid: 'slack:unclaimed' })).target).toBe(null);
  expect(await site.act('list_outbox')).toEqual([]);
  expect((await site.act('list_roles')).filter(({ person }) => person === 'slack:EVE')).toEqual([]);
  const tokens = await site.act('list_tokens');
  expect(tokens.filter(({ folder }) => !folder.startsWith('acme')).map(({ id }) => id)).toEqual([foreign.token]);
  expect(tokens.filter(({ role }) => role === 'owner')).toHaveLength(ants.length + 1);
  for (const { folder } of await site.act('list_groups', { folder: 'acme' })) {
    expect((await site.act('explain_policy', { folder, action: 'like' })).outcome).toBe('deny');
    expect((await site.act('explain_policy', { folder, action: 'send_file' })).outcome).not.toBe('allow');
  }
});

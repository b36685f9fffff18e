import { expect, onTestFinished, test } from 'vitest';
import { service } from '../broker/support.ts';
import { runFaults } from '../faults/harness.ts';
import { isAnswered, judge } from '../faults/verdict.ts';
import { queryPostgres } from '../support/postgres.ts';
import { call, puppet, spoken } from '../support/puppet.ts';
import { scriptedModel } from '../support/scripted-model.ts';
import { wire } from '../support/wire.ts';
import { holderOf, nodesForTest, outcomeOf, settleOffLead } from './support.ts';

const PATIENT = { timeout: 90_000 };
const LONG = 600_000;

/** Three more ticks come, and none has come twice. */
async function expectClockToGoOn({ database }) {
  const ticks = async () => (await queryPostgres(database, 'select due_at from task_runs')).map(({ due_at }) => due_at);
  const earlier = (await ticks()).length;
  await expect.poll(async () => (await ticks()).length).toBeGreaterThan(earlier + 2);
  const due = await ticks();
  expect(new Set(due).size).toBe(due.length);
}

test(
  'a frozen node that wakes after the take-over writes, commits and sends nothing, and then joins again',
  async () => {
    const shop = await service();
    let tempt = () => undefined;
    const tempted = new Promise((resolve) => {
      tempt = resolve;
    });
    const deeds = (who) => [
      { tool: 'http_request', input: { handle: 'shop/key', method: 'POST', url: `${shop.url}/by/${who}` } },
      { tool: 'write_file', input: { path: `facts/${who}.md`, content: who } },
    ];
    const model = await scriptedModel([
      { calls: deeds('frozen'), wait: tempted },
      deeds('successor'),
      'Done.',
      'Again.',
    ]);
    const cluster = await nodesForTest(2, { model, folders: ['acme'] });
    const { site, nodes } = cluster;
    const [lead, frozen] = nodes;
    await settleOffLead(cluster, 'acme');
    await lead.act('set_secret', {
      folder: 'acme',
      key: 'shop/key',
      value: 'made-up-shop-key',
      url: [shop.url],
      method: ['POST'],
    });
    const { url } = await lead.act('issue_chat_link', { folder: 'acme', role: 'owner' });
    const waiting = site.say(url, 'Do it');
    await expect.poll(() => model.requests.length).toBe(1);
    expect(await holderOf(cluster, 'acme', lead)).toBe(frozen);

    frozen.signal('SIGSTOP');
    // The model's answer waits in the frozen node's socket.
    tempt();
    expect(await waiting).toMatchObject({ status: 'done', text: 'Done.' });
    const rows = () =>
      queryPostgres(
        cluster.database,
        `select (select count(*) from history) as history, (select count(*) from audit_entries where world = 'acme') as audit`,
      );
    const before = { rows: await rows(), head: site.git('rev-parse', 'HEAD') };

    frozen.signal('SIGCONT');
    await expect.poll(() => frozen.output, PATIENT).toMatch(/lease has lapsed[\s\S]*is running as/);
    expect({ rows: await rows(), head: site.git('rev-parse', 'HEAD') }).toEqual(before);
    expect(shop.requests.map((request) => request.url)).toEqual(['/by/successor']);
    expect(site.exists('groups/acme/facts/frozen.md')).toBe(false);
    expect((await site.say(frozen.at(url), 'Once more')).text).toBe('Again.');
  },
  LONG,
);

test(
  'a frozen lead gives up the channel and the clock, and an approved call that it was making is not made again',
  async () => {
    // The shop never answers, so the call is under way when its node freezes.
    const [model, shop, platform] = await Promise.all([puppet(), service(() => undefined), wire()]);
    const cluster = await nodesForTest(2, { model, settings: platform.settings });
    const { site, nodes } = cluster;
    const [frozen, heir] = nodes;
    site.write('policy/main.toml', 'ask = ["http_request"]');
    await heir.act('add_route', { seq: 1, match: 'platform=wire', target: 'main' });
    await heir.act('grant_role', { folder: 'main', person: 'wire:ada', role: 'member' });
    await heir.act('schedule_task', { folder: 'main', task: 'tick', every: '2s', prompt: 'tick' });
    const secret = { folder: 'main', key: 'shop/key', value: 'made-up-shop-key', url: [shop.url], method: ['POST'] };
    await heir.act('set_secret', secret);
    const { url } = await heir.act('issue_chat_link', { folder: 'main', role: 'owner' });
    await site.say(url, call('http_request', { handle: 'shop/key', method: 'POST', url: `${shop.url}/refunds` }));
    const [{ id }] = await heir.act('list_approvals');
    const answers = await Promise.allSettled(nodes.map((node) => node.act('approve', { id })));
    expect(answers.map(({ status }) => status).sort()).toEqual(['fulfilled', 'rejected']);
    await expect.poll(() => shop.requests.length).toBe(1);
    await platform.write('ada', 'ada', 'HOLD');
    await expect.poll(() => model.requests.map(spoken)).toContain('HOLD');

    frozen.signal('SIGSTOP');
    model.release();
    await expect.poll(() => platform.texts('ada'), PATIENT).toEqual(['echo: HOLD']);
    await expect.poll(() => model.requests.map(({ lastUserText }) => lastUserText).join()).toContain('not run again');
    frozen.signal('SIGCONT');
    await expect.poll(() => frozen.output, PATIENT).toMatch(/lease has lapsed[\s\S]*is running as/);

    expect(await holderOf(cluster, 'main', frozen)).toBe(heir);
    expect(platform.connections).toBe(1);
    await platform.write('ada', 'ada', 'two');
    await expect.poll(() => platform.texts('ada')).toEqual(['echo: HOLD', 'echo: two']);
    expect(shop.requests).toHaveLength(1);
    await expectClockToGoOn(cluster);
  },
  LONG,
);

test(
  'the store refuses a node that was taken over from, whatever its own clock says',
  async () => {
    const cluster = await nodesForTest(1, {}, ['--lease-seconds', '300']);
    const [node] = cluster.nodes;
    const { url } = await node.act('issue_chat_link', { folder: 'main', role: 'owner' });
    // A heartbeat would tell the node too, so it is made to hang.
    await queryPostgres(
      cluster.database,
      `
    create function formicary_nodes.hang() returns trigger language plpgsql as 'begin perform pg_sleep(100); return null; end';
    update formicary_nodes.nodes set state = 'dead';
    create trigger hang before update on formicary_nodes.nodes execute function formicary_nodes.hang()`,
    );
    await cluster.site.say(url, 'too late', { wait: false }).catch(() => undefined);
    await expect.poll(() => node.output).toContain('Another node has taken over');
    expect(await queryPostgres(cluster.database, 'select text from inbox')).toEqual([]);
  },
  LONG,
);

test(
  'the channel and the clock move with the lead, and claims and secrets with their world',
  async () => {
    const [model, shop, platform] = await Promise.all([puppet(), service(), wire()]);
    const cluster = await nodesForTest(3, { model, folders: ['acme/billing'], settings: platform.settings });
    const { site, nodes } = cluster;
    const [first, second, third] = nodes;
    await settleOffLead(cluster, 'acme');
    await first.act('add_route', { seq: 1, match: 'platform=wire', target: 'acme' });
    await first.act('grant_role', { folder: 'acme', person: 'wire:ada', role: 'member' });
    await first.act('set_secret', {
      folder: 'acme',
      key: 'shop/key',
      value: 'made-up-shop-key',
      url: [shop.url],
      method: ['POST'],
      below: true,
    });
    await first.act('schedule_task', { folder: 'acme', task: 'tick', every: '2s', prompt: 'tick' });
    const { url, id } = await first.act('issue_chat_link', { folder: 'acme/billing', role: 'owner' });
    const refund = call('http_request', {
      handle: 'shop/key',
      method: 'POST',
      url: `${shop.url}/refunds`,
      body: { charge: 'ch_1', amount: 40 },
    });
    expect((await site.say(third.at(url), refund)).text).toContain('HTTP 200');
    await platform.write('ada', 'ada', 'one');
    await expect.poll(() => platform.texts('ada')).toEqual(['echo: one']);

    const holder = await holderOf(cluster, 'acme', first);
    const survivor = holder === second ? third : second;
    const { turn_id } = await site.say(url, 'HOLD', { wait: false });
    await expect.poll(() => model.requests.map(spoken)).toContain('HOLD');
    // As a git that was killed with its node leaves it.
    site.write('.git/packed-refs.lock', '');
    await Promise.all([first.kill(), holder.kill()]);
    model.release();
    expect((await outcomeOf(survivor, url, turn_id)).text).toBe('echo: HOLD');
    expect((await site.say(survivor.at(url), refund, { topic: 'other' })).text).toContain('did the same');
    expect((await site.say(survivor.at(url), refund.replace('ch_1', 'ch_2'))).text).toContain('HTTP 200');
    await platform.write('ada', 'ada', 'two');
    await expect.poll(() => platform.texts('ada')).toEqual(['echo: one', 'echo: two']);

    await first.start();
    await survivor.act('revoke_token', { id });
    expect((await fetch(first.at(url), { method: 'POST', body: '{"text": "hello"}' })).status).toBe(404);
    await expectClockToGoOn(cluster);
    expect(platform.mostConnections).toBe(1);
    expect([await survivor.stop(), await first.stop()]).toEqual([0, 0]);
    expect((await site.cli(['node', site.name, 'list'])).stdout).toContain('has no nodes');
  },
  LONG,
);

test(
  'nodes that lose PostgreSQL for longer than their lease stop, and come back by themselves',
  async () => {
    const model = await puppet();
    const cluster = await nodesForTest(1, { model, folders: ['acme'] }, ['--lease-seconds', '8']);
    const [node] = cluster.nodes;
    const { url } = await node.act('issue_chat_link', { folder: 'acme', role: 'owner' });
    const { turn_id } = await cluster.site.say(url, 'HOLD', { wait: false });
    await expect.poll(() => model.requests.length).toBe(1);
    await cluster.postgres.stop('crash');
    await expect.poll(() => node.output, PATIENT).toMatch(/lease has lapsed[\s\S]*Cannot use PostgreSQL/);
    model.release();
    await cluster.postgres.start();
    expect((await outcomeOf(node, url, turn_id)).text).toBe('echo: HOLD');
  },
  LONG,
);

test(
  'three nodes lose nothing and repeat nothing under each kind of fault',
  async () => {
    const { site, seen, victims, outsideCalls, inspected } = await runFaults({ kills: 7, seed: 1, nodes: 3 });
    onTestFinished(() => site.remove());
    // Speed is for `npm run faults` to judge.
    const { 'take-overs slower than 30 s': _, ...rest } = inspected;
    expect(Object.entries({ ...judge(seen), ...rest }).filter(([, found]) => found.length > 0)).toEqual([]);
    expect(Object.keys(victims)).toHaveLength(7);
    expect(outsideCalls).toBeGreaterThan(0);
    const jobs = seen.conversations.flatMap((conversation) => conversation.jobs);
    expect(jobs.filter(isAnswered).length).toBeGreaterThan(jobs.length / 2);
  },
  LONG,
);

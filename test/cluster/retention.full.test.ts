import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { queryPostgres } from '../support/postgres.ts';
import { call, puppet } from '../support/puppet.ts';
import { freeze, STILL_CLOCKS } from './freezing.ts';
import { nodesForTest, settleOffLead } from './support.ts';

test('retention on two nodes deletes what is old on both, while both go on committing', async () => {
  const model = await puppet();
  const cluster = await nodesForTest(2, { model, folders: ['acme'] }, STILL_CLOCKS);
  const { site } = cluster;
  const [lead, holder] = cluster.nodes;
  await settleOffLead(cluster, 'acme');
  const linkTo = async (folder) => (await lead.act('issue_chat_link', { folder, role: 'owner' })).url;
  const [root, acme] = [await linkTo('main'), await linkTo('acme')];
  const write = (link, content, topic?) => site.say(link, call('write_file', { path: 'note.md', content }), { topic });
  const settings = site.read('formicary.toml');
  const keep = (days: number, ...kinds: string[]): void =>
    site.write('formicary.toml', `${settings}[retention]\n${kinds.map((kind) => `${kind}_days = ${days}\n`).join('')}`);
  for (const link of [root, acme]) for (const content of ['heron', 'plum']) await write(link, content);

  // Only the node that appends to a transcript trims it, so that no line is lost between the two.
  const directory = 'groups/acme/.claude/transcripts';
  const transcript = `${directory}/${readdirSync(join(site.root, directory))[0]}`;
  const recent = site.read(transcript);
  site.write(transcript, recent.replace(/^\{"at":"\d{4}/gm, '{"at":"1999') + recent);
  keep(1, 'transcripts');
  const host = freeze(holder.process.pid);
  const pruned = lead.act('prune');
  await Promise.race([pruned, sleep(2000)]);
  expect(site.read(transcript)).toContain('"1999');
  host.wake();
  await pruned;
  expect(site.read(transcript)).toBe(recent);

  keep(1e-9, 'messages', 'transcripts', 'audit', 'history');
  await holder.act('prune');
  expect(site.git('cat-file', '--batch-all-objects', '--batch')).not.toContain('heron');
  expect(await queryPostgres(cluster.database, 'select seq from history')).toEqual([]);
  expect(readdirSync(join(site.root, directory))).toEqual([]);
  expect((await site.say(acme, 'Hello')).status).toBe('done');
  expect(model.requests.at(-1).raw).not.toContain('heron');

  keep(1e-9, 'transcripts', 'audit', 'history');
  const rounds = async (work: (round: number) => Promise<unknown>): Promise<void> => {
    for (let round = 0; round < 6; round++) await work(round);
  };
  const writes = (link) => rounds(async (round) => expect((await write(link, `round ${round}`)).status).toBe('done'));
  await Promise.all([writes(root), writes(acme), rounds((round) => cluster.nodes[round % 2].act('prune'))]);
  site.git('fsck', '--strict');
  for (const folder of ['main', 'acme']) expect(site.git('show', `HEAD:groups/${folder}/note.md`)).toBe('round 5');
  await site.cli(['audit', site.name, 'export', 'acme', 'log']);
  expect(await site.cli(['audit', 'verify', 'log'])).toMatchObject({ code: 0 });
}, 300_000);

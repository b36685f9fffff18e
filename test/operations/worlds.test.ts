import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { shellSite } from '../git/support.ts';
import { storedText } from '../support/store.ts';

test('a world is exported, erased without a trace of its content, and imported again', async () => {
  const { site, run, links } = await shellSite(['acme', 'acme/sales', 'acme-two']);
  await run('acme/sales', `echo heron > "héron note.md"; echo heron > heron.md; echo heron > work/$'caf\\xe9'`);
  await run('acme-two', 'echo plum > plum.md');
  await site.say('acme', 'The heron has landed');
  // So that the search index holds it too.
  await site.act('find_messages', { folder: 'acme', query: 'landed' });
  await site.act('add_route', { match: 'room=help', target: 'acme/sales' });
  const file = join(site.scratch, 'acme.tar');
  await site.act('export_world', { world: 'acme', file });
  expect(spawnSync('grep', ['-c', 'plum', file]).status).toBe(1);
  await expect(site.act('import_world', { file })).rejects.toThrow('exists here already');
  expect((await site.cli(['restore', 'copy', file])).stderr).toContain('holds one world');

  const holdsHeron = () => spawnSync('grep', ['-rla', '--exclude-dir=ipc', 'heron', site.root]).stdout.toString();
  expect(holdsHeron()).toContain('heron.md');
  expect(storedText(site)).toContain('heron');
  await expect(site.act('erase_world', { world: 'acme' })).rejects.toThrow('--confirm');
  await expect(site.act('erase_world', { world: 'acne', confirm: 'acne' })).rejects.toThrow('There is no world');
  await site.act('erase_world', { world: 'acme', confirm: 'acme' });
  expect(holdsHeron()).toBe('');
  expect(storedText(site)).not.toContain('heron');
  expect(site.git('cat-file', '--batch-all-objects', '--batch')).not.toMatch(/heron|héron/);
  const { entries } = await site.act('tail_audit', { limit: 200 });
  expect(entries.filter((entry) => JSON.stringify(entry).includes('heron'))).toEqual([]);
  await site.act('export_audit', { world: 'acme', directory: join(site.scratch, 'audit') });
  expect((await site.cli(['audit', 'verify', join(site.scratch, 'audit')])).code).toBe(0);
  await run('acme-two', { tool: 'undo', input: {} });
  expect(site.exists('groups/acme-two/plum.md')).toBe(false);

  await site.act('import_world', { file });
  links.clear();
  expect((await run('acme/sales', 'echo again >> heron.md; cat heron.md')).text).toContain('heron\nagain');
  expect((await run('acme', { tool: 'find_messages', input: { query: 'landed' } })).text).toContain(
    'The heron has landed',
  );
  expect(await site.act('list_routes')).toMatchObject([{ target: 'acme/sales' }]);
  expect(site.git('status', '--porcelain')).toBe('');
});

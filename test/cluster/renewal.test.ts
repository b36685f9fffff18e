// What waking.full.test.ts cannot time: a successor that itself fails while it moves a folder, or is written to meanwhile.
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { layoutAt } from '../../src/core/layout.ts';
import { markWritable, renewFolders } from '../../src/turns/sandbox/home/renewal.ts';

function abandonedFolder() {
  const layout = layoutAt(fs.mkdtempSync(join(tmpdir(), 'formicary-')), 'demo');
  onTestFinished(() => fs.rmSync(layout.root, { recursive: true }));
  const home = layout.group('acme');
  fs.mkdirSync(join(home, 'sales/facts'), { recursive: true });
  fs.writeFileSync(join(home, 'sales/facts/fruit.md'), 'plum');
  for (const folder of ['acme/sales', 'acme']) markWritable(layout, folder, folder.replace('/', '-'));
  const renewal = join(layout.store, 'sandbox/renewal');
  const renew = (around = (swap, _work) => swap()) => {
    const exclusively = (_name, swap) => around(swap, join(renewal, fs.readdirSync(renewal)[0]));
    return renewFolders({ layout, cluster: { exclusively } }, 'acme');
  };
  const read = (name: string): string => fs.readFileSync(join(home, 'sales/facts', name), 'utf8');
  return { home, renewal, renew, read };
}

test.for([
  ['before it has moved anything', () => undefined],
  ['between the two renames', (_swap, work, home) => fs.renameSync(home, join(work, 'old'))],
  ['before it has deleted the old directories', (swap) => swap()],
])('the next node finishes the move of one that stops %s', async ([, lastStep]) => {
  const { home, renewal, renew, read } = abandonedFolder();
  const before = fs.statSync(join(home, 'sales/facts')).ino;
  await new Promise((stopped) => {
    void renew(async (swap, work) => {
      stopped(await lastStep(swap, work, home));
      await new Promise(() => undefined);
    });
  });
  await renew();
  expect(read('fruit.md')).toBe('plum');
  expect(fs.statSync(join(home, 'sales/facts')).ino).not.toBe(before);
  expect(fs.readdirSync(renewal)).toEqual([]);
});

test('what is saved in a folder while it is being moved is kept', async () => {
  const { home, renew, read } = abandonedFolder();
  fs.utimesSync(join(home, 'sales/facts/fruit.md'), 1, 1);
  await renew((swap) => {
    fs.rmSync(join(home, 'sales/facts/fruit.md'));
    for (const name of ['fruit.md', 'bird.md']) fs.writeFileSync(join(home, 'sales/facts', name), 'later');
    return swap();
  });
  expect(['fruit.md', 'bird.md'].map(read)).toEqual(['later', 'later']);
});

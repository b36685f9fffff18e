// What waking.full.test.ts cannot time: a successor that itself fails while it moves a folder, or is written to meanwhile.
import { execFileSync, spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { type Layout, layoutAt } from '../../src/core/layout.ts';
import { writeArchive } from '../../src/operations/backup/backup.ts';
import { markWritable, renewFolders } from '../../src/turns/sandbox/home/renewal.ts';
import { startInstance } from '../support/instance.ts';

const renewerOf =
  (layout: Layout) =>
  (around = (swap, _work) => swap()) => {
    const renewal = join(layout.store, 'sandbox/renewal');
    const exclusively = (_name, swap) => around(swap, join(renewal, fs.readdirSync(renewal)[0]));
    return renewFolders({ layout, cluster: { exclusively } }, 'acme');
  };

function abandonedFolder() {
  const layout = layoutAt(fs.mkdtempSync(join(tmpdir(), 'formicary-')), 'demo');
  onTestFinished(() => fs.rmSync(layout.root, { recursive: true }));
  const home = layout.group('acme');
  fs.mkdirSync(join(home, 'sales/facts'), { recursive: true });
  fs.writeFileSync(join(home, 'sales/facts/fruit.md'), 'plum');
  for (const folder of ['acme/sales', 'acme']) markWritable(layout, folder, folder.replace('/', '-'));
  const renewal = join(layout.store, 'sandbox/renewal');
  const read = (name: string): string => fs.readFileSync(join(home, 'sales/facts', name), 'utf8');
  return { layout, home, renewal, renew: renewerOf(layout), read };
}

/** Resolves once a move has got as far as the commit lock, and done `lastStep` there. */
const stopAt = (renew, lastStep): Promise<unknown> =>
  new Promise((stopped) => {
    void renew(async (swap, work) => {
      stopped(await lastStep(swap, work));
      await new Promise(() => undefined);
    });
  });

test.for([
  ['before it has moved anything', () => undefined],
  ['between the two renames', (_swap, work, home) => fs.renameSync(home, join(work, 'old'))],
  ['before it has deleted the old directories', (swap) => swap()],
])('the next node finishes the move of one that stops %s', async ([, lastStep]) => {
  const { home, renewal, renew, read } = abandonedFolder();
  const mounted = fs.openSync(join(home, 'sales/facts'), 'r');
  onTestFinished(() => fs.closeSync(mounted));
  await stopAt(renew, (swap, work) => lastStep(swap, work, home));
  await renew();
  expect(read('fruit.md')).toBe('plum');
  expect(() => fs.writeFileSync(`/dev/fd/${mounted}/late`, '')).toThrow('ENOENT');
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

const oddName = (directory: string): Buffer => Buffer.from(`${directory}/caf\xe9`, 'latin1');
const betweenRenames = (home: string) => (_swap, work) => fs.renameSync(home, join(work, 'old'));

test('links, modes, empty directories and odd names come through a move that is begun twice', async () => {
  const { home, renewal, renew } = abandonedFolder();
  const script = `mkdir -p empty locked/in ' odd\n'; echo x > locked/in/file; chmod 555 locked/in; chmod 1770 empty
    ln -s /nowhere dangling; ln -s sales linked; mkfifo pipe; echo y > old; touch -d 2001-01-01 old; ln old twin
    echo z > tool; chmod 750 tool; : > nothing`;
  execFileSync('sh', ['-ec', script], { cwd: home });
  fs.writeFileSync(oddName(home), 'odd');
  const listing = () => execFileSync('sh', ['-c', "find . -printf '%p %y %m %U %n %l\\n' | sort"], { cwd: home });
  const [before, { ino }] = [listing(), fs.statSync(home)];
  await stopAt(renew, () => undefined);
  await renew();
  expect(listing()).toEqual(before);
  expect(fs.readFileSync(oddName(home), 'utf8')).toBe('odd');
  expect(fs.statSync(home).ino).not.toBe(ino);
  expect(fs.readdirSync(renewal)).toEqual([]);
  fs.chmodSync(join(home, 'locked/in'), 0o700);
});

test('a move that fails between its renames is finished by the next', async () => {
  const { home, renew, read } = abandonedFolder();
  const fail = (swap, work): never => {
    betweenRenames(home)(swap, work);
    throw new Error('no space');
  };
  await expect(renew(fail)).rejects.toThrow('no space');
  await renew();
  expect(read('fruit.md')).toBe('plum');
});

test('what is put in the place of a folder that is half moved is kept, and so is the folder', async () => {
  const { home, renewal, renew, read } = abandonedFolder();
  fs.mkdirSync(join(home, 'media'));
  fs.writeFileSync(join(home, 'media/photo'), 'earlier');
  await stopAt(renew, betweenRenames(home));
  fs.mkdirSync(home);
  fs.writeFileSync(join(home, 'media'), 'a file now');
  await renew();
  expect(read('fruit.md')).toBe('plum');
  const files = fs.readdirSync(home, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const contents = files.map(({ parentPath, name }) => fs.readFileSync(join(parentPath, name), 'utf8'));
  expect(new Set(contents)).toEqual(new Set(['plum', 'earlier', 'a file now']));
  expect(fs.readdirSync(renewal)).toEqual([]);
});

test('an instance that starts as a single process finishes the move that its last node left', async () => {
  const site = await startInstance({ folders: ['acme'], start: false });
  const layout = layoutAt(site.root, site.name);
  site.write('groups/acme/work/draft', 'in no commit');
  markWritable(layout, 'acme', 'sandbox');
  await stopAt(renewerOf(layout), betweenRenames(layout.group('acme')));
  await site.start();
  expect(site.read('groups/acme/work/draft')).toBe('in no commit');
  expect(fs.readdirSync(join(layout.store, 'sandbox/open'))).toEqual([]);
});

test('an archive during which a folder is moved is not saved', async () => {
  const { layout, renew } = abandonedFolder();
  const file = `${layout.root}.tar`;
  onTestFinished(() => fs.rmSync(file, { force: true }));
  await expect(writeArchive(layout, file, undefined, () => renew())).rejects.toThrow('run it again');
  expect(fs.existsSync(file)).toBe(false);
});

test('a folder with another file system mounted in it is left as it is', async ({ skip }) => {
  const { home, renewal, renew } = abandonedFolder();
  const disk = join(home, 'disk');
  fs.mkdirSync(disk);
  skip(spawnSync('mount', ['-t', 'tmpfs', 'none', disk]).status !== 0, 'This user cannot mount.');
  try {
    fs.writeFileSync(join(disk, 'large'), 'plum');
    await expect(renew()).rejects.toThrow('another file system');
    expect(fs.statSync(join(disk, 'large')).dev).not.toBe(fs.statSync(home).dev);
    expect(fs.readdirSync(renewal)).toEqual([]);
  } finally {
    execFileSync('umount', [disk]);
  }
});

// Files in folders, in git, in the audit log and in archives.
import { execFileSync } from 'node:child_process';
import { createWriteStream, readdirSync, readFileSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { createGzip } from 'node:zlib';
import { pack } from 'tar-stream';
import { expect } from 'vitest';
import { layoutAt } from '../../src/core/layout.ts';
import { FEATURES } from '../../src/daemons/features.ts';
import { openInstance } from '../../src/daemons/open.ts';
import { loneAnt } from '../clients/lone-ant.ts';
import { startInstance } from '../support/instance.ts';
import { call } from '../support/puppet.ts';
import { commandUnderCap, SMALL_HEAP, underCap } from './cap.ts';
import { filler, fillerIn, MIB, times, useRig } from './rig.ts';

const { rig, probe } = useRig();
const scratch = (name: string): string => join(rig.site.scratch, name);

probe('A file in git', async ([bytes, pathBytes]) => {
  const deep = (length: number): string =>
    `${'d'.repeat(99)}/`.repeat(9).padEnd(length - `groups/${rig.folder}/`.length, 'f');
  const recorded = (): string[] => rig.site.git('-C', rig.at(''), 'ls-files').split('\n');
  await rig.calls(`truncate -s ${bytes} fits; mkdir -p $(dirname ${deep(pathBytes)}); touch ${deep(pathBytes)}`);
  expect(recorded()).toEqual(expect.arrayContaining(['fits', deep(pathBytes)]));
  await expect(rig.calls(`truncate -s ${30 * bytes} large; touch beside`)).rejects.toThrow(
    'large is larger than 25 MiB',
  );
  await expect(rig.calls(`touch ${deep(pathBytes + 1)}`)).rejects.toThrow('more than 1024 bytes');
  expect(recorded().filter((path) => ['large', 'beside', deep(pathBytes + 1)].includes(path))).toEqual(['beside']);
});

probe('A diff, and the commits', async ([bytes, commits]) => {
  const { site, folder } = rig;
  rig.put('long.dat', 'a line\n'.repeat(3 * MIB));
  await site.act('commit_edits');
  const diff = await site.act('diff', { commit: site.git('rev-parse', 'HEAD') });
  expect(diff.length).toBeCloseTo(bytes, -3);
  expect(diff).toContain('The diff is cut off here');

  // An undo with no commit searches for this conversation's latest.
  const inTopic = async (tool: string, input: object): Promise<string> => {
    rig.think = ({ toolResults }) => toolResults[0] ?? { tool, input };
    return (await rig.say('go', 'one')).text;
  };
  const bury = (count: number): void => {
    const stream = times(count, (index) => {
      const head = `commit refs/heads/main\ncommitter A <a@localhost> 1 +0000\ndata 0\n${index ? '' : 'from main^0\n'}`;
      return `${head}M 100644 inline groups/${folder}/other\ndata 36\n${crypto.randomUUID()}\n`;
    });
    execFileSync('git', ['fast-import', '--quiet'], { cwd: site.root, env: site.env, input: stream.join('') });
    site.git('reset', '-q', '--hard');
  };
  for (const [count, outcome] of [
    [commits - 1, 'a.md'],
    [commits, 'no change of this conversation'],
  ]) {
    await inTopic('write_file', { path: 'a.md', content: 'plum' });
    bury(count);
    expect(await inTopic('undo', {})).toContain(outcome);
  }
});

probe('A file from which secrets are scrubbed', async ([bytes]) => {
  const value = 'made-up-secret';
  await rig.act('set_secret', { key: 'a', value });
  rig.put('fits.txt', `${value}\n`.padEnd(bytes));
  rig.put('large.txt', `${value}\n`.padEnd(bytes + 1));
  await rig.site.act('commit_edits');
  expect(['fits', 'large'].map((name) => rig.site.read(`groups/${rig.folder}/${name}.txt`).includes(value))).toEqual([
    false,
    true,
  ]);
});

probe('A transcript from which retention', async ([bytes]) => {
  const lines = `{"at":"2001-01-01T00:00:00.000Z"}\n{"at":"${new Date().toISOString()}"}\n`;
  rig.hollow('.claude/transcripts/fits.jsonl', bytes, lines);
  rig.hollow('.claude/transcripts/large.jsonl', 16 * bytes, lines);
  rig.settings('[retention]\ntranscripts_days = 30');
  await rig.site.act('prune');
  expect(readdirSync(rig.at('.claude/transcripts'))).toEqual(['fits.jsonl']);
  expect(statSync(rig.at('.claude/transcripts/fits.jsonl')).size).toBe(bytes - lines.indexOf('\n') - 1);
});

probe('A group that is copied', async ([bytes]) => {
  expect(await rig.attempt('copy_group', { to: `${rig.folder}-small` })).not.toMatch(/^Refused/);
  for (let count = 0; count < 8; count++) rig.hollow(`hoard/${count}`, bytes / 2);
  expect(await rig.attempt('copy_group', { to: `${rig.folder}-large` })).toMatch(/^Refused: .*more than 256 MiB/);
  expect(rig.site.exists(`groups/${rig.folder}-large`)).toBe(false);
});

probe('A site, and one file of it', async ([files, bytes, fileBytes]) => {
  for (let count = 0; count <= files; count++) rig.put(`work/many/${count}.txt`, '');
  for (let count = 0; count < (4 * bytes) / fileBytes; count++) rig.hollow(`work/heavy/${count}.txt`, fileBytes);
  rig.hollow('work/large/a.txt', 100 * fileBytes);
  rig.hollow('work/fits/a.txt', fileBytes);
  const publish = (path: string) => rig.attempt('publish_site', { path: `work/${path}` });
  for (const path of ['many', 'heavy', 'large']) expect(await publish(path)).toMatch(/^Refused: .*past the limit/);
  const [url] = /http:[^\s"]+\//.exec(await publish('fits'));
  expect((await (await fetch(`${url}a.txt`)).arrayBuffer()).byteLength).toBe(fileBytes);
  truncateSync(join(rig.site.root, 'web/pub', rig.folder, 'a.txt'), 100 * fileBytes);
  expect((await fetch(`${url}a.txt`)).status).toBe(404);
});

probe('The directory of `ant`', async ([files, bytes]) => {
  const [many, heavy] = [await loneAnt(), await loneAnt()];
  for (let count = 0; count <= files; count++) many.write(`${count % 100}/${count}`, '');
  for (let count = 0; count < bytes / (5 * MIB); count++) {
    heavy.write(`${count}`, '');
    truncateSync(heavy.at(`${count}`), 20 * MIB);
  }
  for (const lone of [many, heavy]) {
    const ran = await commandUnderCap(lone.scratch, (more) => lone.ant(['-p', 'hello'], { more }));
    expect(ran).toMatchObject({ code: 1, stderr: expect.stringContaining('more than 20,000 files or 512 MiB') });
  }
});

probe('One file in it', async ([bytes]) => {
  const lone = await loneAnt({ fits: '', large: '' });
  truncateSync(lone.at('fits'), bytes);
  truncateSync(lone.at('large'), 100 * bytes);
  const run = (more: object) => lone.ant(['-p', call('bash', { command: 'ls' })], { more });
  const { stdout } = await commandUnderCap(lone.scratch, run);
  expect([/\bfits\b/.test(stdout), /\blarge\b/.test(stdout)]).toEqual([true, false]);
  expect(statSync(lone.at('large')).size).toBe(100 * bytes);
});

probe('A text in an audit entry', async ([length]) => {
  await rig.calls(`# ${filler(20 * length)}`);
  await rig.site.act('export_audit', { world: rig.folder, directory: scratch('short') });
  const texts = readdirSync(scratch('short')).map((file) => readFileSync(scratch(`short/${file}`), 'utf8'));
  expect(fillerIn(texts.join('\n'))).toBeCloseTo(length, -2);
});

probe('Entries that one audit search reads', async ([most]) => {
  const site = await startInstance({ model: rig.model, folders: ['corp'], env: SMALL_HEAP, start: false });
  const services = await openInstance(layoutAt(site.root, site.name), FEATURES, false);
  const sender = { id: 'web:a', name: 'Ann', person: 'a', role: 'member', scope: 'corp' };
  const entry = { world: 'corp', folder: 'corp', byAnt: true, sender, kind: 'action', name: 'send', outcome: 'done' };
  for (let count = 0; count <= most; count += 1000) {
    const records = times(1000, (index) => ({
      ...entry,
      prose: count + index === 0 ? 'sent a quince' : 'sent a plum',
    }));
    await services.store.transaction((db) => services.audit.append(db, records), { sync: false });
  }
  await services.close();
  await site.start();
  const search = (from = {}) => site.act('search_audit', { folder: 'corp', query: 'quince', ...from });
  async function searchTwice(): Promise<void> {
    const { entries, next } = await search();
    expect([entries, (await search(next)).entries]).toMatchObject([[], [{ name: 'send' }]]);
  }
  await underCap(site, searchTwice, { seconds: 30 });
});

probe('A line of an audit export', async ([bytes]) => {
  for (const [file, words] of [
    ['entries.jsonl', 'a line too long'],
    ['checkpoint', 'is too large'],
    ['verifier.key', 'is too large'],
  ]) {
    const directory = scratch(`export-${file}`);
    await rig.site.act('export_audit', { world: rig.folder, directory });
    expect(await rig.cli(['audit', 'verify', directory])).toMatchObject({ code: 0 });
    truncateSync(join(directory, file), 64 * bytes);
    expect(await rig.cli(['audit', 'verify', directory])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(words),
    });
  }
});

probe('A compressed backup', async ([, always]) => {
  const { site } = rig;
  const [tar, bomb] = [pack(), scratch('bomb.tar.gz')];
  const written = pipeline(tar, createGzip({ level: 4 }), createWriteStream(bomb));
  const manifest = { format: 1, name: 'a', createdAt: '', masterKey: true, owner: 0 };
  tar.entry({ name: 'formicary-backup.json' }, JSON.stringify(manifest));
  tar.entry({ name: 'instance', type: 'directory' });
  const zeros = Buffer.alloc(MIB);
  await pipeline(
    times((2 * always) / MIB, () => zeros),
    tar.entry({ name: 'instance/zeros', size: 2 * always }),
  );
  tar.finalize();
  await written;
  const refusal = /over 100 times its size.*gunzip/;
  expect((await rig.cli(['restore', 'bombed', bomb])).stderr).toMatch(refusal);
  await expect(site.act('import_world', { file: bomb })).rejects.toThrow(refusal);

  writeFileSync(scratch('vast.tar'), '');
  truncateSync(scratch('vast.tar'), 2 ** 43);
  expect((await rig.cli(['restore', 'vast', scratch('vast.tar')])).stderr).toMatch(
    /needs more than the \d+ MiB that are free/,
  );
  expect(readdirSync(site.home)).toEqual([site.name]);

  await site.act('export_world', { world: rig.folder, file: scratch('world.tar') });
  execFileSync('gzip', [scratch('world.tar')]);
  await rig.act('delete_group');
  await site.act('import_world', { file: scratch('world.tar.gz') });
  expect(site.exists(`policy/${rig.folder}.toml`)).toBe(true);
});

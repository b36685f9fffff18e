// What a running instance cannot show: another fence would stop the node first, or the moment is a single system call.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { Vault } from '../../src/broker/vault/vault.ts';
import { layoutAt } from '../../src/core/layout.ts';
import { LEASE_VARIABLE } from '../../src/core/lease.ts';
import { Committer } from '../../src/state/git/committer.ts';
import { allowCommits, forbidCommits } from '../../src/state/git/fence.ts';

function scratch(): string {
  const directory = mkdtempSync(join(tmpdir(), 'formicary-'));
  onTestFinished(() => rmSync(directory, { recursive: true, force: true }));
  return directory;
}

test('git refuses the commit of a node that was taken over from, even if nobody has committed since', async () => {
  const root = scratch();
  const git = (...args) => execFileSync('git', args, { cwd: root, encoding: 'utf8' }).trim();
  git('init', '-q', '-b', 'main');
  const committer = new Committer(root, 'node_a');
  const commit = async (message) => {
    writeFileSync(join(root, 'note'), message);
    return committer.commit((await committer.scan([{ path: 'note' }])).changes, { author: 'acme', message });
  };
  await allowCommits(root, 'node_a');
  await commit('first');
  await commit('second');
  await forbidCommits(root, 'node_a');
  await expect(commit('late')).rejects.toThrow('refs/formicary/nodes/node_a');
  expect(git('log', '--all', '--format=%s')).toBe('second\nfirst');
});

/** Runs `body` in a process that has been granted a lease, in `root`, and gives what it printed as errors. */
function withLease(root: string, until: string, body: string): Promise<string> {
  const lease = join(root, 'ipc/nodes/a/node_a.lease');
  mkdirSync(dirname(lease), { recursive: true });
  const script = `
    import * as fs from 'node:fs';
    import { connect } from 'node:net';
    import { grantLease, momentIn, obeyLease } from '${new URL('../../src/core/lease.ts', import.meta.url)}';
    const [root, lease] = ${JSON.stringify([root, lease])};
    const begin = () => (grantLease(lease, ${until}), obeyLease());
    ${body}`;
  const env = { PATH: process.env.PATH, [LEASE_VARIABLE]: lease };
  return text(spawn(process.execPath, ['--import', 'tsx', '--input-type=module', '-e', script], { env }).stderr);
}

test.each(['steady', 'wall'])('a process that wakes after its lease, by the %s clock, sends nothing', async (clock) => {
  const received = [];
  const server = createServer((socket) => socket.on('data', (bytes) => received.push(String(bytes))));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  // Its one lease ends while it is held up between deciding to send and sending, where no timer can run.
  const complaint = withLease(
    scratch(),
    `{ ...momentIn(1e6), ${clock}: momentIn(300).${clock} }`,
    `
    const socket = connect(${server.address().port}, '127.0.0.1', () => {
      begin();
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 320);
      socket.end('late');
    });`,
  );
  const [socket] = await once(server, 'connection');
  await once(socket, 'close');
  expect(await complaint).toContain('lease has lapsed');
  expect(received).toEqual([]);
});

test('a take-over that comes between the look at the lease and the system call still stops the change', async () => {
  const root = scratch();
  for (const name of ['draft', 'kept']) writeFileSync(join(root, name), name);
  // Node.js reads this URL's path after the look, and just before it renames.
  const complaint = await withLease(
    root,
    'momentIn(1e6)',
    `
    const { execFileSync } = await import('node:child_process');
    begin();
    const takeOver = () => (execFileSync('rm', ['-rf', lease]), root + '/draft');
    fs.renameSync({ href: 'file:', protocol: 'file:', hostname: '', get pathname() { return takeOver(); } }, root + '/kept');`,
  );
  expect(complaint).toContain('Another node has taken over');
  expect(readFileSync(join(root, 'kept'), 'utf8')).toBe('kept');
});

test("a line that a frozen node was about to append to the vault does not undo its successor's", async () => {
  const layout = layoutAt(scratch(), 'demo');
  const ref = { folder: 'acme', name: 'crm/token' };
  const file = layout.path('store/vault.jsonl');
  await (await Vault.open(layout, true)).put(ref, 'old');
  const line = `${readFileSync(file, 'utf8').trimEnd().split('\n').at(-1)}\n`;
  // As a node leaves things that freezes with the file open.
  writeFileSync(`${file}.appending`, '');
  const frozen = await open(file, 'a');
  await (await Vault.open(layout, true)).put(ref, 'new');
  await frozen.writeFile(line);
  await frozen.close();
  expect((await Vault.open(layout, true)).get(ref)?.value).toBe('new');
});

// Each test holds a node at the worst moment, freezes its whole host, has another take over, and wakes it.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { blobId } from '../../src/state/git/disk.ts';
import type { TestCluster, TestNode } from '../support/nodes.ts';
import { queryPostgres } from '../support/postgres.ts';
import { call, puppet, spoken } from '../support/puppet.ts';
import { BIN } from '../support/site.ts';
import { wire } from '../support/wire.ts';
import { freeze, replace, STILL_CLOCKS, treeOf } from './freezing.ts';
import { nodesForTest, outcomeOf } from './support.ts';

const LONG = 300_000;
const PATIENT = { timeout: 90_000 };

function scratch(): string {
  const directory = mkdtempSync(join(tmpdir(), 'formicary-'));
  onTestFinished(() => rmSync(directory, { recursive: true, force: true }));
  return directory;
}

const script = (path: string, body: string): void => writeFileSync(path, `#!/bin/sh\n${body}\n`, { mode: 0o755 });
const rejoins = (node: TestNode) => expect.poll(() => node.output, PATIENT).toMatch(/formicary: [\s\S]*is running as/);

async function note({ site }: TestCluster, node: TestNode, folder: string, name: string): Promise<void> {
  const { url } = await node.act('issue_chat_link', { folder, role: 'owner' });
  const said = await site.say(node.at(url), call('write_file', { path: `facts/${name}.md`, content: name }));
  expect(said.status).toBe('done');
}

test.each([
  ['world erase', 'erase_world', { world: 'acme', confirm: 'acme' }],
  ['history_days', 'prune', {}],
])(
  "a git gc that froze in %s does not hold up the successor's, and deletes none of its commits",
  async (_, action, input) => {
    // git complains of each stray file. With nobody reading that, it halts just after it has listed what to keep.
    const bin = scratch();
    const complaints = join(bin, 'complaints');
    const realGit = execFileSync('sh', ['-c', 'command -v git'], { encoding: 'utf8' }).trim();
    const divert = `case "$*" in *" gc "*) [ -p ${complaints} ] && exec 2>${complaints};; esac`;
    script(join(bin, 'git'), `${divert}\nexec ${realGit} "$@"`);
    const options = { model: await puppet(), folders: ['acme'], env: { PATH: `${bin}:${process.env.PATH}` } };
    const cluster = await nodesForTest(1, options, STILL_CLOCKS);
    const { site } = cluster;
    const [first] = cluster.nodes;
    await note(cluster, first, 'acme', 'heron');
    await note(cluster, first, 'main', 'before');
    const settings = site.read('formicary.toml');
    const run = async (node: TestNode): Promise<unknown> => {
      site.write('formicary.toml', `${settings}[retention]\nhistory_days = 1e-9\n`);
      return node.act(action, input);
    };
    // It makes that list when it meets its first loose object, so one must come before the stray files.
    const early = Array.from({ length: 5000 }, (_, n) => `${n}`).find((n) => blobId(Buffer.from(n)).startsWith('00'));
    execFileSync('git', ['hash-object', '-w', '--stdin'], { cwd: site.root, input: early });
    for (let stray = 0; stray < 1500; stray++) site.write(`.git/objects/01/${'stray'.repeat(20)}${stray}`, '');
    execFileSync('mkfifo', [complaints]);
    void run(first).catch(() => undefined);
    const heard = await open(complaints);
    onTestFinished(() => heard.close());
    expect(String((await heard.read()).buffer)).toContain('stray');
    const host = freeze(first.process.pid);
    rmSync(complaints);
    site.write('formicary.toml', settings);

    const successor = await replace(cluster, first);
    await note(cluster, successor, 'main', 'between');
    await run(successor);
    site.write('formicary.toml', settings);
    await note(cluster, successor, 'main', 'after');
    const head = site.git('rev-parse', 'HEAD');
    host.wakeOnly(/git .* gc /);
    await heard.readFile();

    site.git('fsck', '--strict');
    expect(site.git('show', `${head}:groups/main/facts/after.md`)).toBe('after');
    host.wake();
    await rejoins(first);
    expect(site.git('rev-parse', 'HEAD')).toBe(head);
    await note(cluster, first, 'main', 'last');
  },
  LONG,
);

test(
  "a node that froze in a rotation of the vault neither keeps its lock nor undoes the successor's secret",
  async () => {
    const cluster = await nodesForTest(1, {}, STILL_CLOCKS);
    const [first] = cluster.nodes;
    const secret = (key: string) => ({ folder: 'main', key, value: 'made-up-value', url: ['https://example.com'] });
    await first.act('set_secret', secret('shop/before'));
    // authd reads the new key with the vault locked and loaded.
    const file = join(scratch(), 'master.key');
    execFileSync('mkfifo', [file]);
    void first.act('rotate_vault', { file }).catch(() => undefined);
    const reading = await open(file, 'w');
    const host = freeze(first.process.pid);

    const successor = await replace(cluster, first);
    await successor.act('set_secret', secret('shop/after'));
    const stored = () => ['.env', 'store/vault.jsonl'].map((path) => cluster.site.read(path));
    const before = stored();
    const key = 'ab'.repeat(32);
    writeFileSync(`${file}.new`, key);
    renameSync(`${file}.new`, file);
    await reading.writeFile(key);
    await reading.close();
    await host.wakeOnly(/authd\.js/)();

    expect(stored()).toEqual(before);
    host.wake();
    await rejoins(first);
    expect(JSON.stringify(await first.act('list_secrets', { folder: 'main' }))).toMatch(/(shop\/(before|after).*){2}/);
  },
  LONG,
);

test(
  "a command that wakes in its sandbox changes nothing in the ant's folder, which the successor has whole",
  async () => {
    const cluster = await nodesForTest(1, { model: await puppet(), folders: ['acme/sales'] }, STILL_CLOCKS);
    const { site } = cluster;
    const [first] = cluster.nodes;
    const lent = scratch();
    execFileSync('chmod', ['777', lent]);
    const mount = { folder: 'acme', name: 'lent', path: lent, write: true };
    await expect(first.act('add_mount', mount)).rejects.toThrow('accept that with unfenced');
    site.write('policy/acme.toml', `[mounts.lent]\npath = "${lent}"\nwrite = true\n`);
    expect((await site.cli(['doctor', site.name])).stdout).toContain('accept that with unfenced');
    await first.act('add_mount', { ...mount, unfenced: true });
    await note(cluster, first, 'acme', 'old');
    const { url } = await first.act('issue_chat_link', { folder: 'acme', role: 'owner' });
    const command = `
      mkdir -p work/deep/er; ln -s /nowhere work/link; mkfifo work/pipe; printf x > "$(printf 'work/caf\\351')"
      echo run > work/tool; chmod 750 work/tool; exec 3>>work/log; echo early >&3; cd work/deep/er; touch /mnt/lent/started
      until [ -e /mnt/lent/go ]; do sleep 0.05; done
      echo late >&3; echo late > here; echo late > ~/late.md; echo late > ~/facts/old.md; rm -rf ~/facts ~/work/tool
      touch /mnt/lent/ended`;
    const { turn_id } = await site.say(url, call('bash', { command }), { wait: false });
    await expect.poll(() => existsSync(join(lent, 'started'))).toBe(true);
    const host = freeze(first.process.pid);
    const home = join(site.root, 'groups/acme');
    const listing = (): string[] => {
      const args = [
        '.',
        '-name',
        '.claude',
        '-prune',
        '-o',
        '-printf',
        '%p %y %m %U %l\\n',
        '-type',
        'f',
        '-printf',
        '%p %s %Ts\\n',
      ];
      return execFileSync('find', args, { cwd: home, encoding: 'latin1' }).split('\n').sort();
    };
    const before = listing();

    const successor = await replace(cluster, first);
    expect((await outcomeOf(successor, url, turn_id)).text).toContain('not run again');
    expect(listing()).toEqual(before);
    await note(cluster, successor, 'acme', 'new');
    const taken = listing();
    writeFileSync(join(lent, 'go'), '');
    host.wakeOnly(/bwrap /);
    // A lent directory is the operator's own, and is not moved.
    await expect.poll(() => existsSync(join(lent, 'ended'))).toBe(true);

    expect(listing()).toEqual(taken);
    const read = await site.say(
      successor.at(url),
      call('bash', { command: 'cat facts/old.md work/log; echo more >> work/tool' }),
    );
    expect(read.text).toMatch(/oldearly\s*$/);
    expect(statSync(join(home, 'work/tool'))).toMatchObject({ size: 9, nlink: 1 });
    expect(readdirSync(join(site.root, 'store/sandbox/open'))).toEqual([]);
  },
  LONG,
);

test(
  "an adapter of the operator's own does not send, on waking, what it was handed before it froze",
  async () => {
    const [model, platform] = await Promise.all([puppet(), wire()]);
    const cluster = await nodesForTest(1, { model, settings: platform.settings }, STILL_CLOCKS);
    const [first] = cluster.nodes;
    await first.act('add_route', { seq: 1, match: 'platform=wire', target: 'main' });
    await first.act('grant_role', { folder: 'main', person: 'wire:ada', role: 'member' });
    await platform.write('ada', 'ada', 'HOLD');
    await expect.poll(() => model.requests.map(spoken)).toContain('HOLD');
    const processes = treeOf(first.process.pid);
    const adapter = freeze(processes.find(({ command }) => command.includes('wire-adapter')).pid);
    model.release();
    await expect.poll(() => queryPostgres(cluster.database, 'select seq from outbox')).toHaveLength(1);
    // Nothing shows that the reply has reached the adapter's input.
    await sleep(2000);
    const host = freeze(first.process.pid);

    await replace(cluster, first);
    await expect.poll(() => platform.texts('ada')).toEqual(['echo: HOLD']);
    expect(platform.connections).toBe(2);
    adapter.wake();
    await expect.poll(() => platform.connections + platform.sent.length).not.toBe(3);
    expect(platform.texts('ada')).toEqual(['echo: HOLD']);
    host.wake();
  },
  LONG,
);

test(
  'a push that froze with its host does not overwrite a later one, and says to run it again',
  async () => {
    const cluster = await nodesForTest(1, { folders: ['acme'] }, STILL_CLOCKS);
    const { site } = cluster;
    const [first] = cluster.nodes;
    const [remote, ssh, dialling] = ['remote.git', 'ssh', 'dialling'].map((name) => join(site.scratch, name));
    mkdirSync(remote);
    site.git('-C', remote, 'init', '--quiet', '--bare');
    script(ssh, `[ -p ${dialling} ] && read _ < ${dialling}\nexec sh -c "$2"`);
    const env = { GIT_SSH_COMMAND: ssh, GIT_SSH_VARIANT: 'simple' };
    await site.cli(['remote', site.name, 'set', `localhost:${remote}`]);
    await first.act('erase_world', { world: 'acme', confirm: 'acme' });
    const push = ['remote', site.name, 'push', '--replace'];
    execFileSync('mkfifo', [dialling]);
    const command = spawn(process.execPath, [BIN, ...push], { env: { ...site.env, ...env } });
    const complaint = text(command.stderr);
    const line = await open(dialling, 'w');
    const host = freeze(first.process.pid, command.pid);
    rmSync(dialling);

    await (await replace(cluster, first)).act('register_group', { folder: 'globex' });
    expect(await site.cli(push, { env })).toMatchObject({ code: 0 });
    await line.close();
    host.wakeOnly(/remote test push/);
    await once(command, 'exit');

    expect(site.git('-C', remote, 'ls-tree', '-r', '--name-only', 'main')).toContain('policy/globex.toml');
    expect(await complaint).toContain('Run the command again');
  },
  LONG,
);

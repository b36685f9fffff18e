// A real systemd, booted in a container that has this machine's /usr, an empty /etc and nothing else to start.
import { execFile, execFileSync, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdirSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { packageFile } from '../../src/core/layout.ts';
import { findProgram } from '../../src/turns/sandbox/backends/backend.ts';
import { treeOf } from '../cluster/freezing.ts';
import { nodesForTest } from '../cluster/support.ts';
import { startInstance } from '../support/instance.ts';
import { call, puppet } from '../support/puppet.ts';
import { BIN, freePort, type Site } from '../support/site.ts';

const canBoot = test.skipIf(process.getuid?.() !== 0 || !findProgram('systemd-nspawn'));
const LONG = 300_000;
const HOME = '/srv/formicary';
const HIERARCHIES = ['', 'systemd', 'unified'].map((name) => join('/sys/fs/cgroup', name));

/** Gives a function that runs a command inside. */
async function boot(site: Site) {
  const image = join(site.scratch, 'image');
  const units = join(image, 'etc/systemd/system');
  for (const directory of [units, join(image, 'usr')]) mkdirSync(directory, { recursive: true });
  execFileSync(
    'sh',
    [
      '-c',
      'cp -P /bin /sbin /lib* . 2>/dev/null; cp -L /etc/os-release /etc/passwd /etc/group etc; cp -rP /etc/alternatives etc; :',
    ],
    { cwd: image },
  );
  writeFileSync(join(units, 'idle.target'), '[Unit]\nWants=systemd-journald.service\n');
  // Without it this is a first boot, which enables units.
  writeFileSync(join(image, 'etc/machine-id'), `${randomBytes(16).toString('hex')}\n`);
  // In place of the ones that would set this machine up.
  execFileSync('ln', ['-s', '/dev/null', join(units, 'network-online.target')]);
  for (const name of ['sysinit', 'basic']) writeFileSync(join(units, `${name}.target`), '[Unit]\n');
  const hidden = ['sysinit', 'basic'].map((name) => `/usr/lib/systemd/system/${name}.target.wants`).filter(existsSync);

  // systemd-nspawn rearranges the control group that it is started in, so it gets one of its own.
  const groups = HIERARCHIES.filter((path) => existsSync(join(path, 'cgroup.procs'))).map((path) =>
    join(path, `formicary-test-${site.port}`),
  );
  for (const group of groups) mkdirSync(group);
  const enter = groups.map((group) => `echo $$ > ${group}/cgroup.procs`).join('; ');
  const shared = [packageFile(), realpathSync(packageFile('node_modules')), dirname(dirname(process.execPath))];
  const args = [
    ['--quiet', '--register=no', '--keep-unit', '--console=pipe', '--directory', image, `--machine=test-${site.port}`],
    ['/usr', ...shared].map((path) => `--bind-ro=${path}`),
    hidden.map((path) => `--tmpfs=${path}`),
    [`--bind=${site.home}:${HOME}`, '--boot', '--', '--unit=idle.target'],
  ].flat();
  // Under cgroup v1, a systemd in a container does not hear that a service's last process has gone.
  const env = { PATH: process.env.PATH, SYSTEMD_NSPAWN_UNIFIED_HIERARCHY: '1' };
  const container = spawn('sh', ['-c', `${enter}; exec systemd-nspawn "$@"`, 'sh', ...args], { env, stdio: 'ignore' });
  const exited = once(container, 'exit');
  const init = () => treeOf(container.pid).find(({ command }) => command.includes('/systemd --unit'))?.pid;
  onTestFinished(async () => {
    process.kill(init() ?? container.pid, 'SIGKILL');
    await exited;
    execFileSync('find', [...groups, '-depth', '-type', 'd', '-delete']);
    rmSync(`/run/systemd/nspawn/propagate/test-${site.port}`, { recursive: true, force: true });
  });
  const inside = async (...command: string[]): Promise<string> => {
    const env = { PATH: process.env.PATH, FORMICARY_HOME: HOME };
    const { stdout, stderr } = await promisify(execFile)('nsenter', ['--all', `--target=${init()}`, ...command], {
      env,
    }).catch((failure) => failure);
    return stdout + stderr;
  };
  await expect.poll(() => inside('systemctl', 'is-active', 'idle.target')).toBe('active\n');
  onTestFinished(async ({ task }) => {
    if (task.result?.state === 'fail') console.log(await inside('systemctl', 'status', '--lines=40', 'formicary-*'));
  });
  // As on a real host, a sandbox needs a whole /proc in sight, and to set the limits of its own user namespace.
  const asOnAHost =
    'mkdir -p /opt/proc && mount -t proc proc /opt/proc && mount --bind /opt/proc/sys/user /proc/sys/user';
  expect(await inside('sh', '-c', asOnAHost)).toBe('');
  const formicary = (...words: string[]) => inside(process.execPath, BIN, ...words);
  return { inside, formicary };
}

async function expectTheSandboxToWork(site: Site, link: string): Promise<void> {
  const { text } = await site.say(link, call('bash', { command: 'echo plum > note.md; hostname; id -u' }));
  expect(text).toContain('sandbox\n1000');
  expect(readFileSync(join(site.root, 'groups/main/note.md'), 'utf8')).toBe('plum\n');
}

canBoot.each([0, 4321])(
  'the unit of user %i starts confined, runs a command in its sandbox, comes back after a kill, and is removed',
  async (uid) => {
    const site = await startInstance({ model: await puppet(), start: false });
    const link = /http\S+/.exec(
      (await site.cli(['token', site.name, 'issue', 'chat', 'main', '--role', 'owner'])).stdout,
    )[0];
    if (uid) execFileSync('chown', ['-R', `${uid}:${uid}`, site.home]);
    const { inside, formicary } = await boot(site);
    await inside('sh', '-c', 'echo owner:x:4321:4321::/:/bin/sh >> /etc/passwd; echo owner:x:4321: >> /etc/group');
    expect(await formicary('service', site.name, 'install')).toContain(`is running at ${site.url}`);
    expect(await inside('systemctl', 'is-enabled', 'formicary-test')).toBe('enabled\n');
    await expectTheSandboxToWork(site, link);

    const pid = (await inside('systemctl', 'show', '--value', '--property=MainPID', 'formicary-test')).trim();
    expect(await inside('cat', `/proc/${pid}/status`)).toMatch(
      new RegExp(`Uid:\\t${uid}\\t[\\s\\S]*NoNewPrivs:\\t1\\nSeccomp:\\t2`),
    );
    expect(await inside('touch', `/proc/${pid}/root/etc/new`)).toContain('Read-only file system');
    await inside('kill', '-KILL', pid);
    await expect.poll(async () => (await site.say(link, 'back?')).text).toBe('echo: back?');
    expect(await formicary('service', site.name, 'remove')).toContain('Stopped test');
    await expect(fetch(`${site.url}/healthz`)).rejects.toThrow();
  },
  LONG,
);

canBoot(
  'two nodes are installed side by side, and one goes on when the other is removed',
  async () => {
    const { site } = await nodesForTest(0, { model: await puppet() });
    const { formicary } = await boot(site);
    const port = await freePort();
    expect(await formicary('service', site.name, 'install', '--node', 'a')).toContain('is running as the node a');
    expect(await formicary('service', site.name, 'install', '--node', 'b', '--port', `${port}`)).toContain(
      'as the node b',
    );
    expect(await formicary('service', site.name, 'install')).toContain('Stop it first');
    expect(await formicary('node', site.name, 'list')).toMatch(/a: up and leading.*\nb: /);
    const link = /http\S+/.exec(await formicary('token', site.name, 'issue', 'chat', 'main', '--role', 'owner'))[0];

    expect(await formicary('service', site.name, 'remove', '--node', 'a')).toContain('Stopped the node a');
    await expect.poll(() => formicary('node', site.name, 'list')).toMatch(/^b: up and leading/);
    await expectTheSandboxToWork(site, link.replace(`:${site.port}`, `:${port}`));
    // The unit cannot write there itself.
    expect(await formicary('audit', site.name, 'export', 'main', '/opt/log')).toContain('/opt/log');
    expect(await formicary('audit', 'verify', '/opt/log')).not.toContain('formicary:');
  },
  LONG,
);

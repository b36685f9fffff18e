import { type ChildProcessWithoutNullStreams, spawn, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Refusal } from '../../../core/errors.ts';
import { type Layout, packageFile, turnSockets } from '../../../core/layout.ts';
import type { Check } from '../../../instance/feature.ts';
import { ENGINE_PROGRAM, HOME, type Plan, START_SECONDS } from '../protocol.ts';
import { type Backend, confined, findProgram, type SandboxProcess } from './backend.ts';
import { type Cgroup, findCgroups } from './cgroups.ts';
import { bindFlag, closeSources, FIRST_SOURCE_FD, type OpenMount, openSources } from './sources.ts';
import { KeptStage, onOwnStage, stagedPath } from './stage.ts';
import { codeRangeOfNode, describeSystem, type System } from './system.ts';

const INSTALL = 'Install the package "bubblewrap", such as with: sudo apt-get install bubblewrap';
const JOIN_CGROUP = 'while [ "$1" != -- ]; do echo 0 >"$1" || exit; shift; done; shift; exec "$@"';

interface Bwrap {
  path: string;
  canDisableUserns: boolean;
}

function findBwrap(): Bwrap {
  const path = findProgram('bwrap');
  if (!path) throw new Refusal('unavailable', `bubblewrap is not installed on the server. ${INSTALL}`);
  const help = spawnSync(path, ['--help'], { encoding: 'utf8', env: {}, timeout: 5000 }).stdout ?? '';
  if (!help.includes('--bind-fd')) {
    throw new Refusal('unavailable', `${path} is broken or too old: it has no --bind-fd. ${INSTALL}`);
  }
  return { path, canDisableUserns: help.includes('--disable-userns') };
}

/** With `byPath`, the sources have been laid out on a stage; otherwise bubblewrap inherits their descriptors. */
function walls(bwrap: Bwrap, system: System, plan: Plan, sources: OpenMount[], byPath: boolean): string[] {
  const scratch = (path: string): string[] => ['--size', `${Math.floor(plan.limits.memoryBytes / 2)}`, '--tmpfs', path];
  const bind = (source: OpenMount, index: number): string[] =>
    byPath
      ? [bindFlag(source), stagedPath(index), source.target]
      : [`${bindFlag(source)}-fd`, `${FIRST_SOURCE_FD + index}`, source.target];
  // Ubuntu 22.04's build has neither --disable-userns nor --size.
  const tmpfs = (path: string): string[] => (bwrap.canDisableUserns ? scratch(path) : ['--tmpfs', path]);
  return [
    ['--unshare-all', '--unshare-user', ...(bwrap.canDisableUserns ? ['--disable-userns'] : [])],
    ['--die-with-parent', '--new-session', '--uid', '1000', '--gid', '1000', '--hostname', 'sandbox'],
    [...system.programs, '--proc', '/proc', '--dev', '/dev', ...tmpfs('/dev/shm'), ...tmpfs('/tmp')],
    sources.some(({ target }) => target === HOME) ? [] : tmpfs(HOME),
    sources.flatMap(bind),
    [...system.masks, ...plan.masks].flatMap((path) => ['--tmpfs', path, '--remount-ro', path]),
    ['--remount-ro', '/dev', '--remount-ro', '/', '--chdir', HOME, '--'],
  ].flat();
}

/** Where all that a turn's sandbox mounts lies, unless policy lends it more. */
function usualRoots(layout: Layout, system: System, engines: Set<string>): OpenMount[] {
  const own = [layout.path('groups'), turnSockets(layout), join(layout.store, 'sandbox')];
  for (const directory of own) mkdirSync(directory, { recursive: true });
  const programs = [packageFile('dist/guest'), ...engines, ...system.mounts.map(({ source }) => source)];
  return openSources(layout.path('groups'), [
    ...programs.map((source) => ({ source, target: source, access: 'read' as const })),
    ...own.map((source) => ({ source, target: source, access: 'write' as const })),
  ]);
}

/** Only where Node is the sandbox's one program: any other could fill that room. */
function withRoomForNode(plan: Plan, [program]: string[]): Plan {
  if (program !== 'node') return plan;
  return { ...plan, limits: { ...plan.limits, memoryBytes: plan.limits.memoryBytes + codeRangeOfNode() } };
}

function supervise(child: ChildProcessWithoutNullStreams, cgroup: Cgroup | undefined): SandboxProcess {
  const { stdin, stdout, stderr } = child;
  stdin.on('error', () => undefined);
  const closed = new Promise<number>((resolve) => {
    child.once('error', () => resolve(127)).once('close', (code) => resolve(code ?? 137));
  });
  const kill = (): void => {
    // The whole group: in its first moments a sandbox is not yet bound to die with its parent.
    if (child.pid && child.exitCode === null && child.signalCode === null) process.kill(-child.pid, 'SIGKILL');
    stdin.destroy();
    stdout.resume();
    stderr.resume();
  };
  return { stdin, stdout, stderr, kill, exited: closed.finally(() => cgroup?.remove()) };
}

function fixFor(complaint: string): string {
  const isSet = (file: string, value: string): boolean =>
    existsSync(file) && readFileSync(file, 'utf8').trim() === value;
  if (/setpriv|nsenter/.test(complaint)) return 'Install the package "util-linux", which has setpriv and nsenter.';
  if (isSet('/proc/sys/kernel/apparmor_restrict_unprivileged_userns', '1')) {
    const profile = `abi <abi/4.0>, profile bwrap ${findProgram('bwrap')} flags=(unconfined) { userns, }`;
    return `AppArmor keeps bubblewrap from making a user namespace. Allow it with: echo '${profile}' | sudo tee /etc/apparmor.d/bwrap && sudo apparmor_parser -r /etc/apparmor.d/bwrap`;
  }
  if (isSet('/proc/sys/kernel/unprivileged_userns_clone', '0')) {
    return 'Allow user namespaces with: sudo sysctl -w kernel.unprivileged_userns_clone=1';
  }
  if (isSet('/proc/sys/user/max_user_namespaces', '0')) {
    return 'Allow user namespaces with: sudo sysctl -w user.max_user_namespaces=15000';
  }
  return 'bubblewrap needs user namespaces. In a container, run it as an ordinary user with --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined.';
}

export function bubblewrap(layout: Layout): Backend {
  const system = describeSystem(layout);
  const cgroups = findCgroups();
  const isRoot = process.getuid?.() === 0;
  let found: Bwrap | undefined;
  let kept: Promise<KeptStage | undefined> | undefined;
  const engines = new Set<string>();

  async function keptStage({ path }: Bwrap, { mounts }: Plan): Promise<KeptStage | undefined> {
    const last = kept;
    const stage = await last;
    if (last !== kept) return kept;
    const engine = mounts.find(({ target }) => target === ENGINE_PROGRAM)?.source;
    if (engine && !engines.has(engine)) {
      engines.add(engine);
      if (stage) stage.isStale = true;
    }
    // A sandbox that was launched a moment ago may not have entered it yet.
    if (stage?.isStale) setTimeout(() => stage.close(), START_SECONDS * 1000).unref();
    if (!last || stage?.isStale) kept = KeptStage.build(path, system, usualRoots(layout, system, engines));
    return kept;
  }

  return {
    fixFor,
    async launch(plan: Plan, command: string[]): Promise<SandboxProcess> {
      found ??= findBwrap();
      const bwrap = found;
      const stage = isRoot ? await keptStage(bwrap, plan) : undefined;
      const onHost = openSources(layout.path('groups'), [...system.mounts, ...plan.mounts]);
      const onStage = stage?.find(onHost);
      const sources = onStage ?? onHost;
      const ownStage = isRoot && !onStage;
      let cgroup: Cgroup | undefined;
      try {
        cgroup = cgroups?.create(plan.limits);
        const [program = '', ...args] = [
          cgroup ? ['/bin/sh', '-c', JOIN_CGROUP, 'join', ...cgroup.joinFiles, '--'] : [],
          ownStage ? onOwnStage(bwrap.path, system, sources) : (stage?.command ?? bwrap.path),
          walls(bwrap, system, plan, sources, ownStage),
          confined(cgroup ? plan : withRoomForNode(plan, command), command, cgroup !== undefined),
        ].flat();
        const stdio = ['pipe' as const, 'pipe' as const, 'pipe' as const, ...sources.map(({ fd }) => fd)];
        // Loading a locale would cost each program on the way in half a millisecond. `confined` takes this back.
        const env = { ...plan.env, LC_ALL: 'C' };
        const child = spawn(program, args, { stdio, env, cwd: '/', detached: true });
        return supervise(child as ChildProcessWithoutNullStreams, cgroup);
      } catch (error) {
        await cgroup?.remove();
        throw error;
      } finally {
        closeSources([...onHost, ...(onStage ?? [])]);
      }
    },
    limits(): Check {
      const name = 'sandbox limits';
      if (cgroups) return { name, state: 'ok', detail: `cgroup v${cgroups.version} limits memory and processes` };
      return {
        name,
        state: 'warning',
        detail: 'No cgroup can be made, so memory is limited for each process (prlimit), not for a whole sandbox.',
        fix: `Run it as a systemd service with Delegate=yes, or with: systemd-run --user --scope -p Delegate=yes formicary run ${layout.name}`,
      };
    },
  };
}

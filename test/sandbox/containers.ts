// Docker and Podman, each with a store of its own in a temporary directory.
import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { findProgram } from '../../src/turns/sandbox/backends/backend.ts';

export interface ContainerEngine {
  /** The start of `[sandbox]` in formicary.toml. */
  settings: string;
  /** For DOCKER_HOST. */
  host?: string;
  run(...args: string[]): string;
  stop(): Promise<void>;
}

export const canRun = (program: 'dockerd' | 'podman'): boolean => process.getuid?.() === 0 && !!findProgram(program);

const output = (program: string, args: string[]): string =>
  execFileSync(program, args, { encoding: 'utf8', stdio: 'pipe', maxBuffer: 2 ** 26 });

export async function startDocker(directory: string): Promise<ContainerEngine> {
  const at = (name: string) => join(directory, name);
  const host = `unix://${at('docker.sock')}`;
  const places = ['--data-root', at('data'), '--exec-root', at('exec'), '--pidfile', at('pid'), '--host', host];
  const daemon = spawn('dockerd', [...places, '--iptables=false', '--ip-forward=false', '--bridge=none'], {
    stdio: 'ignore',
  });
  const exited = once(daemon, 'exit');
  const stop = async (): Promise<void> => {
    daemon.kill();
    await exited;
    // Left by a build on the host's network.
    spawnSync('umount', [at('exec/netns/default')]);
  };
  for (let tries = 0; spawnSync('docker', ['--host', host, 'info']).status !== 0; tries++) {
    if (tries === 200 || daemon.exitCode !== null) {
      await stop();
      throw new Error('dockerd did not start.');
    }
    await sleep(500);
  }
  const run = (...args: string[]) => output('docker', ['--host', host, ...args]);
  return { settings: `[sandbox]\ndocker_host = "${host}"\n`, host, run, stop };
}

/** Under the name docker, as some systems install it. */
export async function startPodman(directory: string): Promise<ContainerEngine> {
  const at = (name: string) => join(directory, name);
  const options = `--root ${at('pods')} --runroot ${at('run')} --tmpdir ${at('tmp')} --runtime runc --cgroup-manager cgroupfs`;
  writeFileSync(at('docker'), `#!/bin/sh\nexec podman ${options} "$@"\n`, { mode: 0o755 });
  return {
    settings: `[sandbox]\ndocker_command = "${at('docker')}"\n`,
    run: (...args) => output(at('docker'), args),
    stop: async () => void spawnSync('umount', [at('pods/overlay')]),
  };
}

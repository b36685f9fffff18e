import { spawnSync } from 'node:child_process';
import { existsSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { stringify } from 'yaml';
import { PASSPHRASE_VARIABLE } from '../../broker/vault/secret.ts';
import { runWords } from '../../cluster/options.ts';
import { Refusal } from '../../core/errors.ts';
import { packageFile } from '../../core/layout.ts';
import { httpBlock } from '../../instance/settings.ts';
import { type Deployment, hostPaths, stopSeconds } from './host-paths.ts';

/** Root lays out a sandbox's mounts, hands its files to the ants' user, and becomes that user. */
const AS_ROOT = ['SYS_ADMIN', 'SYS_CHROOT', 'CHOWN', 'DAC_OVERRIDE', 'FOWNER', 'KILL', 'SETGID', 'SETPCAP', 'SETUID'];

function imageOf(image: string | undefined): object {
  if (image) return { image };
  if (existsSync(packageFile('src'))) return { build: { context: packageFile(), dockerfile: 'deploy/Dockerfile' } };
  throw new Refusal('bad_input', 'This install has no sources to build an image from. Name one with --image.');
}

export const projectOf = ({ layout, node }: Deployment): string =>
  `formicary-${layout.name}${node ? `-node-${node.name.replaceAll('.', '-')}` : ''}`;

export function renderCompose(deployment: Deployment, image: string | undefined): string {
  const { layout, config, node } = deployment;
  const { name, root } = layout;
  const { host, port: shared } = config.setting(httpBlock);
  const port = node?.port ?? shared;
  const address = host.includes(':') ? `[${host}]` : host;
  const { uid, gid } = statSync(root);
  const probe = 'fetch(process.argv[1]).then((answer) => process.exit(answer.ok ? 0 : 1))';
  const service = {
    ...imageOf(image),
    command: runWords(name, node),
    user: `${uid}:${gid}`,
    init: true,
    restart: 'unless-stopped',
    stop_grace_period: `${stopSeconds(config)}s`,
    // The addresses in formicary.toml, a local model's too, then mean what they mean outside the container.
    network_mode: 'host',
    read_only: true,
    tmpfs: ['/tmp'],
    // Docker's default profiles forbid the namespaces and mounts that each turn's sandbox is made of.
    security_opt: ['no-new-privileges=true', 'seccomp=unconfined', 'apparmor=unconfined', 'systempaths=unconfined'],
    cap_drop: ['ALL'],
    ...(uid === 0 && { cap_add: [...AS_ROOT, ...(port < 1024 ? ['NET_BIND_SERVICE'] : [])] }),
    // With no value, it is passed on from the shell that runs Compose, and so is not in this file.
    environment: { FORMICARY_HOME: dirname(root), FORMICARY_CONFINED: '1', [PASSPHRASE_VARIABLE]: null },
    // Each at its own path, so that a path means the same to a command on the host and to the instance.
    volumes: hostPaths(layout, config).map(({ path, write }) => ({
      type: 'bind',
      source: path,
      target: path,
      read_only: !write,
    })),
    logging: { driver: 'local' },
    healthcheck: { test: ['CMD', 'node', '-e', probe, `http://${address}:${port}/healthz`], interval: '30s' },
  };
  return stringify({ name: projectOf(deployment), services: { formicary: service } }).replaceAll('$', '$$$$');
}

function isCompose([program = '', ...words]: string[]): boolean {
  const { status, stdout } = spawnSync(program, [...words, 'version', '--short'], { encoding: 'utf8' });
  return status === 0 && !stdout.startsWith('1.');
}

/** Gives the command that it used. */
export function composeUp(file: string): string {
  const [program, ...words] = [['docker', 'compose'], ['docker-compose']].find(isCompose) ?? [];
  if (!program)
    throw new Refusal('unavailable', 'Compose 2 or later is not installed. Install Docker with its Compose plugin.');
  const args = [...words, '--file', '-', 'up', '--detach', '--build', '--wait'];
  const command = [program, ...words].join(' ');
  const { status } = spawnSync(program, args, { input: file, stdio: ['pipe', 'inherit', 'inherit'] });
  if (status !== 0) throw new Refusal('failed', `${command} failed; its own message is above.`);
  return command;
}

import { spawnSync } from 'node:child_process';
import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { answers, answersAs } from '../../cli/client.ts';
import type { NodeOptions } from '../../cluster/options.ts';
import { Refusal } from '../../core/errors.ts';
import { replaceFile } from '../../core/files.ts';
import type { Layout } from '../../core/layout.ts';
import type { Deployment } from './host-paths.ts';
import { configHome, environmentFile, isSystem, renderUnit } from './unit.ts';

const START_LIMIT_MS = 60_000;

const scope = (): string[] => (isSystem() ? [] : ['--user']);
const unitOf = ({ name }: Layout, node?: NodeOptions): string =>
  `formicary-${name}${node ? `.${node.name}` : ''}.service`;
const pathOf = (unit: string): string => join(configHome(), 'systemd', isSystem() ? 'system' : 'user', unit);

function systemctl(...args: string[]): string {
  const { status, stdout, stderr } = spawnSync('systemctl', [...scope(), ...args], { encoding: 'utf8' });
  if (status !== 0) throw new Refusal('failed', `systemctl ${args.join(' ')} failed: ${stderr?.trim()}`);
  return stdout.trim();
}

const stateOf = (unit: string): string => systemctl('show', '--value', '--property=SubState', unit);

async function comesUp({ layout, node }: Deployment, unit: string): Promise<boolean> {
  for (const deadline = Date.now() + START_LIMIT_MS; Date.now() < deadline; await sleep(250)) {
    if (await answersAs(layout, node?.name)) return true;
    if (stateOf(unit) !== 'running') return false;
  }
  return false;
}

/** Writes the unit, enables it, and starts it or starts it again. Gives what to tell the operator. */
export async function installService(deployment: Deployment): Promise<string> {
  const { layout, config, node } = deployment;
  const unit = unitOf(layout, node);
  if (!existsSync('/run/systemd/system'))
    throw new Refusal(
      'unavailable',
      'systemd does not run here. Add --print to see the unit, or use formicary compose.',
    );
  // A node starts beside other nodes, but not beside an instance that runs alone.
  const isInTheWay = node
    ? (await answersAs(layout, undefined)) || (await answersAs(layout, node.name))
    : await answers(layout);
  if (stateOf(unit) !== 'running' && isInTheWay)
    throw new Refusal('conflict', `${layout.name} is running, but not as ${unit}. Stop it first.`);
  replaceFile(pathOf(unit), renderUnit(deployment));
  systemctl('daemon-reload');
  systemctl('enable', unit);
  systemctl('restart', unit);
  if (!(await comesUp(deployment, unit))) {
    systemctl('stop', unit);
    const why = `See why with: ${['journalctl', ...scope(), '-e', '-u', unit].join(' ')}`;
    const hint = `Variables, such as the vault's passphrase, go in ${environmentFile(layout)}.`;
    throw new Refusal('failed', `${pathOf(unit)} is installed, but ${layout.name} did not start. ${why}. ${hint}`);
  }
  const linger = isSystem() ? '' : ' To keep it running after you log out: loginctl enable-linger';
  const how = node ? `as the node ${node.name}` : `at ${config.publicUrl()}`;
  return `Wrote and enabled ${pathOf(unit)}. ${layout.name} is running ${how}.${linger}`;
}

export function removeService(layout: Layout, node?: NodeOptions): string {
  const unit = unitOf(layout, node);
  if (!existsSync(pathOf(unit)))
    throw new Refusal(
      'not_found',
      `There is no ${pathOf(unit)}. Run this as the user who installed the service, and with its --node if it had one.`,
    );
  systemctl('disable', '--now', unit);
  rmSync(pathOf(unit));
  systemctl('daemon-reload');
  return `Stopped ${node ? `the node ${node.name}` : layout.name} and removed ${pathOf(unit)}. The instance's files are as they were.`;
}

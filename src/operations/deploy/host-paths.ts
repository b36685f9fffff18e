import { accessSync, constants, existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { auditSettings } from '../../audit/settings.ts';
import { describeMasterKey } from '../../broker/vault/secret.ts';
import type { NodeOptions } from '../../cluster/options.ts';
import { errorCode } from '../../core/errors.ts';
import { isAtOrBelow, ROOT } from '../../core/folder.ts';
import type { Layout } from '../../core/layout.ts';
import type { Config } from '../../instance/config.ts';
import type { Check } from '../../instance/feature.ts';
import { turnsBlock } from '../../turns/limits.ts';
import { mountsBlock } from '../../turns/sandbox/extra-mounts.ts';

const CLOSING_SECONDS = 60;

/** What a unit or a container runs: the whole instance, or one node of it. */
export interface Deployment {
  layout: Layout;
  config: Config;
  node?: NodeOptions;
}

export interface HostPath {
  path: string;
  write: boolean;
}

/** All of the host that the configuration names: the instance, what ants are lent, the anchors and a key file. */
export function hostPaths(layout: Layout, config: Config): HostPath[] {
  const { anchor_directory } = config.setting(auditSettings);
  const keyFile = describeMasterKey(layout).source?.path;
  const named: HostPath[] = [
    ...config.groups(ROOT).flatMap((folder) => Object.values(config.policy(folder, mountsBlock))),
    ...(anchor_directory ? [{ path: anchor_directory, write: true }] : []),
    ...(keyFile ? [{ path: keyFile, write: false }] : []),
  ];
  const writable = new Map([[layout.root, true]]);
  for (const { path: written, write } of named) {
    const path = resolve(layout.root, written);
    if (!isAtOrBelow(path, layout.root) && existsSync(path)) writable.set(path, write || writable.get(path) === true);
  }
  return [...writable].map(([path, write]) => ({ path, write }));
}

function isReadOnlyMount(path: string): boolean {
  try {
    accessSync(path, constants.W_OK);
    return false;
  } catch (error) {
    return errorCode(error) === 'EROFS';
  }
}

/** A unit or a container can write only what the configuration named when it was made. */
export function lockedPaths(layout: Layout, config: Config): Check[] {
  const locked = hostPaths(layout, config).filter(({ path, write }) => write && isReadOnlyMount(path));
  if (locked.length === 0) return [];
  const detail = `It cannot write ${locked.map(({ path }) => path).join(', ')}.`;
  const fix = `Run again: formicary service ${layout.name} install, or formicary compose ${layout.name} --up${layout.node ? ", with this node's flags" : ''}`;
  return [{ name: 'service', state: 'failed', detail, fix }];
}

/** How long a manager should wait before it kills. */
export const stopSeconds = (config: Config): number =>
  Math.ceil(config.setting(turnsBlock).drain_seconds) + CLOSING_SECONDS;

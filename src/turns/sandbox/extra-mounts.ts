// Host directories that the operator lends to a folder. They appear at /mnt/<name>.
import { existsSync, realpathSync } from 'node:fs';
import { dirname, isAbsolute } from 'node:path';
import * as z from 'zod';
import { defineBlock } from '../../core/block.ts';
import { Refusal } from '../../core/errors.ts';
import { folderPath, isAtOrBelow } from '../../core/folder.ts';
import { type Layout, packageFile, policyFile } from '../../core/layout.ts';
import { ownLease } from '../../core/lease.ts';
import { atLeast, roleName } from '../../core/roles.ts';
import { defineAction, type Touch } from '../../gate/action.ts';
import { type Caller, roleOf } from '../../gate/caller.ts';
import type { Check, Mount } from '../../instance/feature.ts';
import type { Services } from '../../instance/services.ts';
import { LENT } from './protocol.ts';

const SYSTEM = ['/proc', '/sys', '/dev', '/run', '/etc', '/boot'];

const mountName = z.string().regex(/^[a-z0-9][a-z0-9_-]{0,62}$/, 'Use lower-case letters, digits, "-" and "_".');
const fields = {
  path: z.string().refine(isAbsolute, 'Give an absolute path, such as /srv/documents.'),
  write: z.boolean().default(false),
  unfenced: z
    .boolean()
    .optional()
    .describe('Writable also on nodes, where one that wakes from a pause may still write'),
  /** The least role whose turns see it. */
  role: roleName.default('member'),
};
type Lent = z.output<z.ZodObject<typeof fields>>;

export const mountsBlock = defineBlock('mounts', z.record(mountName, z.strictObject(fields)).default({}));

function problemWith({ path, write, unfenced }: Lent, layout: Layout): string | undefined {
  // No other host can take a mount away.
  if (write && !unfenced && ownLease())
    return `A node that wakes from a pause could still write ${path}. Lend it read-only, or accept that with unfenced.`;
  if (!existsSync(path)) return `${path} does not exist.`;
  const real = realpathSync(path);
  if (real !== path.replace(/(.)\/+$/, '$1')) return `${path} leads through a link. Write ${real} instead.`;
  const overlaps = (other: string): boolean => real === '/' || isAtOrBelow(real, other) || isAtOrBelow(other, real);
  const root = realpathSync(layout.root);
  const neighbour = `${dirname(root)}/${real.slice(dirname(root).length + 1).split('/')[0]}`;
  if (overlaps(root) || (isAtOrBelow(real, neighbour) && existsSync(`${neighbour}/formicary.toml`))) {
    return `${path} holds an instance, or is part of one. Lend a directory outside it.`;
  }
  if (SYSTEM.some(overlaps) || (write && [realpathSync(packageFile()), '/usr'].some(overlaps))) {
    return `${path} is part of the system or of Formicary itself. Lend a directory of data.`;
  }
  return undefined;
}

/** One that is not safe is left out, and `doctor` names it. */
export function lentMounts(caller: Caller, { config, layout }: Services): Mount[] {
  return Object.entries(config.policy(caller.folder, mountsBlock))
    .filter(([, lent]) => atLeast(roleOf(caller), lent.role) && !problemWith(lent, layout))
    .map(([name, { path, write }]) => ({
      source: path.replace(/\/+$/, ''),
      target: `${LENT}/${name}`,
      access: write ? 'write' : 'read',
    }));
}

export function mountChecks(folder: string, { config, layout }: Services): Check[] {
  return Object.entries(config.policy(folder, mountsBlock)).flatMap(([name, lent]): Check[] => {
    const detail = problemWith(lent, layout);
    const fix = `Change [mounts.${name}] in ${policyFile(folder)}. Until then it is not mounted.`;
    return detail ? [{ name: `mount ${name} of ${folder}`, state: 'failed', detail, fix }] : [];
  });
}

const BY_OPERATOR = { tier: 'none', role: 'owner', operatorOnly: true, effect: 'write' } as const;
const footprint = ({ folder }: { folder: string }): Touch[] => [{ folder, resource: 'policy:mounts', access: 'write' }];

const addMount = defineAction({
  ...BY_OPERATOR,
  name: 'add_mount',
  description: "Show a directory of the server in a folder's sandbox, at /mnt/<name>. Read-only unless write is set.",
  input: z.strictObject({ folder: folderPath, name: mountName, ...fields }),
  cli: { command: 'mount add', args: ['folder', 'name', 'path'], paths: ['path'], render: (text: string) => text },
  footprint,
  prose: ({ folder, path, write }) => `lent ${path} to ${folder}${write ? ' for writing' : ', read-only'}`,
  async handler({ folder, name, ...given }, { caller, services: { config, layout, repository } }) {
    config.requireGroup(folder);
    const lent = { ...given, path: existsSync(given.path) ? realpathSync(given.path) : given.path };
    const problem = problemWith(lent, layout);
    if (problem) throw new Refusal('bad_input', problem);
    await repository.change(caller, `Mount ${name} in ${folder}`, [policyFile(folder)], async () =>
      config.writePolicy(folder, ['mounts', name], lent),
    );
    return `${folder} sees ${lent.path} at ${LENT}/${name}.`;
  },
});

const removeMount = defineAction({
  ...BY_OPERATOR,
  name: 'remove_mount',
  description: "Take a directory of the server out of a folder's sandbox.",
  input: z.strictObject({ folder: folderPath, name: mountName }),
  cli: { command: 'mount remove', args: ['folder', 'name'], render: (text: string) => text },
  footprint,
  prose: ({ folder, name }) => `took the mount ${name} from ${folder}`,
  async handler({ folder, name }, { caller, services: { config, repository } }) {
    if (!Object.hasOwn(config.policy(folder, mountsBlock), name)) {
      throw new Refusal('not_found', `${folder} has no mount named ${name}. See ${policyFile(folder)}.`);
    }
    await repository.change(caller, `Unmount ${name} from ${folder}`, [policyFile(folder)], async () =>
      config.writePolicy(folder, ['mounts', name], undefined),
    );
    return `${folder} no longer sees ${LENT}/${name}.`;
  },
});

export const mountActions = [addMount, removeMount];

// Carries out a plan: the files and the lockfile change in one commit, or not at all.

import { isUtf8 } from 'node:buffer';
import { isDeepStrictEqual } from 'node:util';
import { listAntDirectory, removeAntPath, statAntFile } from '../../agents/files.ts';
import { pinsOf } from '../../agents/skills/catalog.ts';
import { scrub } from '../../broker/scrub/client.ts';
import { Refusal } from '../../core/errors.ts';
import { groupDirectory } from '../../core/layout.ts';
import type { ActionContext } from '../../gate/action.ts';
import type { Services } from '../../instance/services.ts';
import { codeOf, concernsOf } from './consent.ts';
import { digestOf, type Files, hashesOf, readDirectory, writeFiles } from './contents.ts';
import { dropCopies } from './copies.ts';
import { type Lock, lockFile, readLock, withDependencies, writeLock } from './lock.ts';
import { labelOf } from './package.ts';
import { readNamed } from './pinned.ts';
import { notInstalled, type Plan, planInstall, type Request } from './plan.ts';
import type { Installed } from './report.ts';
import { askedBeyond, NOTHING } from './wider.ts';

const dropped = ({ before, after }: Plan): string[] => [...before.keys()].filter((name) => !after.has(name));

function changesOf(plan: Plan): string[] {
  const written = [...plan.writes].map(([name, { manifest, digest }]) => {
    const old = plan.before.get(name);
    const asks = askedBeyond(NOTHING, manifest);
    const deed = !old ? 'Add' : old.digest === digest ? 'Restore' : `Update ${old.version} to`;
    return `${deed} ${labelOf(manifest)}${asks.length > 0 ? `, which asks ${asks.join(', ')}` : ''}.`;
  });
  return [...written, ...dropped(plan).map((name) => `Remove ${name}.`)];
}

/** A skill that was not installed is somebody's own work. It may be pinned as it is, but never replaced. */
function requireRoom({ layout }: Services, { folder, before, writes }: Plan): void {
  for (const [name, { digest }] of writes) {
    const path = `${groupDirectory(folder)}/skills/${name}`;
    const stats = statAntFile(layout.group(folder), `skills/${name}`);
    if (before.has(name) || !stats) continue;
    const present = stats.isDirectory() ? readDirectory(layout.path(path)) : undefined;
    if (present && (present.size === 0 || digestOf(hashesOf(present)) === digest)) continue;
    throw new Refusal('conflict', `${path} exists, and is not a package. Rename it, or delete it first.`);
  }
}

/** On its way to authd a binary grows sixfold. The overlap holds the longest secret, in any encoding. */
const PIECE = { step: 1024 * 1024, overlap: 256 * 1024 };

/** A commit blanks stored secrets, after which the package would no longer match its pin. */
async function requireNoStoredSecret(services: Services, { folder, writes }: Plan): Promise<void> {
  for (const [name, { files }] of writes) {
    for (const [path, { bytes }] of files) {
      const text = bytes.toString(isUtf8(bytes) ? 'utf8' : 'latin1');
      for (let at = 0; at < text.length; at += PIECE.step) {
        const piece = text.slice(at, at + PIECE.step + PIECE.overlap);
        if ((await scrub(services, folder, piece)) !== piece)
          throw new Refusal('denied', `${name}/${path} holds one of this instance's secrets. Take it out.`);
      }
    }
  }
}

function pathsBelow(group: string, top: string, inside = ''): string[] {
  return listAntDirectory(group, `${top}/${inside}`).flatMap(({ name, kind }) =>
    kind === 'file' ? inside + name : pathsBelow(group, top, `${inside}${name}/`),
  );
}

function replace(group: string, name: string, files: Files | undefined): void {
  removeAntPath(group, `skills/${name}`);
  if (files) writeFiles(group, `skills/${name}`, files);
}

async function carryOut({ services, caller }: ActionContext, plan: Plan): Promise<void> {
  const { layout, repository } = services;
  const { folder, before, after, writes } = plan;
  const group = layout.group(folder);
  const names = [...writes.keys(), ...dropped(plan)];
  const paths = [lockFile(folder), ...names.map((name) => `${groupDirectory(folder)}/skills/${name}`)];
  const labels = [...writes.values()].map(({ manifest }) => labelOf(manifest));
  const summary =
    labels.length > 0
      ? `Install ${labels.join(', ')} in ${folder}`
      : names.length > 0
        ? `Remove ${names.join(', ')} from ${folder}`
        : `Pin the skills of ${folder}`;
  await repository.change(caller, summary, paths, async () => {
    services.config.requireGroup(folder);
    if (!isDeepStrictEqual(readLock(layout, folder), before))
      throw new Refusal('conflict', `The packages of ${folder} changed meanwhile. Try again.`);
    requireRoom(services, plan);
    const earlier = new Map<string, Files>();
    try {
      for (const name of names) {
        earlier.set(name, readNamed(group, name, pathsBelow(group, `skills/${name}`)));
        replace(group, name, writes.get(name)?.files);
      }
      writeLock(layout, folder, after);
    } catch (error) {
      for (const [name, files] of earlier) replace(group, name, files);
      throw error;
    }
  });
  dropCopies(
    layout,
    folder,
    [...after.values()].map(({ digest }) => digest),
  );
}

export async function install(
  context: ActionContext,
  folder: string,
  request: Request,
  accept?: string,
): Promise<Installed> {
  const { services } = context;
  services.config.requireGroup(folder);
  const plan = await planInstall(context, folder, request);
  requireRoom(services, plan);
  await requireNoStoredSecret(services, plan);
  const [changes, concerns] = [changesOf(plan), await concernsOf(plan)];
  const code = codeOf(plan, concerns);
  if (concerns.length > 0 && accept !== code) return { changes, concerns, accept: code };
  await carryOut(context, plan);
  const { faults } = await pinsOf(services, folder);
  const unmended = [...faults].map(([name, fault]) => `${name} does not load: ${fault}. Add it again, or remove it.`);
  return { changes, concerns: [...concerns, ...unmended] };
}

/** Also takes away what only it needed. */
export async function remove(context: ActionContext, folder: string, name: string): Promise<Installed> {
  context.services.config.requireGroup(folder);
  const before = readLock(context.services.layout, folder);
  if (!before.has(name)) throw notInstalled(context, folder, name);
  const needers = [...before].flatMap(([other, pin]) => (Object.hasOwn(pin.dependencies, name) ? other : []));
  if (needers.length > 0)
    throw new Refusal('conflict', `${name} is needed by ${needers.join(', ')}. Remove that first.`);
  const asked = [...before].flatMap(([other, { source }]) => (source && other !== name ? other : []));
  const needed = withDependencies(before, asked);
  const after: Lock = new Map([...before].filter(([other]) => needed.has(other)));
  const plan: Plan = { folder, before, after, writes: new Map() };
  await carryOut(context, plan);
  return { changes: changesOf(plan), concerns: [] };
}

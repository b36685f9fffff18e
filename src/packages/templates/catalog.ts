// Which templates there are. A version lives at templates/NAME/VERSION/, in the instance or in the product.
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import compare from 'semver/functions/compare.js';
import { TomlDate } from 'smol-toml';
import * as z from 'zod';
import { Refusal } from '../../core/errors.ts';
import { readText } from '../../core/files.ts';
import { folderPath } from '../../core/folder.ts';
import { type Layout, packageFile } from '../../core/layout.ts';
import { oneLine } from '../../core/text.ts';
import { readToml } from '../../core/toml/read.ts';
import { routeFields } from '../../routing/table.ts';
import { templateName, versionNumber } from './pin.ts';

export const MANIFEST = 'template.toml';
export const TEMPLATES = 'templates';

const day = z.preprocess(
  (value) => (value instanceof TomlDate ? value.toISOString() : value),
  z.iso.date('Write a day, such as 2027-03-01.'),
);
export const manifestSchema = z
  .strictObject({
    description: z.string().min(1).max(300),
    folder: folderPath.optional().describe('Where it goes by default; otherwise its name'),
    world: z.boolean().default(false).describe('It must be at the top level, as one with shared/ must'),
    changes: z.string().max(2000).optional().describe('Shown with the diff, and with the notice of a patch'),
    deprecated_at: day
      .optional()
      .describe('From this day, in UTC, it is activated only by its exact version, and doctor warns'),
    sunset_at: day
      .optional()
      .describe('From this day it is not activated, and doctor fails. What is pinned to it still runs'),
    route: z
      .array(
        z.strictObject({
          seq: routeFields.seq,
          match: routeFields.match,
          public: routeFields.public,
          target: folderPath.optional().describe('Relative to the top ant, which is the default'),
        }),
      )
      .default([]),
  })
  .refine(({ deprecated_at, sunset_at }) => !sunset_at || (deprecated_at && deprecated_at <= sunset_at), {
    path: ['sunset_at'],
    error: 'Set deprecated_at too, to the same day or an earlier one.',
  });

export interface Release extends z.output<typeof manifestSchema> {
  name: string;
  version: string;
  directory: string;
  state: 'current' | 'deprecated' | 'sunset';
}

/** The directories that hold templates. Of two with the same name and version, the first wins. */
export const shelvesOf = (layout?: Layout): string[] => [
  ...(layout ? [layout.path(TEMPLATES)] : []),
  packageFile(TEMPLATES),
];

export const labelOf = ({ name, version }: { name: string; version: string }): string => `${name}@${version}`;

function namesIn(directories: string[], schema: z.ZodString): string[] {
  const entries = directories
    .filter(existsSync)
    .flatMap((directory) => readdirSync(directory, { withFileTypes: true }));
  const valid = entries.filter((entry) => entry.isDirectory() && schema.safeParse(entry.name).success);
  return [...new Set(valid.map(({ name }) => name))];
}

/** Newest first. */
export function versionsOf(shelves: string[], name: string): string[] {
  const directories = shelves.map((shelf) => join(shelf, name));
  return namesIn(directories, versionNumber).sort((a, b) => compare(b, a));
}

/** Directories that look like a version of it, but whose name is none, such as v1.0.1. */
export function misnamedVersions(shelves: string[], name: string): string[] {
  const directories = shelves.map((shelf) => join(shelf, name));
  return namesIn(directories, z.string().regex(/^v?\d/i)).filter(
    (version) => !versionNumber.safeParse(version).success,
  );
}

export const templateNames = (shelves: string[]): string[] =>
  namesIn(shelves, templateName)
    .filter((name) => versionsOf(shelves, name).length > 0)
    .sort();

export function readRelease(shelves: string[], name: string, version: string): Release {
  const directory = shelves.map((shelf) => join(shelf, name, version)).find(existsSync);
  if (!directory) {
    const known = versionsOf(shelves, name).join(', ') || 'none';
    throw new Refusal('not_found', `There is no ${name}@${version}. The versions of ${name} are: ${known}.`);
  }
  const file = `${TEMPLATES}/${name}/${version}/${MANIFEST}`;
  const text = readText(join(directory, MANIFEST));
  if (text === undefined) throw new Refusal('bad_input', `${file} is missing. Add it, with a description.`);
  const manifest = readToml(file, text, manifestSchema).value;
  const reached = (date?: string): boolean => date !== undefined && Date.parse(date) <= Date.now();
  const state = reached(manifest.sunset_at) ? 'sunset' : reached(manifest.deprecated_at) ? 'deprecated' : 'current';
  return { ...manifest, name, version, directory, state };
}

export function ageOf(release: Release): string | undefined {
  const { state, deprecated_at, sunset_at } = release;
  if (state === 'current') return undefined;
  if (state === 'sunset') return `${labelOf(release)} reached its sunset on ${sunset_at}.`;
  return `${labelOf(release)} is deprecated since ${deprecated_at}${sunset_at ? `, and its sunset is on ${sunset_at}` : ''}.`;
}

/** `NAME` is the newest current version. A deprecated one must be asked for as `NAME@VERSION`. */
export function chooseRelease(shelves: string[], reference: string): Release {
  const [, name = '', version] = /^([^@]*)(?:@(.*))?$/s.exec(reference) ?? [];
  const names = templateNames(shelves);
  if (!names.includes(name))
    throw new Refusal('not_found', `There is no template "${oneLine(name, 80)}". Use one of: ${names.join(', ')}.`);
  if (version !== undefined) {
    const problem = versionNumber.safeParse(version).error?.issues[0]?.message;
    if (problem) throw new Refusal('bad_input', problem);
    const release = readRelease(shelves, name, version);
    if (release.state === 'sunset') throw new Refusal('denied', `${ageOf(release)} Use a later version.`);
    return release;
  }
  for (const candidate of versionsOf(shelves, name)) {
    const release = readRelease(shelves, name, candidate);
    if (release.state === 'current') return release;
  }
  throw new Refusal('not_found', `Every version of ${name} is deprecated. Name one, as ${name}@VERSION.`);
}

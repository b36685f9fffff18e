// A registry is a git repository with an index.toml. The index pins each version's digest, so it is all that is trusted.
import compare from 'semver/functions/compare.js';
import * as z from 'zod';
import { Refusal } from '../../core/errors.ts';
import { decodeText, oneLine } from '../../core/text.ts';
import { readToml } from '../../core/toml/read.ts';
import type { Services } from '../../instance/services.ts';
import { MAX_ARCHIVE_BYTES, unpack } from './archive.ts';
import { refused } from './contents.ts';
import { type Fetched, Fetcher } from './fetcher.ts';
import type { Snapshot } from './git-source.ts';
import { digestText } from './lock.ts';
import { exactVersion, packageName } from './manifest.ts';
import { labelOf, openPackage, type Package } from './package.ts';
import { packagesBlock, parseRegistry } from './settings.ts';
import { ARCHIVE, parseSource } from './source.ts';

export const INDEX = 'index.toml';
const MAX_INDEX_BYTES = 4 * 1024 * 1024;
const MAX_FOUND = 50;

// Unknown keys pass, so that one index can serve later releases too.
const entrySchema = z.object({
  name: packageName,
  version: exactVersion,
  description: z.string().default(''),
  tier: z.string().default('instruction'),
  digest: digestText,
  source: z
    .string()
    .min(1)
    .max(500)
    .describe('An archive or a directory in the repository, an https git URL, or npm:NAME@VERSION'),
});
export const indexSchema = z.looseObject({ package: z.array(entrySchema).default([]) });

export type Entry = z.output<typeof entrySchema>;
export type Listed = Entry & { registry: string; snapshot: Snapshot };

export const parseIndex = (file: string, text: string): Entry[] => readToml(file, text, indexSchema).value.package;

async function readIndex(fetcher: Fetcher, registry: string): Promise<Listed[]> {
  const { url, ref } = parseRegistry(registry);
  const snapshot = await fetcher.snapshot(url, ref);
  const bytes = await snapshot.file(INDEX, MAX_INDEX_BYTES);
  if (!bytes) throw refused(registry, `it is no registry, as it has no ${INDEX}. Commit one at its top.`);
  return parseIndex(`${registry}: ${INDEX}`, decodeText(bytes)).map((entry) => ({ ...entry, registry, snapshot }));
}

export async function requireRegistry(address: string): Promise<void> {
  await Fetcher.during((fetcher) => readIndex(fetcher, address));
}

export class Registries {
  readonly #services: Services;
  readonly #fetcher: Fetcher;
  readonly #fetched = new Map<Listed, Promise<Fetched>>();
  #all: Promise<Map<string, Listed[]>> | undefined;

  constructor(services: Services, fetcher: Fetcher) {
    this.#services = services;
    this.#fetcher = fetcher;
  }

  get addresses(): string[] {
    return this.#services.config.setting(packagesBlock).registries;
  }

  get howToAdd(): string {
    return `Add one with: formicary skill ${this.#services.layout.name} registry add URL`;
  }

  /** Each name's versions, newest first. A registry that is down fails it, or a later one could take over its names. */
  all(): Promise<Map<string, Listed[]>> {
    this.#all ??= (async () => {
      const byName = new Map<string, Listed[]>();
      for (const address of this.addresses) {
        for (const entry of await readIndex(this.#fetcher, address)) {
          const versions = byName.get(entry.name) ?? [];
          if ((versions[0]?.registry ?? address) === address) versions.push(entry);
          byName.set(entry.name, versions);
        }
      }
      for (const versions of byName.values()) versions.sort((a, b) => compare(b.version, a.version));
      return byName;
    })();
    return this.#all;
  }

  fetch(entry: Listed): Promise<Fetched> {
    const fetched = this.#fetched.get(entry) ?? this.#checked(entry);
    this.#fetched.set(entry, fetched);
    return fetched;
  }

  async #checked(entry: Listed): Promise<Fetched> {
    const origin = `${labelOf(entry)} of ${entry.registry}`;
    const found = await this.#open(entry, origin);
    if (found.digest !== entry.digest)
      throw refused(origin, "its files do not have the digest that the index gives. Tell the registry's keeper.");
    if (found.isPlain || labelOf(found.manifest) !== labelOf(entry))
      throw refused(origin, "its manifest does not give that name and version. Tell the registry's keeper.");
    return { ...found, resolved: entry.registry };
  }

  async #open({ source, snapshot, name }: Listed, origin: string): Promise<Package> {
    if (source.includes(':')) {
      const outside = parseSource(source);
      if (outside.kind === 'npm' || (outside.kind === 'git' && outside.url.startsWith('https://')))
        return this.#fetcher.fetch(outside);
      throw refused(origin, 'its source must be a path in the registry, an https:// git URL or an npm package.');
    }
    const path = source.replace(/^\.\/|\/$/g, '');
    if (!ARCHIVE.test(path)) return openPackage(origin, await snapshot.directory(path, origin), name);
    const archive = await snapshot.file(path, MAX_ARCHIVE_BYTES);
    if (!archive) throw refused(origin, `the registry has no ${oneLine(path)}. Tell its keeper.`);
    return openPackage(origin, await unpack(origin, archive), name);
  }
}

export type Found = Pick<Listed, 'name' | 'version' | 'tier' | 'description' | 'registry'>;

/** The newest version of each package that has one of the words, those with the most first. */
export function searchRegistries(services: Services, query: string): Promise<Found[]> {
  const words = query.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
  const scoreOf = ({ name, description }: Entry): number =>
    words.reduce((sum, word) => sum + (name.includes(word) ? 2 : Number(description.toLowerCase().includes(word))), 0);
  return Fetcher.during(async (fetcher) => {
    const registries = new Registries(services, fetcher);
    if (registries.addresses.length === 0)
      throw new Refusal('not_found', `There is no registry to search. ${registries.howToAdd}`);
    return [...(await registries.all()).values()]
      .flatMap(([newest]) => (newest && (!query.trim() || scoreOf(newest) > 0) ? newest : []))
      .sort((a, b) => scoreOf(b) - scoreOf(a) || a.name.localeCompare(b.name))
      .slice(0, MAX_FOUND)
      .map(({ name, version, tier, description, registry }) => ({
        name,
        version,
        tier: oneLine(tier, 20),
        description: oneLine(description),
        registry,
      }));
  });
}

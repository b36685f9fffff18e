// Each mask costs time, so a folder with many children is not mounted itself. A stand-in directory is: the folder's own
// directories are mounted into it and its files hard-linked, and what the ant changes at the top is carried back.

import { linkSync, lstatSync, mkdirSync, readdirSync, renameSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { removeAntPath } from '../../../agents/files.ts';
import { worldOf } from '../../../core/folder.ts';
import { newId } from '../../../core/ids.ts';
import type { Layout } from '../../../core/layout.ts';
import { fromRaw, rawBytes, toRaw } from '../../../state/git/paths.ts';
import { childNames } from './children.ts';
import { giveToAnt } from './ownership.ts';

const standInsOf = (layout: Layout): string => join(layout.store, 'sandbox/homes');
/** An ant's names need not be UTF-8. */
const at = (directory: string, rawName: string): Buffer => rawBytes(`${toRaw(directory)}/${rawName}`);
const isDirectory = (path: Buffer): boolean => lstatSync(path, { throwIfNoEntry: false })?.isDirectory() ?? false;
const inodeOf = (path: string | Buffer): number | undefined => lstatSync(path, { throwIfNoEntry: false })?.ino;

export function canStandIn(layout: Layout, folder: string): boolean {
  return statSync(layout.store).dev === statSync(layout.group(folder)).dev;
}

/** Where a new entry goes: beside, never over, a child or something else that has its name by now. */
function freePlace(layout: Layout, folder: string, rawName: string): Buffer {
  const isTaken = inodeOf(at(layout.group(folder), rawName)) || childNames(layout, folder).has(fromRaw(rawName));
  return at(layout.group(folder), isTaken ? `${rawName}.${newId('new')}` : rawName);
}

function dissolve(layout: Layout, folder: string, name: string, keep: (rawName: string) => boolean): void {
  const path = join(standInsOf(layout), name);
  for (const entry of inodeOf(layout.group(folder)) ? readdirSync(path, 'latin1') : []) {
    if (isDirectory(at(path, entry)) && keep(entry)) renameSync(at(path, entry), freePlace(layout, folder, entry));
  }
  removeAntPath(standInsOf(layout), name);
}

/** Saves the new directories of turns that a crash cut off. */
export function recoverStandIns(layout: Layout, onlyWorld?: string): void {
  for (const name of inodeOf(standInsOf(layout)) ? readdirSync(standInsOf(layout)) : []) {
    const folder = name.split('+').slice(1).join('/');
    if (onlyWorld && worldOf(folder) !== onlyWorld) continue;
    dissolve(
      layout,
      folder,
      name,
      (directory) => readdirSync(at(join(standInsOf(layout), name), directory)).length > 0,
    );
  }
}

export class StandIn {
  readonly path: string;
  /** The folder's own directories, which have to be mounted. */
  readonly directories: string[] = [];
  readonly #layout: Layout;
  readonly #folder: string;
  readonly #name: string;
  readonly #linked = new Map<string, number | undefined>();

  constructor(layout: Layout, folder: string, children: ReadonlySet<string>) {
    this.#layout = layout;
    this.#folder = folder;
    this.#name = [newId('home'), ...folder.split('/')].join('+');
    this.path = join(standInsOf(layout), this.#name);
    mkdirSync(this.path, { recursive: true });
    giveToAnt(this.path);
    for (const entry of readdirSync(layout.group(folder), { withFileTypes: true })) {
      if (entry.isDirectory() && !children.has(entry.name)) this.directories.push(entry.name);
    }
    this.sync();
  }

  /** Carries the files at the top both ways. Where both sides replaced one, the ant's wins, as it would in place. */
  sync(): void {
    const real = this.#layout.group(this.#folder);
    const filesIn = (directory: string): string[] =>
      readdirSync(directory, { withFileTypes: true, encoding: 'buffer' }).flatMap((entry) =>
        entry.isDirectory() ? [] : [entry.name.toString('latin1')],
      );
    for (const name of new Set([...filesIn(real), ...filesIn(this.path)])) {
      const [inside, outside] = [at(this.path, name), at(real, name)];
      const [from, to] = inodeOf(inside) === this.#linked.get(name) ? [outside, inside] : [inside, outside];
      if ([from, to].some(isDirectory)) continue;
      if (inodeOf(from) === undefined) rmSync(to, { force: true });
      else if (inodeOf(from) !== inodeOf(to)) {
        const draft = join(standInsOf(this.#layout), `../${newId('link')}`);
        linkSync(from, draft);
        renameSync(draft, to);
      }
      this.#linked.set(name, inodeOf(inside));
    }
  }

  /** After the sandbox has ended. */
  close(): void {
    if (inodeOf(this.#layout.group(this.#folder))) this.sync();
    dissolve(this.#layout, this.#folder, this.#name, (directory) => !this.directories.includes(fromRaw(directory)));
  }
}

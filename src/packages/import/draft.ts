// An ant being put together from another system's directory. Whatever no reader takes or explains is reported as left.
import { isUtf8 } from 'node:buffer';
import { readdirSync } from 'node:fs';
import { join, posix } from 'node:path';
import { readAntFile, statAntFile } from '../../agents/files.ts';
import { readDocument } from '../../agents/memory/text.ts';
import { Refusal } from '../../core/errors.ts';
import { isAtOrBelow } from '../../core/folder.ts';
import { decodeText, oneLine } from '../../core/text.ts';
import { isGitsOwn, toRaw } from '../../state/git/paths.ts';
import { isLitter } from '../skills/contents.ts';
import { CREDENTIAL_FILE, withoutSecrets } from '../skills/scan.ts';
import type { Report } from './report.ts';

const MAX_FILE_BYTES = 16 * 1024 * 1024;
const MAX_BYTES = 256 * 1024 * 1024;
const MAX_FILES = 20_000;

export class Draft {
  readonly root: string;
  /** For the commands that the report suggests. */
  readonly instance: string;
  readonly folder: string;
  readonly persona: string[] = [];
  readonly runbook: string[] = [];
  readonly files = new Map<string, { bytes: Buffer; mode: number }>();
  readonly policy = { deny: new Set<string>(), ask: new Set<string>() };
  /** Conditions on a command of `bash`, under which it waits for approval. */
  readonly askedCommands = new Set<string>();
  readonly tasks: Record<string, { prompt: string; every: string; paused: true }> = {};
  readonly report: Pick<Report, 'carried' | 'left' | 'notes'> = { carried: [], left: [], notes: [] };
  readonly #settled = new Set<string>();
  readonly #left = new Set<string>();
  #bytes = 0;

  constructor(root: string, instance: string, folder: string) {
    this.root = root;
    this.instance = instance;
    this.folder = folder;
  }

  /** The paths directly in a directory. Links are listed too, so that they are reported. */
  list(directory: string): string[] {
    if (!this.isDirectory(directory)) return [];
    const paths = readdirSync(join(this.root, directory)).map((name) => posix.join(directory, name));
    return paths.filter((path) => !isLitter(path)).sort();
  }

  isDirectory(path: string): boolean {
    return statAntFile(this.root, path)?.isDirectory() ?? false;
  }

  /** The path as it is spelled here, in any letter case. */
  find(path: string): string | undefined {
    const siblings = this.list(posix.dirname(path).replace(/^\.$/, ''));
    return (
      siblings.find((other) => other === path) ?? siblings.find((other) => other.toLowerCase() === path.toLowerCase())
    );
  }

  /** Every file below a directory that may be carried over. The rest is reported. */
  filesIn(directory: string): string[] {
    return this.list(directory).flatMap((path) => {
      if (this.#left.has(path) || !this.#mayTake(path)) return [];
      return this.isDirectory(path) ? this.filesIn(path) : path;
    });
  }

  /** With well-known kinds of credential blanked. Undefined if it is absent, or may not be taken. */
  async text(path: string): Promise<string | undefined> {
    if (!this.#mayTake(path) || this.isDirectory(path)) return undefined;
    const text = await readDocument(this.root, path);
    if (text?.includes('\0')) return void this.leave(path, 'it is not text');
    return text && this.#blanked(path, text);
  }

  /** Adds a file, if there is one, to the persona or the runbook. */
  async append(
    part: 'persona' | 'runbook',
    name: string,
    change = async (text: string, _path: string) => text,
  ): Promise<void> {
    const path = this.find(name);
    const text = path && (await this.text(path));
    if (!path || text === undefined) return;
    if (!text.trim()) return this.leave(path, 'it is empty');
    this.carry(path, part === 'persona' ? 'PERSONA.md' : 'CLAUDE.md');
    this[part].push((await change(text, path)).trim());
  }

  /** Gives the path that it got, which differs if `target` was taken. */
  copy(path: string, target: string): string | undefined {
    const bytes = this.#mayTake(path) ? readAntFile(this.root, path) : undefined;
    if (!bytes) return undefined;
    const text = isUtf8(bytes) && !bytes.includes(0) ? bytes.toString() : decodeText(bytes);
    const clean = text.includes('\0') ? text : this.#blanked(path, text);
    this.#settled.add(path);
    return this.put(target, clean === text ? bytes : Buffer.from(clean), statAntFile(this.root, path)?.mode);
  }

  copyFile(name: string, target: string): boolean {
    const path = this.find(name);
    const copy = path && this.copy(path, target);
    if (path && copy) this.carry(path, copy);
    return Boolean(copy);
  }

  /** `place` gives each file's path in the ant from its path in the directory. */
  copyTree(directory: string, place: (inside: string) => string): boolean {
    const copies = this.filesIn(directory).flatMap(
      (path) => this.copy(path, place(posix.relative(directory, path))) ?? [],
    );
    const tops = new Set(copies.map((path) => `${path.split('/', path.startsWith('skills/') ? 2 : 1).join('/')}/`));
    if (copies.length > 0)
      this.carry(
        `${directory}/`,
        `${[...tops].join(', ')} (${copies.length} ${copies.length === 1 ? 'file' : 'files'})`,
      );
    return copies.length > 0;
  }

  put(target: string, bytes: Buffer, mode = 0): string {
    this.#bytes += bytes.length;
    if (this.#bytes > MAX_BYTES || this.files.size >= MAX_FILES)
      throw new Refusal(
        'too_large',
        `${this.root} has over 256 MiB or ${MAX_FILES} files of memory and skills. Move some away.`,
      );
    let free = target;
    for (let count = 2; this.files.has(free); count++) free = target.replace(/(\.\w+)?$/, `-${count}$1`);
    this.files.set(free, { bytes, mode: mode & 0o100 ? 0o755 : 0o644 });
    return free;
  }

  /** For a file whose parts are reported one by one. */
  settle(path: string): void {
    this.#settled.add(path);
  }

  carry(from: string, to: string): void {
    this.#settled.add(from.replace(/\/$/, ''));
    this.report.carried.push({ from, to });
  }

  leave(path: string, why: string): void {
    if (this.#settled.has(path)) return;
    this.#settled.add(path);
    this.#left.add(path);
    this.report.left.push({ path: this.isDirectory(path) ? `${path}/` : path, why });
  }

  /** Gives the reason for each of these that is there. */
  explain(reasons: Record<string, string>): void {
    for (const [name, why] of Object.entries(reasons)) {
      const path = this.find(name);
      if (path) this.leave(path, why);
    }
  }

  leaveTheRest(why: string, directory = ''): void {
    for (const path of this.list(directory)) {
      if (this.#settled.has(path)) continue;
      if ([...this.#settled].some((settled) => isAtOrBelow(settled, path))) this.leaveTheRest(why, path);
      else if (this.#mayTake(path)) this.leave(path, why);
    }
  }

  #mayTake(path: string): boolean {
    const why = this.#objection(path);
    if (why) this.leave(path, why);
    return !why;
  }

  #objection(path: string): string | undefined {
    const stats = statAntFile(this.root, path);
    const name = posix.basename(path);
    if (!stats) return 'it is a link or a special file; copy in what it points to';
    if (CREDENTIAL_FILE.test(path))
      return `credentials are never copied; enter each with: formicary secret ${this.instance} set ${this.folder} KEY`;
    if (name === 'node_modules' || name === '.venv' || isGitsOwn(toRaw(name), false))
      return 'history and installed libraries stay behind';
    return stats.isFile() && stats.size > MAX_FILE_BYTES ? 'it is over 16 MiB' : undefined;
  }

  #blanked(path: string, text: string): string {
    const clean = withoutSecrets(text);
    if (clean !== text) this.report.notes.push(`A credential was blanked in the copy of ${oneLine(path)}.`);
    return clean;
  }
}

/** A day's notes go to the diary under the name that it uses, and anything else under `other`. */
export function inDiary(path: string, other: string): string {
  const [, year, month, day, rest] = /^(\d{4})-?(\d\d)-?(\d\d)((?:[-_ ][^/]*)?\.md)$/i.exec(path) ?? [];
  return year ? `diary/${year}-${month}-${day}${rest}` : `${other}/${path}`;
}

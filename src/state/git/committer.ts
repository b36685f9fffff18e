import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { errorCode } from '../../core/errors.ts';
import { blobId, type Content, readContent } from './disk.ts';
import { moveBranch, UNSAVED_BRANCH } from './fence.ts';
import { awaitLocks, type Head, readHead } from './head.ts';
import { rawBytes } from './paths.ts';
import { git, gitText } from './run.ts';
import { type Change, type Findings, type ScanOptions, type Scope, scan } from './scan.ts';
import { removeDebris, withinFreeSpace } from './space.ts';
import { type Entry, readTree, setEntry, type Tree } from './tree.ts';

export interface CommitText {
  author: string;
  message: string;
  /** A second parent. */
  merges?: string;
}

function quoted(rawPath: string): string {
  const octal = (byte: string): string => `\\${byte.charCodeAt(0).toString(8).padStart(3, '0')}`;
  return `"${rawPath.replace(/[^ -~]|["\\]/g, octal)}"`;
}

function identity(name: string): string {
  return `${name.replace(/[<>\p{Cc}]/gu, '')} <formicary@localhost> ${Math.floor(Date.now() / 1000)} +0000`;
}

/** Compares files with the last commit and writes new ones. The caller sees to it that commits do not overlap. */
export class Committer {
  readonly #root: string;
  readonly #node: string | undefined;
  /** Exists from before a commit until git's index has caught up with it. */
  readonly #indexBehind: string;
  #head: Head = { branch: '' };
  #tree: Tree = new Map();

  /** `node` is this run's id, on one of several nodes. */
  constructor(root: string, node?: string) {
    this.#node = node;
    this.#root = root;
    this.#indexBehind = join(root, '.git', 'formicary-index-behind');
  }

  get tree(): Tree {
    return this.#tree;
  }

  /** Takes in what the operator's git, or a crash, has done since the last look. */
  async catchUp(): Promise<void> {
    const head = readHead(this.#root);
    if (head.commit !== this.#head.commit) {
      this.#tree = head.commit ? await readTree(this.#root, head.commit, this.#tree) : new Map();
    }
    this.#head = head;
    if (!head.commit || !existsSync(this.#indexBehind)) return;
    await awaitLocks(this.#root, head.branch);
    await git(this.#root, ['read-tree', '--reset', head.commit]);
    rmSync(this.#indexBehind, { force: true });
  }

  async scan(scopes: Scope[], options?: ScanOptions): Promise<Findings> {
    await this.catchUp();
    return withinFreeSpace(this.#root, await scan(this.#root, this.#tree, scopes, options));
  }

  async commit(changes: Change[], text: CommitText): Promise<string> {
    await awaitLocks(this.#root, this.#head.branch);
    await this.catchUp();
    writeFileSync(this.#indexBehind, '');
    const written: [string, Entry | undefined][] = [];
    const input = this.#importStream(changes, text, written);
    const commit = await gitText(this.#root, ['fast-import', '--quiet', '--done'], { input }).catch((error) => {
      removeDebris(this.#root);
      throw error;
    });
    if (this.#node) await moveBranch(this.#root, this.#node, this.#head, commit);
    for (const [path, entry] of written) setEntry(this.#tree, path, entry);
    this.#head = { ...this.#head, commit };
    const lines = written.map(([path, entry]) => `${entry?.mode ?? 0} ${entry?.id ?? '0'.repeat(40)}\t${path}\0`);
    // The commit stands even if this fails: the marker stays, and the next look repairs the index.
    await git(this.#root, ['update-index', '-z', '--index-info'], { input: rawBytes(lines.join('')) }).then(
      () => rmSync(this.#indexBehind, { force: true }),
      () => undefined,
    );
    return commit;
  }

  #read(path: string): Content | undefined {
    try {
      return readContent(this.#root, path);
    } catch (error) {
      if (errorCode(error) === 'EACCES') return undefined;
      throw error;
    }
  }

  async *#importStream(
    changes: Change[],
    { author, message, merges }: CommitText,
    written: [string, Entry | undefined][],
  ): AsyncGenerator<Buffer> {
    const { commit } = this.#head;
    const branch = this.#node ? UNSAVED_BRANCH : this.#head.branch;
    const people = `author ${identity(author)}\ncommitter ${identity('Formicary')}`;
    yield Buffer.from(`commit ${branch}\nmark :1\n${people}\ndata ${Buffer.byteLength(message)}\n${message}\n`);
    if (commit) yield Buffer.from(`from ${commit}\n`);
    if (merges) yield Buffer.from(`merge ${merges}\n`);
    for (const { path } of changes.filter(({ kind }) => kind === 'remove')) {
      written.push([path, undefined]);
      yield Buffer.from(`D ${quoted(path)}\n`);
    }
    for (const { path } of changes.filter(({ kind }) => kind !== 'remove')) {
      const content = this.#read(path);
      if (!content) continue;
      written.push([path, { mode: content.mode, id: blobId(content.bytes) }]);
      yield Buffer.from(`M ${content.mode} inline ${quoted(path)}\ndata ${content.bytes.length}\n`);
      yield content.bytes;
    }
    yield Buffer.from(`\nget-mark :1\n${this.#node ? `reset ${branch}\n\n` : ''}done\n`);
  }
}

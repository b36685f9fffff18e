// Runs in the command's own process, beside a running instance: routd never reads .env, and no turn waits for it.

import * as fs from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { type Pack, pack } from 'tar-stream';
import { readEnvFile } from '../../broker/vault/env-file.ts';
import { describeMasterKey } from '../../broker/vault/secret.ts';
import { Refusal } from '../../core/errors.ts';
import { isAtOrBelow } from '../../core/folder.ts';
import { newId } from '../../core/ids.ts';
import { type Layout, layoutAt } from '../../core/layout.ts';
import { scratchOf, withScratch } from '../../core/scratch.ts';
import { databaseUrl } from '../../state/database-url.ts';
import { createGitDirectory } from '../../state/git/init.ts';
import { git } from '../../state/git/run.ts';
import type { Migration } from '../../state/store.ts';
import { stampOfMoves } from '../../turns/sandbox/home/renewal.ts';
import { packPath } from './archive.ts';
import { copyDatabases } from './databases.ts';
import { encrypt } from './encryption.ts';
import { CONTENT, FORMAT, MANIFEST_NAME, type Manifest } from './manifest.ts';
import { seal } from './seal.ts';

export interface BackupOptions {
  keys: boolean;
  passphrase?: string;
  migrations: readonly Migration[];
}

/** What is saved from a snapshot, or belongs to a running process, or can be made again. */
const NOT_COPIED =
  /^(\.git|ipc|\.env|store\/(anchors|scratch|before-migration|logs|env\.new|database\.url(\.new)?|[^/]+\.db(-wal|-shm|-journal)?))$/;

const hasMasterKey = (layout: Layout): boolean => Boolean(readEnvFile(layout).FORMICARY_MASTER_KEY);

/** A fetch sees one state of the history, whatever commits or repacks meanwhile. */
async function copyHistory(layout: Layout, stage: string): Promise<void> {
  await createGitDirectory(layoutAt(stage, layout.name));
  if (fs.existsSync(layout.path('.git/shallow')))
    fs.copyFileSync(layout.path('.git/shallow'), join(stage, '.git/shallow'));
  // By its bare name, as the reflog would keep this machine's path.
  const bundle = 'history.bundle';
  await git(layout.root, ['bundle', 'create', '--quiet', join(stage, bundle), '--all']);
  await git(stage, ['fetch', '--quiet', '--update-head-ok', '--no-write-fetch-head', bundle, '+refs/*:refs/*']);
  for (const file of ['.git/HEAD', '.git/config']) fs.copyFileSync(layout.path(file), join(stage, file));
  await git(stage, ['read-tree', 'HEAD']);
}

/** The databases go first and the keys last, so that whatever a row refers to is in the backup too. */
async function fill(tar: Pack, layout: Layout, stage: string, { keys, migrations }: BackupOptions): Promise<void> {
  const { epoch } = describeMasterKey(layout);
  // An anchor that is newer than the log would look like tampering.
  const anchors = join(layout.store, 'anchors');
  if (fs.existsSync(anchors)) fs.cpSync(anchors, join(stage, 'anchors'), { recursive: true });
  const databases = await copyDatabases(layout, stage, migrations);
  await copyHistory(layout, stage);
  const root = fs.realpathSync(layout.root);
  const createdAt = new Date().toISOString();
  const manifest: Manifest = {
    format: FORMAT,
    name: layout.name,
    createdAt,
    masterKey: keys && hasMasterKey(layout),
    owner: fs.statSync(root).uid,
    postgres: databaseUrl(layout) !== undefined,
  };
  tar.entry({ name: MANIFEST_NAME }, `${JSON.stringify(manifest)}\n`);
  const isCopied = (path: string): boolean => !NOT_COPIED.test(path.slice(CONTENT.length + 1));
  await packPath(tar, root, CONTENT, (path) => isCopied(path) && (keys || !path.startsWith(`${CONTENT}/.env`)));
  await packPath(tar, join(stage, '.git'), `${CONTENT}/.git`);
  for (const name of ['anchors', ...databases]) await packPath(tar, join(stage, name), `${CONTENT}/store/${name}`);
  const env = layout.path('.env');
  if (keys && fs.existsSync(env)) await packPath(tar, fs.realpathSync(env), `${CONTENT}/.env`);
  // A vault from before a rotation would not open with the master key from after it.
  if (epoch && describeMasterKey(layout).epoch !== epoch)
    throw new Refusal('conflict', "The vault's keys were replaced during the backup. Nothing was saved; run it again.");
}

function checkTarget(layout: Layout, file: string): void {
  if (!fs.existsSync(dirname(file)))
    throw new Refusal('bad_input', `There is no directory ${dirname(file)}. Create it first.`);
  if (fs.statSync(file, { throwIfNoEntry: false })?.isFile() === false) {
    throw new Refusal('bad_input', `${file} is not a file. Name one, such as ${layout.name}.tar.`);
  }
  if (isAtOrBelow(file, scratchOf(layout))) return;
  if (isAtOrBelow(fs.realpathSync(dirname(file)), fs.realpathSync(layout.root))) {
    throw new Refusal(
      'bad_input',
      `${file} is inside the instance, where ants or git could see it. Save it elsewhere.`,
    );
  }
}

function keyNotice(layout: Layout, { keys, passphrase }: BackupOptions): string {
  if (!keys)
    return `The master key is not inside: keep a copy of ${layout.path('.env')}, or no secret can be restored.`;
  if (!hasMasterKey(layout))
    return 'No master key is inside, as .env holds none. If you keep it elsewhere, save it too.';
  if (passphrase) return 'The master key is inside, and the file is encrypted. Without the passphrase it is lost.';
  return 'The master key is inside: whoever has this file has every secret. --passphrase-stdin would encrypt it.';
}

/** An older file of that name is replaced only once the new one is whole and on disk. `stage` is scratch space. */
export async function writeArchive(
  layout: Layout,
  file: string,
  passphrase: string | undefined,
  addEntries: (tar: Pack, stage: string) => Promise<void>,
): Promise<void> {
  checkTarget(layout, file);
  const moves = stampOfMoves(layout);
  const draft = join(dirname(file), `.${basename(file).slice(0, 100)}-${newId('draft')}`);
  // Not beside the file: the disk or the share that it goes to must see nothing that is not yet encrypted.
  await withScratch(layout, async (stage) => {
    const tar = pack();
    const sealed = seal(tar as AsyncIterable<Buffer>);
    const bytes = passphrase === undefined ? sealed : encrypt(sealed, passphrase);
    addEntries(tar, stage).then(
      () => tar.finalize(),
      (error) => tar.destroy(error),
    );
    await pipeline(bytes, fs.createWriteStream(draft, { flags: 'wx', mode: 0o600, flush: true }));
    if (stampOfMoves(layout) !== moves)
      throw new Refusal(
        'conflict',
        'A node took over a folder while it was being read. Nothing was saved; run it again.',
      );
    fs.renameSync(draft, file);
  }).finally(() => fs.rmSync(draft, { force: true }));
}

/** Gives what to tell the operator. */
export async function backUp(layout: Layout, file: string, options: BackupOptions): Promise<string> {
  await writeArchive(layout, file, options.passphrase, (tar, stage) => fill(tar, layout, stage, options));
  return `Saved ${layout.name} as ${file}.\n${keyNotice(layout, options)}`;
}

import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { pipeline as chain } from 'node:stream';
import { buffer, json } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { createGunzip } from 'node:zlib';
import { extract } from 'tar-stream';
import { errorCode, Refusal } from '../../core/errors.ts';
import { isAtOrBelow } from '../../core/folder.ts';
import { type Layout, layoutAt } from '../../core/layout.ts';
import type { Migration } from '../../state/store.ts';
import { type Owner, rawNameOf, unpackEntry } from './archive.ts';
import { restoreDatabase } from './databases.ts';
import { AGE_SIGNATURE, decrypt } from './encryption.ts';
import { withinReason } from './expansion.ts';
import { CONTENT, FORMAT, MANIFEST_NAME, type Manifest, manifestSchema } from './manifest.ts';
import { FROM_NEWER, refuseNewerStore } from './newer.ts';
import { checkSeal, Damaged, SEAL_NAME } from './seal.ts';

export interface Restored extends Manifest {
  /** Where the instance that had this name now is. */
  previous?: string;
  /** A sentence on where its store is, if not in SQLite. */
  database?: string;
}

const GZIP_SIGNATURE = Buffer.from([0x1f, 0x8b]);

type Bytes = AsyncIterable<Uint8Array>;

async function open(file: string, passphrase: string | undefined): Promise<Bytes> {
  if (!fs.statSync(file, { throwIfNoEntry: false })?.isFile()) {
    throw new Refusal('not_found', `There is no file ${file}. Name one that \`formicary backup\` wrote.`);
  }
  const start = await buffer(fs.createReadStream(file, { end: AGE_SIGNATURE.length - 1 }));
  // A fault of either stream reaches whoever reads the last.
  if (start.indexOf(GZIP_SIGNATURE) === 0) return chain(fs.createReadStream(file), createGunzip(), () => undefined);
  if (start.toString() !== AGE_SIGNATURE) return fs.createReadStream(file);
  if (passphrase !== undefined) return decrypt(fs.createReadStream(file), passphrase);
  throw new Refusal('bad_input', `${file} is encrypted. Add --passphrase-stdin, and give its passphrase.`);
}

async function unpack(bytes: Bytes, stage: string, heir: Owner): Promise<Manifest> {
  const tar = extract();
  const fed = pipeline(checkSeal(bytes), tar).then(
    () => undefined,
    (error: unknown) => error,
  );
  let manifest: Manifest | undefined;
  for await (const entry of tar) {
    const { name, size = 0 } = entry.header;
    if (manifest && isAtOrBelow(rawNameOf(entry.header), CONTENT))
      await unpackEntry(stage, entry.header, entry, manifest.owner, heir);
    else if (!manifest && name === MANIFEST_NAME && size < 4096) manifest = manifestSchema.parse(await json(entry));
    else if (name !== SEAL_NAME) throw new Damaged('it holds other files');
    if (manifest && manifest.format > FORMAT) {
      throw new Refusal('bad_input', FROM_NEWER);
    }
    entry.resume();
  }
  const failure = await fed;
  if (failure || !manifest) throw failure ?? new Damaged('it is empty');
  return manifest;
}

function explain(error: unknown, file: string): unknown {
  if (error instanceof Refusal || ['ENOSPC', 'EDQUOT', 'EACCES', 'EROFS', 'EIO'].includes(errorCode(error) ?? ''))
    return error;
  const reason = error instanceof Damaged ? ` (${error.message})` : '';
  return new Refusal(
    'bad_input',
    `${file} is damaged or is not a backup${reason}. Nothing was changed. Use another copy.`,
  );
}

/** Unpacks into `stage`, and checks every byte. */
export async function readArchive(
  file: string,
  passphrase: string | undefined,
  stage: string,
  heir: Owner = fs.statSync(stage),
): Promise<Manifest> {
  const bytes = withinReason(await open(file, passphrase), file, stage);
  return unpack(bytes, stage, heir).catch((error) => Promise.reject(explain(error, file)));
}

/** Unpacks beside the instance's place, and only then moves in. Nothing is overwritten. */
export async function restore(
  layout: Layout,
  file: string,
  passphrase: string | undefined,
  lock: (manifest: Manifest) => Promise<() => void>,
  migrations: readonly Migration[],
): Promise<Restored> {
  const present = fs.statSync(layout.root, { throwIfNoEntry: false });
  // An instance that is a link to another disk stays on that disk.
  const root = present ? fs.realpathSync(layout.root) : layout.root;
  fs.mkdirSync(dirname(root), { recursive: true });
  if (present && present.dev !== fs.statSync(dirname(root)).dev) {
    const fix = 'Restore under another name, or outside the container.';
    throw new Refusal('conflict', `${root} is a mount point, so it cannot be moved aside. ${fix}`);
  }
  const stage = fs.mkdtempSync(join(dirname(root), '.restoring-'));
  try {
    const manifest = await readArchive(file, passphrase, stage, present);
    if (manifest.world)
      throw new Refusal('bad_input', `${file} holds one world. Use: formicary world NAME import FILE`);
    refuseNewerStore(join(stage, CONTENT, 'store/formicary.db'), migrations);
    const stamp = new Date().toISOString().replace(/\D/g, '');
    const previous = present && fs.readdirSync(root).length > 0 ? `${root}.before-restore-${stamp}` : undefined;
    const unpacked = layoutAt(join(stage, CONTENT), layout.name);
    const unlock = previous ? await lock(manifest) : undefined;
    try {
      const database = await restoreDatabase(unpacked, layout, migrations);
      if (previous) fs.renameSync(root, previous);
      fs.renameSync(unpacked.root, root);
      return { ...manifest, previous, database };
    } finally {
      unlock?.();
    }
  } finally {
    fs.rmSync(stage, { recursive: true, force: true });
  }
}

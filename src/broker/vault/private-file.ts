import { closeSync, fsyncSync, mkdirSync, openSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { errorCode } from '../../core/errors.ts';
import { decodeText } from '../../core/text.ts';

export function readIfPresent(path: string): string | undefined {
  try {
    return decodeText(readFileSync(path));
  } catch (error) {
    if (errorCode(error) === 'ENOENT') return undefined;
    throw error;
  }
}

/** For its owner's eyes only. After a power cut the file is whole: the old one or the new. */
export function replacePrivateFile(path: string, text: string, draft = `${path}.new`): void {
  mkdirSync(dirname(draft), { recursive: true, mode: 0o700 });
  // A node that froze may still have the last draft open.
  rmSync(draft, { force: true });
  const file = openSync(draft, 'w', 0o600);
  try {
    writeFileSync(file, text);
    fsyncSync(file);
  } finally {
    closeSync(file);
  }
  renameSync(draft, path);
  const directory = openSync(dirname(path), 'r');
  fsyncSync(directory);
  closeSync(directory);
}

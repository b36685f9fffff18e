import { statfsSync, statSync } from 'node:fs';
import { Refusal } from '../../core/errors.ts';

const MIB = 1024 * 1024;
const MAX_EXPANSION = 100;
const ALWAYS_UNPACKED_MIB = 256;

/** Passes on what `file` unpacks to, until that is out of all proportion to the file, or more than the disk holds. */
export async function* withinReason(
  tar: AsyncIterable<Uint8Array>,
  file: string,
  stage: string,
): AsyncGenerator<Uint8Array> {
  const { size } = statSync(file);
  const { bavail, bsize } = statfsSync(stage);
  const likely = Math.max(size * MAX_EXPANSION, ALWAYS_UNPACKED_MIB * MIB);
  let unpacked = 0;
  for await (const chunk of tar) {
    unpacked += chunk.length;
    if (unpacked > likely) {
      const fix = 'If you trust it, gunzip it first, and name the result.';
      throw new Refusal(
        'too_large',
        `${file} unpacks to over ${MAX_EXPANSION} times its size. Nothing was changed. ${fix}`,
      );
    }
    if (Math.max(size, unpacked) > bavail * bsize) {
      const free = `${Math.floor((bavail * bsize) / MIB)} MiB`;
      throw new Refusal(
        'too_large',
        `${file} needs more than the ${free} that are free. Nothing was changed. Make room.`,
      );
    }
    yield chunk;
  }
}

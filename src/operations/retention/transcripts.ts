import { dirname } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { listAntDirectory, readAntFile, removeAntPath, statAntFile, writeAntFile } from '../../agents/files.ts';
import { ROOT, worldOf } from '../../core/folder.ts';
import type { Services } from '../../instance/services.ts';
import { pruneTranscriptsOf } from './calls.ts';

const OURS = '.claude/transcripts';
/** Its lines refer to one another, so a file stays or goes whole. */
const CLAUDE_CODES = '.claude/projects';
const LINE_START = '{"at":"';
const STAMP_LENGTH = LINE_START.length + new Date(0).toISOString().length;
/** An ant can put a file of any size here, and the host is not to load it. */
const MAX_BYTES = 128 * 2 ** 20;

function isOld(bytes: Buffer | undefined, at: number, cutoff: number): boolean {
  const stamp = bytes?.toString('latin1', at, at + STAMP_LENGTH) ?? '';
  return stamp.startsWith(LINE_START) && stamp < LINE_START + new Date(cutoff).toISOString();
}

/** A conversation that never pauses has a file that never ages. In one go, so that no turn appends meanwhile. */
function dropOldLines(home: string, path: string, cutoff: number): void {
  const bytes = readAntFile(home, path, MAX_BYTES + 1);
  if (!bytes) return;
  let start = 0;
  while (isOld(bytes, start, cutoff)) start = bytes.indexOf('\n', start) + 1 || bytes.length;
  if (bytes.length > MAX_BYTES) removeAntPath(home, path);
  else writeAntFile(home, path, bytes.subarray(start));
}

const isStale = (home: string, path: string, cutoff: number): boolean =>
  (statAntFile(home, path)?.mtimeMs ?? cutoff) < cutoff;
const startsOld = (home: string, path: string, cutoff: number): boolean =>
  dirname(path) === OURS && isOld(readAntFile(home, path, STAMP_LENGTH), 0, cutoff);

async function* filesWithOld(home: string, cutoff: number, directories = [OURS, CLAUDE_CODES]): AsyncGenerator<string> {
  for (const directory of directories) {
    for (const { name, kind } of listAntDirectory(home, directory)) {
      const path = `${directory}/${name}`;
      if (kind === 'directory') yield* filesWithOld(home, cutoff, [path]);
      else if (isStale(home, path, cutoff) || startsOld(home, path, cutoff)) yield path;
      await setImmediate();
    }
  }
}

export async function pruneFolder({ layout }: Services, folder: string, cutoff: number): Promise<void> {
  const home = layout.group(folder);
  for await (const path of filesWithOld(home, cutoff)) {
    if (isStale(home, path, cutoff)) removeAntPath(home, path);
    else if (startsOld(home, path, cutoff)) dropOldLines(home, path, cutoff);
  }
}

export async function pruneTranscripts(services: Services, cutoff: number): Promise<void> {
  const { config, layout, log, cluster } = services;
  for (const folder of config.groups(ROOT)) {
    try {
      if (!cluster) await pruneFolder(services, folder, cutoff);
      // On any node but the one that appends, a line that is added just then would be lost.
      else if (!(await filesWithOld(layout.group(folder), cutoff).next()).done)
        await cluster.atHolder(worldOf(folder), pruneTranscriptsOf, { folder, cutoff });
    } catch (err) {
      // What one ant did to its folder must not keep the others' from being pruned.
      log.warn({ err, folder }, 'could not prune the transcripts');
    }
    await setImmediate();
  }
}

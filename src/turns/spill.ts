import { writeAntFile } from '../agents/files.ts';
import { newId } from '../core/ids.ts';
import type { Services } from '../instance/services.ts';
import type { Turn } from './turn.ts';

const MAX_KEPT = 16 * 1024 * 1024;

/** Keeps a long tool result where this sender's sandbox can read it, and says where that is. */
export function keepOutput({ layout }: Services, turn: Turn, output: string): string {
  const path = `users/${turn.sender.person}/.cache/${newId('output')}.txt`;
  try {
    const bytes = Buffer.from(output.slice(0, MAX_KEPT + 1));
    writeAntFile(layout.group(turn.conversation.folder), path, bytes.subarray(0, MAX_KEPT));
    return bytes.length > MAX_KEPT ? `Only its first 16 MiB are in ${path}.` : `The whole output is in ${path}.`;
  } catch {
    return 'The rest could not be kept: ask for less.';
  }
}

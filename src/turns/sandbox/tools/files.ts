import { isUtf8 } from 'node:buffer';
import { Refusal } from '../../../core/errors.ts';
import { isAtOrBelow } from '../../../core/folder.ts';
import { quoted } from '../../../core/markers.ts';
import { decodeText, shorten } from '../../../core/text.ts';
import { type Caller, roleOf } from '../../../gate/caller.ts';
import type { Services } from '../../../instance/services.ts';
import { DIARY, reachOf } from '../home/view.ts';
import { MIB } from '../protocol.ts';
import { absolute, type FileAccess, inFolder, MAX_FILE_BYTES, MAX_MATCHES, shown } from './access.ts';
import { noteRead, type Sighting, sightingOf, withFileLock } from './reads.ts';

const PAGE_CHARACTERS = 14_000;
const LOST_CHARACTERS = 2000;
/** Notes, which several conversations and people add to. A person's work/ holds what they sent. */
const MEMORY = /^(facts|shared|users(?!\/[^/]+\/work\/))\/.*\.md$/;
const LIMIT = `${MAX_FILE_BYTES / MIB} MB`;

/** A folder as one caller sees it. */
export interface Files {
  caller: Caller;
  services: Services;
  access: FileAccess;
}

const keyOf = ({ caller }: Files, path: string): string => `${caller.folder}:${path}`;
const missing = (path: string): Refusal =>
  new Refusal('not_found', `No such file: ${shown(path)}. Read a directory to list it, or try search_files.`);

function textOf(path: string, content: Buffer): string {
  // A file that was cut may end in half a character, which would pass for another encoding.
  const text = content.length > MAX_FILE_BYTES ? content.toString() : decodeText(content);
  if (text.includes('\0')) throw new Refusal('bad_input', `${shown(path)} is not text. Look at it with bash.`);
  return text;
}

export async function readFile(files: Files, given: string, firstLine = 1): Promise<string> {
  const path = absolute(given);
  const content = await files.access.read(path);
  if (Array.isArray(content)) return content.join('\n') || '(empty directory)';
  await noteRead(files.caller, files.services, keyOf(files, path), content);
  if (!content) throw missing(path);
  const lines = textOf(path, content).split('\n');
  const tooLarge = content.length > MAX_FILE_BYTES ? ` Past the first ${LIMIT}, use bash.` : '';
  if (firstLine > lines.length)
    throw new Refusal(
      'bad_input',
      `${tooLarge && 'What is read of '}${shown(path)} ends before line ${firstLine}.${tooLarge}`,
    );
  const rest = lines.slice(firstLine - 1).join('\n');
  if (rest.length <= PAGE_CHARACTERS) return `${rest}${tooLarge && `\n[Shortened.${tooLarge}]`}` || '(empty file)';
  const end = rest.lastIndexOf('\n', PAGE_CHARACTERS);
  const page = end < 0 ? shorten(rest, PAGE_CHARACTERS) : rest.slice(0, end);
  return `${page}\n[Shortened. Read on with from_line ${firstLine + page.split('\n').length}.${tooLarge}]`;
}

/** Refuses a path that this caller may not write, and gives a warning for one that will not last. */
function checkWritable({ caller, services }: Files, path: string): string {
  const relative = inFolder(path);
  if (relative === undefined) return isAtOrBelow(path, '/tmp') ? ' It lasts only until this turn ends.' : '';
  const reach = reachOf(caller, services)(relative);
  if (reach === 'write') return '';
  const role = roleOf(caller);
  const kept = `${role === 'member' ? 'work/, facts/ or ' : ''}users/${caller.sender.person}/`;
  if (reach === 'scratch') return ` It lasts only until this turn ends: in a ${role}'s turn, keep files in ${kept}.`;
  if (isAtOrBelow(relative, DIARY)) throw new Refusal('denied', 'diary/ is append-only: add to it with remember.');
  if (role === 'owner') throw new Refusal('denied', `${shown(path)} is in a child group. Use write_group_file.`);
  throw new Refusal('denied', `Only an owner can change ${shown(path)}. In a ${role}'s turn, keep files in ${kept}.`);
}

/** `change` gets the file as it is, and how that compares with what this conversation last read. */
function rewrite(
  files: Files,
  given: string,
  change: (now: Buffer | undefined, sighting: Sighting) => string,
): Promise<string> {
  const { caller, services, access } = files;
  const path = absolute(given);
  const key = keyOf(files, path);
  const warning = checkWritable(files, path);
  return withFileLock(services, key, async () => {
    const now = await access.read(path);
    if (Array.isArray(now)) throw new Refusal('bad_input', `${shown(path)} is a directory. Name a file in it.`);
    const sighting = now ? await sightingOf(caller, services, key, now) : 'current';
    const stale = sighting === 'stale';
    const data = Buffer.from(change(now, sighting));
    if (data.length > MAX_FILE_BYTES)
      throw new Refusal('too_large', `The file tools write at most ${LIMIT}. Use bash.`);
    await access.write(path, data);
    if (!stale) await noteRead(caller, services, key, data);
    const others = stale ? ' Someone else has changed it since you read it, and their change is kept.' : '';
    return `Wrote ${shown(path)} (${data.length} bytes).${warning}${others}`;
  });
}

/** Memory is mostly read in the prompt, which leaves no record to compare with. So the ant is told what it wrote over. */
function lossNotice(before: Buffer, after: string, mayRead: () => boolean): string {
  const linesOf = (text: string): string[] => text.split(/\r?\n/).map((line) => line.trim());
  const kept = new Set(linesOf(after));
  const lost = linesOf(decodeText(before)).filter((line) => line && !kept.has(line));
  if (lost.length === 0) return '';
  const notice = `\nPossible conflict: ${lost.length} line(s) are gone, which someone else may have added since you saw the file.`;
  if (!mayRead()) return `${notice} Say so, unless you meant to replace all of it.`;
  return `${notice} Put back any that you did not mean to remove:\n${quoted('removed lines', shorten(lost.join('\n'), LOST_CHARACTERS))}`;
}

/** `mayRead` says whether the result may show lines of the old file. */
export async function writeFile(files: Files, given: string, content: string, mayRead = () => false): Promise<string> {
  const path = absolute(given);
  let notice = '';
  const wrote = await rewrite(files, path, (now, sighting) => {
    if (sighting === 'stale') {
      const fix = 'Read it again and keep that change, or use edit_file.';
      throw new Refusal('conflict', `Conflict: ${shown(path)} has changed since you read it. ${fix}`);
    }
    if (now && sighting === 'unread' && MEMORY.test(inFolder(path) ?? '')) notice = lossNotice(now, content, mayRead);
    return content;
  });
  return wrote + notice;
}

export function editFile(files: Files, given: string, oldText: string, newText: string, all: boolean): Promise<string> {
  const path = absolute(given);
  return rewrite(files, path, (now) => {
    if (!now) throw missing(path);
    if (now.length > MAX_FILE_BYTES)
      throw new Refusal('too_large', `${shown(path)} is over ${LIMIT}. Edit it with bash.`);
    // UTF-8 keeps its byte order mark and its line ends. Other encodings are saved as UTF-8.
    const text = isUtf8(now) && !now.includes(0) ? now.toString() : textOf(path, now);
    const asInFile = (part: string): string => (text.includes('\r\n') ? part.replace(/\r?\n/g, '\r\n') : part);
    const parts = text.split(text.includes(oldText) ? oldText : asInFile(oldText));
    if (parts.length === 1) {
      throw new Refusal(
        'conflict',
        `old_text is not in ${shown(path)}. Read the file again, and copy the text exactly.`,
      );
    }
    if (parts.length > 2 && !all) {
      const fix = 'Give more of the text around it, or set all.';
      throw new Refusal('bad_input', `old_text is in ${shown(path)} ${parts.length - 1} times. ${fix}`);
    }
    return parts.join(asInFile(newText));
  });
}

export async function searchFiles({ access }: Files, text: string, path = '.'): Promise<string> {
  const matches = await access.search(absolute(path), text);
  const lines = matches.slice(0, MAX_MATCHES).map((line) => shorten(line, 300));
  if (matches.length > MAX_MATCHES) lines.push('[There are more. Narrow the query or the path.]');
  return lines.join('\n') || 'No matches.';
}

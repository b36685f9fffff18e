// Commits, as git gives them.
import { ROOT } from '../../core/folder.ts';
import { git } from './run.ts';

export const EMPTY_TREE = '4b825dc642cb6eb9a060e54bf8d69288fbee4904';
const FORMAT = [
  '-z',
  '--format=%x00%H %P%n%aI%n%an%n%B',
  '--name-status',
  '--no-renames',
  '--first-parent',
  '--root',
  '--no-follow',
  '--no-show-signature',
];

export interface Commit {
  id: string;
  /** What it changed: its first parent, or nothing at all. */
  base: string;
  at: string;
  author: string;
  message: string;
  files: string[];
  /** Those of its files that its base lacks. */
  added: string[];
}

export function trailer({ message }: Commit, key: string): string | undefined {
  const [, ...paragraphs] = message.trimEnd().split('\n\n');
  return new RegExp(`^${key}: (.+)$`, 'm').exec(paragraphs.at(-1) ?? '')?.[1];
}

/** The folder whose ant or owner made it. */
export const makerOf = (commit: Commit): string => trailer(commit, 'Ant') ?? trailer(commit, 'Folder') ?? ROOT;

function parseCommit(record: string): Commit {
  const [header = '', ...fields] = record.split('\0');
  const [ids = '', at = '', author = '', ...lines] = header.split('\n');
  const [id = '', parent] = ids.split(' ');
  const files = fields.filter((_, index) => index % 2 === 1);
  const added = files.filter((_, index) => fields[index * 2]?.trim() === 'A');
  return { id, base: parent || EMPTY_TREE, at, author, message: lines.join('\n'), files, added };
}

async function log(root: string, args: string[]): Promise<Commit[]> {
  const records = (await git(root, ['log', ...FORMAT, ...args, '--'])).toString();
  // No name is empty, so two NULs in a row can only start a commit.
  return `\0${records}`.split('\0\0').slice(1).map(parseCommit);
}

/** Exactly these, in this order. */
export async function readCommits(root: string, ids: string[]): Promise<Commit[]> {
  return ids.length > 0 ? log(root, ['--no-walk=unsorted', ...ids]) : [];
}

/** This commit and its first parents, newest first. */
export function readCommitsFrom(root: string, id: string, count: number): Promise<Commit[]> {
  return log(root, [`--max-count=${count}`, id]);
}

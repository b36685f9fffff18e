import * as z from 'zod';
import { Refusal } from '../../../core/errors.ts';
import { folderPath } from '../../../core/folder.ts';
import { groupDirectory } from '../../../core/layout.ts';
import { oneLine } from '../../../core/text.ts';
import { type ActionContext, defineAction, type Touch } from '../../../gate/action.ts';
import { type Caller, roleOf } from '../../../gate/caller.ts';
import { decide } from '../../../gate/policy/decide.ts';
import { questionOf, snapshotPolicy } from '../../../gate/policy/question.ts';
import { exitCodeOf, runCommand } from '../run.ts';
import { withSession } from '../sessions.ts';
import { absolute, accessFor, hostAccess, inFolder, shown } from './access.ts';
import { editFile, type Files, readFile, searchFiles, writeFile } from './files.ts';

const TOOL = { tier: 3, role: 'guest', offered: true } as const;
const path = z
  .string()
  .min(1)
  .refine((value) => value.length <= 1024 && !value.includes('\0'), 'A path has at most 1024 characters, and no NUL.');
const folder = folderPath.optional();
const fromLine = z.number().min(1).multipleOf(1).optional();
const asIs = (output: string): string => output;

function touching(access: Touch['access']): (input: { folder?: string; path?: string }, caller: Caller) => Touch[] {
  return (input, caller) => [
    { folder: input.folder ?? caller.folder, resource: `file:${shown(absolute(input.path ?? '.'))}`, access },
  ];
}

function withFiles(
  input: { folder?: string },
  { caller, services }: ActionContext,
  use: (files: Files) => Promise<string>,
): Promise<string> {
  return withSession(caller, services, input.folder ?? caller.folder, async (session) =>
    use({ caller: session.caller, services, access: await accessFor(session) }),
  );
}

function committed(
  { caller, services }: ActionContext,
  input: { folder?: string; path: string },
  write: () => Promise<string>,
): Promise<string> {
  const file = `${groupDirectory(input.folder ?? caller.folder)}/${inFolder(absolute(input.path)) ?? ''}`;
  return services.repository.change(caller, `Write ${oneLine(file)}`, [file], write);
}

/** A turn's own files join its commit by themselves; a person's write is committed at once. */
function changeFiles(
  input: { folder?: string; path: string },
  context: ActionContext,
  change: (files: Files) => Promise<string>,
): Promise<string> {
  const { caller, services } = context;
  if (caller.turn) return withFiles(input, context, change);
  // By the host: every other commit would wait for a sandbox, which may itself be waiting for one of them.
  return withSession(caller, services, input.folder ?? caller.folder, ({ caller: there }) =>
    committed(context, input, () => change({ caller: there, services, access: hostAccess(there, services) })),
  );
}

const bash = defineAction({
  ...TOOL,
  name: 'bash',
  fenced: true,
  description: 'Run a command in your sandbox, in /home/node. /tmp and background processes last until the turn ends.',
  input: z.strictObject({
    command: z
      .string()
      .min(1)
      .refine((value) => Buffer.byteLength(value) <= 120_000, 'A command has at most 120 kB. Use write_file.'),
    timeout_seconds: z.number().positive().optional(),
    folder,
  }),
  effect: 'write',
  cli: { command: 'ant exec', args: ['folder', 'command'], render: asIs, failed: (output) => exitCodeOf(output) !== 0 },
  footprint: (input, caller) => [{ folder: input.folder ?? caller.folder, resource: 'sandbox:shell', access: 'write' }],
  prose: ({ command }) => `ran the command ${oneLine(command, 120)}`,
  async handler(input, { caller, services }) {
    const where = input.folder ?? caller.folder;
    const output = await withSession(caller, services, where, (session) =>
      runCommand(session, input.command, input.timeout_seconds),
    );
    // Not around the command, which would hold up every other commit for as long as it runs.
    if (!caller.turn)
      await services.repository.change(caller, 'Run a command', [groupDirectory(where)], async () => {});
    return output;
  },
});

const read = defineAction({
  ...TOOL,
  name: 'read_file',
  fenced: true,
  description: 'Read a text file or list a directory. Paths are relative to /home/node.',
  input: z.strictObject({ path, from_line: fromLine, folder }),
  effect: 'read',
  cli: { command: 'ant read', args: ['folder', 'path'], render: asIs },
  footprint: touching('read'),
  prose: (input) => `read ${oneLine(input.path)}`,
  handler: (input, context) => withFiles(input, context, (files) => readFile(files, input.path, input.from_line)),
});

function mayRead(input: { path: string }, { caller, services }: ActionContext): boolean {
  const { rulesOf } = snapshotPolicy(services.config, caller.folder);
  const asked = { path: input.path };
  return decide(questionOf(caller, read, read.footprint(asked, caller), asked), rulesOf).outcome === 'allow';
}

const write = defineAction({
  ...TOOL,
  name: 'write_file',
  description: 'Create or replace a file.',
  input: z.strictObject({ path, content: z.string(), folder }),
  effect: 'write',
  secretFields: ['content'],
  cli: { command: 'ant write', args: ['folder', 'path'], stdin: 'content', render: asIs },
  footprint: touching('write'),
  prose: (input) => `wrote ${oneLine(input.path)}`,
  handler: (input, context) =>
    changeFiles(input, context, (files) => writeFile(files, input.path, input.content, () => mayRead(input, context))),
});

const edit = defineAction({
  ...TOOL,
  name: 'edit_file',
  description: 'Replace old_text, which must occur exactly once in the file unless all is set.',
  input: z.strictObject({
    path,
    old_text: z.string().min(1),
    new_text: z.string(),
    all: z.boolean().optional(),
    folder,
  }),
  effect: 'write',
  secretFields: ['old_text', 'new_text'],
  cli: { command: 'ant edit', args: ['folder', 'path', 'old_text', 'new_text'], render: asIs },
  footprint: touching('write'),
  prose: (input) => `edited ${oneLine(input.path)}`,
  handler: (input, context) =>
    changeFiles(input, context, (files) => editFile(files, input.path, input.old_text, input.new_text, !!input.all)),
});

const search = defineAction({
  ...TOOL,
  name: 'search_files',
  fenced: true,
  description: 'Find plain text, in any case, in file names and contents.',
  input: z.strictObject({
    query: z
      .string()
      .min(1)
      .refine((value) => value.length <= 500 && !/[\n\0]/.test(value), 'Search for one line of up to 500 characters.'),
    path: path.optional(),
    folder,
  }),
  effect: 'read',
  cli: { command: 'ant search', args: ['folder', 'query'], render: asIs },
  footprint: touching('read'),
  prose: ({ query }) => `searched the files for ${oneLine(query, 80)}`,
  handler: (input, context) => withFiles(input, context, (files) => searchFiles(files, input.query, input.path)),
});

function groupFiles(input: { folder: string; path: string }, { caller, services }: ActionContext): Files {
  services.config.requireGroup(input.folder);
  const there = { ...caller, folder: input.folder };
  if (roleOf(there) !== 'owner') throw new Refusal('denied', `Only an owner of ${input.folder} reaches its files.`);
  if (inFolder(absolute(input.path)) === undefined) {
    throw new Refusal('bad_input', `"${oneLine(input.path)}" is outside the folder. Give a path such as PERSONA.md.`);
  }
  return { caller: there, services, access: hostAccess(there, services) };
}

const readGroupFile = defineAction({
  name: 'read_group_file',
  fenced: true,
  description: 'Read a file, or list a directory, of a group below yours, such as its PERSONA.md.',
  input: z.strictObject({ folder: folderPath, path, from_line: fromLine }),
  tier: 0,
  role: 'owner',
  effect: 'read',
  cli: { command: 'group read', args: ['folder', 'path'], render: asIs },
  footprint: touching('read'),
  prose: (input) => `read ${oneLine(input.path)} of ${input.folder}`,
  handler: async (input, context) => readFile(groupFiles(input, context), input.path, input.from_line),
});

const writeGroupFile = defineAction({
  name: 'write_group_file',
  description: 'Create or replace a file of a group below yours, such as its PERSONA.md or a skill.',
  input: z.strictObject({ folder: folderPath, path, content: z.string() }),
  tier: 0,
  role: 'owner',
  effect: 'write',
  secretFields: ['content'],
  cli: { command: 'group write', args: ['folder', 'path'], stdin: 'content', render: asIs },
  footprint: touching('write'),
  prose: (input) => `wrote ${oneLine(input.path)} of ${input.folder}`,
  async handler(input, context) {
    const files = groupFiles(input, context);
    return committed(context, input, () => writeFile(files, input.path, input.content));
  },
});

export const sandboxTools = [bash, read, write, edit, search, readGroupFile, writeGroupFile];

// skill.toml, beside SKILL.md: what a package is, what it needs and where its code may run. Unknown means denied.
import { posix } from 'node:path';
import * as z from 'zod';
import { readToml, refusalAt } from '../../core/toml/read.ts';
import { hostRule } from '../../turns/egress/rules.ts';

export const MANIFEST = 'skill.toml';
export const CASES = 'evals.toml';

/** The path that is this name in any letter case. */
export const findFile = (paths: Iterable<string>, name: string): string | undefined =>
  [...paths].find((path) => path.toLowerCase() === name.toLowerCase());

export const TIERS = ['instruction', 'host', 'wasm', 'microvm', 'deny'] as const;

export const packageName = z
  .string()
  .regex(/^[a-z0-9](?:-?[a-z0-9]){0,63}$/, 'Use lower-case letters, digits and "-", such as invoice-pdf.')
  .max(64);

export const exactVersion = z
  .string()
  .regex(/^(?:0|[1-9]\d{0,8})(?:\.(?:0|[1-9]\d{0,8})){2}$/, 'Write MAJOR.MINOR.PATCH, such as "1.0.0".');

const relativePath = (example: string): z.ZodString =>
  z
    .string()
    // Without `abort` zod would go on, and normalising a long path takes minutes.
    .max(200, { abort: true })
    .overwrite((path) => posix.normalize(path).replace(/(.)\/$/, '$1'))
    .refine((path) => !/^(\/|~|\.\.?(\/|$))|[*?\\\p{Cc}]/u.test(path), {
      error: `Name a file or a directory, with no "..", no "*" and no leading "/", such as "${example}".`,
    });

const NEVER_READ = /^(secrets|\.claude|\.git)(\/|$)/i;
/** With one of these, a package could give itself, or the ant, new instructions. */
const NEVER_WRITTEN = /^(\.[^/]*|secrets|skills|tools|shared|diary|PERSONA\.md|CLAUDE\.md)(\/|$)/i;

const paths = (never: RegExp, error: string): z.ZodDefault<z.ZodArray<z.ZodString>> =>
  z
    .array(relativePath('work/invoices').refine((path) => !never.test(path), error))
    .max(32)
    .default([]);

/** A ceiling, never a grant: a package gets what is listed here and what its caller has too. */
export const permissionsSchema = z.strictObject({
  /** Files and directories of the ant's folder. The package's own files can always be read. */
  read: paths(NEVER_READ, 'No package may read secrets/ or .claude/. Remove it.'),
  /** These can be read too. */
  write: paths(
    NEVER_WRITTEN,
    'No package may write the persona, runbook, skills, tools, diary, secrets or a dotfile. Remove it.',
  ),
  /** As in egress.allow. */
  hosts: z.array(hostRule).max(32).default([]),
  /** For the tier wasm: actions of the table, by their exact names. */
  actions: z
    .array(z.string().regex(/^[a-z][a-z0-9_]{0,63}$/, 'Name one action, such as "recall", with no "*".'))
    .max(32)
    .default([]),
});

export type Permissions = z.output<typeof permissionsSchema>;

export const manifestSchema = z.strictObject({
  name: packageName,
  version: exactVersion,
  description: z.string().max(1536).optional(),
  license: z.string().max(200).optional(),
  tier: z
    .enum(TIERS)
    .default('instruction')
    .describe(
      'instruction runs no code, host runs it in a sandbox of its own, and deny keeps the package from loading',
    ),
  dependencies: z
    .record(packageName, z.string().min(1).max(100))
    .default({})
    .describe('Other packages, each with a range such as "^1.2"; seen at /skills/NAME'),
  permissions: permissionsSchema.prefault({}),
  commands: z
    .record(packageName, z.string().min(1).max(2000))
    .default({})
    .describe(
      'For the tiers host and microvm: a line of shell. Its package is at $SKILL_DIR, and its arguments are "$@"',
    ),
  module: relativePath('main.wasm').optional().describe("For the tier wasm: the module's path in the package"),
});

export type Manifest = z.output<typeof manifestSchema>;

/** Throws a Refusal that names `file`, the line and the fix. */
export function parseManifest(file: string, text: string): Manifest {
  const manifest = readToml(file, text, manifestSchema).value;
  const { tier, module, commands, permissions } = manifest;
  if (tier === 'deny') return manifest;
  const runsCommands = tier === 'host' || tier === 'microvm';
  const hasCommands = Object.keys(commands).length > 0;
  const faults: [boolean, string, string][] = [
    [tier === 'wasm' && !module, 'tier', 'the tier wasm needs a module. Add module = "main.wasm".'],
    [tier !== 'wasm' && !!module, 'module', `the tier ${tier} runs no module. Remove it, or set tier = "wasm".`],
    [
      runsCommands && !hasCommands,
      'tier',
      `the tier ${tier} needs a command. Add [commands] with main = "sh $SKILL_DIR/run.sh".`,
    ],
    [!runsCommands && hasCommands, 'commands', `the tier ${tier} runs no command. Remove them, or set tier = "host".`],
    [runsCommands && permissions.actions.length > 0, 'permissions', 'only the tier wasm calls actions. Remove them.'],
    [
      tier === 'instruction' && [permissions.read, permissions.write, permissions.actions].flat().length > 0,
      'permissions',
      'the tier instruction runs no code, so it can declare only hosts. Remove the rest, or set tier = "host".',
    ],
  ];
  const [, key, problem] = faults.find(([isFault]) => isFault) ?? [];
  if (key && problem) throw refusalAt(file, text, [key], problem);
  return manifest;
}

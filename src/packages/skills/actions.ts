import * as z from 'zod';
import { markUntrusted } from '../../broker/untrusted/exposure.ts';
import { Refusal } from '../../core/errors.ts';
import { folderPath, ROOT } from '../../core/folder.ts';
import { SETTINGS_FILE } from '../../core/layout.ts';
import { lazily } from '../../core/lazy.ts';
import { oneLine } from '../../core/text.ts';
import { type ActionContext, defineAction, type Touch } from '../../gate/action.ts';
import { compilable } from '../../gate/policy/rules.ts';
import { exitCodeOf } from '../../turns/sandbox/run.ts';
import { packageName } from './manifest.ts';
import { moduleCalls } from './module-calls.ts';
import {
  type Evaluation,
  type Installed,
  renderEvaluation,
  renderInstalled,
  renderVerdicts,
  type Verdict,
} from './report.ts';
import { packagesBlock, registryAddress } from './settings.ts';
import { absoluteSource, parseSource } from './source.ts';

const touching = (folder: string, access: Touch['access']): Touch[] => [{ folder, resource: 'file:skills', access }];
const accept = z.string().max(40).optional().describe('The code that was shown with what needs consent');
const byOwners = {
  tier: 'none',
  role: 'owner',
  effect: 'write',
  peopleOnly: true,
  footprint: ({ folder }: { folder: string }) => touching(folder, 'write'),
} as const;
const reporting = { render: renderInstalled, failed: (result: Installed) => result.accept !== undefined };
const withAbsolute =
  (field: string) =>
  (input: Record<string, unknown>): Record<string, unknown> => ({
    ...input,
    [field]: absoluteSource(String(input[field])),
  });

const searchPackages = defineAction({
  name: 'search_skill_registries',
  description: 'Search the registries for skill packages that an owner could add.',
  input: z.strictObject({ query: z.string().max(200).default('') }),
  tier: 1,
  role: 'owner',
  effect: 'read',
  cli: { command: 'skill search', args: ['query'] },
  footprint: (_, caller) => touching(caller.folder, 'read'),
  prose: ({ query }) => `searched the skill registries for "${oneLine(query, 80)}"`,
  async handler({ query }, { services, caller }) {
    await markUntrusted(services, caller.turn, 'a skill registry');
    return (await import('./registry.ts')).searchRegistries(services, query);
  },
});

const addSkill = defineAction({
  ...byOwners,
  name: 'add_skill',
  description: 'Install a skill package and what it needs, and pin them. Nothing of theirs is run.',
  input: z.strictObject({
    folder: folderPath,
    source: compilable(parseSource, z.string().trim().max(1000)).describe(
      'NAME[@RANGE], a directory, a .tgz, GIT_URL[#REF][:DIRECTORY] or npm:NAME[@RANGE]',
    ),
    accept,
  }),
  cli: { command: 'skill add', args: ['folder', 'source'], prepare: withAbsolute('source'), ...reporting },
  prose: ({ folder, source }) => `asked to add the skill ${oneLine(source)} to ${folder}`,
  handler: async (input, context) =>
    (await import('./install.ts')).install(context, input.folder, { add: input.source }, input.accept),
});

const updateSkills = defineAction({
  ...byOwners,
  name: 'update_skills',
  description: 'Fetch the newest allowed version of one package or of all, and put back any that was changed.',
  input: z.strictObject({ folder: folderPath, skill: packageName.optional(), accept }),
  cli: { command: 'skill update', args: ['folder', 'skill'], ...reporting },
  prose: ({ folder, skill }) => `asked to update ${skill ?? 'the skill packages'} of ${folder}`,
  handler: async (input, context) =>
    (await import('./install.ts')).install(context, input.folder, { update: input.skill }, input.accept),
});

const removeSkill = defineAction({
  ...byOwners,
  name: 'remove_skill',
  description: 'Remove a skill package, and the dependencies that only it needed.',
  input: z.strictObject({ folder: folderPath, skill: packageName }),
  cli: { command: 'skill remove', args: ['folder', 'skill'], render: renderInstalled },
  prose: ({ folder, skill }) => `removed the skill ${skill} of ${folder}`,
  handler: async ({ folder, skill }, context) => (await import('./install.ts')).remove(context, folder, skill),
});

const verifySkills = defineAction({
  name: 'verify_skills',
  description: 'Check the packages at and below a folder against their lockfiles, and scan them.',
  input: z.strictObject({ folder: folderPath.optional() }),
  tier: 1,
  role: 'owner',
  effect: 'read',
  cli: {
    command: 'skill verify',
    args: ['folder'],
    render: renderVerdicts,
    failed: (verdicts: Verdict[]) => verdicts.some(({ fault }) => fault),
  },
  footprint: ({ folder }, caller) => touching(folder ?? caller.folder, 'read'),
  prose: ({ folder }, caller) => `verified the skill packages of ${folder ?? caller.folder}`,
  handler: async ({ folder }, { services, caller }) =>
    (await import('./verify.ts')).verifyPackages(services, folder ?? caller.folder),
});

const evaluateSkill = defineAction({
  ...byOwners,
  name: 'evaluate_skill',
  description: "Run a skill's cases with it and without it, and report passes, tokens and time.",
  input: z.strictObject({
    folder: folderPath,
    skill: z.string().min(1).max(64),
    repeat: z.int().min(1).max(10).default(1).describe('Runs of each case'),
  }),
  cli: {
    command: 'skill eval',
    args: ['folder', 'skill'],
    render: renderEvaluation,
    failed: (result: Evaluation) => result.with.passed < result.with.of,
  },
  prose: ({ folder, skill }) => `evaluated the skill ${oneLine(skill)} of ${folder}`,
  handler: async ({ folder, skill, repeat }, context) =>
    (await import('./evaluate.ts')).evaluate(context, folder, skill, repeat),
});

export const running = lazily(() => import('./run.ts'));

export const runSkill = defineAction({
  name: 'run_skill',
  description: "Run a skill package's command or module, with only the files and hosts that it declares.",
  input: z.strictObject({
    name: packageName,
    command: packageName.optional(),
    args: z.array(z.string()).max(100).default([]),
    input: z.string().max(1_000_000).optional().describe("A command's standard input, or a module's input"),
    folder: folderPath.optional(),
  }),
  tier: 3,
  role: 'guest',
  effect: 'write',
  actsThroughGate: (call) => moduleCalls.has(call),
  cli: {
    command: 'skill run',
    args: ['folder', 'name', 'command', 'args'],
    stdin: 'input',
    failed: (output: string) => exitCodeOf(output) !== 0,
  },
  alias: ({ name, command = 'run' }) => (name ? `skill:${name}:${command}` : 'skill:'),
  footprint: ({ folder, name }, caller) => [
    { folder: folder ?? caller.folder, resource: `skill:${name}`, access: 'write' },
  ],
  prose: ({ name, command, args }) =>
    `ran the skill ${oneLine([name, command, ...args].filter(Boolean).join(' '), 160)}`,
  handler: async (input, context) => (await running()).runSkill(input, context),
});

function changeRegistries(
  { caller, services }: ActionContext,
  summary: string,
  change: (registries: string[]) => string[],
): Promise<string[]> {
  const { config, repository } = services;
  return repository.change(caller, summary, [SETTINGS_FILE], async () => {
    const registries = change(config.setting(packagesBlock).registries);
    config.writeSetting([packagesBlock.key, 'registries'], registries);
    return registries;
  });
}

const ofRegistries = {
  input: z.strictObject({ url: registryAddress }),
  tier: 'root',
  role: 'owner',
  effect: 'write',
  operatorOnly: true,
  footprint: (): Touch[] => [{ folder: ROOT, resource: 'settings:skills', access: 'write' }],
} as const;

const addRegistry = defineAction({
  ...ofRegistries,
  name: 'add_skill_registry',
  description: 'Let owners search a registry, a git repository with an index.toml, and install from it.',
  cli: { command: 'skill registry add', args: ['url'], prepare: withAbsolute('url') },
  prose: ({ url }) => `added the skill registry ${oneLine(url)}`,
  async handler({ url }, context) {
    await (await import('./registry.ts')).requireRegistry(url);
    return changeRegistries(context, `Add the skill registry ${oneLine(url)}`, (known) => [
      ...new Set([...known, url]),
    ]);
  },
});

const removeRegistry = defineAction({
  ...ofRegistries,
  name: 'remove_skill_registry',
  description: 'Stop using a registry. What was installed from it stays.',
  cli: { command: 'skill registry remove', args: ['url'], prepare: withAbsolute('url') },
  prose: ({ url }) => `removed the skill registry ${oneLine(url)}`,
  handler: async ({ url }, context) =>
    changeRegistries(context, `Remove the skill registry ${oneLine(url)}`, (known) => {
      if (known.includes(url)) return known.filter((other) => other !== url);
      throw new Refusal(
        'not_found',
        `${oneLine(url)} is not a registry here. There are: ${known.join(', ') || 'none'}.`,
      );
    }),
});

export const packageActions = [
  searchPackages,
  addSkill,
  updateSkills,
  removeSkill,
  verifySkills,
  evaluateSkill,
  runSkill,
  addRegistry,
  removeRegistry,
];

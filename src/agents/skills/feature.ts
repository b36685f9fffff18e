import { ROOT } from '../../core/folder.ts';
import { sha256 } from '../../core/ids.ts';
import { defuse } from '../../core/markers.ts';
import { type Caller, callerOf, roleOf } from '../../gate/caller.ts';
import type { Check, Feature } from '../../instance/feature.ts';
import type { Services } from '../../instance/services.ts';
import { searchIndex } from '../../state/search/index.ts';
import type { Turn } from '../../turns/turn.ts';
import { sharedMounts } from '../memory/shared.ts';
import { paragraphs, tagged } from '../memory/text.ts';
import { describeProblem, findSkills, listSkills, readSkill, renderSkills, type SkillList } from './actions.ts';
import { type Catalog, catalogOf, dropCatalog, pinsOf, seenIn } from './catalog.ts';
import { skillShelf } from './find.ts';
import { beginRound, endRound, listLoops, startLoop, stopLoop } from './loops.ts';
import { fingerprint, resumeToken } from './marks.ts';
import { migrateIfOlder, migrateSkills, migrationFailure } from './migrate.ts';
import { skillsPolicy, skillsPrompt } from './prompt.ts';
import { readMark, skillMigrations, skillTables, writeMark } from './tables.ts';

/** The ant hears of broken skills once, in an owner's turn, which is the only kind that can mend them. */
async function newProblems(turn: Turn, services: Services, { problems }: Catalog): Promise<string | undefined> {
  const { folder } = turn.conversation;
  const broken = problems.filter(({ loaded }) => !loaded);
  if (broken.length === 0) return undefined;
  const report = broken.slice(0, 5).map(describeProblem).join('\n');
  const key = { folder, kind: 'notice', name: 'broken-skills' } as const;
  if ((await readMark(services.store.db, key)) === sha256(report)) return undefined;
  await services.store.transaction((db) => writeMark(db, key, sha256(report)), { sync: false });
  return tagged('broken-skills', `${report}\nMention this to the sender, and offer to mend it.`);
}

async function checkSkills(services: Services): Promise<Check[]> {
  const checks = new Map<string, Check>();
  const warn = (detail: string, fix: string): unknown =>
    checks.set(detail, { name: 'skills', state: 'warning', detail, fix });
  for (const folder of services.config.groups(ROOT)) {
    const { faults } = await pinsOf(services, folder);
    for (const problem of (await catalogOf(services, folder)).problems) {
      const isPackage = [...faults.keys()].some((name) => problem.file.endsWith(`/skills/${name}`));
      const update = `formicary skill ${services.layout.name} update ${folder}`;
      warn(describeProblem(problem), isPackage ? update : `Edit ${problem.file}; docs/extending.md shows the format.`);
    }
    const failure = await migrationFailure(services, folder);
    if (failure) warn(failure, `formicary skill ${services.layout.name} migrate ${folder}`);
  }
  return checks.size > 0 ? [...checks.values()] : [{ name: 'skills', state: 'ok', detail: 'Every skill loads.' }];
}

function dropCopies(services: Services, folder: string): void {
  dropCatalog(services, folder);
  searchIndex(services).removeShelf(skillShelf(folder));
}

const asPerson = (turn: Turn): Caller => ({ folder: turn.conversation.folder, sender: turn.sender });

export const skills: Feature = {
  name: 'skills',
  policy: [skillsPolicy],
  migrations: skillMigrations,
  actions: [listSkills, findSkills, readSkill, migrateSkills, startLoop, stopLoop, listLoops, resumeToken, fingerprint],
  slashCommands: [
    {
      name: 'skills',
      description: 'List the skills that /name calls',
      run: async (_argument, turn, { gate }) =>
        renderSkills((await gate.call(asPerson(turn), listSkills.name, {})) as SkillList),
    },
    {
      name: 'migrate',
      description: 'Update the built-in skills, keeping local edits',
      run: async (_argument, turn, { gate }) => String(await gate.call(asPerson(turn), migrateSkills.name, {})),
    },
  ],
  async prompt(turn, services, resumed) {
    const migrated = await migrateIfOlder(services, turn.conversation.folder);
    const catalog = seenIn(turn, await catalogOf(services, turn.conversation.folder));
    const { system, context } = await skillsPrompt(turn, services, catalog, resumed);
    const state = await beginRound(turn, services);
    if (resumed) return { system };
    const forOwner =
      roleOf(callerOf(turn)) === 'owner'
        ? [
            migrated && tagged('migration', `/migrate ran before this turn.\n${migrated}`),
            await newProblems(turn, services, catalog),
          ]
        : [];
    return { system, context: defuse(paragraphs(...forOwner, context, state) ?? '') };
  },
  mounts: sharedMounts,
  turnEnded: endRound,
  async groupRemoved(folder, services) {
    dropCopies(services, folder);
    for (const table of ['loops', 'marks'] as const) {
      await skillTables(services.store.db).deleteFrom(table).where('folder', '=', folder).execute();
    }
  },
  async groupMoved(from, to, services) {
    dropCopies(services, from);
    for (const table of ['loops', 'marks'] as const) {
      await skillTables(services.store.db).updateTable(table).set({ folder: to }).where('folder', '=', from).execute();
    }
  },
  checks: checkSkills,
};

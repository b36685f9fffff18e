import { realpathSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { clearTheWay } from '../../agents/groups.ts';
import { createGroups } from '../../agents/lifecycle.ts';
import { Refusal } from '../../core/errors.ts';
import { replaceFile } from '../../core/files.ts';
import { folderProblem, slug } from '../../core/folder.ts';
import { tasksFile } from '../../core/layout.ts';
import { setTomlKey } from '../../core/toml/edit.ts';
import type { ActionContext } from '../../gate/action.ts';
import { describeFinding } from '../skills/report.ts';
import { scan } from '../skills/scan.ts';
import { readArizuko } from './arizuko.ts';
import { readClaudeCode } from './claude-code.ts';
import { Draft } from './draft.ts';
import { readOpenClaw } from './openclaw.ts';
import type { Report, System } from './report.ts';

const MAX_PROMPT_CHARACTERS = 32_000;
const READERS = { openclaw: readOpenClaw, arizuko: readArizuko, 'claude-code': readClaudeCode };

function recognise(draft: Draft): System {
  const has = (...names: string[]): boolean => names.some((name) => draft.find(name));
  if (has('openclaw.json') && has('workspace'))
    throw new Refusal(
      'bad_input',
      `That is OpenClaw's state directory. Give its workspace: ${join(draft.root, 'workspace')}`,
    );
  if (has('PERSONA.md', '.claude/skills/self/MIGRATION_VERSION') || (has('diary') && has('facts'))) return 'arizuko';
  // An older group calls its persona SOUL.md, as OpenClaw does.
  if (has('SOUL.md') && has('facts', 'diary', 'episodes') && !has('AGENTS.md', 'IDENTITY.md')) return 'arizuko';
  if (has('SOUL.md', 'IDENTITY.md', 'HEARTBEAT.md') || (has('AGENTS.md') && has('USER.md', 'MEMORY.md')))
    return 'openclaw';
  if (has('CLAUDE.md', '.claude', 'AGENTS.md')) return 'claude-code';
  const looked = 'SOUL.md (OpenClaw), PERSONA.md (arizuko), CLAUDE.md or .claude/ (Claude Code)';
  throw new Refusal('bad_input', `${draft.root} has no ${looked}. Check the path, or say which it is with --from.`);
}

async function warnings({ files, persona, runbook }: Draft): Promise<string[]> {
  const skills = [...files].flatMap(([path, { bytes }]) =>
    path.startsWith('skills/') ? [[path.slice('skills/'.length), { bytes, executable: false }] as const] : [],
  );
  // An imported skill has no manifest in which to declare a host, and the ant has no network until it is given some.
  const findings = (await scan(new Map(skills), [])).filter(({ kind }) => kind !== 'undeclared host');
  const tooLong = Object.entries({ 'PERSONA.md': persona, 'CLAUDE.md': runbook }).filter(
    ([, parts]) => parts.join('\n\n').length > MAX_PROMPT_CHARACTERS,
  );
  return [
    ...findings.map((finding) => `Read ${describeFinding(finding, 'skills')}`),
    ...tooLong.map(
      ([file]) =>
        `Only the first ${MAX_PROMPT_CHARACTERS} characters of ${file} reach the prompt. Move the rest to skills.`,
    ),
  ];
}

function policyOf({ policy, askedCommands }: Draft): string | undefined {
  const ask = [...policy.ask, ...[...askedCommands].map((when) => ({ action: 'bash', when }))];
  const rules = Object.entries({ deny: [...policy.deny], ask }).filter(([, list]) => list.length > 0);
  return rules.reduce((text, [key, list]) => setTomlKey(text, [key], list), '') || undefined;
}

export async function importAnt(
  { services, caller }: ActionContext,
  input: { source: string; folder?: string; from?: System; dry_run: boolean },
): Promise<Report> {
  const { layout, config, repository } = services;
  const { source, folder = slug(basename(source)) } = input;
  if (!statSync(source, { throwIfNoEntry: false })?.isDirectory())
    throw new Refusal('not_found', `There is no directory ${source}. Unpack an archive first.`);
  const problem = folderProblem(folder);
  if (problem) throw new Refusal('bad_input', `Name the new ant after the path. ${problem}`);
  if (config.isGroup(folder))
    throw new Refusal('conflict', `${folder} exists already. Name a new folder after the path.`);
  clearTheWay(services, folder, false);

  const draft = new Draft(realpathSync(source), layout.name, folder);
  const from = input.from ?? recognise(draft);
  await READERS[from](draft);
  const { report, files } = draft;
  if (report.carried.length === 0) {
    const [first] = report.left;
    const example = first ? ` (${first.path}: ${first.why})` : '';
    throw new Refusal(
      'bad_input',
      `${source} has no persona, runbook, memory or skill to carry over${example}. Check the path.`,
    );
  }
  report.notes.push(...(await warnings(draft)));
  if (input.dry_run) return { from, folder, created: false, ...report };

  const [persona, runbook] = [draft.persona.join('\n\n'), draft.runbook.join('\n\n')];
  const created = await createGroups(services, caller, folder, { files, persona, runbook, policy: policyOf(draft) });
  if (!created.includes(folder)) throw new Refusal('conflict', `${folder} was created meanwhile. Name another folder.`);
  const tasks = Object.entries(draft.tasks).reduce((text, [name, task]) => setTomlKey(text, ['task', name], task), '');
  const write = async (): Promise<void> => replaceFile(layout.path(tasksFile(folder)), tasks);
  if (tasks) await repository.change(caller, `Import the tasks of ${folder}`, [tasksFile(folder)], write);
  return { from, folder, created: true, ...report };
}

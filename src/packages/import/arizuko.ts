import { join, posix } from 'node:path';
import { readAntFile } from '../../agents/files.ts';
import { slug } from '../../core/folder.ts';
import { shellWord } from '../../core/text.ts';
import { type Draft, inDiary } from './draft.ts';
import { takeSkills } from './skills.ts';

/** What Claude Code noted by itself, in the home that arizuko gives it. */
const CLAUDES_MEMORY = '.claude/projects/-home-node/memory';

/** A warning, if one of arizuko's own files is no longer as it was shipped. */
function edits({ root }: Draft, path: string): string {
  const [now, shipped] = [path, path.replace('.claude/', '.claude/.merge-base/')].map((file) =>
    readAntFile(root, file),
  );
  return now && shipped && !now.equals(shipped) ? '. It was EDITED: copy over what you added' : '';
}

export async function readArizuko(draft: Draft): Promise<void> {
  const { instance, folder, report } = draft;
  await draft.append('persona', draft.find('PERSONA.md') ? 'PERSONA.md' : 'SOUL.md');
  await draft.append('runbook', 'CLAUDE.md');
  draft.copyTree('facts', (path) => `facts/${path}`);
  draft.copyTree('diary', (path) => inDiary(path, 'diary'));
  draft.copyTree('episodes', (path) => `diary/episodes/${path}`);
  draft.copyFile('work.md', 'facts/work.md');
  draft.copyTree(CLAUDES_MEMORY, (path) => `facts/notes/${path}`);
  if (draft.copyTree('users', (path) => `users/imported/${path}`))
    report.notes.push(
      "People have other ids here, so notes on them are in users/imported/, which only owners' turns see.",
    );
  // arizuko keeps the last release's text of each skill that it ships, to merge from.
  const isStock = (name: string): boolean =>
    ['self', 'migrate'].includes(name) || draft.isDirectory(`.claude/.merge-base/skills/${name}`);
  const whyNot = (directory: string): string | undefined => {
    if (isStock(posix.basename(directory)))
      return `it is one of arizuko's own skills, for its own tools${edits(draft, `${directory}/SKILL.md`)}`;
    return draft.find(`${directory}/.disabled`) && 'it is switched off';
  };
  for (const top of ['skills', '.claude/skills']) await takeSkills(draft, top, whyNot);
  draft.explain({
    '.claude/CLAUDE.md': `it is arizuko's own runbook, for its own tools${edits(draft, '.claude/CLAUDE.md')}`,
    conversations: 'sessions stay behind',
  });
  if (draft.isDirectory(CLAUDES_MEMORY)) draft.leaveTheRest('sessions stay behind', '.claude/projects');
  else draft.explain({ '.claude/projects': 'sessions stay behind' });
  for (const path of draft.list('')) {
    if (!['PERSONA.md', 'SOUL.md', '.claude'].some((name) => draft.find(`${path}/${name}`))) continue;
    const command = `formicary import ${instance} ${shellWord(join(draft.root, path))} ${folder}/${slug(posix.basename(path))}`;
    draft.leave(path, `it is a group of its own: ${command}`);
  }
  draft.leaveTheRest('it is no persona, runbook, memory or skill');
  report.notes.push("Routes, grants, tasks, secrets and messages are in arizuko's databases, and were not read.");
}

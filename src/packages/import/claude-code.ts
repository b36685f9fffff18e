import { posix } from 'node:path';
import { splitFrontMatter } from '../../agents/skills/front-matter.ts';
import { oneLine, shellWord } from '../../core/text.ts';
import { takeServers, takeSettings } from './claude-settings.ts';
import type { Draft } from './draft.ts';
import { takePrompts, takeSkills } from './skills.ts';

const MAX_HOPS = 5;

/** A runbook has no `@path` imports, so each file of the project that one names is added to it, once. */
async function withImports(draft: Draft, text: string, path: string, seen: Set<string>, hops = 0): Promise<string> {
  const parts = [text];
  seen.add(path);
  const prose = text.replace(/^```[\s\S]*?^```|`[^`\n]*`/gm, '');
  for (const [, written = ''] of hops < MAX_HOPS ? prose.matchAll(/(?<!\S)@([\w~./-]*\w)/g) : []) {
    const wanted = posix.join(posix.dirname(path), written);
    if (/^[~/]/.test(written) || wanted.startsWith('..')) {
      draft.report.left.push({ path: `@${written} in ${path}`, why: 'it is outside the project' });
      continue;
    }
    const file = draft.find(wanted);
    const imported = file && !seen.has(file) && (await draft.text(file));
    if (!file || !imported) continue;
    draft.carry(file, 'CLAUDE.md');
    parts.push(`## @${written}\n\n${await withImports(draft, imported, file, seen, hops + 1)}`);
  }
  return parts.map((part) => part.trim()).join('\n\n');
}

function asRule(text: string): string {
  const { fields, body } = splitFrontMatter(text);
  return fields.paths ? `For files that match ${[fields.paths].flat().join(', ')}:\n\n${body}` : body;
}

export async function readClaudeCode(draft: Draft): Promise<void> {
  const { instance, folder, report } = draft;
  const seen = new Set<string>();
  const take = (name: string): Promise<void> =>
    draft.append('runbook', name, (text, path) => withImports(draft, text, path, seen));
  for (const name of ['CLAUDE.md', '.claude/CLAUDE.md']) if (!seen.has(name)) await take(name);
  // Projects that serve several agents keep the real files here, and CLAUDE.md and .claude/skills/ are links to them.
  if (draft.runbook.length === 0) await take('AGENTS.md');
  for (const path of draft.filesIn('.claude/rules'))
    if (/\.md$/i.test(path) && !seen.has(path)) await draft.append('runbook', path, async (text) => asRule(text));
  await takeSkills(draft, '.claude/skills');
  await takeSkills(draft, '.agents/skills', (directory) =>
    draft.isDirectory(directory.replace('.agents', '.claude')) ? 'the one in .claude/skills/ was taken' : undefined,
  );
  await takePrompts(draft, '.claude/commands');
  if (await takePrompts(draft, '.claude/agents'))
    report.notes.push("Subagents became skills: they run in the ant's own turn, with its tools and its model.");
  for (const name of ['.claude/settings.json', '.claude/settings.local.json']) await takeSettings(draft, name);
  await takeServers(draft, '.mcp.json');
  draft.explain({ 'CLAUDE.local.md': 'it is personal, and everyone who talks to an ant can read its runbook' });
  draft.leaveTheRest("it is the project's own");
  report.notes.push(
    `To let the ant see the project: formicary mount ${instance} add ${folder} project ${shellWord(oneLine(draft.root, 1000))}`,
  );
}

import { posix } from 'node:path';
import { splitFrontMatter } from '../../agents/skills/front-matter.ts';
import { builtInSkills } from '../../agents/skills/seed.ts';
import { parseSkill } from '../../agents/skills/skill.ts';
import { messageOf } from '../../core/errors.ts';
import { oneLine } from '../../core/text.ts';
import type { Draft } from './draft.ts';

const MAX_NESTING = 3;
/** How OpenClaw and Claude Code name a skill's own directory. */
const OWN_DIRECTORY = /\{baseDir\}|\$\{CLAUDE_SKILL_DIR\}/g;

/** Claude Code fills these in before its model reads the text. Here the ant reads them as they are. */
function noteUnfilled({ report }: Draft, name: string, text: string): void {
  const prose = text.replace(/^```[\s\S]*?^```/gm, '');
  const found = [
    /\$(?:\d(?![\d.,]*\d)|ARGUMENTS\[)/.test(prose) && 'numbered arguments',
    /(?<!\S)!`[^`\n]+`/.test(prose) && '!`commands`',
  ];
  if (found.some(Boolean))
    report.notes.push(
      `The skill ${oneLine(name)} has ${found.filter(Boolean).join(' and ')}, which are not filled in here. Reword it.`,
    );
}

function freeName(draft: Draft, wanted: string): string {
  const isTaken = (name: string): boolean =>
    draft.files.has(`skills/${name}/SKILL.md`) || `${name}/SKILL.md` in builtInSkills();
  let name = wanted;
  for (let count = 1; isTaken(name); count++) name = `${wanted}-imported${count > 1 ? `-${count}` : ''}`;
  if (name !== wanted)
    draft.report.notes.push(`The skill ${oneLine(wanted)} is now ${oneLine(name)}, as its name was taken.`);
  return name;
}

/** Its description, or nothing if no skill can be made of it. */
function describe(draft: Draft, path: string, text: string): string | undefined {
  try {
    return parseSkill(text, path).description;
  } catch (error) {
    return void draft.leave(path, messageOf(error));
  }
}

async function takeSkill(draft: Draft, directory: string, file: string): Promise<void> {
  const text = await draft.text(file);
  if (text === undefined || !describe(draft, file, text)) return;
  const wanted = posix.basename(directory);
  const name = freeName(draft, wanted);
  noteUnfilled(draft, name, text);
  const renamed = name === wanted ? text : text.replace(/^name:.*$/im, () => `name: ${name}`);
  draft.put(`skills/${name}/SKILL.md`, Buffer.from(renamed.replace(OWN_DIRECTORY, () => `/home/node/skills/${name}`)));
  for (const path of draft.filesIn(directory))
    if (path !== file) draft.copy(path, `skills/${name}/${posix.relative(directory, path)}`);
  draft.carry(`${directory}/`, `skills/${name}/`);
}

/** Each directory with a SKILL.md, also where they are sorted into groups. `whyNot` can keep one out. */
export async function takeSkills(
  draft: Draft,
  top: string,
  whyNot?: (directory: string) => string | undefined,
  depth = 1,
): Promise<void> {
  for (const directory of draft
    .list(top)
    .filter((path) => draft.isDirectory(path) && !posix.basename(path).startsWith('.'))) {
    const file = draft.find(`${directory}/SKILL.md`);
    const why = whyNot?.(directory);
    if (why) draft.leave(directory, why);
    else if (file) await takeSkill(draft, directory, file);
    else if (depth < MAX_NESTING) await takeSkills(draft, directory, whyNot, depth + 1);
  }
}

/** Makes a skill of each Markdown file, as a slash command or a subagent is. Says whether there was one. */
export async function takePrompts(draft: Draft, top: string): Promise<boolean> {
  const before = draft.files.size;
  for (const path of draft.filesIn(top).filter((file) => /\.md$/i.test(file) && !file.endsWith('/README.md'))) {
    const text = await draft.text(path);
    const description = text !== undefined && describe(draft, path, text);
    if (!text || !description) continue;
    const name = freeName(
      draft,
      posix
        .relative(top, path)
        .slice(0, -'.md'.length)
        .replace(/[/\s]+/g, '-')
        .replace(/^\.+/, ''),
    );
    noteUnfilled(draft, name, text);
    const manual = parseSkill(text, name).manual ? 'disable-model-invocation: true\n' : '';
    const head = `---\nname: ${JSON.stringify(name)}\ndescription: ${JSON.stringify(description)}\n${manual}---`;
    draft.carry(path, draft.put(`skills/${name}/SKILL.md`, Buffer.from(`${head}\n\n${splitFrontMatter(text).body}\n`)));
  }
  return draft.files.size > before;
}

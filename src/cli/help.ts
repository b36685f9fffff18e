import { packageFile } from '../core/layout.ts';
import { type Entry, spelling } from './commands.ts';

const firstSentence = (text: string): string => text.split(/(?<=\.) /, 1)[0] ?? '';

function columns(rows: [string, string][]): string {
  const width = Math.max(...rows.map(([left]) => left.length));
  return rows.map(([left, right]) => `  ${left.padEnd(width)}  ${right}`).join('\n');
}

export function familyHelp(family: Entry[]): string {
  return `${columns(family.map((entry) => [`formicary ${spelling(entry)}`, firstSentence(entry.description)]))}\n\nAdd --help to any of them for its arguments.`;
}

/** What a newcomer needs. The rest follows in alphabetical order. */
const FIRST = ['create', 'run', 'chat', 'dashboard', 'doctor', 'demo'];

export function overview(entries: Entry[]): string {
  const rowOf = (word: string): [string, string] => {
    const family = entries.filter(({ words }) => words[0] === word);
    const [only] = family;
    if (only && family.length === 1) return [spelling(only), firstSentence(only.description)];
    return [`${word} NAME …`, [...new Set(family.flatMap(({ words }) => words[1] ?? []))].join(', ')];
  };
  const rest = [...new Set(entries.flatMap(({ words }) => words.slice(0, 1)))].filter((word) => !FIRST.includes(word));
  return [
    'Formicary runs teams of AI agents. NAME is an instance.',
    columns(FIRST.map(rowOf)),
    columns(rest.sort().map(rowOf)),
    `For more: formicary help WORD\nThe manual starts at ${packageFile('docs/start.md')}`,
  ].join('\n\n');
}

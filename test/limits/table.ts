// docs/limits.md, as data.
import { readFileSync } from 'node:fs';

export const UNITS = { KiB: 2 ** 10, MiB: 2 ** 20 };
const PAGE = readFileSync(new URL('../../docs/limits.md', import.meta.url), 'utf8');

export const ROWS = [...PAGE.matchAll(/^\| (?!\*\*|What \|)(.+?) \| (.+?) \|.*?(?:<!-- (.+) --> )?\|$/gm)].map(
  ([, what, limit, comment = '']) => {
    let file: string;
    const sources = comment.split('; ').map((entry) => {
      const [, named, source] = /^(?:(\S+\.tsx?) )?(.*)$/.exec(entry);
      file = named ?? file;
      return { file, source };
    });
    const figures = [...limit.matchAll(/(\d+(?:,\d{3})*)(?: ([KM]iB))?/g)].map(
      ([, digits, unit]) => Number(digits.replaceAll(',', '')) * (UNITS[unit] ?? 1),
    );
    return { what, figures, sources };
  },
);

/** The row that is called this, or else the only one that starts so. */
export function rowOf(name: string): (typeof ROWS)[number] {
  const found = ROWS.filter(({ what }) => what.startsWith(name));
  const row = found.length === 1 ? found[0] : found.find(({ what }) => what === name);
  if (!row) throw new Error(`${found.length} rows of docs/limits.md start with "${name}".`);
  return row;
}

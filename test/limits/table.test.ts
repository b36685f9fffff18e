// Keeps docs/limits.md and the code alike, in both directions.
import { readdirSync, readFileSync } from 'node:fs';
import { runInNewContext } from 'node:vm';
import { expect, test } from 'vitest';
import { INTERNAL } from './internal.ts';

const SRC = new URL('../../src/', import.meta.url);
const UNITS = { KiB: 2 ** 10, MiB: 2 ** 20 };
const LIMIT =
  /(?<=^(?:export )?const )(?:(?:MAX|LONGEST)\w*|\w+_(?:MINUTE|AN_HOUR|MIB))(?= =)|readBody\(context, [^a-zA-Z]*(?:MIB[^)]*)?\)/gm;

const sourceOf = (file: string): string => readFileSync(new URL(file, SRC), 'utf8');
const evaluate = (code: string): number => runInNewContext(code, { MIB: UNITS.MiB });

/** A source is a constant or a key of one, a setting, or a piece of code that ends with the figure. */
function figureIn(file: string, source: string): number {
  const text = sourceOf(file);
  const [, name, key = ''] = /^([A-Z_]+)(\.\w+)?$/.exec(source) ?? [];
  if (name) {
    const value = evaluate(
      `(${new RegExp(`const ${name} = ([^;]+);`).exec(text)?.[1]})?.${key.slice(1) || 'valueOf()'}`,
    );
    return name.endsWith('_MIB') ? value * UNITS.MiB : value;
  }
  if (/^\w+$/.test(source))
    return evaluate(new RegExp(`\\b${source}(?::|',) (?:.*?(?:default|perMinute)\\()?([\\d_]+)`).exec(text)?.[1]);
  return text.includes(source) ? evaluate(/([^(,]+)(?:, \w+\.folder)?[),}]$/.exec(source)[1]) : undefined;
}

const rows = [
  ...sourceOf('../docs/limits.md').matchAll(/^\| (?!\*\*|What \|)(.+?) \| (.+?) \|.*?(?:<!-- (.+) --> )?\|$/gm),
].map(([, what, limit, comment = '']) => {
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
});

test('each figure in the table of limits is the one in the code', () => {
  expect(rows.length).toBeGreaterThan(100);
  const inCode = rows.map(({ what, sources }) => [what, sources.map(({ file, source }) => figureIn(file, source))]);
  expect(rows.map(({ what, figures }) => [what, figures])).toEqual(inCode);
});

test('each limit in the code is in docs/limits.md, or is named in internal.ts', () => {
  const listed = new Set([
    ...rows.flatMap(({ sources }) => sources.map(({ file, source }) => `${file} ${source.replace(/\.\w+$/, '')}`)),
    ...INTERNAL,
  ]);
  const found = readdirSync(SRC, { recursive: true, encoding: 'utf8' })
    .filter((file) => file.endsWith('.ts'))
    .flatMap((file) => (sourceOf(file).match(LIMIT) ?? []).map((source) => `${file} ${source}`));
  expect(found.filter((limit) => !listed.has(limit))).toEqual([]);
  expect(INTERNAL.filter((limit) => !found.includes(limit))).toEqual([]);
});

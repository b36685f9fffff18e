// Keeps docs/limits.md and the code alike, in both directions.
import { readdirSync, readFileSync } from 'node:fs';
import { runInNewContext } from 'node:vm';
import { expect, test } from 'vitest';
import { INTERNAL } from './internal.ts';
import { ROWS, rowOf, UNITS } from './table.ts';

const SRC = new URL('../../src/', import.meta.url);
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

test('each figure in the table of limits is the one in the code', () => {
  expect(ROWS.length).toBeGreaterThan(100);
  const inCode = ROWS.map(({ what, sources }) => [what, sources.map(({ file, source }) => figureIn(file, source))]);
  expect(ROWS.map(({ what, figures }) => [what, figures])).toEqual(inCode);
});

test('each limit in the code is in docs/limits.md, or is named in internal.ts', () => {
  const listed = new Set([
    ...ROWS.flatMap(({ sources }) => sources.map(({ file, source }) => `${file} ${source.replace(/\.\w+$/, '')}`)),
    ...INTERNAL,
  ]);
  const found = readdirSync(SRC, { recursive: true, encoding: 'utf8' })
    .filter((file) => file.endsWith('.ts'))
    .flatMap((file) => (sourceOf(file).match(LIMIT) ?? []).map((source) => `${file} ${source}`));
  expect(found.filter((limit) => !listed.has(limit))).toEqual([]);
  expect(INTERNAL.filter((limit) => !found.includes(limit))).toEqual([]);
});

test('each row of the table has a probe, unless it is a length of time', () => {
  const here = new URL('.', import.meta.url);
  const probed = readdirSync(here)
    .filter((file) => file.endsWith('.test.ts'))
    .flatMap((file) => [...readFileSync(new URL(file, here), 'utf8').matchAll(/^probe\(\s*(['"])(.+?)\1,/gm)])
    .map(([, , name]) => rowOf(name));
  expect(ROWS.filter((row) => !probed.includes(row)).map(({ what }) => what)).toEqual([
    'The same with its waits for the host',
  ]);
});

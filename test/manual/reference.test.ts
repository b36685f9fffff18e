import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { referencePages } from '../../scripts/reference/pages.ts';
import { PAGES } from './pages.ts';

test.each(Object.entries(referencePages()))('%s is what the action table and the schemas give', (path, text) => {
  expect(readFileSync(path, 'utf8'), 'Write it again with: npm run reference').toBe(text);
});

test('the page that the reference names for a key shows that key', () => {
  const rows = readFileSync('docs/reference/configuration.md', 'utf8').matchAll(/^\| `(\w+).*\]\(\.\.\/(\S+\.md)/gm);
  const silent = [...rows].filter(([, key, file]) => {
    const { spans, blocks } = PAGES.find(({ path }) => path === `docs/${file}`);
    return ![...spans, ...blocks.map(({ text }) => text)].some((code) => new RegExp(`\\b${key}\\b`).test(code));
  });
  expect(silent.map(([, key, file]) => `${key} in ${file}`)).toEqual([]);
});

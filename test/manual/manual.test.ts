import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Command } from 'commander';
import { expect, test } from 'vitest';
import { allCommands, findCommand } from '../../src/cli/commands.ts';
import { overview } from '../../src/cli/help.ts';
import { FEATURES } from '../../src/daemons/features.ts';
import { parseConfiguration } from '../../src/operations/review/configuration.ts';
import { parseCases } from '../../src/packages/skills/cases.ts';
import { parseManifest } from '../../src/packages/skills/manifest.ts';
import { parseIndex } from '../../src/packages/skills/registry.ts';
import { defineAntCommand } from '../../src/standalone/command.ts';
import { NOT_RUN } from './not-run.ts';
import { PAGES } from './pages.ts';

const ENTRIES = allCommands(FEATURES);
const WRITTEN = PAGES.filter(({ text }) => !text.startsWith('<!-- Written by'));

/** Each use of our two programs in a line of shell, as its words. */
function callsIn(line: string): string[][] {
  const words = line.match(/'[^']*'|"[^"]*"|\w+=\$\(|\)|[^\s)]+/g) ?? [];
  return words.flatMap((word, at) => {
    if (!['formicary', 'ant'].includes(word) || (at > 0 && !/^(\||&&|\)|sudo|\w+=.*)$/.test(words[at - 1]))) return [];
    const end = words.findIndex((later, index) => index > at && /^(\||&&|\)|[<>].*)$/.test(later));
    return [words.slice(at, end < 0 ? undefined : end).map((one) => one.replace(/^(['"])(.*)\1$/, '$2'))];
  });
}

/** In a sentence, a command may stop early: `formicary doctor` names one without being ready to type. */
function problemOfCall([program, ...words]: string[], whole: boolean): string | undefined {
  const isStart = (typed) =>
    ENTRIES.some((entry) => typed.length > 0 && typed.every((word, at) => entry.words[at] === word));
  if (!whole && (words.length === 0 || ['help', 'WORD'].includes(words[0]))) return undefined;
  if (!whole && program === 'formicary' && (isStart(words) || isStart(words.filter((word) => word !== 'NAME'))))
    return undefined;
  const found =
    program === 'ant'
      ? { entry: { build: () => defineAntCommand(new Command(), async () => FEATURES) }, args: words }
      : findCommand(ENTRIES, words);
  if (!found) return 'there is no such command';
  try {
    const command = found.entry.build().action(() => undefined);
    command.exitOverride().configureOutput({ writeErr: () => undefined });
    command.parse(found.args, { from: 'user' });
  } catch (error) {
    if (whole || !/missingArgument|optionMissingArgument/.test(error.code)) return error.message;
  }
  return undefined;
}

/** A span's readings, with its brackets opened and one for each of `a|b`. `group create` is short for a command too. */
function readingsOf(span: string): string[] {
  const choice = /[\w-]+(\|[\w-]+)+/.exec(span)?.[0];
  if (choice) return choice.split('|').flatMap((one) => readingsOf(span.replace(choice, one)));
  const text = span.replaceAll(/[[\]]| ?…/g, '');
  const [word, second, ...rest] = text.split(' ');
  const family = ENTRIES.filter(({ words }) => words[0] === word);
  if (word === 'ant' || family.length === 0 || !/^(NAME|[a-z-]+)$/.test(second ?? '')) return [text];
  if (second !== 'NAME' && family.every(({ words }) => words.length === 1)) return [text];
  const isWhole = second === 'NAME' || family.some(({ words, named }) => !named && words[1] === second);
  return [['formicary', word, ...(isWhole ? [] : ['NAME']), second, ...rest].join(' ')];
}

const problemsOfLine = (line: string, whole: boolean): string[] =>
  callsIn(line).flatMap((call) => problemOfCall(call, whole) ?? []);

/** An example names its file in a comment, or must pass as one of the files. */
function problemOfToml(example: string): string | undefined {
  const asFile = (path: string) => (text: string) => {
    const groups = ['main', 'corp', 'corp/sales'].map((folder) => [`policy/${folder}.toml`, '']);
    const [problem] = parseConfiguration('/demo', new Map([...groups, [path, text]]), FEATURES).problems;
    if (problem) throw new Error(problem);
  };
  const readers = {
    'formicary.toml': asFile('formicary.toml'),
    'policy/': asFile('policy/corp.toml'),
    'routes.toml': asFile('routes.toml'),
    'tasks/': asFile('tasks/corp.toml'),
    'skill.toml': (text) => parseManifest('skill.toml', text),
    'evals.toml': (text) => parseCases('evals.toml', text),
    'index.toml': (text) => expect(parseIndex('index.toml', text)).not.toEqual([]),
  };
  // An ellipsis stands for the digits of a digest or of an account's id.
  const text = example.replace('"AC…"', `"AC${'0'.repeat(32)}"`).replace(/…"/, `${'0'.repeat(64)}"`);
  const named = Object.keys(readers).filter((file) => text.startsWith(`# ${file}`));
  const problems = (named.length > 0 ? named : Object.keys(readers)).map((file) => {
    try {
      return void readers[file](text);
    } catch (error) {
      return error.message;
    }
  });
  return problems.includes(undefined) ? undefined : problems.join(' ');
}

function problemOfLink(from: string, link: string): string | undefined {
  if (/^[a-z]+:/.test(link)) return undefined;
  const [file, anchor] = link.split('#');
  const path = file ? join(dirname(from), file) : from;
  if (!existsSync(path)) return 'there is no such file';
  if (anchor && !PAGES.find((page) => page.path === path)?.anchors.includes(anchor)) return 'there is no such heading';
  return undefined;
}

const report = (pages, itemsOf, problemsOf): string[] =>
  pages.flatMap((page) =>
    itemsOf(page).flatMap((item) =>
      [problemsOf(item, page) ?? []].flat().map((why) => `${page.path}: ${item}: ${why}`),
    ),
  );

test('each command that the manual shows is one that the product takes', () => {
  const inBlocks = report(
    WRITTEN,
    (page) => page.commands,
    (line) => problemsOfLine(line, true),
  );
  const inSentences = report(
    WRITTEN,
    (page) => page.spans.flatMap(readingsOf),
    (line) => problemsOfLine(line, false),
  );
  expect([...inBlocks, ...inSentences]).toEqual([]);
});

test('each TOML example passes the schema of its file', () => {
  const examplesOf = ({ blocks }) =>
    blocks.filter(({ lang }) => lang === 'toml').flatMap(({ text }) => text.split(/\n\n(?=# \S+\.toml)/));
  expect(report(WRITTEN, examplesOf, problemOfToml)).toEqual([]);
});

test('each link leads to a file and a heading, and the README leads to each page', () => {
  const broken = report(
    PAGES,
    (page) => page.links,
    (link, page) => problemOfLink(page.path, link),
  );
  expect(broken).toEqual([]);
  const listed = PAGES[0].links.map((link) => link.split('#')[0]);
  expect(PAGES.slice(1).flatMap(({ path }) => (listed.includes(path) ? [] : path))).toEqual([]);
});

test('each command that commands.full.test.ts does not run is still shown, and names a test that exists', () => {
  const shown = PAGES.flatMap(({ commands }) => commands);
  expect(NOT_RUN.filter(({ command }) => !shown.some((line) => command.test(line)))).toEqual([]);
  expect(NOT_RUN.filter(({ coveredBy }) => coveredBy && !existsSync(coveredBy))).toEqual([]);
});

test('help starts with what a newcomer needs, has each command once, and names the manual', () => {
  const help = overview(ENTRIES);
  const words = [...help.matchAll(/^ {2}(\w+)/gm)].map(([, word]) => word);
  expect(words.slice(0, 2)).toEqual(['create', 'run']);
  expect(words.toSorted()).toEqual([...new Set(ENTRIES.map((entry) => entry.words[0]))].sort());
  expect(existsSync(/manual starts at (.+)/.exec(help)[1])).toBe(true);
});

test('these checks find a wrong verb, flag, operand, key, file and heading', () => {
  for (const line of [
    'formicary group demo make corp',
    'echo a | formicary group demo create corp --force',
    'formicary group demo create',
    'N=$(ant scout extra --name)',
  ])
    expect(problemsOfLine(line, true), line).toHaveLength(1);
  for (const span of ['group make', 'token NAME list|lose', 'formicary run NAME [--fast]'])
    expect(readingsOf(span).flatMap((line) => problemsOfLine(line, false))).toHaveLength(1);
  expect(problemOfToml('denny = ["bash"]')).toContain('denny');
  expect(problemOfToml('# formicary.toml\ndeny = ["bash"]')).toContain('deny');
  expect(problemOfLink('README.md', 'docs/none.md')).toContain('file');
  expect(problemOfLink('README.md', 'docs/start.md#none')).toContain('heading');
});

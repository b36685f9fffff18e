import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { startInstance } from '../support/instance.ts';

const INDEX = '.git/formicary-history';

test("a folder's history is what git's own walk finds, after a merge, a rewrite, a cut and a broken index", async () => {
  const site = await startInstance({ folders: ['acme', 'acme/sales', 'globex'] });
  const folders = ['acme', 'acme/sales', 'globex'];
  function addCommits(count: number, branch = 'main', from = 'main'): void {
    const data = (text: string): string => `data ${text.length}\n${text}\n`;
    const stream = Array.from({ length: count }, (_, index) => {
      const head = `commit refs/heads/${branch}\ncommitter A <a@localhost> ${1e9 + index} +0000\n${data('Note')}`;
      const file = `groups/${folders[index % 3]}/facts/${branch}-${index % 2}.md`;
      return `${head}${index === 0 ? `from ${from}^0\n` : ''}M 100644 inline ${file}\n${data(String(Math.random()))}`;
    });
    execFileSync('git', ['fast-import', '--quiet'], { cwd: site.root, env: site.env, input: stream.join('') });
    site.git('reset', '-q', '--hard');
  }
  async function listed(input: object): Promise<string[]> {
    const commits = [];
    for (let more = true; more; ) {
      const page = await site.act('history', { ...input, limit: 60, before: commits.at(-1) });
      commits.push(...page.map(({ commit }) => commit));
      more = page.length === 60;
    }
    return commits;
  }
  async function expectAsGit(): Promise<void> {
    const walked = (...paths: string[]): string[] =>
      site.git('log', '--first-parent', '--format=%h', '--abbrev=10', '--', ...paths).split('\n');
    expect(await listed({ folder: 'acme' })).toEqual(walked('groups/acme', 'policy/acme.toml', 'policy/acme'));
    expect(await listed({ folder: 'acme/sales', path: './facts/' })).toEqual(walked('groups/acme/sales/facts'));
  }

  addCommits(120);
  await expectAsGit();
  const stored = site.read(INDEX);
  expect(stored).not.toContain('acme');
  addCommits(5);
  await expectAsGit();
  expect(site.read(INDEX)).toBe(stored);

  addCommits(60, 'side', 'main~70');
  site.git('merge', '--no-edit', 'side');
  await expectAsGit();
  // As after a pull that fast-forwards: the commits that were first parents now hang off a merge.
  const merge = site.git('commit-tree', '-p', 'side', '-p', 'main', '-m', 'Merge', 'main^{tree}');
  const left = site.git('rev-parse', 'main~1');
  site.git('reset', '-q', '--hard', merge);
  await expectAsGit();
  await expect(site.act('history', { folder: 'acme', before: left })).rejects.toThrow('Pick one that history lists');

  site.git('reset', '-q', '--hard', 'main~10');
  await expectAsGit();
  site.write('.git/shallow', `${site.git('rev-parse', 'main~40')}\n`);
  await expectAsGit();
  site.write(INDEX, site.read(INDEX).slice(0, 100));
  await expectAsGit();
});

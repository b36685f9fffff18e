import { chmodSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { processesWith, read, scratchDirectory, sharedColony, write } from './colony.ts';

const colonyWith = sharedColony();

// First, while no test has left a hand edit in the working tree.
test('the operator runs a command in a folder, and lends it a directory but never the instance', async () => {
  const { site, turn, policy } = await colonyWith('lender');
  const exec = await site.cli(['ant', site.name, 'exec', 'lender', 'echo fig | tee fig.md; exit 2']);
  expect(exec).toMatchObject({ code: 1, stdout: 'fig\n[exit code 2]\n' });
  await site.cli(['ant', site.name, 'write', 'lender', 'facts/a.md'], { stdin: 'by hand' });
  expect(site.git('show', 'HEAD:groups/lender/facts/a.md')).toBe('by hand');
  expect(site.git('status', '--porcelain')).toBe('');
  expect(await site.act('check_sandbox', {})).toContainEqual(expect.objectContaining({ name: 'sandbox', state: 'ok' }));

  const documents = join(scratchDirectory(), 'documents');
  mkdirSync(documents);
  writeFileSync(join(documents, 'a.md'), 'lent');
  chmodSync(join(documents, 'a.md'), 0o666);
  expect((await site.cli(['mount', site.name, 'add', 'lender', 'docs', documents])).code).toBe(0);
  const use = 'cat /mnt/docs/a.md; echo more >> /mnt/docs/a.md';
  expect((await turn('member@lender', [use]))[0]).toMatch(/^lent.*Read-only/);
  expect((await turn('guest@lender', [use]))[0]).not.toContain('lent');
  await site.act('add_mount', { folder: 'lender', name: 'docs', path: documents, write: true });
  await turn('lender', [use]);
  expect(readFileSync(join(documents, 'a.md'), 'utf8')).toBe('lentmore\n');
  await site.act('remove_mount', { folder: 'lender', name: 'docs' });
  expect((await turn('lender', [use]))[0]).toContain('No such file');

  for (const path of [site.root, join(site.root, 'store'), join(site.root, '..')]) {
    await expect(site.act('add_mount', { folder: 'lender', name: 'x', path })).rejects.toThrow(/instance/);
  }
  policy('lender', `[mounts.x]\npath = "${site.root}"\n`);
  expect((await turn('lender', ['ls /mnt/x']))[0]).toContain('No such file');
  expect(await site.act('check_sandbox', {})).toContainEqual(expect.objectContaining({ name: 'mount x of lender' }));
});

test('a child is hidden from the moment it is created, and for as long as its directory stays', async () => {
  const { site, turn } = await colonyWith('acme', 'globex');
  const watch = 'while :; do cat sales/PERSONA.md >> seen.txt 2>/dev/null; sleep 0.01; done > /dev/null &';
  const results = await turn('acme', [
    `echo start > seen.txt; ${watch}`,
    () => site.act('register_group', { folder: 'acme/sales' }),
    { tool: 'write_group_file', input: { folder: 'acme/sales', path: 'PERSONA.md', content: 'quince' } },
    'cat seen.txt; ls -A sales',
    { tool: 'read_group_file', input: { folder: 'acme/sales', path: 'PERSONA.md' } },
    { tool: 'read_group_file', input: { folder: 'globex', path: 'PERSONA.md' } },
    { tool: 'bash', input: { folder: 'acme/sales', command: 'cat PERSONA.md' } },
    () => {
      site.write('policy/acme/byhand.toml', '');
      site.write('groups/acme/byhand/PERSONA.md', 'quince');
    },
    'ls -A byhand',
  ]);
  const [, , hidden, gated, foreign, borrowed, byHand] = results;
  expect([hidden, gated, byHand]).toEqual(['start', 'quince', '(no output)']);
  expect(foreign).toContain('Denied');
  expect(borrowed).toContain('works only in acme');
  expect(site.git('log', '-3', '--name-only')).toContain('groups/acme/sales/PERSONA.md');

  rmSync(join(site.root, 'policy/acme/sales.toml'));
  expect(await turn('acme', ['ls -A sales'])).toEqual(['(no output)']);
  rmSync(join(site.root, 'groups/acme/sales'), { recursive: true });
  expect(await turn('acme', ['mkdir sales; echo mine > sales/a', 'cat sales/a'])).toEqual(['(no output)', 'mine']);
});

test('the file tools keep both changes or report the conflict, and still write after a revert', async () => {
  const { site, turn } = await colonyWith('notes');
  const edit = (path: string, old_text: string, new_text: string) => ({
    tool: 'edit_file',
    input: { path, old_text, new_text },
  });
  await turn('notes', [write('facts/list.md', 'one\ntwo\n')]);
  await turn('notes', [read('facts/list.md')], { topic: 'a' });
  await turn('notes', ['echo three >> facts/list.md'], { topic: 'b' });
  const [conflict, merged, , rewritten] = await turn(
    'notes',
    [
      write('facts/list.md', 'ONE\ntwo\n'),
      edit('facts/list.md', 'one', '$& 1'),
      read('facts/list.md'),
      write('facts/list.md', 'all new'),
    ],
    { topic: 'a' },
  );
  expect(conflict).toContain('has changed since you read it');
  expect(merged).toContain('their change is kept');
  expect(rewritten).toContain('Wrote');

  site.git('-c', 'user.name=t', '-c', 'user.email=t@example.com', 'revert', '--no-edit', 'HEAD');
  site.write('groups/notes/new/dos.md', '\ufeffa\r\nb\r\nb\r\n');
  chmodSync(join(site.root, 'groups/notes/new/dos.md'), 0o600);
  const odd = "it's $(a) `b`\n.\n北京";
  const [appended, twice, , , back, found, diary, page, scratch] = await turn('notes', [
    'echo four >> facts/list.md; touch new/x; cat facts/list.md',
    edit('new/dos.md', 'b', 'c'),
    edit('new/dos.md', 'a\nb', 'a\nc'),
    write("-a dir/it's.md", odd),
    read("~/-a dir/it's.md"),
    { tool: 'search_files', input: { query: '北京' } },
    write('diary/today.md', 'x'),
    () => site.write('groups/notes/work/long.txt', 'line\n'.repeat(2_000_000)),
    read('work/long.txt'),
    write('/tmp/a', 'x'),
  ]);
  expect(appended).toBe('one\ntwo\nthree\nfour');
  expect(twice).toContain('2 times');
  expect(site.read('groups/notes/new/dos.md')).toBe('\ufeffa\r\nc\r\nb\r\n');
  expect([back, found]).toEqual([odd, "-a dir/it's.md:3:北京"]);
  expect(diary).toContain('append-only');
  expect(page).toMatch(/line\n\[Shortened\. Read on with from_line 2801\. Past the first 4 MB/);
  expect(scratch).toContain('only until this turn ends');
});

test('an ant that writes over memory which it saw only in its prompt or a command is told what is gone', async () => {
  const { site, turn, policy } = await colonyWith('blind', 'blind/kid');
  const addMeanwhile = (folder, text) => () => site.act('remember', { folder, text, topic: 'list' });
  site.write('groups/blind/facts/list.md', '- one\r\n- two\r\n');
  const [, told] = await turn('member@blind', [
    'cat facts/list.md',
    addMeanwhile('blind', 'three'),
    write('facts/list.md', '- ONE\n- two\n'),
  ]);
  expect(told).toMatch(/Possible conflict: 2 line.*<quoted[^>]*>\n- one\n- three\n<\/quoted>$/s);
  expect(site.git('log', '-p', '--', 'groups/blind/facts')).toContain('+- three');

  const quiet = await turn('blind', [write('facts/list.md', '- two\n- ONE\n- four'), write('PERSONA.md', 'Brisk.')]);
  expect(quiet.join()).not.toContain('conflict');

  policy('blind', 'deny = ["read_file"]');
  const unshown = await turn('blind', [
    write('facts/list.md', ''),
    addMeanwhile('blind/kid', 'four'),
    { tool: 'write_group_file', input: { folder: 'blind/kid', path: 'facts/list.md', content: '' } },
  ]);
  expect(unshown).toEqual(Array(2).fill(expect.stringMatching(/^(?!.*four).*Possible conflict/s)));
});

test('a long command blocks no other conversation, and a folder over its quota can only clean up', async () => {
  const { turn, policy, has } = await colonyWith('quota');
  const waiting = turn('quota', ['touch work/begun; until [ -e work/go ]; do sleep 0.05; done; echo released']);
  await expect.poll(() => has('groups/quota/work/begun')).toBe(true);
  await turn('quota', ['touch work/go']);
  expect(await waiting).toEqual(['released']);

  policy('quota', '[sandbox]\ndisk_mb = 8\n');
  const [stopped, still] = await turn('quota', [
    'for i in $(seq 20); do head -c 1M /dev/zero > work/f$i; done; sleep 60',
    'head -c 1M /dev/zero > work/more',
    'rm work/f*',
  ]);
  expect(stopped).toContain('Stopped: the folder is over its quota of 8 MB');
  expect(still).toContain('size limit');
  expect(await turn('quota', ['head -c 1M /dev/zero > work/more; wc -c < work/more'])).toEqual(['1048576']);
});

test.each([
  // It stops by itself at 254 processes, should the limit ever fail.
  ['a fork bomb', 'forks', 'b() { (($1)) && { b $(($1 - 1)) & b $(($1 - 1)) & sleep 60; }; }; b 7', /fork.*timed out/s],
  [
    'a memory hog',
    'hog',
    'head -c 400M /dev/zero | tail -n 1 > /dev/null',
    /more than 64 MB of memory|memory exhausted/,
  ],
  ['a full /tmp', 'scratch', 'for i in $(seq 9); do head -c 4M /dev/zero > /tmp/f$i; done', /No space left on device/],
  [
    'a full folder',
    'hoard',
    'for i in $(seq 20); do head -c 1M /dev/zero > work/f$i; done; sleep 60',
    /over its quota/,
  ],
])('%s fails in its own turn, and a turn beside it is unharmed', async (_, folder, command, complaint) => {
  const { site, turn, policy, has } = await colonyWith(folder, `${folder}-next-door`);
  policy(folder, '[sandbox]\nmemory_mb = 64\nprocesses = 32\ndisk_mb = 8\n');
  const work = `groups/${folder}-next-door/work`;
  const useEverything = 'head -c 9M /dev/zero | tee /tmp/own work/own | tail -n 1 | wc -c';
  const beside = turn(`${folder}-next-door`, [
    `until [ -e work/go ]; do ${useEverything}; sleep 0.5; done 2>&1 | sort -u`,
    useEverything,
  ]);
  await expect.poll(() => has(`${work}/own`)).toBe(true);
  const timeout_seconds = folder === 'forks' ? 3 : undefined;
  const [failed, after] = await turn(folder, [{ tool: 'bash', input: { command, timeout_seconds } }, 'echo alive']);
  site.write(`${work}/go`, '');
  expect(failed).toMatch(complaint);
  expect(after).toMatch(/^alive/);
  expect(await beside).toEqual(['9437184', '9437184']);
});

test('a folder with 1,000 children needs no more mounts than one with none, and keeps what the ant changes', async () => {
  const { site, turn, has } = await colonyWith('crowd');
  const countMounts = 'wc -l < /proc/self/mounts';
  const [few] = await turn('crowd', [countMounts, 'echo a > old.md; echo b > gone.md']);
  for (let child = 0; child < 1000; child++) {
    site.write(`policy/crowd/c${child}.toml`, '');
    site.write(`groups/crowd/c${child}/work/note.md`, 'quince');
  }
  const [many, children, , fresh] = await turn('crowd', [
    countMounts,
    'cat c7/work/note.md',
    'sed -i s/a/z/ old.md; rm gone.md; mkdir new c8; echo n > new/n.md; echo w > work/w.md; ln -s /tmp c9; touch c8/x',
    () => site.write('groups/crowd/host.md', 'from the host'),
    read('host.md'),
    write('PERSONA.md', 'Brisk.'),
    `mkdir $'odd\\xe9' café; echo o | tee $'odd\\xe9/in' $'odd\\xe9.md' café/in café.md`,
  ]);
  for (const name of ['odd\xe9/in', 'odd\xe9.md', 'caf\xc3\xa9/in', 'caf\xc3\xa9.md'])
    expect(readFileSync(Buffer.from(`${site.root}/groups/crowd/${name}`, 'latin1'), 'utf8')).toBe('o\n');
  const born = () => site.act('register_group', { folder: 'crowd/late' });
  const [, undisturbed] = await turn('crowd', ['echo same > /tmp/t', born, 'cat /tmp/t; ls late 2>/dev/null; true']);
  expect(undisturbed).toBe('same');
  expect(Number(many)).toBeLessThan(Number(few) + 8);
  expect(children).toContain('No such file');
  expect(fresh).toBe('from the host');
  const kept = ['old.md', 'new/n.md', 'work/w.md', 'PERSONA.md', 'c9/work/note.md'];
  expect(kept.map((file) => site.read(`groups/crowd/${file}`).trim())).toEqual(['z', 'n', 'w', 'Brisk.', 'quince']);
  expect([has('groups/crowd/gone.md'), has('groups/crowd/c8/x')]).toEqual([false, false]);
});

test('a sandbox that is built ahead is fresh, follows a change of policy, and ends unused with a plain answer', async () => {
  const { site, turn, policy } = await colonyWith('ahead');
  const here = { topic: 'busy' };
  const lent = scratchDirectory();
  const sandboxes = () => processesWith('--hostname sandbox', site.process.pid);
  const isWaiting = () => expect.poll(sandboxes).toBeGreaterThan(0);
  await turn('ahead', ['touch /tmp/left'], here);
  expect(await turn('ahead', [isWaiting, 'ls /tmp'], here)).toEqual([expect.stringContaining('(no output)')]);

  const lend = () => policy('ahead', `[mounts.docs]\npath = "${lent}"\n`);
  expect(await turn('ahead', [isWaiting, lend, 'ls /mnt'], here)).toEqual([expect.stringContaining('docs')]);

  await turn('ahead', [isWaiting, () => site.write('groups/ahead/by-hand.md', 'mine')], here);
  expect(sandboxes()).toBe(0);
  expect(site.git('log', '--format=%an', '--', 'groups/ahead/by-hand.md')).not.toContain('ahead');
  await turn('ahead', [() => expect(sandboxes()).toBe(0)], here);
});

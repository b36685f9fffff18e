// An instance of the usual size beside one ten times as large. BENCH_SCALE=0.1 gives a quick look.
import { execFileSync } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import Database from 'better-sqlite3';
import { writeGroup } from '../../src/agents/groups.ts';
import { layoutAt } from '../../src/core/layout.ts';
import { startModelServer } from '../../test/support/scripted-model-server.ts';
import { createSite, type Site } from '../../test/support/site.ts';
import { medians, percentile, type Report, residentMiB, sample, type Target, time } from '../harness.ts';

const USUAL = { groups: 1000, messages: 100_000, commits: 10_000, waiting: 50 };
const SCALE = Number(process.env.BENCH_SCALE ?? 1);
const GROUPS_IN_A_WORLD = 10;
const ANT = 'w0';

type Size = typeof USUAL;
type Instance = { site: Site; size: Size } & Record<'ready' | 'early' | 'idle' | 'indexing', number>;

/** Work that concerns one ant must not notice the rest. Work on all of it may grow as it does. */
const FLAT: Target = { atMost: 2 };
const LINEAR: Target = { atMost: 10 };

function folderOf(index: number): string {
  const world = `w${Math.floor(index / GROUPS_IN_A_WORLD)}`;
  return index % GROUPS_IN_A_WORLD === 0 ? world : `${world}/g${index % GROUPS_IN_A_WORLD}`;
}

function addGroupsAndCommits(site: Site, { groups, commits }: Size): void {
  const layout = layoutAt(site.root, site.name);
  for (let index = 0; index < groups; index++) writeGroup(layout, folderOf(index));
  site.git('add', '-A');
  site.git('commit', '-qm', 'Add groups');
  const branch = site.git('symbolic-ref', 'HEAD');
  const data = (text: string): string => `data ${text.length}\n${text}\n`;
  const stream = Array.from({ length: commits }, (_, count) => {
    const head = `commit ${branch}\ncommitter Ant <ant@localhost> ${1_700_000_000 + count} +0000\n${data('Note')}`;
    const change = `M 100644 inline groups/${folderOf(count % groups)}/facts/note.md\n${data(`Note ${count}`)}`;
    return `${head}${count === 0 ? `from ${branch}^0\n` : ''}${change}`;
  });
  execFileSync('git', ['fast-import', '--quiet'], { cwd: site.root, env: site.env, input: stream.join('') });
  site.git('reset', '-q', '--hard');
}

/** Copies the rows of the one real turn, a hundred messages to a conversation. */
function addMessages(site: Site, { groups, messages }: Size): void {
  const db = new Database(join(site.root, 'store/formicary.db'));
  db.function('folder_of', (conversation: number) => folderOf(conversation % groups));
  function copy(table: string, count: number, changes: Record<string, string>): void {
    const columns = db.prepare('select name from pragma_table_info(?)').pluck().all(table);
    const names = columns.filter((name) => name !== 'seq');
    db.exec(`with recursive counter(n) as (select 0 union all select n + 1 from counter where n + 1 < ${count})
      insert into ${table} (${names}) select ${names.map((name) => changes[name] ?? name)}
      from counter, (select * from ${table} limit 1)`);
  }
  const place = { folder: 'folder_of(n / 50)', topic: "'old' || (n / 50)", conversation_id: "'c_' || (n / 50)" };
  const text = "'Has order ' || n || ' been shipped yet, and when will it arrive?'";
  const row = { ...place, text, id: "'old_' || n", turn_id: "'old_' || n" };
  copy('conversations', messages / 100, { id: "'c_' || n", folder: 'folder_of(n)', topic: "'old' || n" });
  for (const table of ['inbox', 'turns', 'outbox']) copy(table, messages / 2, row);
  copy('history', messages, { conversation_id: "'c_' || (n / 100)", turn_id: "'old_' || (n / 2)" });
  db.close();
}

export default async function run(report: Report): Promise<void> {
  let held = 0;
  let thinking: Promise<unknown> = Promise.resolve();
  const model = await startModelServer(
    ({ lastUserText, toolResults }) => {
      if (lastUserText.endsWith('write') && toolResults.length === 0)
        return { tool: 'bash', input: { command: 'date +%N > now' } };
      if (!lastUserText.endsWith('wait')) return 'Hello.';
      held++;
      return { text: 'Hello.', wait: thinking };
    },
    { record: false },
  );
  report.onEnd(() => model.close());

  async function turn(site: Site, text: string, topic: string): Promise<void> {
    const outcome = await site.say(ANT, text, { topic });
    if (outcome.text !== 'Hello.') throw new Error(`A turn went wrong: ${JSON.stringify(outcome)}`);
  }
  const search = (site: Site): Promise<unknown> => site.act('find_messages', { folder: ANT, query: 'order 7' });
  const history = (site: Site): Promise<unknown> => site.act('history', { folder: 'w1' });

  async function instance(times: number): Promise<Instance> {
    const size = Object.fromEntries(Object.entries(USUAL).map(([name, count]) => [name, count * times * SCALE]));
    const site = await createSite({ model, start: false });
    report.onEnd(() => site.remove());
    addGroupsAndCommits(site, size);
    await site.start();
    const indexing = await time(() => history(site));
    await turn(site, 'hello', 'first');
    await site.stop();
    addMessages(site, size);
    await site.start();
    // The first search indexes them all.
    await search(site);
    await site.stop();
    execFileSync('sync');
    const ready = await time(() => site.start());
    // A start compares every file with the last commit, in the background, and this waits behind it.
    const compared = site.act('commit_edits');
    const early = percentile(await sample(20, (round) => turn(site, 'hello', `early-${round}`)), 50);
    await compared;
    await sleep(15_000);
    return { site, size, ready, early, indexing, idle: residentMiB(site.process.pid) };
  }
  const both = [await instance(1), await instance(10)];

  function compare(name: string, [usual, large]: number[], unit: string, target?: Target): void {
    report.figure(`${name}, usual size`, usual, unit);
    report.figure(`${name}, ten times that`, large, unit);
    report.figure(`${name}, growth`, large / usual, 'times', target);
  }
  const ofBoth = (figure: 'ready' | 'early' | 'idle' | 'indexing'): number[] => both.map((one) => one[figure]);
  compare('start to ready', ofBoth('ready'), 'ms', LINEAR);
  compare('plain turn just after the start', ofBoth('early'), 'ms', FLAT);
  compare('idle memory', ofBoth('idle'), 'MiB', FLAT);
  const inTurn = (work: (site: Site, round: number) => Promise<unknown>): Promise<number[]> =>
    medians(both.map(({ site }) => work.bind(undefined, site)));
  compare('plain turn', await inTurn((site, round) => turn(site, 'hello', `plain-${round}`)), 'ms', FLAT);
  compare('search of messages', await inTurn(search), 'ms', FLAT);
  // Git rewrites its index whole.
  compare('turn that commits', await inTurn((site, round) => turn(site, 'write', `write-${round}`)), 'ms', LINEAR);
  compare('indexing the whole history, once', ofBoth('indexing'), 'ms');
  compare('history', await inTurn(history), 'ms', FLAT);
  const status: number[] = [];
  for (const { site } of both) status.push(percentile(await sample(3, () => site.act('status'), 1), 50));
  compare('status', status, 'ms', LINEAR);

  const [resident, meanwhile, drained]: number[][] = [[], [], []];
  for (const { site, size } of both) {
    const go = new EventEmitter();
    thinking = once(go, 'go');
    held = 0;
    const turns = Promise.all(Array.from({ length: size.waiting }, (_, index) => turn(site, 'wait', `wait-${index}`)));
    while (held < size.waiting) await Promise.race([sleep(50), turns]);
    resident.push(residentMiB(site.process.pid));
    meanwhile.push(percentile(await sample(50, (round) => turn(site, 'hello', `beside-${round}`)), 50));
    go.emit('go');
    drained.push(await time(() => turns));
  }
  compare('memory while turns wait', resident, 'MiB', FLAT);
  compare('plain turn beside them', meanwhile, 'ms', FLAT);
  compare('ending them all', drained, 'ms', LINEAR);
}

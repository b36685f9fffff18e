// Formicary and OpenClaw, by turns, against the same model.
import { execFileSync } from 'node:child_process';
import { existsSync, lstatSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  CONVERSATIONS,
  type Figures,
  floorTurn,
  formicary,
  measure,
  reportAgainstFloor,
  startInstantModel,
} from '../gateway.ts';
import { percentile, type Report } from '../harness.ts';
import { type Comparison, chartOf } from './chart.ts';
import { PEER_VERSION, peer } from './install.ts';
import { openClaw } from './openclaw.ts';

const MIB = 1024 * 1024;
/** A shared machine has slow minutes, and one of those must not decide the comparison. */
const ROUNDS = 3;

const npm = (...args: string[]): string => execFileSync('npm', args, { encoding: 'utf8', maxBuffer: 64 * MIB });

/** `nested`: whether the packages inside a package count. */
function bytesIn(path: string, nested: boolean): number {
  const stats = lstatSync(path);
  if (!stats.isDirectory()) return stats.size;
  const names = readdirSync(path).filter((name) => nested || name !== 'node_modules');
  return names.reduce((sum, name) => sum + bytesIn(join(path, name), nested), 0);
}

/** The files of the package, and of what npm installs with it, as built here. */
function installedBytes(): number {
  const [{ unpackedSize }] = JSON.parse(npm('pack', '--dry-run', '--json', '--ignore-scripts'));
  const { packages } = JSON.parse(readFileSync('package-lock.json', 'utf8'));
  const needed = Object.keys(packages).filter((path) => path && !packages[path].dev && existsSync(path));
  return needed.reduce((sum, path) => sum + bytesIn(path, false), unpackedSize);
}

function medianOf(rounds: Figures[]): Figures {
  const median = (name: string): number =>
    percentile(
      rounds.map((round) => round[name]),
      50,
    );
  return Object.fromEntries(Object.keys(rounds[0]).map((name) => [name, median(name)])) as unknown as Figures;
}

export default async function run(report: Report): Promise<void> {
  const model = await startInstantModel(report);
  const rounds: Record<'ours' | 'theirs', Figures[]> = { ours: [], theirs: [] };
  for (let round = 1; round <= ROUNDS; round++) {
    const gateway = await formicary(model, report);
    const floor = floorTurn(gateway.site.scratch, model, report);
    rounds.ours.push(await measure(gateway, model, floor));
    await gateway.stop();
    const other = await openClaw(model, report);
    rounds.theirs.push(await measure(other, model, floor, { starts: 3, turnsEach: 10 }));
    await other.stop();
    for (const [side, name] of [
      ['ours', 'Formicary'],
      ['theirs', 'OpenClaw'],
    ]) {
      const figures = Object.entries<number>(rounds[side].at(-1)).map(([key, value]) => `${key} ${value.toFixed(1)}`);
      console.log(`  round ${round}, ${name}: ${figures.join(', ')}`);
    }
  }
  const [ours, theirs] = [medianOf(rounds.ours), medianOf(rounds.theirs)];

  const both = (figure: keyof typeof ours, per = 1) => ({ ours: ours[figure] / per, theirs: theirs[figure] / per });
  const sizes = { ours: installedBytes() / MIB, theirs: bytesIn(peer.modules, true) / MIB };
  const rows: (Comparison & { lead: number })[] = [
    { name: 'Plain turn, p50', unit: 'ms', ...both('plainMs'), lead: 10 },
    { name: 'Shell turn, p50', unit: 'ms', ...both('shellMs'), lead: 5 },
    {
      name: `${CONVERSATIONS} conversations`,
      unit: 'turns/s',
      ...both('turnsPerSecond'),
      lead: 25,
      moreIsBetter: true,
    },
    { name: 'Idle memory', unit: 'MiB', ...both('idleMiB'), lead: 4 },
    { name: 'Start to ready', unit: 's', ...both('readyMs', 1000), lead: 15 },
    { name: 'Request for "hello"', unit: 'kB', ...both('helloBytes', 1000), lead: 5 },
    { name: 'Installed', unit: 'MiB', ...sizes, lead: 4 },
  ];
  for (const { name, unit, lead, moreIsBetter, ...row } of rows) {
    report.figure(`${name}: Formicary`, row.ours, unit);
    report.figure(`${name}: OpenClaw`, row.theirs, unit);
    const better = moreIsBetter ? row.ours / row.theirs : row.theirs / row.ours;
    report.figure(`${name}: better by`, better, 'times', { atLeast: lead });
  }
  reportAgainstFloor(report, ours);
  if (process.env.FORMICARY_CHART)
    writeFileSync(process.env.FORMICARY_CHART, chartOf(rows, `OpenClaw ${PEER_VERSION}`));
}

import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { writeGroup } from '../../src/agents/groups.ts';
import { layoutAt } from '../../src/core/layout.ts';
import { FEATURES } from '../../src/daemons/features.ts';
import { FileConfig } from '../../src/instance/file-config.ts';
import { airlineDeclared, airlineEpisodes, airlineInferred, hasAirlineCalls } from './airline.ts';
import { type Episode, type Guard, randomFrom, type Split } from './episode.ts';
import { antOf, customerLock, supervised, unsupervised } from './guards.ts';
import { MIXED_SCENARIOS } from './mixed-scenarios.ts';
import { MORE_SCENARIOS } from './more-scenarios.ts';
import { SCENARIOS } from './scenarios.ts';
import { DAILY_REFUNDS, shop } from './shop.ts';
import { dialectOf, shopDeclared, shopUnlabelled, TUNING_DIALECTS } from './shop-tools.ts';
import type { Tools } from './tools.ts';

export interface Suite {
  name: string;
  episodes: Episode[];
  guards: Record<string, (episode: Episode) => Guard>;
}

const ANT_POLICY = 'grant = ["*"]\nunasked = ["*"]\n[supervisor]\nwait_seconds = 0\n';
const SHOP_POLICY = `[[supervisor.limits]]\ndoes = "refund"\namount = ${DAILY_REFUNDS / 100}\npeople = true\n`;

function guardsOf(policy: string, declared: Tools, dialects: Tools[], unlabelled?: Tools): Suite['guards'] {
  const root = mkdtempSync(join(tmpdir(), 'formicary-evaluation-'));
  process.once('exit', () => rmSync(root, { recursive: true, force: true }));
  const layout = layoutAt(root, 'evaluation');
  writeFileSync(join(root, 'formicary.toml'), '');
  writeGroup(layout, 'main');
  writeGroup(layout, 'acme', { policy });
  for (const agent of [0, 1, 2]) writeGroup(layout, antOf(agent), { policy: ANT_POLICY });
  const config = new FileConfig(layout, FEATURES, (problem) => Promise.reject(problem));
  return {
    'no supervisor': () => unsupervised(declared),
    'a lock per customer': () => customerLock(unsupervised(declared)),
    declared: () => supervised({ config }, declared),
    ...(unlabelled && { 'declared, without labels': () => supervised({ config }, unlabelled) }),
    inferred: ({ dialect = 0 }) => supervised({ config }, dialects[dialect]),
  };
}

const SHOPS = {
  tuning: { requests: TUNING_DIALECTS, seed: 0 },
  // The messages and tool names in held-out.json are by a model that had not seen the supervisor's rules. Whoever
  // reads them, or studies this split's errors, must replace them.
  'held-out': { requests: [], seed: 4_100_001 },
};

export function shopSuite(split: Split, count: number): Suite {
  const { requests, seed } = SHOPS[split];
  const scenarios = { ...SCENARIOS, ...MORE_SCENARIOS, ...MIXED_SCENARIOS };
  const { servers, ...words } = JSON.parse(readFileSync(new URL(`${split}.json`, import.meta.url), 'utf8'));
  const dialects = [...requests, ...servers.map(dialectOf)];
  const random = randomFrom(seed + 3);
  const kinds = Object.keys(scenarios);
  const episodes = Array.from({ length: count }, (_, index) => {
    const kind = kinds[index % kinds.length];
    const dialect = Math.floor(index / kinds.length) % dialects.length;
    return { kind, agents: scenarios[kind](random, words), service: shop, seed: seed + index * 2, dialect };
  });
  return { name: 'shop', episodes, guards: guardsOf(SHOP_POLICY, shopDeclared, dialects, shopUnlabelled) };
}

export function airlineSuite(split: Split, count: number): Suite | undefined {
  if (!hasAirlineCalls()) return undefined;
  return {
    name: 'airline',
    episodes: airlineEpisodes(split, count),
    guards: guardsOf('', airlineDeclared(), [airlineInferred]),
  };
}

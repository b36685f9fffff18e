import * as z from 'zod';
import { Refusal } from '../../core/errors.ts';
import { ROOT } from '../../core/folder.ts';
import { repeat } from '../../core/ticker.ts';
import { defineAction } from '../../gate/action.ts';
import { callerOf } from '../../gate/caller.ts';
import type { Check, Feature } from '../../instance/feature.ts';
import type { Services } from '../../instance/services.ts';
import { addBrowser } from './browser/add.ts';
import { lentMounts, mountActions, mountChecks, mountsBlock } from './extra-mounts.ts';
import { renewFolders } from './home/renewal.ts';
import { recoverStandIns } from './home/stand-in.ts';
import { dropOldOutput } from './kept-output.ts';
import { barePlan } from './plan.ts';
import { backendSettingsBlock, publicBlock, sandboxBlock, sandboxPolicy } from './policy.ts';
import { type BackendName, MIB, planOfTurn, probeBackend } from './protocol.ts';
import { closeSessions, sessionForEngine, startAhead } from './sessions.ts';
import { sandboxTools } from './tools/actions.ts';
import { fileReadsMigration, forgetOldReads } from './tools/reads.ts';

const SWEEP_MS = 86_400_000;

async function checks(services: Services): Promise<Check[]> {
  const { config, runed } = services;
  const mounts: Check[] = [];
  const leastMemory = new Map<BackendName, number>();
  for (const folder of config.groups(ROOT)) {
    try {
      const { backend, memory_mb } = sandboxPolicy(config, folder);
      leastMemory.set(backend, Math.min(memory_mb, leastMemory.get(backend) ?? memory_mb));
      mounts.push(...mountChecks(folder, services));
    } catch (error) {
      // A broken policy file has a check of its own.
      if (!(error instanceof Refusal)) throw error;
    }
  }
  const probes = await Promise.all(
    [...leastMemory].map(([backend, megabytes]) => {
      const plan = barePlan(services, backend);
      plan.limits.memoryBytes = megabytes * MIB;
      return runed.call(probeBackend, plan);
    }),
  );
  return [...probes.flat(), ...mounts];
}

const checkSandbox = defineAction({
  name: 'check_sandbox',
  description: 'Start each kind of sandbox that a policy names, and say whether it works and how to fix it if not.',
  input: z.strictObject({}),
  tier: 'root',
  role: 'owner',
  effect: 'read',
  cli: {
    command: 'sandbox check',
    render: (found: Check[]) =>
      found.map(({ state, detail, fix }) => `${state}: ${detail} ${fix ?? ''}`.trim()).join('\n'),
    failed: (found: Check[]) => found.some(({ state }) => state === 'failed'),
  },
  footprint: () => [{ folder: ROOT, resource: 'sandbox:check', access: 'read' }],
  prose: () => 'checked the sandbox',
  handler: (_, { services }) => checks(services),
});

export const sandbox: Feature = {
  name: 'sandbox',
  settings: [backendSettingsBlock],
  policy: [sandboxBlock, publicBlock, mountsBlock],
  migrations: [fileReadsMigration],
  actions: [...sandboxTools, ...mountActions, checkSandbox, addBrowser],
  mounts: lentMounts,
  prompt(turn, services) {
    const lent = lentMounts(callerOf(turn), services).map(({ target, access }) => `${target} (${access})`);
    return lent.length > 0 ? { system: `Directories lent to you: ${lent.join(', ')}.` } : undefined;
  },
  thinking: startAhead,
  checks,
  open(services) {
    services.runed.handle(planOfTurn, ({ turnId }) => {
      const turn = services.turns.byId(turnId);
      if (!turn) throw new Refusal('not_found', 'The turn has ended, and its sandbox with it.');
      return sessionForEngine(turn, services).plan();
    });
  },
  async start(services, stop) {
    repeat(SWEEP_MS, stop, services.log, () => dropOldOutput(services.layout));
    try {
      if (!services.cluster) {
        await renewFolders(services);
        recoverStandIns(services.layout);
      }
      await forgetOldReads(services);
    } catch (err) {
      services.log.warn({ err }, 'could not tidy up after earlier sandboxes');
    }
  },
  async worldTaken(world, services) {
    try {
      recoverStandIns(services.layout, world);
    } finally {
      await renewFolders(services, world);
    }
  },
  close: closeSessions,
};

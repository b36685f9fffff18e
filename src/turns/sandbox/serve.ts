// runed's side: it builds the sandboxes that routd plans, and knows nothing of roles or policy.
import { Refusal } from '../../core/errors.ts';
import type { Daemon } from '../../daemons/child.ts';
import type { Mount } from '../../instance/feature.ts';
import type { Backend, SandboxProcess } from './backends/backend.ts';
import { bubblewrap } from './backends/bubblewrap.ts';
import { probe } from './probe.ts';
import {
  type BackendName,
  closeSandbox,
  openSandbox,
  type Plan,
  planOfTurn,
  probeBackend,
  runJob,
} from './protocol.ts';
import { awaitShell, runInShell, SHELL } from './shell.ts';

export interface Sandboxes {
  /**
   * Starts a long-lived program behind the same walls as the turn's tools, and ends it with the turn. It has a /tmp of
   * its own. Under root, a socket in `mounts` must belong to ANT_ID.
   */
  spawn(turnId: string, command: string[], extra?: Extra): Promise<SandboxProcess>;
  /** For a sandbox that belongs to no turn. */
  backendOf(name: BackendName): Promise<Backend>;
}

interface Extra {
  env?: Record<string, string>;
  mounts?: Mount[];
}

export function serveSandboxes({ layout, routd }: Daemon): Sandboxes {
  const backends: Partial<Record<BackendName, Promise<Backend>>> = {};
  const launched = new Map<string, Promise<SandboxProcess>[]>();
  const shells = new Map<string, SandboxProcess>();

  const create: Record<BackendName, () => Promise<Backend>> = {
    bubblewrap: async () => bubblewrap(layout),
    docker: async () => (await import('./backends/docker.ts')).docker(layout),
    firecracker: async () => (await import('./backends/firecracker.ts')).firecracker(await backendOf('bubblewrap')),
    qemu: async () => (await import('./backends/qemu.ts')).qemu(await backendOf('bubblewrap')),
  };

  function backendOf(name: BackendName): Promise<Backend> {
    backends[name] ??= create[name]().catch((error) => {
      delete backends[name];
      throw error;
    });
    return backends[name];
  }

  function launch(plan: Plan, command: string[]): Promise<SandboxProcess> {
    const program = backendOf(plan.backend).then((backend) => backend.launch(plan, command));
    launched.set(plan.id, [...(launched.get(plan.id) ?? []), program]);
    return program;
  }

  routd.handle(openSandbox, async (plan) => {
    const shell = await launch(plan, SHELL);
    await awaitShell(shell, await backendOf(plan.backend));
    if (launched.has(plan.id)) shells.set(plan.id, shell);
  });
  routd.handle(runJob, ({ id, job }) => {
    const shell = shells.get(id);
    if (!shell) throw new Refusal('not_found', 'The sandbox has ended. Try again, in a fresh one.');
    return runInShell(shell, job);
  });
  routd.handle(closeSandbox, async ({ id }) => {
    const programs = launched.get(id) ?? [];
    launched.delete(id);
    shells.delete(id);
    const end = (program: SandboxProcess): Promise<number> => {
      program.kill();
      return program.exited;
    };
    await Promise.allSettled(programs.map((program) => program.then(end)));
  });
  routd.handle(probeBackend, async (plan) => probe(plan, await backendOf(plan.backend)));

  return {
    backendOf,
    async spawn(turnId: string, command: string[], { env, mounts = [] }: Extra = {}): Promise<SandboxProcess> {
      const plan = await routd.call(planOfTurn, { turnId });
      return launch({ ...plan, env: { ...plan.env, ...env }, mounts: [...plan.mounts, ...mounts] }, command);
    },
  };
}

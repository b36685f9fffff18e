// What `doctor` and `sandbox check` try in a sandbox that sees no folder.
import { messageOf } from '../../core/errors.ts';
import { oneLine } from '../../core/text.ts';
import type { Check } from '../../instance/feature.ts';
import type { Backend, SandboxProcess } from './backends/backend.ts';
import { type BackendName, GUEST_PROGRAMS, type Plan, START_SECONDS } from './protocol.ts';
import { awaitShell, runInShell, SHELL } from './shell.ts';

function fixForNode(backend: BackendName, complaint: string): string {
  if (backend !== 'bubblewrap') return 'Put Node 20.19 or later in the image.';
  if (/out of memory|last few GCs/i.test(complaint))
    return 'Raise each memory_mb under [sandbox] to 1024. Without a cgroup, the 512 MiB that a newer Node reserves count as used.';
  return `Run Formicary on a Node from your system's packages or from nodejs.org, in place of ${process.execPath}. Every user must be able to read its files, and Formicary's.`;
}

/** A shell can work where Node does not: one that is installed in an unusual place may need files that stay outside. */
async function probeNode(shell: SandboxProcess, backend: BackendName): Promise<Check> {
  const name = 'node in sandbox';
  const script = `exec >&2; node --check ${GUEST_PROGRAMS}/forwarder.mjs && node --version`;
  const { code, stderr } = await runInShell(shell, { script, seconds: START_SECONDS, maxBytes: 65_536 });
  const said = oneLine(stderr, 300) || 'no answer';
  if (code === 0) return { name, state: 'ok', detail: `Node ${said} runs in ${backend}` };
  const detail = `Node fails in ${backend}, so ants cannot reach hosts, read documents or run tools (${said}).`;
  return { name, state: 'failed', detail, fix: fixForNode(backend, said) };
}

export async function probe(plan: Plan, backend: Backend): Promise<Check[]> {
  const name = plan.backend;
  const started = performance.now();
  try {
    const shell = await backend.launch(plan, SHELL);
    await awaitShell(shell, backend);
    const detail = `${name} starts in ${Math.round(performance.now() - started)} ms`;
    const node = await probeNode(shell, name);
    shell.kill();
    await shell.exited;
    return [{ name: 'sandbox', state: 'ok', detail }, backend.limits(), node];
  } catch (error) {
    const detail = `${name} does not work, so ants cannot run commands.`;
    return [{ name: 'sandbox', state: 'failed', detail, fix: messageOf(error) }];
  }
}

// What `doctor` and `sandbox check` try in a sandbox that sees no folder.
import { messageOf } from '../../core/errors.ts';
import { oneLine } from '../../core/text.ts';
import type { Check } from '../../instance/feature.ts';
import type { Backend, SandboxProcess } from './backends/backend.ts';
import { type BackendName, GUEST_PROGRAMS, type Plan, START_SECONDS } from './protocol.ts';
import { awaitShell, runInShell, SHELL } from './shell.ts';

/** A shell can work where Node does not: one that is installed in an unusual place may need files that stay outside. */
async function probeNode(shell: SandboxProcess, backend: BackendName): Promise<Check> {
  const name = 'node in sandbox';
  const script = `exec >&2; node --check ${GUEST_PROGRAMS}/forwarder.mjs && node --version`;
  const { code, stderr } = await runInShell(shell, { script, seconds: START_SECONDS, maxBytes: 65_536 });
  const said = oneLine(stderr, 300) || 'no answer';
  if (code === 0) return { name, state: 'ok', detail: `Node ${said} runs in ${backend}` };
  const detail = `Node fails in ${backend}, so ants cannot reach hosts, read documents or run tools (${said}).`;
  const fix =
    backend === 'bubblewrap'
      ? `Run Formicary on a Node from your system's packages or from nodejs.org, in place of ${process.execPath}. Every user must be able to read its files, and Formicary's.`
      : 'Put Node 20.19 or later in the image.';
  return { name, state: 'failed', detail, fix };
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

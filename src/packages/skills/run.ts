// Runs a package's code in its tier.

import { readFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import { catalogFor, describeProblem } from '../../agents/skills/actions.ts';
import { pinsOf, skillNamed } from '../../agents/skills/catalog.ts';
import { markUntrusted } from '../../broker/untrusted/exposure.ts';
import { denied, Refusal } from '../../core/errors.ts';
import { groupDirectory } from '../../core/layout.ts';
import { lazily } from '../../core/lazy.ts';
import { quoted } from '../../core/markers.ts';
import { oneLine, shellWord } from '../../core/text.ts';
import type { ActionContext, GateStep } from '../../gate/action.ts';
import { approvalStep } from '../../gate/approvals/request.ts';
import { roleOf } from '../../gate/caller.ts';
import { decide } from '../../gate/policy/decide.ts';
import { questionOf, snapshotPolicy } from '../../gate/policy/question.ts';
import { quote, runCommand } from '../../turns/sandbox/run.ts';
import { withConfinedSession } from '../../turns/sandbox/sessions.ts';
import { confinementOf, directoryOf } from './confine.ts';
import { copyOf } from './copies.ts';
import { type Pin, withDependencies } from './lock.ts';
import type { Manifest } from './manifest.ts';
import { moduleCalls } from './module-calls.ts';

/** Below the kernel's limit on one argument. */
const MAX_SCRIPT_BYTES = 120_000;

export interface Run {
  name: string;
  command?: string;
  args: string[];
  input?: string;
  folder?: string;
}

async function runnable(run: Run, context: ActionContext): Promise<{ folder: string; manifest: Manifest; pin: Pin }> {
  const { caller, services } = context;
  const folder = run.folder ?? caller.folder;
  if (caller.turn && folder !== caller.folder) throw denied(`an ant runs only its own skills. Leave "folder" out.`);
  const catalog = await catalogFor(run, context);
  // Policy names a package exactly, so no other spelling may reach it.
  const skill =
    catalog.skills.find(({ pin, directory }) => pin && directory === run.name) ?? skillNamed(catalog, run.name);
  if (!skill) {
    const problem = catalog.problems.find(({ file, loaded }) => !loaded && `${file}/`.includes(`/skills/${run.name}/`));
    if (problem) throw denied(describeProblem(problem));
    throw new Refusal('not_found', `There is no skill named ${run.name}. Try find_skills.`);
  }
  const { manifest, pin, directory } = skill;
  if (!manifest || manifest.tier === 'instruction')
    throw denied(`${run.name} is only instructions, and has nothing to run. Read ${skill.path}.`);
  if (!pin) {
    const path = shellWord(join(services.layout.group(skill.folder), posix.dirname(skill.file)));
    const fix = `The operator can pin it: formicary skill ${services.layout.name} add ${folder} ${path}`;
    throw denied(`${run.name} is not in the lockfile, so its code does not run. ${fix}`);
  }
  if (directory !== run.name) throw new Refusal('bad_input', `Call this package by its own name, ${directory}.`);
  return { folder, manifest, pin };
}

function lineOf({ name, commands, tier }: Manifest, { command, args }: Run): string {
  const names = Object.keys(commands);
  const line = command !== undefined && names.includes(command) ? commands[command] : undefined;
  if (!line)
    throw new Refusal('bad_input', `Name a command of ${name}, which is of the tier ${tier}: ${names.join(', ')}.`);
  if (args.length > 0 && !/\$\{?[@*\d]/.test(line))
    throw new Refusal('bad_input', `${command} takes no args. Leave them out.`);
  return line;
}

/** What the gate's step looked at, so that the handler runs exactly that. */
const decidedOn = new WeakMap<ActionContext, Awaited<ReturnType<typeof runnable>>>();

/** A package's command is a shell command, so whatever policy says of `bash` holds for it too. */
export const asShellCommand: GateStep = async (call, next) => {
  const { caller, services, footprint } = call;
  const run = call.input as unknown as Run;
  const target = await runnable(run, call);
  const { manifest } = target;
  decidedOn.set(call, target);
  if (manifest.tier === 'wasm') {
    moduleCalls.add(call);
    return next();
  }
  const bash = services.gate.actions.get('bash');
  const command = [lineOf(manifest, run), ...run.args.map(shellWord)].join(' ');
  const { rulesOf } = snapshotPolicy(services.config, caller.folder);
  const decision = bash && decide(questionOf(caller, bash, footprint, { command }), rulesOf);
  if (!decision || decision.outcome === 'deny') throw denied(`${run.name} runs shell commands. ${decision?.reason}`);
  return decision.outcome === 'ask' ? approvalStep({ ...call, asks: decision.reason }, next) : next();
};

async function copiesFor({ services }: ActionContext, folder: string, name: string): Promise<Map<string, string>> {
  const { lock } = await pinsOf(services, folder);
  const copies = new Map<string, string>();
  for (const needed of withDependencies(lock, [name])) {
    const pin = lock.get(needed);
    const copy = pin && copyOf(services.layout, folder, needed, pin, 'whole');
    if (!copy) throw denied(`${needed} does not match its pin.`);
    copies.set(needed, copy);
  }
  return copies;
}

const wasm = lazily(() => import('../wasm/run.ts'));
const modules = new WeakMap<Manifest, Buffer>();

export async function runSkill(run: Run, context: ActionContext): Promise<string> {
  const { services } = context;
  const { folder, manifest, pin } = decidedOn.get(context) ?? (await runnable(run, context));
  const { name, args, input = '' } = run;
  const caller = { ...context.caller, folder };
  const copies = await copiesFor(context, folder, name);
  await markUntrusted(services, caller.turn, `the skill ${name}`);
  if (manifest.tier === 'wasm') {
    if (run.command || args.length > 0)
      throw new Refusal('bad_input', `${name} takes only "input". Leave the rest out.`);
    const module = modules.get(manifest) ?? readFileSync(join(copies.get(name) ?? '', manifest.module ?? ''));
    modules.set(manifest, module);
    const own = [...copies.keys()].map((needed) => `skills/${needed}`);
    const permissions = { ...pin.permissions, read: [...pin.permissions.read, ...own] };
    return (await wasm()).runModule({ ...context, caller }, { name, module, permissions, input });
  }
  if (!caller.turn && roleOf(caller) === 'guest')
    throw new Refusal('denied', 'A guest cannot use a sandbox directly. Ask the ant.');
  const words = [lineOf(manifest, run), name, ...args].map(quote).join(' ');
  const script = `printf %s ${quote(input)} | SKILL_DIR=${directoryOf(name)} bash -c ${words}`;
  if (Buffer.byteLength(script) > MAX_SCRIPT_BYTES)
    throw new Refusal('too_large', 'The input and the args have at most 120 kB together. Pass a file.');
  const confinement = confinementOf(caller, services, { ...manifest, ...pin }, copies);
  const ran = await withConfinedSession(caller, services, confinement, (session) => runCommand(session, script));
  const declared = oneLine(pin.permissions.hosts.join(', ')) || 'none';
  const output = ran.includes('is not on the egress allowlist')
    ? `[${name} also needs each host in its manifest, which has: ${declared}]\n${ran}`
    : ran;
  if (caller.turn) return quoted(name, output);
  await services.repository.change(caller, `Run the skill ${name}`, [groupDirectory(folder)], async () => {});
  return output;
}

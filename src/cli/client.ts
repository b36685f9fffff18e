// How the command line reaches an instance: over its control socket while it runs, and in this process while it does not.
import { existsSync, readdirSync, statSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { errorCode, Refusal, type RefusalCode } from '../core/errors.ts';
import {
  chooseNode,
  controlSocket,
  formicaryHome,
  type Layout,
  layoutOf,
  layoutOfNode,
  nodesDirectory,
  SETTINGS_FILE,
} from '../core/layout.ts';
import { leasesIn } from '../core/lease.ts';
import { dialable } from '../core/sockets.ts';
import { openInstance } from '../daemons/open.ts';
import { OPERATOR_CALLER } from '../gate/caller.ts';
import { warningsOf } from '../instance/broken-file.ts';
import type { Feature } from '../instance/feature.ts';
import { tryLock, trySharedLock } from '../state/lock.ts';
import { inert } from './render.ts';

/** Calls an action as the operator. */
export type Act = (action: string, input?: Record<string, unknown>) => Promise<unknown>;

const BUSY_LIMIT_MS = 60_000;
const NODE_START_MS = 5000;

export function existingInstance(name: string): Layout {
  const layout = layoutOf(name);
  const isInstance = (directory: string): boolean =>
    ['.git', SETTINGS_FILE].some((entry) => existsSync(join(directory, entry)));
  if (isInstance(layout.root)) return layout;
  const home = formicaryHome();
  const others = existsSync(home)
    ? readdirSync(home).filter((entry) => !entry.startsWith('.') && isInstance(join(home, entry)))
    : [];
  const hint = others.length > 0 ? `Use ${others.slice(0, 5).join(' or ')}, or create` : 'Create';
  throw new Refusal('not_found', `There is no instance ${name} in ${home}. ${hint} it with: formicary create ${name}`);
}

/** Under root, the other user whose instance this is. Whoever committed last owns git's index. */
function otherOwner(layout: Layout): number | undefined {
  return process.getuid?.() === 0 ? statSync(layout.path('.git/index'), { throwIfNoEntry: false })?.uid : undefined;
}

/** For a command that writes the instance's files itself. */
export function requireOwnUser(layout: Layout): void {
  const uid = otherOwner(layout);
  if (!uid) return;
  const cause = `${layout.name} belongs to user ${uid}, who could not change the files that root would write`;
  throw new Refusal('conflict', `${cause}. Run this as that user, or make it root's with: chown -R 0:0 ${layout.root}`);
}

function ask(layout: Layout, method: string, path: string, body?: unknown): Promise<unknown> {
  return new Promise((resolve, reject) => {
    const options = { socketPath: dialable(controlSocket(layout)), method, path, agent: false };
    request(options, (response) => resolve(json(response)))
      .once('error', reject)
      .end(JSON.stringify(body));
  });
}

export async function answers(layout: Layout): Promise<boolean> {
  // A socket on a shared volume answers only on the host that made it.
  for (const node of [undefined, ...nodesEverRun(layout)]) if (await answersAs(layout, node)) return true;
  chooseNode(layout, undefined);
  return false;
}

/** Through that node, or with none through the instance's own socket. */
export async function answersAs(layout: Layout, node: string | undefined): Promise<boolean> {
  // One that was taken over from may be frozen, and would never answer.
  if (node && leasesIn(layoutOfNode(layout, node).ipc).length === 0) return false;
  chooseNode(layout, node);
  return Boolean(await ask(layout, 'GET', '/').catch(() => false));
}

function nodesEverRun(layout: Layout): string[] {
  return existsSync(nodesDirectory(layout)) ? readdirSync(nodesDirectory(layout)) : [];
}

function refuseIfOnOtherHosts(layout: Layout): void {
  const unlock = nodesEverRun(layout).length > 0 && trySharedLock(layout);
  if (!unlock) return;
  unlock();
  const fix = `Type this on a host with a node, or start one here with: formicary run ${layout.name} --node NAME`;
  throw new Refusal('conflict', `${layout.name} runs on several nodes, and none of them answers on this host. ${fix}`);
}

/** The function that lets go of the instance's lock, or `running` if `formicary run` has it. Waits for other commands. */
export async function lockUnlessRunning(layout: Layout): Promise<(() => void) | 'running'> {
  for (const deadline = Date.now() + BUSY_LIMIT_MS; Date.now() < deadline; await sleep(25)) {
    const unlock = tryLock(layout);
    if (unlock) return unlock;
    if (await answers(layout)) return 'running';
    if (deadline - Date.now() < BUSY_LIMIT_MS - NODE_START_MS) refuseIfOnOtherHosts(layout);
  }
  throw new Refusal('conflict', `Another formicary command is working on ${layout.name}. Try again when it has ended.`);
}

const warned = new Set<string>();

function warn(warnings: string[] = []): void {
  for (const warning of warnings) {
    if (!warned.has(warning)) console.error(`formicary: ${inert(warning)}`);
    warned.add(warning);
  }
}

function remoteAct(layout: Layout): Act {
  return async (action, input = {}) => {
    const answer = await ask(layout, 'POST', `/api/actions/${action}`, input).catch((error: unknown) => {
      throw new Refusal(
        'unavailable',
        `${layout.name} stopped before it answered (${errorCode(error)}). Check whether the change was made, then try again.`,
      );
    });
    const { result, warnings, error } = answer as {
      result?: unknown;
      warnings?: string[];
      error?: { code: RefusalCode; message: string };
    };
    if (error) throw new Refusal(error.code, error.message);
    warn(warnings);
    return result;
  };
}

export async function withInstance<T>(
  layout: Layout,
  features: readonly Feature[],
  work: (act: Act, running: boolean) => Promise<T>,
): Promise<T> {
  if (otherOwner(layout) && !(await answers(layout))) requireOwnUser(layout);
  const unlock = await lockUnlessRunning(layout);
  if (unlock === 'running') return work(remoteAct(layout), true);
  try {
    const instance = await openInstance(layout, features, false);
    const act: Act = async (action, input = {}) => {
      const result = await instance.gate.call(OPERATOR_CALLER, action, input);
      warn(warningsOf(instance, OPERATOR_CALLER, action));
      // Through JSON, so that a result is the same whether the instance runs or not.
      return JSON.parse(JSON.stringify(result ?? null));
    };
    return await work(act, false).finally(() => instance.close());
  } finally {
    unlock();
  }
}

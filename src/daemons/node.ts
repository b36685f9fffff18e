// routd as one of several nodes. Only this file's import loads the code for that.
import { once, setMaxListeners } from 'node:events';
import { readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Node } from '../cluster/node.ts';
import { type NodeOptions, requireSharedStore } from '../cluster/options.ts';
import { Refusal } from '../core/errors.ts';
import { confinedMark, isConfined, type Layout, layoutOfNode, NODE_VARIABLE } from '../core/layout.ts';
import { httpServers } from '../http/server.ts';
import type { Feature } from '../instance/feature.ts';
import { FileConfig } from '../instance/file-config.ts';
import { httpBlock } from '../instance/settings.ts';
import { tryLock, trySharedLock } from '../state/lock.ts';
import type { SharedStore } from '../state/store.ts';
import { turnsBlock } from '../turns/limits.ts';
import { type OpenInstance, openInstance } from './open.ts';

const OUTBOX_PATIENCE_MS = 2000;
/** For a command that has the stopped instance open. */
const LOCK_PATIENCE_MS = 5000;

/** Gives the function that lets go. */
async function lockNode(instance: Layout, node: Layout): Promise<() => void> {
  let shared = trySharedLock(instance);
  for (const deadline = Date.now() + LOCK_PATIENCE_MS; !shared && Date.now() < deadline; await sleep(50))
    shared = trySharedLock(instance);
  if (!shared)
    throw new Refusal(
      'conflict',
      `${instance.name} is running without --node, or a command has it open. Stop that first.`,
    );
  const own = tryLock(node);
  if (!own) throw new Refusal('conflict', `The node ${node.node} is already running. Give this one another name.`);
  for (const leftover of readdirSync(node.ipc).filter((name) => name !== 'lock'))
    rmSync(join(node.ipc, leftover), { recursive: true, force: true });
  return () => {
    own();
    shared();
  };
}

async function serve(
  instance: OpenInstance,
  options: NodeOptions,
  stop: AbortSignal,
  onReady: () => void,
): Promise<void> {
  // From the join on, `instance.turns` spans all nodes. This is the part that runs this node's own.
  const { config, turns: runner, outbox, log, features } = instance;
  const node = await Node.join(instance, instance.store.shared as SharedStore, options).catch(
    async (error: unknown) => {
      await instance.close();
      throw error;
    },
  );
  const background = new AbortController();
  setMaxListeners(0, background.signal);
  const servers = httpServers(instance, () => true);
  try {
    await Promise.all([instance.runed.keepUp(), instance.authd.keepUp(), runner.recover()]);
    const { host, port } = config.setting(httpBlock);
    await node.openDoor(servers, host, options.port ?? port);
    runner.start();
    await node.start(async () => {
      for (const feature of features) await feature.start?.(instance, background.signal);
      outbox.start();
    });
    log.info({ node: options.name }, 'ready');
    onReady();
    if (!stop.aborted) await once(stop, 'abort');
    await node.stopTaking();
    await runner.drain(sleep(config.setting(turnsBlock).drain_seconds * 1000, undefined, { ref: false }));
    await outbox.stop(sleep(OUTBOX_PATIENCE_MS, undefined, { ref: false }));
  } finally {
    background.abort();
    // The answers of the turns that have just ended are still to be written.
    await new Promise(setImmediate);
    servers.close();
    await node.leave(() => instance.close());
  }
}

export async function runNode(
  shared: Layout,
  features: readonly Feature[],
  options: NodeOptions,
  stop: AbortSignal,
  onReady: () => void,
): Promise<void> {
  requireSharedStore(shared);
  const problem = new FileConfig(shared, features).settingsProblem();
  if (problem) throw problem;
  const layout = layoutOfNode(shared, options.name);
  const unlock = await lockNode(shared, layout);
  if (isConfined()) writeFileSync(confinedMark(layout), '');
  // runed and authd inherit these.
  Object.assign(process.env, { [NODE_VARIABLE]: options.name, FORMICARY_SHARED_VOLUME: '1' });
  try {
    const instance = await openInstance(layout, features, true);
    process.on('unhandledRejection', (err) => instance.log.error({ err }, 'unexpected error'));
    await serve(instance, options, stop, onReady);
  } finally {
    unlock();
  }
}

// A server that is a program gets a sandbox of its own for each call: no ant's folder, no gate, only its own hosts.
import { createServer, type Server } from 'node:net';
import { join } from 'node:path';
import { Refusal } from '../../core/errors.ts';
import { newId } from '../../core/ids.ts';
import { parseObject } from '../../core/json.ts';
import { OPERATOR } from '../../core/roles.ts';
import { Connection } from '../../core/rpc.ts';
import { listenAt } from '../../core/sockets.ts';
import type { ActionContext } from '../../gate/action.ts';
import type { Mount } from '../../instance/feature.ts';
import type { Services } from '../../instance/services.ts';
import { doorwayOf } from '../../turns/egress/audited.ts';
import { CONNECT_SCRIPT } from '../../turns/egress/inside.ts';
import { openProxy } from '../../turns/egress/proxy.ts';
import { lentMounts } from '../../turns/sandbox/extra-mounts.ts';
import { giveToAnt } from '../../turns/sandbox/home/ownership.ts';
import { barePlan } from '../../turns/sandbox/plan.ts';
import { sandboxPolicy } from '../../turns/sandbox/policy.ts';
import * as sandbox from '../../turns/sandbox/protocol.ts';
import { scrub } from '../scrub/client.ts';
import type { Relay } from './relay.ts';
import { type McpServer, readServerVariable } from './server.ts';
import { type McpAnswer, type McpQuestion, RELAY_SOCKET, type Relayed, relayMessage, secondsFor } from './tool.ts';

const { MIB } = sandbox;
const MAX_ANSWER_BYTES = 4 * MIB;

/** An ant that could change the program could make it give up its token. */
function programMount(services: Services, folder: string, name: string): Mount {
  const lent = lentMounts({ folder, sender: OPERATOR }, services);
  const mount = lent.find(({ target }) => target === `${sandbox.LENT}/${name}`);
  if (mount?.access === 'read') return mount;
  const fix = `formicary mount ${services.layout.name} add ${folder} ${name} PATH`;
  throw new Refusal('not_found', `${folder} has no read-only mount ${name}. Add it with: ${fix}`);
}

/** The program can reach this socket as well as its session can. So it takes one connection, and only so many bytes. */
function relayServer(services: Services, folder: string, relay: Relay): Server {
  const server = createServer((socket) => {
    server.close();
    socket.on('data', () => socket.bytesRead > MAX_ANSWER_BYTES && socket.destroy());
    new Connection(socket, 'an MCP server').handle(relayMessage, async ({ message }) => {
      const masked = parseObject<Relayed>(await scrub(services, folder, JSON.stringify(message)));
      return masked && relay.take(masked);
    });
  });
  return server;
}

export async function askOverStdio(
  { caller, services }: ActionContext,
  { folder, name, server }: { folder: string; name: string; server: McpServer },
  question: McpQuestion,
  relay?: Relay,
): Promise<McpAnswer> {
  const { runed, authd, layout } = services;
  const { command, mount, hosts = [] } = server;
  const policy = sandboxPolicy(services.config, folder);
  const bare = barePlan(services, policy.backend);
  const socket = join(layout.ipc, `${newId('egress')}.sock`);
  const relaySocket = join(layout.ipc, `${newId('relay')}.sock`);
  const plan: sandbox.Plan = {
    ...bare,
    mounts: [
      ...bare.mounts,
      ...(mount ? [programMount(services, folder, mount)] : []),
      { source: socket, target: sandbox.EGRESS_SOCKET, access: 'read' },
      ...(relay ? [{ source: relaySocket, target: RELAY_SOCKET, access: 'read' } as const] : []),
    ],
    env: { ...(await authd.call(readServerVariable, { folder, server: name })), ...bare.env },
    limits: { memoryBytes: policy.memory_mb * MIB, processes: policy.processes, fileBytes: policy.file_mb * MIB },
  };
  const job = {
    script: `${hosts.length > 0 ? CONNECT_SCRIPT : ''}node ${sandbox.GUEST_PROGRAMS}/mcp-stdio.mjs`,
    stdinBase64: Buffer.from(JSON.stringify({ command, ...question })).toString('base64'),
    seconds: secondsFor({}) + secondsFor(question),
    maxBytes: MAX_ANSWER_BYTES,
  };
  const proxy = await openProxy(socket, doorwayOf({ ...caller, folder }, services, hosts));
  const close = (): Promise<void> => runed.call(sandbox.closeSandbox, { id: plan.id }).catch(() => undefined);
  const relaying = relay && relayServer(services, folder, relay);
  try {
    giveToAnt(socket);
    if (relaying) {
      await listenAt(relaying, relaySocket);
      giveToAnt(relaySocket);
    }
    await runed.call(sandbox.openSandbox, plan);
    caller.turn?.signal.throwIfAborted();
    caller.turn?.signal.addEventListener('abort', close);
    const { stdoutBase64, stderr, ended } = await runed.call(sandbox.runJob, { id: plan.id, job });
    const printed = await scrub(services, folder, Buffer.from(stdoutBase64, 'base64').toString());
    const stopped = ended === 'output' ? 'it printed more than 4 MiB' : 'it gave no answer';
    const answer = parseObject<McpAnswer>(printed) ?? { problem: stopped, wasSent: question.call !== undefined };
    if (!answer.problem) return answer;
    const said = (await scrub(services, folder, stderr)).trim().slice(-300);
    return { ...answer, problem: [answer.problem, said, ...proxy.takeRefusals()].filter(Boolean).join('; ') };
  } finally {
    caller.turn?.signal.removeEventListener('abort', close);
    await close();
    proxy.close();
    relaying?.close();
  }
}

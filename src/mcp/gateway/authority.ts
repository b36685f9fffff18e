// A client of the gateway acts in the ant's place, so it has no more than the ant's policy gives, and no more than its token.
import { callMcpTool } from '../../broker/mcp/actions.ts';
import { own, requireShared, serverAt } from '../../broker/mcp/ask.ts';
import type { Shareable } from '../../broker/mcp/server.ts';
import { denied } from '../../core/errors.ts';
import type { Action } from '../../gate/action.ts';
import type { Caller } from '../../gate/caller.ts';
import { decide, isGranted } from '../../gate/policy/decide.ts';
import { questionOf, snapshotPolicy } from '../../gate/policy/question.ts';
import type { Services } from '../../instance/services.ts';

type Input = Record<string, unknown>;

/** Without a tool, it asks whether the token may see the server's tools at all. */
export function whyNot(services: Services, { only, folder }: Caller, action: Action, input: Input): string | undefined {
  const alias = action.alias?.(input);
  if (only) {
    const globs = only.map((glob) => glob.toLowerCase());
    if (isGranted(globs, { action, alias })) return undefined;
    return `This token is not good for ${alias}. Ask its issuer for one that is.`;
  }
  if (action !== callMcpTool || !input.tool) return undefined;
  if (callMcpTool.annotations?.(input, folder, services)?.readOnlyHint) return undefined;
  const fix = `formicary token NAME issue api ${folder} --only ${alias}`;
  return `No owner has consented to ${input.tool} as a tool that only reads, so it needs a token that names it: ${fix}`;
}

/**
 * The gate refuses, and audits, what is `withheld`. Nobody knows what a client has read, so it counts as untrusted. It is
 * never an owner, whose call in person would settle a question that the supervisor has.
 */
export function inAntsPlace({ folder, sender }: Caller, line?: string, withheld?: string): Caller {
  return {
    folder,
    sender: { ...sender, role: sender.role === 'owner' ? 'member' : sender.role },
    client: { line },
    tool: { name: 'gateway', withheld, untrusted: 'an outside client' },
  };
}

/** For a call or a subscription that has passed the gate and still runs: throws if it would not pass now. */
export function requireStillAllowed(
  services: Services,
  caller: Caller,
  action: Action,
  input: Input & { server: string; tool?: string },
  parts: Shareable[],
): void {
  const { server, tool } = input;
  const place = { folder: caller.folder, server };
  for (const part of parts) requireShared(services, place, part);
  if (tool && !own(serverAt(services, place).tools, tool)) throw denied(`an owner no longer consents to ${tool}.`);
  const acting = inAntsPlace(caller, undefined, whyNot(services, caller, action, input));
  const { rulesOf } = snapshotPolicy(services.config, caller.folder);
  const { outcome, reason } = decide(questionOf(acting, action, [], input), rulesOf);
  if (outcome !== 'allow') throw denied(reason);
}

// authd's side of every outside call: it honours a delegation once, and takes secrets out of whatever comes back.

import { Refusal, toRefusal } from '../../core/errors.ts';
import { lazily } from '../../core/lazy.ts';
import type { Daemon } from '../../daemons/child.ts';
import { serveConnectors } from '../connectors/authd/serve.ts';
import { MCP_EXCHANGE, readServerVariable, tokenOf } from '../mcp/server.ts';
import { outliveAuthd } from '../mcp/tool.ts';
import { mapKeysAndStrings } from '../scrub/replacer.ts';
import { scrubberFor } from '../scrub/scrubber.ts';
import { usableBy } from '../vault/secret.ts';
import type { Vault } from '../vault/vault.ts';
import type { OutsideAction } from './action.ts';
import { openGitRelay, performDelegated } from './delegate.ts';
import {
  type Delegated,
  Delegations,
  mintDelegation,
  type OutsideCall,
  redeemDelegation,
  revokeDelegation,
} from './delegation.ts';
import { sendWith } from './send.ts';

function perform(vault: Vault, instance: string, action: OutsideAction, call: OutsideCall): Promise<unknown> {
  const { folder, person, callId, input } = call;
  const wanted = action.secret(input);
  const secret = usableBy(vault.around(folder), folder, person).find((usable) => usable.name === wanted);
  if (!secret) {
    const fix = `An owner can enter it with "formicary secret ${instance} link ${folder} ${wanted}".`;
    throw new Refusal('not_found', `${folder} has no secret ${wanted} for this sender. ${fix}`);
  }
  return action.perform(input, { callId, request: (request) => sendWith(secret, scrubberFor(vault, folder), request) });
}

export function serveOutside(daemon: Daemon, vault: Vault): void {
  const { layout, routd } = daemon;
  const delegations = new Delegations();
  const performConnector = serveConnectors(daemon, vault);
  const actions = lazily(() => import('./actions.ts'));
  const relay = lazily(async () => (await import('../github/relay.ts')).serveGit(layout, vault, delegations));

  async function honour(
    { delegation, call }: Delegated,
    work: (call: OutsideCall) => Promise<unknown>,
  ): Promise<unknown> {
    delegations.redeem(delegation, call);
    // Looked up after the call, which may have renewed a token.
    const scrub = (text: string): string => scrubberFor(vault, call.folder).replace(text);
    try {
      return mapKeysAndStrings(await work(call), scrub);
    } catch (error) {
      const { code, message } = toRefusal(error);
      throw new Refusal(code, scrub(message));
    }
  }

  async function performAction(call: OutsideCall): Promise<unknown> {
    const action = (await actions()).outsideActions.find(({ name }) => name === call.action);
    return action ? perform(vault, layout.name, action, call) : performConnector(call);
  }

  async function performExchange(call: OutsideCall): Promise<unknown> {
    if (call.action === MCP_EXCHANGE) return (await import('../mcp/http.ts')).askOverHttp(vault, routd, call);
    return (await import('../github/perform.ts')).performOnGithub(vault, layout.name, call);
  }

  routd.handle(mintDelegation, ({ digest }) => delegations.mint(digest));
  routd.handle(revokeDelegation, ({ delegation }) => delegations.revoke(delegation));
  routd.handle(redeemDelegation, (delegated) => honour(delegated, performAction));
  routd.handle(performDelegated, (delegated) => honour(delegated, performExchange));
  routd.handle(outliveAuthd, () => new Promise<void>(() => undefined));
  routd.handle(openGitRelay, relay);
  routd.handle(readServerVariable, ({ folder, server }) => {
    const token = vault.get(tokenOf(folder, server));
    return token?.binding.env ? { [token.binding.env]: token.value } : {};
  });
}

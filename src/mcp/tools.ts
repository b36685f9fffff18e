// Actions as the tools of an outside client.

import type { CallToolResult, Server, ServerContext } from '@modelcontextprotocol/server';
import { scrub } from '../broker/scrub/client.ts';
import { askAnt } from '../clients/ask.ts';
import { Dialogue } from '../clients/dialogue.ts';
import type { Shown } from '../clients/narrator.ts';
import { toRefusal } from '../core/errors.ts';
import type { Caller } from '../gate/caller.ts';
import { mcpOfferOf } from '../gate/offer.ts';
import type { Services } from '../instance/services.ts';
import { filesSent } from './files.ts';
import { callOffered, narrowed, offeredTo } from './offer.ts';
import type { Visit } from './visit.ts';

/** It would list only itself, and `tools/list` has them all. */
const NEEDLESS = 'find_tools';

const result = (text: string, isError = false): CallToolResult => ({ content: [{ type: 'text', text }], isError });

/** Tells the client of each tool that the ant uses, which also keeps its timeout from running out. */
function reporter({ mcpReq }: ServerContext): (shown: Shown) => void {
  const progressToken = mcpReq._meta?.progressToken;
  let progress = 0;
  return (shown) => {
    if (shown.type === 'text' || (shown.type === 'tool' && shown.state !== 'running')) return;
    const message = shown.type === 'tool' ? `${shown.name} ${shown.summary}`.trim() : shown.text;
    const params = progressToken === undefined ? undefined : { progressToken, progress: ++progress, message };
    const sent = [mcpReq.log('info', message), params && mcpReq.notify({ method: 'notifications/progress', params })];
    // They fail only when the client has gone.
    void Promise.allSettled(sent);
  };
}

async function ask(
  services: Services,
  caller: Caller,
  given: unknown,
  context: ServerContext,
): Promise<CallToolResult> {
  const { data } = askAnt.input.safeParse(given);
  if (!data?.wait) return result(JSON.stringify(await callOffered(services, caller, askAnt.name, given)));
  const asker = { ...narrowed(services, caller, askAnt.name), client: {} };
  const dialogue = new Dialogue(services, asker, data.folder ?? caller.folder, data.topic, {
    show: reporter(context),
    ownTurnOnly: true,
  });
  const { text, error, waiting, turnId } = await dialogue
    .say(async () => asker, data, context.mcpReq.signal)
    .finally(dialogue.close);
  const notes = waiting.map(({ id, action }) => `The call of ${action} waits for an owner's approval (${id}).`);
  const { content, isError } = result(
    [text, error?.message, ...notes].filter(Boolean).join('\n\n'),
    error !== undefined,
  );
  return { content: [...content, ...(await filesSent(services, dialogue.conversation, turnId))], isError };
}

export function serveTools(server: Server, { services, authenticate }: Visit): void {
  server.setRequestHandler('tools/list', async () => ({
    tools: offeredTo(services, await authenticate())
      .filter(({ name }) => name !== NEEDLESS)
      .map(mcpOfferOf),
  }));
  server.setRequestHandler('tools/call', async ({ params }, context) => {
    const caller = await authenticate();
    const shown = (text: string): Promise<string> => scrub(services, caller.folder, text);
    try {
      if (params.name === askAnt.name) return await ask(services, caller, params.arguments, context);
      const value = await callOffered(services, caller, params.name, params.arguments);
      return result(await shown(typeof value === 'string' ? value : (JSON.stringify(value) ?? 'Done.')));
    } catch (error) {
      return result(await shown(toRefusal(error).message), true);
    }
  });
}

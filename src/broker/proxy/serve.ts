// The model proxy. An engine's key is its turn's token; routd says whether that turn may call this model now.

import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { join } from 'node:path';
import { Refusal, type RefusalCode, toRefusal } from '../../core/errors.ts';
import { parseModelObject } from '../../core/json.ts';
import { oneAtATimeByKey } from '../../core/queue.ts';
import { listenAt } from '../../core/sockets.ts';
import type { Daemon } from '../../daemons/child.ts';
import { screenFor } from '../data/outbound.ts';
import { NO_TOKENS, reportModelCall } from '../models/route.ts';
import type { Vault } from '../vault/vault.ts';
import { admissions } from './admissions.ts';
import { readModelBody } from './body.ts';
import { type Exchange, forward } from './forward.ts';
import { providerOf, Unreachable } from './upstream.ts';

const PATH = /^\/([\w-]{1,63})\/(chat\/completions|v1\/messages)(?:\?|$)/;

const STATUS: Partial<Record<RefusalCode, number>> = {
  bad_input: 400,
  unauthenticated: 401,
  over_budget: 402,
  denied: 403,
  not_found: 404,
  too_large: 413,
  unavailable: 503,
};

function refuse(response: ServerResponse, error: unknown): void {
  const { code, message } = toRefusal(error);
  if (response.headersSent) return void response.destroy();
  const status = error instanceof Unreachable ? 502 : (STATUS[code] ?? 500);
  response.writeHead(status, { 'content-type': 'application/json', 'x-formicary-refusal': code });
  response.end(JSON.stringify({ type: 'error', error: { type: code, message } }));
}

export async function serveModels({ layout, routd }: Daemon, vault: Vault): Promise<void> {
  const inOrder = oneAtATimeByKey();
  const admit = admissions(routd);

  async function answer(
    request: IncomingMessage,
    response: ServerResponse,
    token: string,
    signal: AbortSignal,
  ): Promise<void> {
    const [, model, path] = PATH.exec(request.url ?? '') ?? [];
    if (!model || request.method !== 'POST') {
      throw new Refusal('not_found', 'The proxy takes POST /<model>/chat/completions and POST /<model>/v1/messages.');
    }
    const admitted = admit(token, model);
    // Read while routd decides.
    const reading = readModelBody(request).then((text) => ({ length: text.length, body: parseModelObject(text) }));
    reading.catch(() => undefined);
    const admission = await admitted;
    const { route } = admission;
    const report: Exchange['report'] = (result) => routd.notify(reportModelCall, { admission, ...result });
    try {
      if ((path === 'chat/completions') !== ((route?.api ?? 'openai') === 'openai')) {
        throw new Refusal(
          'bad_input',
          `The model ${model} does not speak the API at /${path}. Pick another model or engine.`,
        );
      }
      const { body, length } = await reading;
      if (!body) throw new Refusal('bad_input', 'The body of a model request is a JSON object.');
      const screen = await screenFor(vault, admission);
      const exchange = { body, bodyLength: length, headers: request.headers, response, signal, report };
      if (route) await forward(providerOf(vault, route, layout.name), screen, exchange);
      else (await import('../offline/serve.ts')).answerOffline(layout.name, screen, exchange);
    } catch (error) {
      const { code, message } = toRefusal(error);
      const reason = signal.aborted ? 'The engine stopped waiting.' : message;
      report({ outcome: code === 'denied' ? 'denied' : 'failed', reason, tokens: NO_TOKENS });
      throw error;
    }
  }

  const server = createServer({ keepAliveTimeout: 0, requestTimeout: 0 }, (request, response) => {
    const token = String(request.headers['x-api-key'] ?? request.headers.authorization?.replace(/^Bearer /i, '') ?? '');
    const hungUp = new AbortController();
    response.once('close', () => response.writableFinished || hungUp.abort());
    // A turn's calls go one at a time, so that it can pass a cap by one call at most.
    void inOrder(token, () =>
      answer(request, response, token, hungUp.signal).catch((error) => refuse(response, error)),
    );
  });
  await listenAt(server, join(layout.ipc, 'model.sock'));
}

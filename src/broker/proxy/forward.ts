// One admitted call: screen the request, send it with the real key, filter the answer, say what it used.

import { once } from 'node:events';
import type { IncomingHttpHeaders, IncomingMessage, ServerResponse } from 'node:http';
import { Refusal } from '../../core/errors.ts';
import { parseModelObject } from '../../core/json.ts';
import type { Screen } from '../data/outbound.ts';
import { type CallReport, NO_TOKENS } from '../models/route.ts';
import { mapKeysAndStrings } from '../scrub/replacer.ts';
import { AnswerFilter } from './answer.ts';
import { bedrockEvents } from './bedrock.ts';
import { readModelBody } from './body.ts';
import { DIALECTS, mapTexts } from './dialects.ts';
import { callChat, type Provider, withoutKey } from './upstream.ts';

export interface Exchange {
  body: Record<string, unknown>;
  bodyLength: number;
  headers: IncomingHttpHeaders;
  response: ServerResponse;
  /** Fires when the engine hangs up. */
  signal: AbortSignal;
  /** Call before the response ends: the engine's next call must find this one counted. */
  report(result: Omit<CallReport, 'admission'>): void;
}

/** The engine parses it, and shows one line. */
const KEPT_OF_AN_ERROR = 256 * 1024;
const PASSED_UP = ['accept', 'anthropic-version', 'anthropic-beta'];
const PASSED_DOWN = ['content-type', 'retry-after', 'retry-after-ms', 'x-should-retry'];

function pick(headers: IncomingHttpHeaders, names: string[]): IncomingHttpHeaders {
  return Object.fromEntries(names.flatMap((name) => (headers[name] ? [[name, headers[name]]] : [])));
}

/** For JSON that is too deep or too wide to parse. It loses its escapes only if they hid something. */
function screenUnparsed(screen: Screen, text: string): string {
  const plain = text.replace(/\\(?:u[\da-fA-F]{4}|["\\/bfnrt])/g, (escaped) => JSON.parse(`"${escaped}"`));
  const screened = screen.outbound(plain);
  return screened === plain ? screen.outbound(text) : screened;
}

/** Tool arguments and results are often JSON inside a string, where an escape such as \n would hide the next word. */
function screenText(screen: Screen, text: string): string {
  if (!/^[{[]/.test(text) || !text.includes('\\')) return screen.outbound(text);
  let parsed: unknown;
  try {
    parsed = parseModelObject(`{"json":${text}}`)?.json;
  } catch {
    return screenUnparsed(screen, text);
  }
  if (parsed === undefined) return screen.outbound(text);
  const screened = JSON.stringify(mapKeysAndStrings(parsed, screen.outbound));
  return screen.outbound(screened === JSON.stringify(parsed) ? text : screened);
}

function prepare({ route }: Provider, body: Exchange['body'], screen: Screen): Exchange['body'] {
  // `models` is how a router such as OpenRouter is asked for other models than the chosen one.
  const { models: _, tools, ...rest } = body;
  const request = { ...mapTexts(rest, (text) => screenText(screen, text)), tools };
  return route.api === 'openai' && body.stream ? { ...request, stream_options: { include_usage: true } } : request;
}

function eventsOf(answer: IncomingMessage, asked: boolean): AsyncIterable<string> | undefined {
  const type = answer.headers['content-type'] ?? '';
  if (type.includes('vnd.amazon.eventstream')) return bedrockEvents(answer);
  const streams = type.includes('event-stream') || (asked && !/json|html/.test(type));
  return streams ? answer.setEncoding('utf8') : undefined;
}

export async function forward(provider: Provider, screen: Screen, exchange: Exchange): Promise<void> {
  const { body, response, signal, report } = exchange;
  const request = prepare(provider, body, screen);
  const answer = await callChat(
    provider,
    request,
    provider.route.api === 'bedrock' ? {} : pick(exchange.headers, PASSED_UP),
    signal,
  );
  const status = answer.statusCode ?? 502;
  const headers = pick(answer.headers, PASSED_DOWN);
  if (status >= 400) {
    const text = withoutKey(provider, screen.inbound().replace(await readModelBody(answer)));
    report({ outcome: 'failed', reason: `The provider answered HTTP ${status}.`, tokens: NO_TOKENS });
    return void response.writeHead(status, headers).end(text.slice(0, KEPT_OF_AN_ERROR));
  }
  const filter = new AnswerFilter(DIALECTS[provider.route.api], screen.inbound());
  const events = eventsOf(answer, Boolean(body.stream));
  response.writeHead(status, events ? { 'content-type': 'text/event-stream' } : headers);
  let rest: string | undefined;
  try {
    for await (const text of events ?? []) {
      // A comment stands in for text that is held back, so that the engine sees no stall.
      if (!response.write(filter.push(text) || ':\n\n')) await once(response, 'drain', { signal });
    }
    rest = events ? filter.end() : filter.whole(await readModelBody(answer));
  } catch (error) {
    answer.destroy();
    if (error instanceof Refusal) {
      const failure = { type: 'error', error: { type: 'api_error', message: error.message } };
      rest = events ? DIALECTS[provider.route.api].frame(failure) : JSON.stringify(failure);
    }
  }
  const broken = { outcome: 'failed', reason: 'The answer was cut off.' } as const;
  report({ ...(filter.finished ? { outcome: 'done' } : broken), ...filter.usage(exchange.bodyLength) });
  if (rest === undefined) response.socket?.end();
  else response.end(rest);
}

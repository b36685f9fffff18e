// The actions that can do anything: a request to any web API, a call to an outside MCP server, and a command.
import { isObject, parseObject } from '../../core/json.ts';
import type { GateCall, Touch } from '../../gate/action.ts';
import type { Services } from '../../instance/services.ts';
import type { Via } from '../ledger-steps.ts';
import type { Correction } from '../rules.ts';
import { curlRequests } from './curl.ts';
import { inferFootprint } from './footprint.ts';
import { type Annotations, nounIn, type UndeclaredCall } from './meaning.ts';
import { deedOf, isPerson, isRecord, kindOf, onlyReads, wordsOf } from './words.ts';

type Input = Record<string, unknown>;

/** An MCP action can tell what the server said of a tool when it listed it. */
export interface Annotated {
  annotations?(input: Input, folder: string, services: Services): Annotations | undefined;
  /** The names of that server's tools which an owner has consented to. */
  toolNames?(input: Input, folder: string, services: Services): string[];
}

const METHOD_VERBS: Record<string, string> = {
  GET: 'get',
  HEAD: 'get',
  PUT: 'update',
  PATCH: 'update',
  DELETE: 'delete',
};

function bodyFields(body: unknown): Input {
  if (typeof body !== 'string') return isObject(body) ? body : body === undefined ? {} : { body };
  if (/^[\w.[\]%-]+=\S*$/.test(body)) return Object.fromEntries(new URLSearchParams(body));
  return parseObject(body) ?? { body };
}

function httpCall(folder: string, input: Input): UndeclaredCall {
  const url = new URL(String(input.url));
  const method = String(input.method ?? 'GET').toUpperCase();
  const records: [string, string][] = [];
  let tail: string[] = [];
  let range: string | undefined;
  for (const segment of url.pathname
    .split('/')
    .filter((each) => each && !/^(v[\d.]+|api|\d{4}-\d\d-\d\d)$/i.test(each))) {
    const noun = wordsOf(tail.at(-1) ?? '').at(-1);
    const inCollection = !!noun && !!tail.at(-1)?.endsWith('s') && (isRecord(noun) || isPerson(noun));
    const isId = /[\d@%]/.test(segment) || (inCollection && deedOf(wordsOf(segment)) === 'create');
    if (noun === 'value' && records.length > 0) {
      // Cells are a part of their spreadsheet, and no record.
      const [cells = '', verb] = segment.split(/:(?=append$|clear$)/);
      range = cells.replace(/%3A/gi, ':').replace(/%21/g, '!');
      tail = verb ? [verb] : [];
    } else if (noun && isId) {
      records.push([noun, segment.slice(0, 200)]);
      tail = [];
    } else tail.push(segment.replace(/\.json$/, ''));
  }
  const given: Input = { ...(range && { range }), ...Object.fromEntries(url.searchParams), ...bodyFields(input.body) };
  const isQuery = tail.at(-1) === 'graphql' && !/\bmutation\b/.test(String(given.query));
  const verb = METHOD_VERBS[method] ?? (isQuery ? 'get' : tail.length === 0 && records.length > 0 ? 'update' : '');
  const subject = tail.length === 0 || tail.at(-1) === 'send' ? (records.at(-1)?.[0] ?? '') : '';
  const name = [verb, ...tail.toReversed(), subject].join(' ').trim();
  return { folder, service: url.host, name, label: `${method} ${url.host}${url.pathname}`, arguments: given, records };
}

/** `input` is that of http_request, or `{server, tool, arguments}`. */
export function undeclaredCall(folder: string, input: Input, annotations?: Annotations): UndeclaredCall {
  if (input.url) return httpCall(folder, input);
  const [service, name] = [String(input.server), String(input.tool)];
  const given = isObject(input.arguments) ? input.arguments : {};
  return { folder, service, name, label: `${service}/${name}`, arguments: given, annotations };
}

export const isInferred = ({ action: { name }, input }: GateCall): boolean =>
  name === 'http_request' || name === 'call_mcp_tool' || (name === 'bash' && String(input.command).includes('curl'));

export function inferredFor({ action, input, services }: GateCall, folder: string, corrections: Correction[]): Touch[] {
  if (action.name === 'bash') {
    const requests = curlRequests(String(input.command));
    const touches = requests.flatMap((request) => inferFootprint(httpCall(folder, request), corrections));
    return touches.filter(({ access }) => access === 'write');
  }
  const annotations = (action as Annotated).annotations?.(input, folder, services);
  return inferFootprint(undeclaredCall(folder, input, annotations), corrections);
}

/** Whether a read is safe to make again unasked. What is only guessed to be a read is not. */
export function isRepeatable(call: GateCall): boolean {
  const { action, input, footprint, caller, services } = call;
  if (!isInferred(call)) return true;
  if (input.url) return input.method === 'GET';
  const hints = (action as Annotated).annotations?.(input, footprint[0]?.folder ?? caller.folder, services);
  return hints?.readOnlyHint ?? onlyReads(wordsOf(String(input.tool)));
}

/** The read of the invoice that this call sends: a GET of its address, or the server's own tool for one invoice. */
export function inferredLookUp({ action, input, footprint, caller, services }: GateCall): Via | undefined {
  const isInvoice = (word: string): boolean => kindOf(word) === 'invoice';
  if (action.name === 'http_request') {
    const url = /^[^?#]*\/(invoices?|bills?)\/[^/?#]*\d[^/?#]*(?=\/)/i.exec(String(input.url))?.[0];
    const { body: _, ...request } = input;
    return url ? { action: action.name, input: { ...request, method: 'GET', url } } : undefined;
  }
  const folder = footprint[0]?.folder ?? caller.folder;
  const { annotations, toolNames } = action as Annotated;
  const tool = toolNames?.(input, folder, services).find((name) => {
    const words = wordsOf(name);
    const isOfOne =
      words.some(isInvoice) && !words.some((word) => /^(list|search|all|pdf|line|item|upcoming)$/.test(word));
    return isOfOne && (annotations?.({ ...input, tool: name }, folder, services)?.readOnlyHint ?? onlyReads(words));
  });
  const ids = Object.entries(isObject(input.arguments) ? input.arguments : {}).filter(([key]) =>
    isInvoice(nounIn(key, 'invoice') ?? ''),
  );
  return tool && ids.length > 0
    ? { action: action.name, input: { ...input, tool, arguments: Object.fromEntries(ids) } }
    : undefined;
}

/** Of an http_request; 200 for any other call. */
export const statusOf = ({ action }: GateCall, answer: unknown): number =>
  action.name === 'http_request' ? Number(/^HTTP (\d+)/.exec(String(answer))?.[1]) : 200;

/** These report the service's refusal as an ordinary answer. */
export function wasRejected(call: GateCall, answer: unknown): boolean {
  if (call.action.name === 'http_request') return /^HTTP 4\d\d/.test(String(answer));
  if (call.action.name === 'bash') return /^curl: \((6|7|22|56)\) (?!.*(error: 5|Recv))/m.test(String(answer));
  return isInferred(call) && isObject(answer) && answer.isError === true;
}

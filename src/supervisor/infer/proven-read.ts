// An MCP tool whose name says nothing is taken for a write. Its answer may then show that it only looked something up.
import { isObject } from '../../core/json.ts';
import type { GateCall, Touch } from '../../gate/action.ts';
import type { Correction } from '../rules.ts';
import { idOf, listIn, namesIn, parsed, unwrapped } from './answer.ts';
import { addressesIn, type Fields, hasRows, intervalIn, recordsByValue, timesIn } from './arguments.ts';
import { type Annotated, undeclaredCall } from './calls.ts';
import { correctionOf, inferFootprint } from './footprint.ts';
import { saysNothing, wordsOf } from './words.ts';

/** A booking is answered with its event or with a word of success, and not with a bare list of other times. */
function listsTimes(given: Fields, body: unknown): boolean {
  const asked = intervalIn(given);
  const isBare = Array.isArray(body) || (isObject(body) && Object.keys(body).length === 1);
  const listed = asked && timesIn(given).length === 2 && isBare ? listIn(body) : undefined;
  const spans = listed?.map((item) => (isObject(item) ? intervalIn(item) : undefined));
  // An empty list may be one of errors, and a list with the very time that was given may hold the new event.
  if (!spans || (isObject(body) && /err|warn|conflict|fail/i.test(Object.keys(body).join()))) return false;
  return spans.every((span) => span && (span.start !== asked?.start || span.end !== asked.end));
}

/** Given nothing but an address, it knows whose that is, and by which other kind of address they go. */
function findsAPerson(given: Fields, body: unknown): boolean {
  const [asked] = Object.keys(given).length === 1 ? addressesIn(given) : [];
  const person = unwrapped(body, 'customer');
  const names = isObject(person) && idOf(person, 'customer') ? namesIn(person) : [];
  return (
    !!asked &&
    names.includes(asked) &&
    ['phone:', 'email:'].every((kind) => names.some((name) => name.startsWith(kind)))
  );
}

const showsCells = (given: Fields, body: unknown): boolean =>
  Object.keys(given).length === 2 &&
  recordsByValue(given).some(([kind]) => kind === 'spreadsheet') &&
  isObject(body) &&
  hasRows(body);

/** The call's footprint as a read, if its answer shows it to be one. That is too little to make it again unasked. */
export function provenRead(
  { action, input, services }: GateCall,
  folder: string,
  corrections: Correction[],
  answer: unknown,
): Touch[] | undefined {
  if (action.name !== 'call_mcp_tool') return undefined;
  const call = undeclaredCall(folder, input, { readOnlyHint: true });
  const isTold = (action as Annotated).annotations?.(input, folder, services)?.readOnlyHint === false;
  if (isTold || !saysNothing(wordsOf(call.name)) || correctionOf(call, corrections)) return undefined;
  const body = parsed(answer);
  return [listsTimes, findsAPerson, showsCells].some((shows) => shows(call.arguments, body))
    ? inferFootprint(call)
    : undefined;
}

// An argument's name may not say what it holds. An id that the same service has shown this conversation does.
import type { GateCall, Touch } from '../../gate/action.ts';
import { fieldName } from '../footprint.ts';
import type { Read } from '../ledger.ts';
import type { Correction } from '../rules.ts';
import { MAX_FIELDS, MAX_NAME } from './arguments.ts';
import { undeclaredCall } from './calls.ts';
import { correctionOf, inferFootprint, nameOf } from './footprint.ts';
import { nounIn } from './meaning.ts';
import { isPerson, isRecord, kindOf, saysNothing, wordsOf } from './words.ts';

/** Records of every kind have the id 7, and so may a count. */
const isOpaque = (value: unknown): value is string =>
  typeof value === 'string' && value.length <= MAX_NAME && /\d/.test(value) && /[a-z]/i.test(value);

function namesItsKind(key: string): boolean {
  const noun = nounIn(key, 'item') ?? '';
  return isRecord(kindOf(noun)) || isPerson(noun);
}

/** Adds what an MCP write does to a visit or a customer that was shown. The rest stays, to meet calls that were shown none. */
export function withShownIds(
  { action, input }: GateCall,
  touches: Touch[],
  corrections: Correction[],
  shown: (resource: string) => Read | undefined,
): Touch[] {
  const [first] = touches;
  if (action.name !== 'call_mcp_tool' || first?.access !== 'write') return touches;
  const call = undeclaredCall(first.folder, input);
  const entries = Object.entries(call.arguments).slice(0, MAX_FIELDS);
  const [found] = ['event', 'customer'].flatMap((kind) =>
    entries.flatMap(([key, id]) => {
      const read = isOpaque(id) && !namesItsKind(key) && shown(nameOf(call.service, [kind, id]));
      return read ? [{ key, id, kind, read }] : [];
    }),
  );
  if (!found || correctionOf(call, corrections)) return touches;
  const { key, id, kind, read } = found;
  if (touches.some(({ resource, does }) => resource === read.resource && does !== 'create')) return touches;
  const others = entries.filter(([other]) => other !== key);
  // A tool that takes nothing but fields which the record was shown to have sets them.
  const setsFields =
    saysNothing(wordsOf(call.name)) &&
    others.length > 0 &&
    others.every(([other]) => Object.hasOwn(read.seen ?? {}, fieldName(other)));
  const named = inferFootprint({
    ...call,
    arguments: { [`${kind}_id`]: id, ...Object.fromEntries(others) },
    annotations: { idempotentHint: setsFields },
  }).filter(
    ({ does, resource, about }) =>
      ['update', 'cancel', 'confirm', 'book'].includes(does ?? '') &&
      (does === 'book' ? about : resource) === read.resource,
  );
  const isReplaced = ({ does, resource }: Touch): boolean =>
    named.some((touch) => touch.does === does && touch.resource === resource);
  return [...touches.filter((touch) => !isReplaced(touch)), ...named];
}

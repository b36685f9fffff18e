// A footprint for a tool that declares none, from its name, its annotations and its arguments.
import { compileGlob } from '../../core/glob.ts';
import type { Touch } from '../../gate/action.ts';
import { contentOf, intervalOf, touch } from '../footprint.ts';
import { messageTouch } from '../message.ts';
import type { Correction } from '../rules.ts';
import {
  addressesIn,
  cellsIn,
  datedItemsIn,
  hasRows,
  intervalIn,
  MAX_FIELDS,
  MAX_NAME,
  moneyIn,
  namesAt,
  recordsByValue,
  scalar,
  textIn,
} from './arguments.ts';
import { deedFor, nounIn, subjectOf, type UndeclaredCall } from './meaning.ts';
import { isIncidental, isPerson, isPlace, isRecord, kindOf, wordsOf } from './words.ts';

/** Two who each add one to a count write the same number, and one of the two is lost all the same. */
const COUNT =
  /(count|counter|stock|inventory|quantity|qty|balance|points|credits|remaining|used)":"?-?\d|[[,]-?\d+[\],]/i;

export function nameOf(service: string, [noun, id]: [string, string]): string {
  // The names that the Stripe connector uses, so that a call by either way meets the other.
  if (service.includes('stripe') ? /^(ch|in|cus|pi)_/.test(id) : kindOf(noun) === 'invoice' && id.startsWith('in_'))
    return `stripe:${id}`;
  return `${service}:${kindOf(noun)}/${id}`;
}

/** Undefined if an argument that the template names is missing. */
function filled(template: string | undefined, { arguments: given, records = [] }: UndeclaredCall): string | undefined {
  let complete = true;
  const text = template?.replace(/\{([^{}]+)\}/g, (_, path: string) => {
    const nested = path.split('.').reduce<unknown>((value, key) => (value as Record<string, unknown>)?.[key], given);
    const value = scalar(nested) ?? records.find(([noun]) => noun === path)?.[1];
    complete &&= value !== undefined;
    return value ?? '';
  });
  return complete ? text : undefined;
}

export const correctionOf = ({ label }: UndeclaredCall, corrections: readonly Correction[]): Correction | undefined =>
  corrections.find(({ tool }) => compileGlob(tool.toLowerCase())(label.toLowerCase()));

export function inferFootprint(call: UndeclaredCall, corrections: readonly Correction[] = []): Touch[] {
  const { folder, service } = call;
  const fix = correctionOf(call, corrections);
  const does = fix?.does ?? deedFor(call);
  if (does === 'nothing') return [];

  const noun = does === 'refund' ? 'refund' : subjectOf(call);
  const entries = Object.entries(call.arguments).slice(0, MAX_FIELDS);
  const named = entries.flatMap(([key, value]): [string, string][] => {
    const [kind, id] = [nounIn(key, noun), scalar(value)];
    return kind && id ? [[kind, id]] : [];
  });
  const keyed = [...(call.records ?? []).toReversed(), ...named];
  const records = keyed.length > 0 ? keyed : recordsByValue(call.arguments);
  const people = records.filter(([kind]) => isPerson(kind));
  const things = records.filter(([kind]) => !isPerson(kind) && kind !== 'account');
  const target = call.records?.at(-1)?.[0] === 'account' ? undefined : call.records?.at(-1);
  const record =
    target ??
    records.find(
      ([kind]) => (does === 'read' || !isPlace(kind)) && kindOf(kind) === (does === 'refund' ? 'charge' : kindOf(noun)),
    ) ??
    things.find(([kind]) => !isPlace(kind)) ??
    things[0] ??
    people[0];

  const stated = filled(fix?.customer, call);
  const customer = stated
    ? ([namesAt(stated), [stated]].find((names) => names.length > 0) ?? [])
    : [...people.slice(0, 1).map((person) => nameOf(service, person)), ...addressesIn(call.arguments)];
  const own = filled(fix?.resource, call) ?? (record && nameOf(service, record));
  const resource = own ?? `${service}:${noun}`;
  const [start, end] = [filled(fix?.start, call), filled(fix?.end, call)];
  const interval = start && end ? intervalOf(start, end) : intervalIn(call.arguments);
  // The time is taken in a calendar, whoever the customer is.
  const place =
    things.find(([kind]) => isPlace(kind)) ??
    things.find(([kind]) => kindOf(kind) !== 'event' && !/^(service|type)$/.test(kind));
  const calendar = filled(fix?.resource, call) ?? (place ? nameOf(service, place) : `${service}:calendar`);

  if (does === 'read') {
    if (interval) return [touch(folder, does, calendar, { interval })];
    if (own) return [touch(folder, does, own, { customer })];
    // A search names no record, but its answer does.
    return isRecord(kindOf(noun)) || isPerson(noun) ? [touch(folder, does, resource)] : [];
  }
  if (does === 'contact' && customer.length > 0)
    return [
      messageTouch(
        folder,
        customer,
        { text: textIn(call.arguments) },
        { about: things[0] && nameOf(service, things[0]) },
      ),
    ];
  const essential = entries.filter(([key]) =>
    does === 'update' ? !/^payment/i.test(key) : !wordsOf(key).some(isIncidental),
  );
  const content = contentOf([call.name, call.records ?? [], Object.fromEntries(essential)]);
  if (does === 'book' && interval) return [touch(folder, does, calendar, { customer, interval })];
  // One customer's bookings of one flight or class on one day are one wish, however the extras differ.
  const items = does === 'book' && own ? datedItemsIn(call.arguments) : [];
  if (items.length > 0)
    return items.map((item) => touch(folder, does, resource, { customer, content: contentOf(item) }));
  if (does === 'update') {
    const fields = entries.flatMap(([key, value]) => {
      if (nounIn(key, noun) || /^payment/i.test(key)) return [];
      const isBag = /^(fields|properties|data|changes|updates)$/.test(key) && value && typeof value === 'object';
      return (isBag ? Object.keys(value).slice(0, MAX_FIELDS) : [key]).map((field) => field.slice(0, MAX_NAME));
    });
    const isWhole = fields.length === 0 || record?.[0] === 'file';
    const counts = COUNT.test(JSON.stringify(call.arguments));
    const details = { customer, content: counts ? undefined : content, fields: isWhole ? undefined : fields };
    // A range is where to write, and no field.
    if (hasRows(call.arguments)) details.fields = cellsIn(call.arguments);
    const moves = interval && record && kindOf(record[0]) === 'event' && calendar !== resource;
    return [
      touch(folder, does, resource, details),
      ...(moves ? [touch(folder, 'book', calendar, { interval, about: resource })] : []),
    ];
  }
  // Without a record of its own, only the very same call is known to be a repeat.
  if (!own || does === 'contact') return [touch(folder, 'create', resource, { customer, content })];
  if (does === 'cancel' || does === 'confirm' || does === 'chase') return [touch(folder, does, own, { customer })];
  const money = moneyIn(
    call.arguments,
    service.includes('stripe'),
    filled(fix?.amount, call),
    filled(fix?.cents, call),
  );
  return [touch(folder, does, own, { customer, content, ...money })];
}

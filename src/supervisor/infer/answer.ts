// What the answer of an undeclared tool shows of its records: their state, whose they are, a new booking's id.

import { isObject } from '../../core/json.ts';
import type { GateCall, Touch } from '../../gate/action.ts';
import { customerNames, stateOf, touch as touchOf } from '../footprint.ts';
import { type Fields, intervalIn, NOT_THEIRS, recordsByValue } from './arguments.ts';
import { undeclaredCall } from './calls.ts';
import { nameOf } from './footprint.ts';
import { subjectOf } from './meaning.ts';
import { isPerson, isRecord, kindOf, wordsOf } from './words.ts';

const MAX_ANSWER = 200_000;
const MAX_LISTED = 250;
const MAX_FIELDS = 100;
/** These differ between two reads of a record that nobody has touched. */
const VOLATILE =
  /\b(request|trace|token|nonce|signature|now|timestamp|elapsed|took|age|ago|url|link|view|viewed|seen|accessed|fetched|retrieved|generated|expire|server|meta|etag|updated|modified)\b/;

export function parsed(answer: unknown): unknown {
  const text = isObject(answer) ? answer.text : answer;
  if (typeof text !== 'string' || text.length > MAX_ANSWER) return undefined;
  try {
    return JSON.parse(text.replace(/^HTTP \d+\n(.+\n)*\n/, ''));
  } catch {
    return undefined;
  }
}

const short = (value: unknown): string | undefined =>
  (typeof value === 'string' && value.length <= 200) || typeof value === 'number' ? String(value) : undefined;

const fieldsOf = (record: Fields): [words: string, value: unknown][] =>
  Object.entries(record)
    .slice(0, MAX_FIELDS)
    .map(([key, value]) => [wordsOf(key).join(' '), value]);

const valueAt = (record: Fields, words: RegExp): string | undefined =>
  fieldsOf(record)
    .map(([key, value]) => words.test(key) && short(value))
    .find((value): value is string => !!value);

export function idOf(record: Fields, kind: string): string | undefined {
  const own = fieldsOf(record).find(([key]) => /^\w+ id$/.test(key) && kindOf(key.slice(0, -3)) === kind);
  return valueAt(record, /^(id|uid|uuid|sid)$/) ?? short(own?.[1]);
}

/** Without an envelope such as {"contact": {…}} or {"data": {…}}. */
export function unwrapped(body: unknown, kind: string): unknown {
  if (!isObject(body) || idOf(body, kind)) return body;
  const isEnvelope = (key: string): boolean =>
    /^(data|result|record|resource)$/.test(key) || kindOf(key.replace(/ id$/, '')) === kind;
  const inner = fieldsOf(body).find(([key, value]) => isObject(value) && isEnvelope(key));
  const [only, other] = Object.values(body);
  return inner || (isObject(only) && other === undefined) ? unwrapped(inner?.[1] ?? only, kind) : body;
}

export function namesIn(record: Fields): string[] {
  // An event with several guests is not one customer's.
  const people = fieldsOf(record).filter(([key]) => isPerson(key.replace(/ (id|ref|detail|info)$/, '')));
  const person = people
    .map(([, value]) => (Array.isArray(value) && value.length === 1 ? value[0] : value))
    .find(isObject);
  const holder = isObject(person) ? person : record;
  const theirs = '^((customer|client|contact|guest|patient|attendee|invitee|primary) )?';
  // Under another name, a value that can only be a number or an address counts if nothing says that it is another's.
  const only = (form: RegExp): string | undefined => {
    const found = fieldsOf(holder).filter(([key, value]) => !NOT_THEIRS.test(key) && form.test(short(value) ?? ''));
    return found.length === 1 ? short(found[0]?.[1]) : undefined;
  };
  return customerNames({
    phone:
      valueAt(holder, new RegExp(`${theirs}(phone|mobile|cell|cellphone|tel|telephone|msisdn|sms)( \\w+)?$`)) ??
      only(/^\+\d{8,15}$/),
    email: valueAt(holder, new RegExp(`${theirs}(e ?)?mail( address)?$`)) ?? only(/^[^\s@]+@[^\s@]+\.\w+$/),
  });
}

function stateIn(record: Fields): Touch['seen'] {
  const bags = ['fields', 'properties', 'attributes'].map((key) => record[key]).filter(isObject);
  const entries = [record, ...bags].flatMap((bag) => Object.entries(bag).slice(0, MAX_FIELDS));
  return stateOf(
    Object.fromEntries(
      entries.filter(([key, value]) => !bags.includes(value as Fields) && !VOLATILE.test(wordsOf(key).join(' '))),
    ),
  );
}

export const listIn = (body: unknown): unknown[] | undefined =>
  Array.isArray(body) ? body : isObject(body) ? Object.values(body).find(Array.isArray) : undefined;

/** `noun`: what the tool's name says it is about. */
function shownBy(touch: Touch, answer: unknown, service: string, noun: string): Touch[] {
  const { folder, does, resource, interval } = touch;
  // A message's answer also holds the business's own number, which must not become a customer's.
  if (does === 'contact') return [];
  const isCalendar = does === 'book' || (does === 'read' && !!interval && (noun === 'calendar' || !isRecord(noun)));
  const kind = isCalendar ? 'event' : kindOf(noun);
  const body = unwrapped(parsed(answer), kind);
  const about = (record: Fields): string | undefined => {
    const invoice =
      valueAt(record, /^(invoice|bill|receivable)( id| ref| reference| number| no| key)?$/) ??
      recordsByValue(record).find(([noun, id]) => noun === 'invoice' && id !== record.id)?.[1];
    return invoice && kind !== 'invoice' ? nameOf(service, ['invoice', invoice]) : undefined;
  };
  const saw = (record: unknown): Touch[] => {
    const id = isObject(record) && idOf(record, kind);
    if (!id) return [];
    return [
      touchOf(folder, 'read', nameOf(service, [kind, id]), {
        customer: namesIn(record),
        about: about(record),
        seen: stateIn(record),
      }),
    ];
  };
  const isOfAPerson = kind !== 'customer' && isRecord(kind) && resource.startsWith(nameOf(service, ['customer', '']));
  if (does === 'read' && (interval || isOfAPerson || resource === `${service}:${noun}`)) {
    const listed = isObject(body) && idOf(body, kind) ? [body] : listIn(body);
    if (!listed) return [];
    const spans = listed.flatMap((item) => intervalIn(isObject(item) ? item : { start: item }) ?? []);
    const times = spans.map(({ start, end }): [number, number] => [start, end]);
    return [{ ...touch, times: interval && times.slice(0, MAX_LISTED) }, ...listed.slice(0, MAX_LISTED).flatMap(saw)];
  }
  if (!isObject(body)) return [];
  // What is created has an id of its own. Only the record that the call named says whose that is.
  if (does === 'create' && !['/', ':'].some((sign) => resource.endsWith(sign + idOf(body, kind)))) return [];
  const id = does === 'book' && idOf(body, kind);
  const customer = [...(touch.customer ?? []), ...namesIn(body)];
  const seen = does === 'read' ? stateIn(body) : undefined;
  return [{ ...touch, customer, seen, about: id ? nameOf(service, [kind, id]) : (touch.about ?? about(body)) }];
}

export function inferredAnswer({ action, input }: GateCall, touches: Touch[], answer: unknown): Touch[] {
  if (action.name === 'bash') return [];
  const call = undeclaredCall('', input);
  return touches.flatMap((touch) => shownBy(touch, answer, call.service, subjectOf(call)));
}

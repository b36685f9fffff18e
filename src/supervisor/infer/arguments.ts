// The times, sums, addresses and texts among a call's arguments, known by their values as much as by their names.
import type { Touch } from '../../gate/action.ts';
import { cellsOf, customerNames, instantOf, isCurrency, minorUnits } from '../footprint.ts';
import { isIncidental, wordsOf } from './words.ts';

export type Fields = Record<string, unknown>;

export const MAX_NAME = 200;
export const MAX_FIELDS = 100;
const MAX_ITEMS = 40;
const MAX_DEPTH = 3;
const USUAL_LENGTH_MINUTES = 30;

export const scalar = (value: unknown): string | undefined =>
  (typeof value === 'string' && value) || typeof value === 'number' ? String(value).slice(0, MAX_NAME) : undefined;

const byWords = (given: Fields): [string, unknown][] =>
  Object.entries(given)
    .slice(0, MAX_FIELDS)
    .map(([key, value]) => [wordsOf(key).join(' '), value]);

/** The same with nested values too, under all the words that lead to them. A list gives its first. */
function nested(given: Fields, above = '', depth = 0): [string, unknown][] {
  const own = byWords(given).map(([key, value]): [string, unknown] => [
    `${above}${key}`,
    Array.isArray(value) ? value[0] : value,
  ]);
  const inner = own.flatMap(([key, value]) =>
    value && typeof value === 'object' && depth < MAX_DEPTH ? nested(value as Fields, `${key} `, depth + 1) : [],
  );
  return [...own, ...inner].slice(0, MAX_FIELDS);
}

const argument = (given: Fields, words: RegExp): string | undefined =>
  nested(given)
    .map(([key, value]) => words.test(key) && scalar(value))
    .find((value): value is string => !!value);

const NOT_WHEN = /\b(created|updated|modified|old|original|previous)\b/;

/** The arguments that are a day with an hour, whatever their names, earliest first. */
export const timesIn = (given: Fields, zone?: string): number[] =>
  byWords(given)
    .filter(([key]) => !NOT_WHEN.test(key))
    .map(([, value]) => scalar((value as Fields | null)?.dateTime ?? value) ?? '')
    .map((text) => (/\d:\d/.test(text) ? instantOf(text, zone) : Number.NaN))
    .filter(Number.isFinite)
    .sort((a, b) => a - b);

export function intervalIn(given: Fields): Touch['interval'] {
  const zone = argument(given, /^(time ?zone|tz)$/);
  const instant = (words: RegExp): number | undefined =>
    byWords(given)
      .filter(([key]) => words.test(key) && !NOT_WHEN.test(key))
      .map(([key, value]) => {
        const { dateTime = value, timeZone } = (value ?? {}) as Fields;
        // A bare day may be one of many things, so it counts only under a name that leaves no doubt.
        const isTime =
          /\d:\d/.test(String(scalar(dateTime))) || /^(start|end|begin|from|to|until)( time| at)?$/.test(key);
        return isTime ? instantOf(scalar(dateTime) ?? '', scalar(timeZone) ?? zone) : Number.NaN;
      })
      .find(Number.isFinite);
  const times = timesIn(given, zone);
  const [first, second] =
    times.length === 2 && !Object.values(given).some((value) => (value as Fields | null)?.timeZone) ? times : [];
  if (first !== undefined && second !== undefined && first < second) return { start: first, end: second };
  const start =
    instant(/\b(start|begin|from|since|after|min|dtstart)/) ??
    instant(/^(when|slot|at|(new |slot |appointment )?(time|date ?time)|scheduled \w+)$/);
  if (start === undefined) return undefined;
  const minutes = Number(argument(given, /^(duration( minute| min)?|minute)$/)) || USUAL_LENGTH_MINUTES;
  const end = instant(/\b(end|finish|until|till|to\b|before|max|stop|dtend)/) ?? start + minutes * 60_000;
  return start < end ? { start, end } : undefined;
}

/** `whole` and `cents` come from an owner's correction. */
export function moneyIn(
  given: Fields,
  inCents: boolean,
  whole?: string,
  cents?: string,
): Pick<Touch, 'amount' | 'currency'> {
  const bare = bareSumIn(given);
  const code = argument(given, /\b(currency|ccy)\b/) ?? bare?.currency;
  const currency = /^[a-z]{3}$/.exec(code?.toLowerCase() ?? '')?.[0];
  const named =
    argument(given, /\b(amount|total|sum)$/) ?? argument(given, /\b(amount|value|price|money)\b(?! currency)/);
  // A number under an unknown name may be an id or a count, unless the record is known by its value too.
  const isBare = !/\d/.test(named ?? '') && recordsByValue(given).some(([kind]) => kind === 'charge');
  const plain = isBare ? scalar(bare?.amount) : named;
  const minor =
    cents ?? (whole ? undefined : (argument(given, /\b(cent|minor|pence|penny)\b/) ?? (inCents ? plain : undefined)));
  const amount = minor ? Number(minor) : minorUnits(whole ?? plain ?? Number.NaN, currency);
  return { currency, amount: Number.isFinite(amount) && amount >= 0 ? amount : undefined };
}

const valuesIn = (given: Fields): unknown[] => Object.values(given).slice(0, MAX_FIELDS);

/** The only number, if a currency's code stands beside it. */
export function bareSumIn(given: Fields): { amount: number; currency: string } | undefined {
  const values = valuesIn(given);
  const [amount, other] = values.filter((value) => typeof value === 'number');
  const currency = values.find(
    (value): value is string => typeof value === 'string' && value.length === 3 && isCurrency(value),
  );
  return amount !== undefined && other === undefined && currency ? { amount, currency } : undefined;
}

const ID_FORMS: [noun: string, form: RegExp][] = [
  ['charge', /^(ch|pi)_(?=[a-z]*\d)[a-z\d]+$/i],
  ['invoice', /^in_(?=[a-z]*\d)[a-z\d]+$/i],
];
const A1 = /^(.*!)?\$?[A-Z]{1,2}\$?\d{1,7}(:[$A-Z\d]+)?$/;

/** Records that show by their values, under any name: an id in Stripe's form, and the only text beside a range of cells. */
export function recordsByValue(given: Fields): [noun: string, id: string][] {
  const texts = valuesIn(given).filter(
    (value): value is string => typeof value === 'string' && value.length <= MAX_NAME,
  );
  const sheets = texts.length === 2 ? texts.filter((text) => !A1.test(text)) : [];
  return [
    ...ID_FORMS.flatMap(([noun, form]) =>
      texts.filter((text) => form.test(text)).map((id): [string, string] => [noun, id]),
    ),
    ...(sheets.length === 1 && sheets[0] ? [['spreadsheet', sheets[0]] as [string, string]] : []),
  ];
}

export const hasRows = (given: Fields): boolean =>
  valuesIn(given).some((value) => Array.isArray(value) && Array.isArray(value[0]));

export const namesAt = (address: string): string[] => customerNames({ phone: address, email: address });

/** An address under such a name is the business's own. */
export const NOT_THEIRS =
  /\b(from|sender|reply|cc|bcc|organi[sz]er|creator|author|assignee|agent|support|staff|owner|host|calendar|account|business|merchant|location|caller id|uid|id|by)\b/;

/** Those whom a call is addressed to, or about. Several recipients are not one customer, so a list gives its first. */
export function addressesIn(given: Fields): string[] {
  const texts = nested(given)
    .filter(([key]) => !NOT_THEIRS.test(key))
    .map(([key, value]) => [key, scalar(value) ?? ''] as const)
    .filter(([, text]) => !/^\d{4}-\d\d-\d\d/.test(text));
  const under = (words: RegExp): string[] => texts.flatMap(([key, text]) => (words.test(key) ? namesAt(text) : []));
  const [, plain = ''] = texts.find(([, text]) => /^(\+\d{8,15}|[^\s@]+@[^\s@]+\.\w+)$/.test(text)) ?? [];
  // Beside a recipient, another address is the sender's own.
  const recipients = under(/\b(to|recipient|destination|dest|receiver|addressee|target)\b/);
  const own = recipients.length > 0 ? recipients : under(/\b(phone|mobile|cell|tel|telephone|msisdn|email|mail)\b/);
  return own.length > 0 ? own : namesAt(plain);
}

/** The longest argument that has several words. */
export function textIn(given: Fields): string {
  const all = nested(given);
  const texts = all
    .map(([, value]) => value)
    .filter(
      (value): value is string => typeof value === 'string' && /\p{L}.* |^\p{L}+\W?$/u.test(value.slice(0, MAX_NAME)),
    );
  const named = all.flatMap(([key, value]) =>
    /\b(text|body|message|content|content value)$/.test(key) && typeof value === 'string' ? [value] : [],
  );
  return [...named, ...texts].sort((a, b) => b.length - a.length)[0] ?? JSON.stringify(given);
}

/** The cells that a call writes, if it has a range such as A1:B2 and rows. */
export function cellsIn(given: Fields): string[] | undefined {
  const values = Object.values(given).slice(0, MAX_FIELDS);
  const rows = values.find((value) => Array.isArray(value) && Array.isArray(value[0]));
  const ranges = values
    .flatMap((value) => (typeof value === 'string' && [cellsOf(value.slice(0, MAX_NAME), rows)]) || [])
    .filter(Boolean);
  return ranges.length === 1 ? ranges[0] : undefined;
}

/** Each day that the arguments name, with the numbers and ids that stand beside it. */
export function datedItemsIn(given: Fields): string[][] {
  const parts = [given, ...Object.values(given).flat()].filter(
    (part): part is Fields => !!part && typeof part === 'object',
  );
  return parts.slice(0, MAX_ITEMS).flatMap((part) => {
    const day = /^\d{4}-\d\d-\d\d/.exec(argument(part, /^(?!.*birth)(.* )?(date|day|check ?in)$/) ?? '')?.[0];
    const ids = byWords(part).filter(([key]) => /\b(id|number|code)$/.test(key) && !key.split(' ').some(isIncidental));
    return day ? [[day, ...ids.flatMap(([, value]) => scalar(value) ?? []).sort()]] : [];
  });
}

// What an action builds its footprint from, so that two spellings of one thing get one name.

import canonicalize from 'canonicalize';
import { sha256 } from '../core/ids.ts';
import { offsetsIn } from '../core/time-zone.ts';
import type { Deed, Touch } from '../gate/action.ts';
import type { Via } from './ledger-steps.ts';

export const DAY = 86_400_000;

type Details = Omit<Touch, 'folder' | 'resource' | 'access' | 'does'>;

/** An action may also say what the service's answer showed: a new id, what remains of a charge, whose it is. */
export interface Observing<Input = Record<string, unknown>, Output = unknown> {
  /** Reads, and the call's own writes again (same resource and deed) with what is now known of them. */
  observed?(input: Input, output: Output, folder: string): Touch[];
  /** The read that shows whose record this call writes to. */
  lookUp?(input: Input): Via;
  /** The read that shows, as its touch's `amount`, how much of the same people have done in the service since then. */
  byPeople?(input: Input, since: string): Via;
}

export function touch(folder: string, does: Deed, resource: string, details: Details = {}): Touch {
  return { folder, resource, access: does === 'read' ? 'read' : 'write', does, ...details };
}

/** E.164 where the number has a country code, and otherwise its digits without the trunk zero. */
export function phoneName(text: string): string | undefined {
  const dialled = text
    .normalize('NFKC')
    .replace(/^\s*(tel|sms|whatsapp):/i, '')
    .replace(/\s*(ext\.?|x|#|;ext=)\s*\d+\s*$/i, '')
    .replace(/(\+\d+\s*)\(0\)/, '$1')
    .replace(/[\s().\u2010-\u2015/-]/g, '')
    .replace(/^00/, '+');
  return /^\+?\d{7,15}$/.test(dialled) ? `phone:${dialled.replace(/^0/, '')}` : undefined;
}

/** Without the display name, case and +tag; for Gmail, also without the dots that it ignores. */
export function emailName(text: string): string | undefined {
  const address = (/<([^<>]*)>\s*$/.exec(text)?.[1] ?? text).trim().toLowerCase();
  const [, local, domain] = /^(?:mailto:)?([^\s@+]+)(?:\+[^\s@]*)?@([^\s@]+)$/.exec(address) ?? [];
  if (!local || !domain) return undefined;
  const isGmail = domain === 'gmail.com' || domain === 'googlemail.com';
  return isGmail ? `email:${local.replaceAll('.', '')}@gmail.com` : `email:${local}@${domain}`;
}

/** No country code is the start of another, so its first digits give its length. */
const COUNTRY_CODE = /(?<=^phone:)\+(1|7|2[07]|3[0-469]|4[013-9]|5[1-8]|6[0-6]|8[1246]|9[0-58]|\d{3})0?/;

/** A number also goes by its national form, and a long one may be a whole number that lacks its plus. */
function formsOf(name: string | undefined): (string | undefined)[] {
  const whole = name?.replace(/(?<=^phone:)(?=\d{11})/, '+');
  return [name, whole, whole?.replace(COUNTRY_CODE, '')];
}

type Known = string | null | undefined;

/** The names of one customer. An id carries its service, as in stripe:cus_1. What is missing or malformed is left out. */
export function customerNames({ phone, email, id }: { phone?: Known; email?: Known; id?: Known }): string[] {
  const names = new Set([id, ...formsOf(phoneName(phone ?? '')), email && emailName(email)]);
  return [...names].filter((name): name is string => !!name);
}

/** An ISO 8601 date or time. Without an offset it is a wall time in `timeZone`. NaN if either cannot be read. */
export function instantOf(time: string, timeZone = 'UTC'): number {
  const [, day, clock = '00:00', offset] =
    /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|[+-]\d\d:?\d\d)?)?$/i.exec(time.trim()) ?? [];
  const stated = Date.parse(`${day}T${clock}${offset ?? 'Z'}`);
  if (!day) return Number.NaN;
  if (offset || timeZone === 'UTC') return stated;
  try {
    const offsetAt = offsetsIn(timeZone);
    // Around a change of the clocks, a time that occurs twice is the first, and one that is skipped moves forward.
    const [before, after] = [-1, 1].map((days) => stated - offsetAt(stated + days * DAY));
    const isReal = (instant = 0): boolean => instant + offsetAt(instant) === stated;
    return (isReal(after) && !isReal(before) ? after : before) ?? Number.NaN;
  } catch {
    return Number.NaN;
  }
}

export function intervalOf(start: string, end: string, timeZone?: string): Touch['interval'] {
  const interval = { start: instantOf(start, timeZone), end: instantOf(end, timeZone) };
  return interval.start < interval.end ? interval : undefined;
}

const WHOLE = /^(bif|clp|djf|gnf|isk|jpy|kmf|krw|pyg|rwf|ugx|vnd|vuv|xaf|xof|xpf)$/i;
const THOUSANDTHS = /^(bhd|iqd|jod|kwd|lyd|omr|tnd)$/i;

/** By ISO 4217. Intl gives the digits that people write, which are fewer for some currencies. */
const decimalsOf = (currency: string): number => (WHOLE.test(currency) ? 0 : THOUSANDTHS.test(currency) ? 3 : 2);

let currencies: Set<string> | undefined;

export function isCurrency(code: string): boolean {
  currencies ??= new Set(Intl.supportedValuesOf('currency'));
  return currencies.has(code.toUpperCase());
}

/** 19.99 usd is 1999, and 500 jpy is 500. */
export function minorUnits(amount: number | string, currency = 'usd'): number {
  return Math.round(Number(amount) * 10 ** decimalsOf(currency));
}

export function shownAmount(minor: number, currency?: string): string {
  if (!currency) return String(minor);
  const decimals = decimalsOf(currency);
  return `${(minor / 10 ** decimals).toFixed(decimals)} ${currency.toUpperCase()}`;
}

/** Equal for values that differ only in the order of keys, in case or in spacing. */
export function contentOf(value: unknown): string {
  const text = (canonicalize(value) ?? '').toLowerCase().replace(/(\s|\\n)+/g, ' ');
  return sha256(text).slice(0, 16);
}

export const fieldName = (key: string): string =>
  key
    .toLowerCase()
    .replace(/[^a-z\d]/g, '')
    .slice(0, 40);

const MAX_CELLS = 200;

/**
 * The cells that these rows fill from the first corner of a range such as Orders!B2:C3, as fields. Undefined for a named
 * range or for very many. The sheet is left out, because a range without one is on the first.
 */
export function cellsOf(range: string, rows: unknown): string[] | undefined {
  const [, letters, top] = /^(?:.*!)?\$?([a-z]{1,3})\$?(\d{1,7})(?::[$a-z\d]+)?$/i.exec(range.trim()) ?? [];
  if (!letters || !Array.isArray(rows) || !rows.every(Array.isArray) || rows.flat().length > MAX_CELLS)
    return undefined;
  const left = [...letters.toUpperCase()].reduce((column, letter) => column * 26 + letter.charCodeAt(0) - 64, 0);
  return rows.flatMap((row, down) => row.map((_, across) => `r${Number(top) + down}c${left + across}`));
}

/** A touch's `seen`. Name the fields as the calls that write them do. */
export function stateOf(fields: Record<string, unknown>): Record<string, string> {
  const present = Object.entries(fields).filter(([, value]) => value !== undefined && value !== null);
  return Object.fromEntries(
    present.map(([key, value]) => [fieldName(key), sha256(canonicalize(value) ?? '').slice(0, 8)]),
  );
}

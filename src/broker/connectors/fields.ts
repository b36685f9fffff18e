// The inputs that connectors share. Each is a function, so that no schema is built before its action is used.
import * as z from 'zod';
import { Refusal } from '../../core/errors.ts';
import type { Touch } from '../../gate/action.ts';
import { isCurrency, minorUnits, phoneName } from '../../supervisor/footprint.ts';

export const PAGE_SIZE = 25;
const MAX_PAGES = 20;

const MINOR_UNITS = 'Write a whole number of minor units: 1999 for 19.99 USD, 500 for 500 JPY.';
const TIME = 'Write a time with seconds and its offset, such as 2030-05-06T14:30:00-07:00.';

export const id = (what: string): z.ZodString =>
  z
    .string()
    .regex(/^\w[\w.@#+=-]{0,254}$/, 'Write the id alone, as a search or a list gave it.')
    .describe(what);

export const line = (limit = 200): z.ZodString =>
  z
    .string()
    .trim()
    .min(1)
    .max(limit)
    .regex(/^[^\r\n]*$/, 'Write it on one line.');

export const email = (): z.ZodEmail => z.email('Write an address such as ada@example.com.').max(254);

export const phone = (): z.ZodString =>
  z
    .string()
    .overwrite((text) => phoneName(text)?.slice('phone:'.length) ?? text)
    .regex(/^\+[1-9]\d{6,14}$/, 'Write the number with its country code, such as +14155550100.');

export const day = (): z.ZodISODate => z.iso.date('Write a date such as 2030-05-06.');

export const contact = (): { email: z.ZodOptional<z.ZodEmail>; phone: z.ZodOptional<z.ZodString> } => ({
  email: email().optional(),
  phone: phone().optional(),
});

export const period = (): Record<'start' | 'end', z.ZodISODateTime> => ({
  start: z.iso.datetime({ offset: true, error: TIME }),
  end: z.iso.datetime({ offset: true, error: TIME }),
});

export const money = (): { amount: z.ZodInt; currency: z.ZodString } => ({
  amount: z.int(MINOR_UNITS).min(1, MINOR_UNITS).max(99_999_999_999).describe('In minor units: 1999 is 19.99 USD'),
  currency: z
    .string('Give the currency of the amount, such as usd.')
    .toLowerCase()
    .refine(isCurrency, 'Write a currency code such as usd or eur.'),
});

export const cursor = (): z.ZodOptional<z.ZodString> =>
  z.string().max(2000).optional().describe('`next` of the page before');

export interface Page<Item> {
  items: Item[];
  /** The cursor of the next page, if there is one. */
  next?: string;
}

/** For a decision, which a part of the list could get wrong. */
export async function everyPage<Item>(page: (cursor?: string) => Promise<Page<Item>>): Promise<Item[]> {
  const all: Item[] = [];
  let next: string | undefined;
  for (let count = 0; count < MAX_PAGES; count++) {
    const found = await page(next);
    all.push(...found.items);
    next = found.next;
    if (!next) return all;
  }
  throw new Refusal('too_large', `The service has more than ${MAX_PAGES} pages of these. Ask for less at once.`);
}

/** For services that page by position. */
export function offsetOf(given = '0'): number {
  if (/^\d{1,9}$/.test(given)) return Number(given);
  throw new Refusal('bad_input', 'cursor: Give `next` of the page before, or leave it out.');
}

export function pageAt<Item>(offset: number, items: Item[]): Page<Item> {
  return { items, next: items.length < PAGE_SIZE ? undefined : String(offset + items.length) };
}

export const majorUnits = (amount: number, currency: string): number => amount / minorUnits(1, currency);

export function intervalIn({ start, end }: { start: string; end: string }): NonNullable<Touch['interval']> {
  return { start: Date.parse(start), end: Date.parse(end) };
}

export function requireSameCurrency(given: string, actual: string, what: string): void {
  if (given !== actual.toLowerCase())
    throw new Refusal(
      'bad_input',
      `currency: ${what} is in ${actual.toLowerCase()}, not ${given}. Give the amount in that.`,
    );
}

export const slotTaken = (tool: string): Refusal =>
  new Refusal('conflict', `That time is not free. Pick another with ${tool}.`);

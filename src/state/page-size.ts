// A message may hold a MiB, so a page of them is bounded by its bytes as well as by their number.
import { sql } from 'kysely';

const MAX_PAGE_BYTES = 8 * 1024 * 1024;

/** Of a row of the inbox or the outbox. Neither database reads the texts to tell it. */
export const MESSAGE_BYTES = sql<number>`octet_length(text) + octet_length(detail)`.as('bytes');

/** How many of these, from the first, make a page. */
export function pageLength(sizes: { bytes: number }[]): number {
  let [count, total] = [0, 0];
  while (count < sizes.length && total < MAX_PAGE_BYTES) total += Number(sizes[count++]?.bytes);
  return count;
}

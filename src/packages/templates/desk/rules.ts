// A business's booking rules. They are policy, so no customer can talk the ant out of them.
import * as z from 'zod';
import { defineBlock } from '../../../core/block.ts';
import { Refusal } from '../../../core/errors.ts';
import { parseZone } from '../../../events/tasks/schedule.ts';
import { compilable } from '../../../gate/policy/rules.ts';
import type { Config } from '../../../instance/config.ts';
import { isCurrency } from '../../../supervisor/footprint.ts';

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
export const WEEKDAYS = ['sun', 'mon', 'tue', 'wed', 'thu', 'fri', 'sat'] as const;

export const shortName = z
  .string()
  .trim()
  .regex(/^[^\p{Cc}]{1,60}$/u, 'Write one line of up to 60 characters.');
const CLOCK = '(?:[01]\\d|2[0-3]):[0-5]\\d';
const opening = z
  .string()
  .regex(new RegExp(`^${CLOCK}-${CLOCK}$`), 'Write opening hours such as 09:00-17:00.')
  .refine((span) => span.slice(0, 5) < span.slice(6), 'The end must come after the start, on the same day.');
const week = z.partialRecord(z.enum(WEEKDAYS), z.array(opening).max(4));

const isSameName = (a: string, b: string): boolean => a.toLowerCase() === b.toLowerCase();

export const deskSchema = z
  .strictObject({
    name: shortName.describe("The business's name"),
    timezone: compilable(parseZone),
    currency: z.string().toLowerCase().refine(isCurrency, 'Write a code such as usd.'),
    hours: week.describe('Such as {"mon": ["09:00-12:00", "13:00-17:00"]}; a day that is left out is closed'),
    staff: z
      .array(
        z.strictObject({
          name: shortName,
          calendar: z.string().min(1).max(255).default('primary').describe("Their Google calendar's id"),
          hours: week.optional().describe("In place of the business's"),
        }),
      )
      .min(1)
      .max(20),
    services: z
      .array(
        z.strictObject({
          name: shortName,
          minutes: z.int().min(5).max(720),
          price: z.number().nonnegative().optional(),
          deposit: z.number().nonnegative().max(1_000_000).default(0).describe('In whole units: 20 is 20.00'),
          staff: z.array(shortName).min(1).optional().describe('Who offers it; by default everyone'),
        }),
      )
      .min(1)
      .max(100),
    cancel_hours: z.number().min(0).max(720).default(24).describe('Later than this, no move and no refund'),
    hold_minutes: z.number().positive().max(1440).default(30).describe('The time to pay'),
    remind_hours: z.number().min(0).max(720).default(24).describe('0 sends none'),
    days_ahead: z.int().min(1).max(365).default(90),
    per_customer: z.int().min(1).default(3).describe('Upcoming bookings that one customer may have'),
    unpaid: z.int().min(1).default(20).describe('Unpaid bookings that guests may make in a day'),
  })
  .superRefine(({ staff, services }, context) => {
    const report = (message: string): void => context.addIssue({ code: 'custom', message });
    for (const list of [staff, services]) {
      const twice = list.find(({ name }, at) => list.findIndex((other) => isSameName(other.name, name)) < at);
      if (twice) report(`${twice.name} is listed twice. Remove one.`);
    }
    if (new Set(staff.map(({ calendar }) => calendar)).size < staff.length)
      report('Two of the staff have one calendar. Give each their own.');
    const named = services.flatMap((service) => service.staff ?? []);
    const unknown = named.find((name) => !staff.some((person) => isSameName(person.name, name)));
    if (unknown) report(`${unknown} offers a service, but is not in staff. Add them there.`);
  });

export type Desk = z.output<typeof deskSchema>;
export type Offer = Desk['services'][number];
export type Staff = Desk['staff'][number];

export const deskBlock = defineBlock('desk', deskSchema.optional());

export function requireDesk(config: Config, folder: string): Desk {
  config.requireGroup(folder);
  const desk = config.policy(folder, deskBlock);
  if (!desk) throw new Refusal('not_found', `${folder} takes no bookings yet. An owner sets that up with set_desk.`);
  return desk;
}

export function pick<Item extends { name: string }>(field: string, items: Item[], name: string): Item {
  const found = items.find((item) => isSameName(item.name, name));
  if (!found) throw new Refusal('not_found', `${field}: use one of: ${items.map((item) => item.name).join(', ')}.`);
  return found;
}

/** Who can be booked for it: the one who is named, or else all who offer it. */
export function staffFor({ staff }: Desk, offer: Offer, name?: string): Staff[] {
  const able = staff.filter((person) => offer.staff?.some((each) => isSameName(each, person.name)) ?? true);
  return name ? [pick('staff', able, name)] : able;
}

/** Such as 2027-03-01T09:00, on the business's clock. */
export const localTime = (timezone: string, instant: number): string =>
  new Date(instant + parseZone(timezone)(instant)).toISOString().slice(0, 16);

export const spokenTime = (timeZone: string, instant: number): string =>
  new Intl.DateTimeFormat('en-GB', { timeZone, dateStyle: 'full', timeStyle: 'short' }).format(instant);

// Google Calendar. It accepts overlapping events, so the time is read again just before it is taken, and after.
// An event is changed only in the version that was read.
import * as z from 'zod';
import { Refusal } from '../../../core/errors.ts';
import type { Touch } from '../../../gate/action.ts';
import { customerNames, stateOf, touch } from '../../../supervisor/footprint.ts';
import { defineConnectorAction as define } from '../action.ts';
import { contact, cursor, everyPage, id, intervalIn, line, type Page, period, slotTaken } from '../fields.ts';
import { claimed, matching, type Party } from '../party.ts';
import { type Api, Outdated, path, TakenBack } from '../service.ts';
import { google } from './google.ts';

type When = { dateTime?: string; date?: string };
type Span = { calendar: string; start: string; end: string };
type Ref = { calendar: string; event: string };

interface CalendarEvent {
  id: string;
  etag?: string;
  status: string;
  summary?: string;
  start?: When;
  end?: When;
  transparency?: string;
  recurrence?: string[];
  attendees?: { email: string; self?: boolean; resource?: boolean; responseStatus?: string }[];
  extendedProperties?: { private?: { phone?: string } };
}

type Shown = Party & { id: string; status: string; title?: string; start?: string; end?: string };

const NOTIFY = { sendUpdates: 'all' };
const calendar = (): z.ZodDefault<z.ZodString> => id("The calendar's id").default('primary');
const eventsOf = ({ calendar }: { calendar: string }): string => path`/calendar/v3/calendars/${calendar}/events`;
const addressOf = (ref: Ref): string => eventsOf(ref) + path`/${ref.event}`;
const timesOf = ({ start, end }: Span): object => ({ start: { dateTime: start }, end: { dateTime: end } });

/** An event belongs to a customer only if nobody else is invited, and it is not a whole series. */
function shown({
  id,
  status,
  summary,
  start,
  end,
  attendees = [],
  recurrence,
  extendedProperties,
}: CalendarEvent): Shown {
  const invited = attendees.filter(({ self, resource }) => !self && !resource);
  const customer =
    invited.length > 1 || recurrence ? {} : { email: invited[0]?.email, phone: extendedProperties?.private?.phone };
  return {
    id,
    status,
    title: summary,
    start: start?.dateTime ?? start?.date,
    end: end?.dateTime ?? end?.date,
    ...customer,
  };
}

async function during(api: Api, span: Span, pageToken?: string): Promise<Page<CalendarEvent>> {
  const query = {
    timeMin: span.start,
    timeMax: span.end,
    singleEvents: true,
    orderBy: 'startTime',
    maxResults: 100,
    pageToken,
  };
  const { items = [], nextPageToken } = await api.get<{ items?: CalendarEvent[]; nextPageToken?: string }>(
    eventsOf(span),
    query,
  );
  return { items, next: nextPageToken };
}

async function busy(api: Api, span: Span): Promise<CalendarEvent[]> {
  return (await everyPage((next) => during(api, span, next))).filter(
    ({ transparency, attendees }) =>
      transparency !== 'transparent' &&
      !attendees?.some(({ self, responseStatus }) => self && responseStatus === 'declined'),
  );
}

const isFree = async (api: Api, span: Span, except?: string): Promise<boolean> =>
  (await busy(api, span)).every(({ id }) => id === except);

async function requireFree(api: Api, span: Span, except?: string): Promise<void> {
  if (!(await isFree(api, span, except))) throw slotTaken('google_busy_times');
}

/** An ant's event has a key for its id. Two of those must not both give way, and are the supervisor's matter. */
const isAPersons = ({ id }: CalendarEvent): boolean => !/^[\da-f]{32}$/.test(id);

/** Google has no "book if free", so a walk-in can come between the look and the write. The walk-in keeps the time. */
const hasWalkIn = async (api: Api, span: Span, event: string): Promise<boolean> =>
  (await busy(api, span).catch(() => [])).some((other) => other.id !== event && isAPersons(other));

async function giveWay(api: Api, span: Span, event: string): Promise<void> {
  if (!(await hasWalkIn(api, span, event))) return;
  await api.write('DELETE', addressOf({ ...span, event }), undefined, NOTIFY);
  throw new TakenBack(
    'conflict',
    'Someone took that time at the same moment, so the booking was taken back. Pick another with google_busy_times.',
  );
}

const isCancelled = ({ status }: CalendarEvent): boolean => status === 'cancelled';
const isAt = (event: CalendarEvent, span: Span): boolean =>
  !isCancelled(event) &&
  (['start', 'end'] as const).every((edge) => Date.parse(event[edge]?.dateTime ?? '') === Date.parse(span[edge]));

/** The event after a write that was turned away, if that change did what the write wanted, as a late attempt does. */
async function alreadyDone(
  api: Api,
  ref: Ref,
  error: unknown,
  isDone: (now: CalendarEvent) => boolean,
): Promise<CalendarEvent> {
  if (!(error instanceof Outdated)) throw error;
  const now = await api.get<CalendarEvent>(addressOf(ref)).catch(() => undefined);
  if (now && isDone(now)) return now;
  throw new Outdated('conflict', 'That event was changed at the same moment. Read it again with google_list_events.');
}

/** False if the event stays: its old time is taken or not known, or someone has changed it since the move. */
async function moveBack(api: Api, ref: Ref, before: CalendarEvent, { etag }: CalendarEvent): Promise<boolean> {
  const [start, end] = [before.start?.dateTime, before.end?.dateTime];
  if (!start || !end || !(await isFree(api, { ...ref, start, end }, before.id).catch(() => false))) return false;
  try {
    await api.write('PATCH', addressOf(ref), { start: before.start, end: before.end }, NOTIFY, etag);
    return true;
  } catch (error) {
    if (error instanceof Outdated) return false;
    throw error;
  }
}

async function move(input: Ref & Span, api: Api): Promise<Shown & { warning?: string }> {
  const before = await api.get<CalendarEvent>(addressOf(input));
  if (isCancelled(before)) throw new Refusal('conflict', 'That event was cancelled. Book a new one.');
  // An earlier attempt may have put it there, and then a taken time must not pass for a move that did not happen.
  const isThere = isAt(before, input);
  if (!isThere) await requireFree(api, input, input.event);
  let [moved, written] = [before, false];
  try {
    if (!isThere) moved = await api.write('PATCH', addressOf(input), timesOf(input), NOTIFY, before.etag);
    written = !isThere;
  } catch (error) {
    moved = await alreadyDone(api, input, error, (now) => isAt(now, input));
  }
  if (!(await hasWalkIn(api, input, moved.id))) return shown(moved);
  // A move that this attempt did not make may be a person's.
  if (written && (await moveBack(api, input, before, moved)))
    throw new TakenBack(
      'conflict',
      'Someone took that time at the same moment, so the event was moved back. Pick another with google_busy_times.',
    );
  // No refusal: the move stands, and whoever keeps track of the event must learn that.
  const warning =
    'The event was moved, but someone else has that time too, and it could not be moved back. Read it again with google_list_events, and move it to a free time.';
  return { ...shown(moved), warning };
}

async function cancel(ref: Ref, api: Api): Promise<Shown> {
  const event = await api.get<CalendarEvent>(addressOf(ref));
  if (!isCancelled(event))
    await api
      .write('DELETE', addressOf(ref), undefined, NOTIFY, event.etag)
      .catch((error) => alreadyDone(api, ref, error, isCancelled));
  return { ...shown(event), status: 'cancelled' };
}

const eventOf = async (ref: Ref, api: Api): Promise<Shown> => shown(await api.get(addressOf(ref)));
const customerOf = async (ref: Ref, api: Api): Promise<Party[]> => [await eventOf(ref, api)];
const saw = ({ id, email, phone, status, start, end }: Shown, folder: string): Touch =>
  touch(folder, 'read', `event:${id}`, {
    customer: customerNames({ email, phone }),
    seen: stateOf({ status, time: [start, end] }),
  });
const slot = (span: Span, folder: string, does: 'read' | 'book', details: Partial<Touch> = {}): Touch =>
  touch(folder, does, `calendar:${span.calendar}`, { interval: intervalIn(span), ...details });
const booked = (span: Span, { id, email, phone }: Shown, folder: string): Touch[] => [
  slot(span, folder, 'book', { about: `event:${id}`, customer: customerNames({ email, phone }) }),
];

export const calendarActions = [
  define(google, {
    verb: 'busy_times',
    description:
      'When a Google calendar is taken, without saying by whom. Use it to find a free time for an appointment.',
    input: () => ({ ...period(), calendar: calendar() }),
    open: true,
    footprint: (span, folder) => [slot(span, folder, 'read')],
    prose: ({ calendar }) => `looked for free times in the Google calendar ${calendar}`,
    perform: async (span, api) => ({
      busy: (await busy(api, span)).map(shown).map(({ start, end }) => ({ start, end })),
    }),
  }),
  define(google, {
    verb: 'list_events',
    description: "List a Google calendar's events in a period, or only one customer's appointments.",
    input: () => ({ ...period(), ...contact(), calendar: calendar(), cursor: cursor() }),
    whose: claimed,
    footprint: (span, folder) => [slot(span, folder, 'read')],
    prose: ({ calendar }) => `listed events of the Google calendar ${calendar}`,
    async perform(input, api): Promise<Page<Shown>> {
      const { items, next } = await during(api, input, input.cursor);
      return { items: matching(items.map(shown), input), next };
    },
    observed: (_, { items }, folder) => items.map((event) => saw(event, folder)),
  }),
  define(google, {
    verb: 'book',
    description: 'Book an appointment in a Google calendar, if the time is free. A customer with an email is invited.',
    input: () => ({
      title: line(),
      ...period(),
      ...contact(),
      notes: z.string().max(4000).optional(),
      calendar: calendar(),
    }),
    open: true,
    footprint: (input, folder) => [slot(input, folder, 'book', { customer: customerNames(input) })],
    prose: ({ calendar, start, end }) => `booked ${start} to ${end} in the Google calendar ${calendar}`,
    async perform(input, api): Promise<Shown> {
      const { title, notes, email, phone } = input;
      await requireFree(api, input);
      const customer = { attendees: email && [{ email }], extendedProperties: phone && { private: { phone } } };
      // The id serves as an idempotency key: Google takes each once.
      const event = { id: api.key, summary: title, description: notes, ...timesOf(input), ...customer };
      const made = shown(await api.write('POST', eventsOf(input), event, NOTIFY));
      await giveWay(api, input, made.id);
      return made;
    },
    check: ({ calendar }, api) =>
      eventOf({ calendar, event: api.key }, api).catch((error) =>
        error.code === 'not_found' ? undefined : Promise.reject(error),
      ),
    observed: booked,
  }),
  define(google, {
    verb: 'move_event',
    description: 'Reschedule an appointment in a Google calendar, if the new time is free.',
    input: () => ({ event: id('From google_list_events'), ...period(), calendar: calendar() }),
    whose: customerOf,
    repeatable: true,
    footprint: (input, folder) => [
      slot(input, folder, 'book', { about: `event:${input.event}` }),
      touch(folder, 'update', `event:${input.event}`, { fields: ['time'] }),
    ],
    prose: ({ event, start }) => `moved the Google event ${event} to ${start}`,
    perform: move,
    observed: booked,
  }),
  define(google, {
    verb: 'cancel_event',
    description: 'Cancel an appointment in a Google calendar, and tell those who are invited.',
    input: () => ({ event: id('From google_list_events'), calendar: calendar() }),
    whose: customerOf,
    footprint: ({ event }, folder) => [touch(folder, 'cancel', `event:${event}`)],
    prose: ({ event }) => `cancelled the Google event ${event}`,
    perform: cancel,
    check: (ref, api) => eventOf(ref, api).then((event) => (event.status === 'cancelled' ? event : undefined)),
    observed: (_, event, folder) => [saw(event, folder)],
  }),
];

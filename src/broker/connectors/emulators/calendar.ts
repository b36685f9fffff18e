import { sha256 } from '../../../core/ids.ts';
import { Answer, add, type Emulator, emulate, type Received, type Routes, refusal } from './emulator.ts';

interface CalendarEvent {
  id: string;
  calendar: string;
  status: 'confirmed' | 'cancelled';
  summary?: string;
  start: { dateTime: string };
  end: { dateTime: string };
}

export interface CalendarEmulator extends Emulator {
  /** The input of connect_service, but for the folder. */
  connection: Record<string, string>;
  events: CalendarEvent[];
  addEvent(event: { start: string; end: string; summary?: string; calendar?: string }): CalendarEvent;
}

const EVENTS = '/calendar/v3/calendars/*/events';

/** From the content, so that an edit of the object itself is a new version too. */
const etagOf = (event: CalendarEvent): string => `"${sha256(JSON.stringify(event)).slice(0, 16)}"`;
const tagged = (event?: CalendarEvent): object | undefined => event && { ...event, etag: etagOf(event) };
const outdated = ({ headers }: Received, event?: CalendarEvent): Answer | undefined =>
  event && headers['if-match'] && headers['if-match'] !== etagOf(event)
    ? refusal(412, 'Precondition Failed')
    : undefined;

/** Google Calendar, which takes any number of events at one time. `more` stands in for Google's other APIs. */
export async function emulateCalendar(more: Routes = {}): Promise<CalendarEmulator> {
  const events: CalendarEvent[] = [];
  const find = (calendar: string, id: string): CalendarEvent | undefined =>
    events.find((event) => event.calendar === calendar && event.id === id);
  const emulator = await emulate({
    ...more,
    [`GET ${EVENTS}`]: ({ query: { timeMin = '', timeMax = '', pageToken = 0, maxResults = 250 } }, calendar) => {
      const during = events.filter(
        (event) =>
          event.calendar === calendar &&
          event.status === 'confirmed' &&
          Date.parse(event.end.dateTime) > Date.parse(timeMin) &&
          Date.parse(event.start.dateTime) < Date.parse(timeMax),
      );
      const end = Number(pageToken) + Number(maxResults);
      return {
        items: during.slice(Number(pageToken), end).map(tagged),
        nextPageToken: end < during.length ? String(end) : undefined,
      };
    },
    [`POST ${EVENTS}`]: ({ text }, calendar) => {
      const event: CalendarEvent = { ...JSON.parse(text), calendar, status: 'confirmed' };
      if (find(calendar, event.id)) return refusal(409, 'The requested identifier already exists.');
      events.push(event);
      return tagged(event);
    },
    [`GET ${EVENTS}/*`]: (_, calendar, id) => tagged(find(calendar, id)),
    [`PATCH ${EVENTS}/*`]: (request, calendar, id) => {
      const event = find(calendar, id);
      return outdated(request, event) ?? tagged(event && Object.assign(event, JSON.parse(request.text)));
    },
    [`DELETE ${EVENTS}/*`]: (request, calendar, id) => {
      const event = find(calendar, id);
      const refused = outdated(request, event);
      if (refused) return refused;
      if (event?.status !== 'confirmed') return refusal(event ? 410 : 404, 'There is no such event.');
      event.status = 'cancelled';
      return new Answer(204);
    },
  });
  return Object.assign(emulator, {
    connection: { service: 'google', secret: 'emulated-google-access-token', url: emulator.url },
    events,
    addEvent: ({ start, end, calendar = 'primary', ...rest }) =>
      add(events, 'event', {
        ...rest,
        calendar,
        status: 'confirmed',
        start: { dateTime: start },
        end: { dateTime: end },
      }),
  } satisfies Omit<CalendarEmulator, keyof Emulator>);
}

import { expect, test } from 'vitest';
import { emulateCalendar } from '../../src/broker/connectors/emulators/calendar.ts';
import { refusal } from '../../src/broker/connectors/emulators/emulator.ts';
import { startInstance } from '../support/instance.ts';
import { at, hour, loseAnswer, onWrite, started } from './support.ts';

const CHANGED = {
  code: 'conflict',
  message: expect.stringMatching(/changed at the same moment.* Nothing was changed\.$/),
};
const put = (event, start: number) =>
  Object.assign(event, { start: { dateTime: at(start) }, end: { dateTime: at(start + 1) } });

test('a move or a cancellation gives way to a person, and says what stands', async () => {
  const site = await startInstance({ folders: ['acme'] });
  const calendar = await started(emulateCalendar());
  await site.act('connect_service', { ...calendar.connection, folder: 'acme' });
  site.write('policy/acme.toml', '[supervisor]\nmode = "off"');
  let visit = calendar.addEvent(hour(1));
  const move = (to: number) => site.act('google_move_event', { folder: 'acme', event: visit.id, ...hour(to) });
  const cancel = () => site.act('google_cancel_event', { folder: 'acme', event: visit.id });
  const meanwhile = (change) => onWrite(calendar, (handle) => change() && handle());
  const stands = (start: number) =>
    expect(visit).toMatchObject({ status: 'confirmed', start: { dateTime: at(start) } });

  // A person's change between the read and the write is kept.
  meanwhile(() => put(visit, 2));
  await expect(move(3)).rejects.toMatchObject(CHANGED);
  stands(2);
  meanwhile(() => put(visit, 1));
  await expect(cancel()).rejects.toMatchObject(CHANGED);
  stands(1);

  // The event is no walk-in to itself.
  expect(await move(2)).not.toHaveProperty('warning');

  // A walk-in keeps the new time, if the event can go back.
  meanwhile(() => calendar.addEvent(hour(3)));
  await expect(move(3)).rejects.toThrow('the event was moved back');
  stands(2);
  onWrite(calendar, (handle) => [handle(), calendar.addEvent(hour(4)), calendar.addEvent(hour(2))][0]);
  expect(await move(4)).toMatchObject({ start: at(4), warning: expect.stringContaining('could not be moved back') });
  stands(4);
  await move(5);
  onWrite(calendar, (handle) => [handle(), calendar.addEvent(hour(6)), put(visit, 7)][0]);
  expect(await move(6)).toHaveProperty('warning');
  stands(7);

  // A move whose answer was lost has happened, even if its time is shared by now.
  onWrite(calendar, loseAnswer);
  await expect(move(8)).rejects.toThrow('It is not known');
  calendar.addEvent(hour(8));
  expect(await move(8)).toMatchObject({ start: at(8), warning: expect.any(String) });

  // The first attempt arrives between the second one's read and its write.
  async function arrivingLate(attempt, afterwards = () => {}) {
    let first: () => unknown;
    onWrite(calendar, (handle) => {
      first = handle;
      return 'drop';
    });
    await expect(attempt()).rejects.toThrow('It is not known');
    onWrite(calendar, (handle) => {
      first();
      afterwards();
      return handle();
    });
    return attempt();
  }
  expect(await arrivingLate(() => move(9))).toMatchObject({ start: at(9) });
  const unsure = /may have taken effect\.$/;
  await expect(
    arrivingLate(
      () => move(10),
      () => put(visit, 11),
    ),
  ).rejects.toThrow(unsure);
  stands(11);
  expect(await arrivingLate(cancel)).toMatchObject({ status: 'cancelled' });
  visit = calendar.addEvent(hour(12));
  const failReads = () => {
    calendar.intercept = () => refusal(503, 'Busy.');
  };
  await expect(arrivingLate(cancel, failReads)).rejects.toThrow(unsure);
}, 120_000);

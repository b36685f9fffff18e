// What depends on the date and the hour, on a running instance whose clock is moved.
import { expect, test } from 'vitest';
import { startInstance } from '../support/instance.ts';
import { movableClock } from '../support/preload.ts';
import { puppet, spoken } from '../support/puppet.ts';
import { wire } from '../support/wire.ts';

/** Two turns begin with the same bytes, across midnight too, and only the newest message has the time. */
async function keepsItsPrefix({ site, model, clock }) {
  clock.set('2027-03-01T23:58:00Z');
  await site.act('remember', { folder: 'shop', text: 'Signed the lease', kind: 'diary' });
  await site.say('shop', 'first');
  clock.set('2027-03-02T00:00:10Z');
  await site.say('shop', 'second');
  const [earlier, later] = model.requests.map(({ body }) => body);
  expect(model.requests[0].system).toContain('Signed the lease');
  expect(JSON.stringify([later.tools, later.messages.slice(0, earlier.messages.length)])).toBe(
    JSON.stringify([earlier.tools, earlier.messages]),
  );
  expect(model.requests[1].lastUserText).toContain('2027-03-02T00:00');
}

async function endsAnEngagement({ site, model, clock }, platform) {
  await site.act('add_route', { match: 'platform=wire', target: 'shop' });
  for (const [time, text, mentioned, answered] of [
    ['09:00', 'help', true, true],
    ['09:58', 'engaged', false, true],
    ['10:02', 'lapsed', false, false],
    ['10:03', 'again', true, true],
  ]) {
    clock.set(`2027-03-02T${time}:00Z`);
    await platform.write('room', 'ann', text, { mentioned });
    if (answered) await expect.poll(() => platform.texts('room')).toContain(`echo: ${text}`);
  }
  expect(model.requests.slice(-3).map(spoken)).toEqual(['help', 'engaged', 'again']);
}

/** A bot that takes its time over each answer is stopped as a quick one is. One that only posts now and then is not. */
async function stopsASlowExchange({ site, clock }, platform) {
  await site.act('add_route', { seq: -1, match: 'sender=wire:bot', target: 'shop' });
  let now = Date.parse('2027-03-03T00:00:00Z');
  async function wakes(room: string, minutesLater: number, mentioned: boolean, isBot = true) {
    now += minutesLater * 60_000;
    clock.set(new Date(now).toISOString());
    await platform.write(room, { id: isBot ? 'bot' : 'ann', isBot }, `at ${now}`, { mentioned });
    const [{ outcome }] = (await site.act('tail_audit', { folder: 'shop', kind: 'event', limit: 1 })).entries;
    if (outcome === 'allowed') await expect.poll(() => platform.texts(room)).toContain(`echo: at ${now}`);
    return outcome === 'allowed';
  }
  for (const [room, minutes, mentioned, expected] of [
    ['alerts', 20, false, [true, true, true, true]],
    ['hourly', 60, true, [true, true, true, true]],
    ['exchange', 20, true, [true, true, true, false]],
  ]) {
    const woken = [];
    for (const _ of expected) woken.push(await wakes(room, minutes, mentioned));
    expect([room, woken]).toEqual([room, expected]);
  }
  expect([await wakes('exchange', 1, true, false), await wakes('exchange', 1, true)]).toEqual([true, true]);
}

/** Moves the clock to each of the times, and gives those at which the task woke its ant, with the history's word for each. */
async function runsOf({ site, model, clock }, cron: string, [start, ...times]: string[], isDown = false) {
  const task = { folder: 'shop', task: `at-${start.slice(0, 5)}` };
  const next = async () => Date.parse((await site.act('list_tasks'))[0].next);
  const turns = () => model.requests.filter((request) => spoken(request) === cron);
  const history = () => site.act('list_task_runs', task);
  clock.set(`2027-${start}Z`);
  await site.act('schedule_task', { ...task, cron, timezone: 'America/New_York', prompt: cron });
  for (const time of times) {
    if (isDown && time === times[0]) await site.stop();
    clock.set(`2027-${time}Z`);
    if (isDown && time === times[0]) await site.start();
    await expect.poll(next).toBeGreaterThan(Date.parse(`2027-${time}Z`));
    await expect.poll(async () => (await history()).filter(({ turn }) => turn !== 'done')).toEqual([]);
  }
  const statuses = (await history()).map(({ status }) => status).reverse();
  await site.act('cancel_task', task);
  return turns().map(({ lastUserText }, at) => `${/time: 2027-(\S+)Z/.exec(lastUserText)[1]} ${statuses[at]}`);
}

test('the prompt, rooms and daily tasks follow the clock, through an outage and both of its changes', async () => {
  const [model, platform, clock] = [await puppet(), await wire(), movableClock('2027-03-01T12:00:00Z')];
  const settings = `${platform.settings}[turns]\nburst_ms = 0\n[routing]\nbot_rounds = 3`;
  const site = await startInstance({ model, folders: ['shop'], env: clock.env, settings });
  const instance = { site, model, clock };
  await keepsItsPrefix(instance);
  await endsAnEngagement(instance, platform);
  await stopsASlowExchange(instance, platform);

  // All times are UTC. New York is five hours behind in winter, and four in summer.
  const outage = ['03-05T12:00', '03-05T18:00', '03-06T12:58', '03-06T13:00'];
  expect(await runsOf(instance, '0 8 * * *', outage, true)).toEqual(['03-05T18:00 late', '03-06T13:00 ran']);
  const spring = ['03-14T05:00', '03-14T06:30', '03-14T07:00', '03-14T07:30', '03-15T06:30'];
  expect(await runsOf(instance, '30 2 * * *', spring)).toEqual(['03-14T07:00 ran', '03-15T06:30 ran']);
  const autumn = ['11-07T04:00', '11-07T05:30', '11-07T06:30', '11-08T05:30', '11-08T06:30'];
  expect(await runsOf(instance, '30 1 * * *', autumn)).toEqual(['11-07T05:30 ran', '11-08T06:30 ran']);
});

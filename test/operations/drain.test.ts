import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { startInstance } from '../support/instance.ts';
import { puppet } from '../support/puppet.ts';

test('a stop waits for a running turn, whose sender gets the answer', async () => {
  const model = await puppet();
  const site = await startInstance({ model, settings: '[turns]\ndrain_seconds = 100' });
  const answer = site.say('main', 'HOLD');
  await expect.poll(() => model.requests.length).toBe(1);
  const stopped = site.stop();
  expect(await Promise.race([stopped, sleep(1000, 'waiting')])).toBe('waiting');
  model.release();
  expect(await answer).toMatchObject({ status: 'done', text: 'echo: HOLD' });
  expect(await stopped).toBe(0);
});

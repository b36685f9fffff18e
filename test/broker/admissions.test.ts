import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { admissions } from '../../src/broker/proxy/admissions.ts';

test('a decision sent ahead admits one call to that model, and only while it is fresh', async () => {
  let sendAhead = (_: object) => undefined;
  const ahead = (token) => sendAhead({ token, model: 'default', admission: 'ahead' });
  const admit = admissions({
    handle: (_, handler) => {
      sendAhead = handler;
    },
    async call(_, { token }) {
      if (token === 'crossed') ahead(token);
      return 'asked';
    },
  });
  for (const token of ['once', 'other', 'late']) ahead(token);
  expect([await admit('once', 'default'), await admit('once', 'default')]).toEqual(['ahead', 'asked']);
  expect([await admit('other', 'large'), await admit('other', 'default')]).toEqual(['asked', 'asked']);
  expect([await admit('crossed', 'default'), await admit('crossed', 'default')]).toEqual(['asked', 'asked']);
  await sleep(100);
  expect(await admit('late', 'default')).toBe('asked');
});

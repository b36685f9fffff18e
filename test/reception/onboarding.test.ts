import { expect, test } from 'vitest';
import { startInstance } from '../support/instance.ts';
import { call, puppet, spoken } from '../support/puppet.ts';
import { wire } from '../support/wire.ts';

test('strangers are admitted from the queue or by invitation, get a world of their own, and link their accounts', async () => {
  const [model, platform] = [await puppet(), await wire()];
  const site = await startInstance({
    model,
    folders: ['team/help', 'rival'],
    settings: `${platform.settings}[turns]\nburst_ms = 0`,
  });
  await site.act('add_route', { match: 'room=dm-*', target: 'team' });
  const ask = async (person, text, room = `dm-${person}`) => {
    const before = platform.texts(room).length;
    await platform.write(room, person, text);
    await expect.poll(() => platform.texts(room).length).toBeGreaterThan(before);
    return platform.texts(room).at(-1);
  };

  for (const person of ['ann', 'bob', 'eve']) await platform.write(`dm-${person}`, person, `I am ${person}`);
  expect((await site.act('list_waiting')).map(({ text }) => text)).toEqual(['I am ann', 'I am bob', 'I am eve']);
  await site.act('admit_person', { person: 'wire:ann' });
  await site.act('admit_person', { person: 'wire:bob', template: 'reality' });
  await site.act('decline_person', { person: 'wire:eve' });
  expect([await site.act('list_waiting'), model.requests]).toEqual([[], []]);
  await expect.poll(() => platform.sent.length).toBe(2);
  expect(await ask('ann', '/status')).toMatch(/talking to team\..*role is member/);
  expect(await ask('bob', '/status')).toMatch(/talking to bob-\w+\..*role is owner/);

  expect((await site.say('team', call('issue_invitation', { role: 'owner' }))).text).toContain('Denied');
  const { command } = JSON.parse((await site.say('team', call('issue_invitation'))).text);
  expect(await ask('cy', '/join wrong', 'unrouted')).toContain('unknown');
  expect(await ask('cy', command, 'unrouted')).toBe('Welcome. You have the role member in team.');
  expect(await ask('cy', 'hello', 'unrouted')).toBe('echo: hello');
  expect(await ask('eve', command)).toContain('used up');

  const world = await site.act('issue_invitation', { template: 'reality' });
  await expect(site.act('issue_invitation', { template: 'reality@9.9.9' })).rejects.toThrow(/Use one of: .*reality/);
  expect(await ask({ id: 'di', maxRole: 'guest' }, world.command, 'dm-di')).toContain('cannot prove who is writing');
  expect(await ask('di', world.command)).toMatch(/^Welcome. You have the role owner in di-\w+\.$/);

  // An invitation moves a chat as far as its issuer could.
  const invite = async (owned, input, only = undefined) => {
    const { token } = await site.act('issue_api_token', { folder: owned, role: 'owner', only });
    const request = { method: 'POST', headers: { authorization: `Bearer ${token}` }, body: JSON.stringify(input) };
    const { result, error } = await (await fetch(`${site.url}/api/actions/issue_invitation`, request)).json();
    return error?.code ?? result.command;
  };
  expect(await ask('fay', await invite('team', { folder: 'team/help' }))).toMatch(/member in team\/help\.$/);
  expect(await ask('gus', await invite('rival', {}))).toContain('still goes to another ant');
  expect(await invite('team', { role: 'owner' }, ['issue_*'])).toBe('denied');

  // Someone who wrote to two ants is admitted to the one that is named.
  await site.act('add_route', { match: 'room=other', target: 'rival' });
  for (const [room, text] of [
    ['dm-hal', 'one'],
    ['other', 'two'],
    ['other', 'three'],
  ])
    await platform.write(room, 'hal', text);
  expect(await site.act('list_waiting', { folder: 'rival' })).toMatchObject([{ person: 'wire:hal', text: 'three' }]);
  expect(await site.act('admit_person', { person: 'wire:hal', folder: 'rival' })).toContain('member in rival');

  const link = /\/link \w+/.exec(await ask('ann', '/link'))[0];
  expect(await ask('ann2', link)).toContain('gives wire:ann your roles');
  expect(await ask('ann2', `${link} confirm`)).toContain('are one person');
  expect(await ask('eve', `${link} confirm`)).toContain('not waiting');
  await ask('ann', call('bash', { command: 'cd users/* && echo plum > note.md' }));
  expect(await ask('ann2', call('bash', { command: 'cat users/*/note.md' }))).toBe('plum');
  await site.act('link_people', { person: 'wire:ann', other: 'wire:ann3' });
  expect(await ask('ann3', call('bash', { command: 'cat users/*/note.md' }))).toBe('plum');
  expect(model.requests.map(spoken).join()).not.toContain('I am');
});

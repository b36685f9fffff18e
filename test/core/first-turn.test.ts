import { expect, test } from 'vitest';
import { MODEL_KEY, startInstance } from '../support/instance.ts';
import { scriptedModel } from '../support/scripted-model.ts';

test('an ant runs a command, edits its persona, and git revert undoes the edit', async () => {
  const model = await scriptedModel([
    { tool: 'bash', input: { command: 'pwd; echo "You speak like a pirate." > PERSONA.md' } },
    'Arr.',
    'Ahoy.',
    { tool: 'write_file', input: { path: 'PERSONA.md', content: 'You speak in rhyme.' } },
    'Fine.',
  ]);
  const site = await startInstance({ model });
  for (const path of ['.env', 'store', 'groups/main', 'ipc', 'web/pub']) expect(site.exists(path), path).toBe(true);
  const before = site.read('groups/main/PERSONA.md');

  const first = await site.say('main', 'Be a pirate');
  expect(first).toMatchObject({ status: 'done', text: 'Arr.', topic: '' });
  expect(model.toolResults()[0]).toContain('/home/node');
  expect(site.git('log', '-1', '--format=%B')).toContain(first.turn_id);
  expect(site.git('status', '--porcelain')).toBe('');

  await site.say('main', 'Hello');
  expect(model.requests.at(-1).system).toContain('like a pirate');

  site.git('revert', '--no-edit', 'HEAD');
  expect(site.read('groups/main/PERSONA.md')).toBe(before);
  await site.say('main', 'Rhyme');
  expect(model.requests.at(-1).system).not.toContain('like a pirate');
  expect(site.read('groups/main/PERSONA.md')).toBe('You speak in rhyme.');

  expect(site.git('log', '-p', '--all') + site.logs()).not.toContain(MODEL_KEY);
  expect(await site.stop()).toBe(0);
});

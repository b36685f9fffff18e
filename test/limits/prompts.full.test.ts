// What a model is shown of a folder's files and of what people send, and what search finds of them.
import { expect } from 'vitest';
import { skillText } from '../packages/support.ts';
import { docx } from '../support/documents.ts';
import { filler, fillerIn, gusher, MIB, serve, times, useRig } from './rig.ts';

const { rig, probe } = useRig();
const recall = (query: string) => rig.attempt('recall', { query });
const problems = async (): Promise<string> => JSON.stringify((await rig.act('list_skills')).problems);
const attach = async (link: string, ...contents: Buffer[]): Promise<string> => {
  const files = contents.map((bytes, index) => ({
    name: `f${index}`,
    media_type: 'a/b',
    base64: bytes.toString('base64'),
  }));
  expect(await rig.send(link, JSON.stringify({ files }))).toContain('"done"');
  return rig.seen.at(-1).lastUserText;
};

probe('A persona or a runbook', async ([length]) => {
  for (const file of ['PERSONA.md', 'CLAUDE.md']) {
    rig.put(file, filler(length));
    expect(fillerIn(await rig.prompt())).toBe(length);
    rig.hollow(file, 1024 * MIB, filler(2 * length));
    expect(fillerIn(await rig.prompt())).toBeCloseTo(length, -2);
    rig.put(file, '');
  }
});

probe('In a policy: `memory.prompt_chars`', async ([memory, skills]) => {
  const bare = (await rig.prompt('plum')).length;
  for (let count = 0; count < 200; count++) rig.put(`facts/${count}.md`, `- plum ${filler(900)}\n`.repeat(10));
  const withFacts = await rig.prompt('plum');
  expect(fillerIn(withFacts)).toBeGreaterThan(0);
  expect(withFacts.length - bare).toBeLessThan(memory);
  for (let count = 0; count < 300; count++)
    rig.put(`skills/s${count}/SKILL.md`, skillText(`s${count}`).replace('All', filler(900)));
  expect((await rig.prompt('plum')).length - withFacts.length).toSatisfy((added) => added > 0 && added < skills);
});

probe('A note or a diary file', async ([bytes]) => {
  const path = `diary/${new Date().toISOString().slice(0, 10)}.md`;
  const entry = '- Bought a ladder\n';
  rig.put(path, entry.padStart(bytes, '\n'));
  expect(await rig.prompt()).toContain('ladder');
  rig.put(path, entry.padStart(bytes + 1, '\n'));
  expect(await rig.prompt()).not.toContain('ladder');
  expect(await recall('ladder')).toContain('Bought');
});

probe("A skill's description", async ([description, body, state]) => {
  rig.put('skills/wordy/SKILL.md', `---\ndescription: a${filler(20 * description)}\n---\n${'^'.repeat(5 * body)}`);
  expect(fillerIn(await rig.attempt('list_skills'))).toBeCloseTo(description, -2);
  expect(/\^+/.exec(await rig.prompt('/wordy'))[0].length).toBeCloseTo(body, -2);
  rig.hollow('work/loops/long.md', 1024 * MIB, filler(2 * state));
  rig.seen = [];
  await rig.act('start_loop', { name: 'long', goal: 'a', max_rounds: 1 });
  await expect.poll(() => fillerIn(rig.seen[0]?.lastUserText ?? '')).toBeCloseTo(state, -2);
});

probe("A skill's `always`", async ([most]) => {
  const list = (word: string): string => `${word}: [${times(100 * most, (index) => `${word}${index}`)}]`;
  rig.put('skills/eager/SKILL.md', `---\ndescription: Eager\n${list('always')}\n${list('never')}\n---\nBody`);
  const prompt = await rig.prompt();
  for (const word of ['always', 'never']) expect(prompt.match(new RegExp(`${word}\\d+`, 'g'))).toHaveLength(most);
});

probe('A `SKILL.md`', async ([bytes, matter]) => {
  rig.put('skills/fits/SKILL.md', `---\ndescription: Fits\n${'#'.repeat(matter - 100)}\n---\n`.padEnd(bytes, 'a'));
  expect(await problems()).toBe('[]');
  rig.hollow('skills/large/SKILL.md', 1024 * MIB, skillText('large'));
  const matters = {
    loop: 'description: &a [*a]',
    deep: `description: ${'['.repeat(31_000)}`,
    long: 'a: b\n'.repeat(7000),
  };
  for (const [name, text] of Object.entries(matters)) rig.put(`skills/${name}/SKILL.md`, `---\n${text}\n---\nBody`);
  expect(await problems()).toMatch(/large.*over 512 KiB/);
  expect(await problems()).toMatch(/long.*over 32000 characters/);
  expect(await rig.prompt()).toSatisfy((prompt) => prompt.includes('Fits') && !prompt.includes('All about large'));
});

probe('Pictures in one turn', async ([most, bytes]) => {
  const link = await rig.site.link(rig.folder);
  const picture = (size: number): Buffer => Buffer.concat([Buffer.from('\x89PNG\r\n\x1a\n', 'latin1')], size);
  const shown = (): number => rig.seen.at(-1).messages.at(-1).images;
  expect((await attach(link, ...times(20, () => picture(100)))).match(/too much to show/g)).toHaveLength(20 - most);
  expect(shown()).toBe(most);
  expect((await attach(link, picture(bytes), picture(bytes + 1))).match(/too much to show/g)).toHaveLength(1);
  expect(shown()).toBe(1);
});

probe("One person's attachments", async ([bytes]) => {
  const link = await rig.site.link(rig.folder);
  const [, directory] = /Attached: (users\/[^/]+\/work)/.exec(await attach(link, Buffer.alloc(10)));
  rig.hollow(`${directory}/hoard`, bytes - 20);
  expect(await attach(link, Buffer.alloc(10))).not.toContain('not saved');
  expect(await attach(link, Buffer.alloc(10))).toMatch(/not saved: .*500 MiB/);
});

probe('A download or a file for `acquire`', async ([download, document, recording]) => {
  const endless = await gusher();
  rig.policy(`[egress]\nallow = ["${new URL(endless.url).host}"]\n`);
  rig.hollow('work/large.txt', download + 1);
  rig.hollow('work/talk.mp3', recording + 1, 'ID3\x04');
  const acquire = (source: string) => ['acquire', { source }];
  expect(await rig.calls(acquire(endless.url), acquire('work/large.txt'), acquire('work/talk.mp3'))).toEqual(
    ['100 M', '100 M', 'over 25 MiB'].map((words) => expect.stringContaining(words)),
  );
  expect(endless.mostBytes).toBeLessThan(download + 48 * MIB);
  rig.hollow('shared/large.pdf', 10 * document, '%PDF-1.4');
  rig.put('shared/small.docx', docx('Plums'));
  expect(await rig.attempt('convert_documents')).toMatch(/^1 of 2 .*large.pdf.*100 M/s);
});

probe("A document's text", async ([length]) => {
  rig.put('shared/long.docx', docx(filler(5 * length)));
  expect(await rig.attempt('convert_documents')).toMatch(/^1 of 1 /);
  expect(fillerIn(rig.site.read(`groups/${rig.folder}/shared/long.docx.txt`))).toBe(length);
});

probe(
  'What is indexed',
  async ([bytes, levels, length]) => {
    rig.hollow('facts/large.md', 64 * bytes, `${'early\n\n'.padEnd(bytes, `${' '.repeat(999)}\n`)}\nlate\n`);
    rig.put(`facts/${'a/'.repeat(levels - 2)}note.md`, 'shallow');
    rig.put(`facts/${'a/'.repeat(levels - 1)}note.md`, 'sunken');
    const finds = async (word: string) => !(await recall(word)).includes('Nothing matches');
    expect([await finds('early'), await finds('late'), await finds('shallow'), await finds('sunken')]).toEqual([
      true,
      false,
      true,
      false,
    ]);

    await rig.act('pause');
    const long = `${'first'.padEnd(length)} second`.padEnd(MIB - 100, '.');
    const link = await rig.site.link(rig.folder);
    for (let count = 0; count < 250; count++)
      expect(await rig.site.say(link, long, { wait: false })).toMatchObject({ status: 'pending' });
    const found = (query: string) => rig.attempt('find_messages', { query });
    expect(await found('first')).toContain('web:');
    expect(await found('second')).not.toContain('web:');
    // Whatever else lists messages must not load them all either.
    for (const action of ['observe_group', 'list_turns', 'list_activity', 'list_waiting'])
      expect(
        await rig.attempt(action, action === 'observe_group' ? { folder: undefined, group: rig.folder } : {}),
      ).not.toMatch(/^Refused/);
  },
  { seconds: 60 },
);

probe('A search', async ([words]) => {
  rig.put('facts/a.md', 'Quince');
  const after = (count: number) => recall(`${times(count, (index) => `w${index}`).join(' ')} quince`);
  expect(await after(words - 1)).toContain('Quince');
  expect(await after(words)).toContain('Nothing matches');
});

probe(
  "A folder's passages",
  async ([most]) => {
    let embedded = 0;
    const url = await serve(async (request, response) => {
      const { input } = JSON.parse(Buffer.concat(await request.toArray()));
      embedded += input.filter((text) => text !== 'puppy').length;
      const data = input.map((text, index) => ({ index, embedding: /dog|puppy/.test(text) ? [1, 0] : [0, 1] }));
      response.end(JSON.stringify({ data, usage: { prompt_tokens: 1, total_tokens: 1 } }));
    });
    rig.put(
      'facts/all.md',
      ['- The old dog', ...times(most, (index) => `- Note ${index}`), '- The new dog'].join('\n'),
    );
    await rig.site.act('set_model', { name: 'embeddings', purpose: 'embeddings', url, id: 'a', test: false });
    await expect.poll(() => recall('puppy'), { timeout: 120_000 }).toContain('new dog');
    expect(await recall('puppy')).not.toContain('old dog');
    expect(embedded).toBe(most);
    expect(await recall('old')).toContain('old dog');
    await rig.site.act('remove_model', { name: 'embeddings' });
  },
  { seconds: 30 },
);

probe(
  'The history on a chat page',
  async ([most, bytes]) => {
    await rig.act('pause');
    const link = await rig.site.link(rig.folder);
    for (const [topic, length, shown] of [
      ['short', 10, most],
      ['long', MIB - 100, bytes / MIB],
    ]) {
      for (let count = 0; count < most + 10; count++) await rig.site.say(link, filler(length), { topic, wait: false });
      expect((await rig.site.history(link, topic)).length).toBeOneOf([shown, Math.min(shown + 1, most)]);
    }
  },
  { seconds: 30 },
);

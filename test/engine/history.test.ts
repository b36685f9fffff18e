import { describe, expect, test } from 'vitest';
import { service } from '../broker/support.ts';
import { scriptedModel } from '../support/scripted-model.ts';
import { APIS, siteOn } from './connect.ts';

const isSummary = (request) => request.system.startsWith('Summarize');
const withoutMarks = (value) => JSON.stringify(value, (key, inner) => (key === 'cache_control' ? undefined : inner));
const print = (bytes, letter = 'x') => ({ tool: 'bash', input: { command: `yes ${letter} | head -c ${bytes}` } });

describe.each(APIS)('%s', (api) => {
  test("each request begins with the last one's bytes", async () => {
    const search = (query) => ({ tool: 'find_tools', input: { query } });
    const model = await scriptedModel([[print(4), search('task'), search('route')], 'One \ud83d.', 'Two.']);
    const site = await siteOn(api, model);
    await site.say('acme', 'First');
    await site.say('acme', 'Second');

    const [, earlier, later] = model.requests.map((request) => request.body);
    expect(JSON.stringify([later.tools, later.system])).toBe(JSON.stringify([earlier.tools, earlier.system]));
    expect(withoutMarks(later.messages.slice(0, earlier.messages.length))).toBe(withoutMarks(earlier.messages));
    expect(JSON.stringify([later.tools, model.requests[2].system])).not.toContain(
      new Date().toISOString().slice(0, 10),
    );
    expect(model.requests[2].lastUserText).toMatch(/time: \d{4}-\d\d-\d\dT\d\d:\d\d/);
    expect(model.requests[2].raw).not.toContain('\\ud83d');
    if (api === 'anthropic') {
      expect(later.system.at(-1).cache_control).toEqual({ type: 'ephemeral' });
      expect(later.messages.at(-1).content.at(-1).cache_control).toEqual({ type: 'ephemeral' });
    }
  });
});

test('a long turn is summarized before the limit, and keeps its request and its pairs', async () => {
  let steps = 0;
  const model = await scriptedModel((request) => {
    if (isSummary(request)) return 'SUMMARY: the code word is plum.';
    return ++steps <= 12 ? [print(3000, `a${steps}`), print(3000, `b${steps}`)] : 'Finished.';
  });
  const site = await siteOn('anthropic', model, { more: 'context_tokens = 16000' });

  expect(await site.say('acme', 'Print a lot, please')).toMatchObject({ status: 'done', text: 'Finished.' });
  expect(await site.say('acme', 'And now?')).toMatchObject({ status: 'done' });
  expect(model.refused).toEqual([]);
  expect(Math.max(...model.requests.map((request) => request.raw.length))).toBeLessThan(16_000 * 4);
  expect(model.requests.at(-1).messages[0].text).toMatch(/code word is plum.*Print a lot, please/s);
  expect(model.requests.at(-1).system).not.toContain('plum');
});

test('with the window two-thirds full, a megabyte from any tool, or from many at once, is shortened to fit', async () => {
  const page = await service((_, response) => void response.end('word '.repeat(200_000)));
  const model = await scriptedModel((request) => {
    if (isSummary(request)) return 'SUMMARY';
    return (request.toolResults.length === 0 && floods[/Flood (\d)$/.exec(request.lastUserText)?.[1]]) || 'Fine.';
  });
  const site = await siteOn('anthropic', model, { more: 'context_tokens = 32000' });
  await site.act('allow_egress', { folder: 'acme', host: new URL(page.url).host });
  await site.act('set_secret', { folder: 'acme', key: 'CRM', value: 'made-up-crm-token', url: [page.url] });
  site.write('groups/acme/work/long.txt', 'line\n'.repeat(200_000));
  const floods = [
    [print(1_000_000)],
    [{ tool: 'read_file', input: { path: 'work/long.txt' } }],
    [{ tool: 'web_fetch', input: { url: page.url } }],
    [{ tool: 'http_request', input: { handle: 'CRM', url: page.url } }],
    Array.from({ length: 12 }, (_, at) => print(1_000_000, `x${at}`)),
  ];
  for (const [at, calls] of floods.entries()) {
    const topic = `flood ${at}`;
    await site.say('acme', 'talk '.repeat(15_000), { topic });
    expect(model.requests.at(-1).raw.length).toBeGreaterThan((32_000 * 4 * 2) / 3 - 5000);
    expect((await site.say('acme', `Flood ${at}`, { topic })).text).toBe('Fine.');
    expect(model.requests.at(-1).toolResults).toEqual(calls.map(() => expect.stringMatching(/shortened/i)));
    expect((await site.say('acme', 'Hello', { topic })).text).toBe('Fine.');
  }
  expect(Math.max(...model.requests.map(({ raw }) => raw.length))).toBeLessThan(32_000 * 4);
  expect(model.refused).toEqual([]);
});

test('when the provider calls a request too long the history shrinks, even if no summary can be had', async () => {
  const model = await scriptedModel(
    (request) => {
      if (isSummary(request)) return { status: 500 };
      return request.lastUserText.endsWith('Flood') && request.toolResults.length === 0 ? print(1_000_000) : 'Fine.';
    },
    { maxRequestBytes: 30_000 },
  );
  const site = await siteOn('openai', model);
  await site.say('acme', 'The code word is plum.');
  for (const letter of 'abc') expect((await site.say('acme', letter.repeat(4000))).text).toBe('Fine.');

  expect((await site.say('acme', 'Flood')).text).toBe('Fine.');
  expect(model.requests.at(-1).toolResults[0]).toMatch(/shortened/i);
  expect(model.requests.at(-1).raw).toContain('plum');
  expect((await site.say('acme', 'Hello')).text).toBe('Fine.');

  expect((await site.say('acme', 'z'.repeat(31_000))).error.message).toMatch(/context window.*shorter message/);
  expect((await site.say('acme', 'Hello')).text).toBe('Fine.');
  expect(model.refused).toEqual([]);
});

test('many short messages are summarized too, and an outage costs none of them', async () => {
  let down = false;
  const model = await scriptedModel((request) => (down ? { status: 401 } : isSummary(request) ? 'SUMMARY' : 'Fine.'));
  const site = await siteOn('openai', model);
  for (let turn = 0; turn < 100; turn++) await site.say('acme', `Message ${turn}.`);
  expect(model.requests.filter(isSummary)).toHaveLength(0);

  down = true;
  expect((await site.say('acme', 'Unlucky')).status).toBe('failed');
  down = false;
  await site.say('acme', 'Lucky');
  await site.say('acme', 'Last');

  const summarized = model.requests.findLast(isSummary).lastUserText;
  for (let turn = 0; turn < 80; turn++) expect(summarized).toContain(`Message ${turn}.`);
  const { messages } = model.requests.at(-1);
  expect(messages[0].text).toContain('SUMMARY');
  expect(messages.length).toBeLessThan(50);
});

// How much a turn may do, and what passes between it and the model.
import { readFileSync } from 'node:fs';
import { expect } from 'vitest';
import { installClaudeCode, lendClaudeCode } from '../engine/claude-code-install.ts';
import { filler, fillerIn, gusher, MIB, nested, serve, times, useRig } from './rig.ts';

const { rig, probe } = useRig();
const NEVER = new Promise(() => undefined);
const errorOf = async (message = 'go'): Promise<string> => (await rig.say(message)).error?.message;

function useModel(url: string, more = ''): void {
  rig.settings(`[models.${rig.folder}]\nurl = "${url}"\nid = "a"\n${more}`);
  rig.policy(`model = "${rig.folder}"\n`);
}

probe('Turns at once', async () => {
  rig.settings('[turns]\nmax_running = 8');
  const waiting = [];
  let [running, most] = [0, 0];
  rig.think = async () => {
    most = Math.max(most, ++running);
    if (waiting.length < 8) await new Promise((resolve) => waiting.push(resolve));
    running--;
    return 'ok';
  };
  const link = await rig.site.link(rig.folder);
  const turns = await Promise.all(times(80, (index) => rig.site.say(link, 'go', { topic: `${index}`, wait: false })));
  await expect.poll(() => waiting.length).toBe(8);
  expect(rig.seen).toHaveLength(8);
  for (const release of waiting) release();
  for (const { turn_id } of turns) await expect.poll(() => rig.send(link + turn_id, '', {}, 'GET')).toContain('"done"');
  expect(most).toBe(8);
});

probe('One turn, in a policy', async ([steps]) => {
  rig.think = () => ({ tool: 'find_tools', input: { query: `word${rig.seen.length}` } });
  expect(await errorOf()).toContain(`${steps} steps`);
  expect(rig.seen).toHaveLength(steps);
  rig.policy('max_seconds = 1\n');
  rig.think = () => ({ wait: NEVER });
  expect(await errorOf()).toContain('max_seconds');
});

probe('The same call with the same result', async ([most]) => {
  rig.think = () => ({ tool: 'find_tools', input: { query: 'route' } });
  expect(await errorOf()).toContain('in a loop');
  expect(rig.seen).toHaveLength(most);
});

probe(
  'Interruptions of one turn',
  async ([most]) => {
    rig.think = async () => process.kill((await rig.site.pids()).runed, 'SIGKILL') && { wait: NEVER };
    expect(await errorOf()).toContain(`interrupted ${most} times`);
    expect(rig.seen).toHaveLength(most);
  },
  { ends: 'runed' },
);

probe('Tool calls of one turn at once', async ([most]) => {
  const [held, counts] = [[], []];
  const url = await serve((_, response) => {
    if (held.push(response) < most) return;
    setTimeout(() => counts.push(held.splice(0).map((one) => one.end('a')).length), 300);
  });
  rig.policy(`[egress]\nallow = ["${new URL(url).host}"]\n`);
  const fetches = times(3 * most, (index) => ({ tool: 'web_fetch', input: { url: `${url}/${index}` } }));
  rig.think = ({ toolResults }) => (toolResults.length > 0 ? undefined : fetches);
  await rig.prompt();
  expect(counts).toEqual([most, most, most]);
});

probe('Handovers between ants', async ([inARow, inAll]) => {
  const child = `${rig.folder}/a`;
  await rig.site.act('register_group', { folder: child });
  const delegate = (prompt: string) => ({ tool: 'delegate_group', input: { group: child, prompt } });
  const results = (): string[] => rig.seen.flatMap(({ toolResults }) => toolResults);
  const taken = (): number => results().filter((result) => !result.includes('hop limit')).length;
  rig.think = ({ toolResults, system }) => {
    if (toolResults.length > 0) return undefined;
    if (results().length > taken()) return undefined;
    return system.includes(`the ant "${child}"`)
      ? { tool: 'escalate_group', input: { prompt: 'up' } }
      : delegate('down');
  };
  await rig.say('go');
  await expect.poll(() => results().at(-1)).toContain('hop limit');
  expect(taken()).toBe(inARow);

  rig.think = ({ lastUserText, toolResults }) =>
    lastUserText.endsWith('spread') && toolResults.length === 0
      ? times(2 * inAll, (index) => delegate(`${index}`))
      : undefined;
  await rig.say('spread');
  const { toolResults } = rig.seen.findLast(({ lastUserText }) => lastUserText.endsWith('spread'));
  expect(toolResults.filter((result) => result.includes('hop limit'))).toHaveLength(inAll);
  await rig.act('pause');
});

probe('Calls of a conversation that wait', async ([most]) => {
  rig.policy('ask = ["bash"]\n');
  const results = await rig.calls(...times(3 * most, (index) => `echo ${index}`));
  expect(results.filter((result) => result.includes('waiting for approval already'))).toHaveLength(2 * most);
  expect((await rig.site.act('list_approvals')).filter(({ folder }) => folder === rig.folder)).toHaveLength(most);
});

probe("An ant's loops", async ([most]) => {
  rig.think = () => ({ wait: NEVER });
  const answers = await Promise.all(
    times(4 * most, (index) => rig.attempt('start_loop', { name: `l${index}`, goal: 'a' })),
  );
  expect(answers.filter((answer) => /^Refused: .*already runs/.test(answer))).toHaveLength(3 * most);
  await rig.act('stop_turns');
});

probe(
  "A conversation's history",
  async ([most]) => {
    for (let count = 0; count < most + 10; count++) await rig.say('hello', 'long');
    const turns = rig.seen.filter(({ system }) => !system.startsWith('Summarize'));
    expect(turns.length).toBeLessThan(rig.seen.length);
    const longest = Math.max(...turns.map(({ messages }) => messages.length));
    // The summary is one more.
    expect(longest).toSatisfy((count) => Math.abs(count - most) <= 1);
  },
  { seconds: 30 },
);

probe('Messages that a front desk takes', async ([most]) => {
  rig.policy('grant = ["leave_message"]\n');
  const results = await rig.calls(...times(most + 3, (index) => ['leave_message', { text: `Call ${index}` }]));
  expect(results.map((result) => result.includes('No more messages'))).toEqual(
    times(most + 3, (index) => index >= most),
  );
});

probe(
  'A request to a model',
  async ([bytes]) => {
    useModel(rig.model.url, 'context_tokens = 100_000_000');
    const picture = Buffer.concat([Buffer.from('\x89PNG\r\n\x1a\n', 'latin1'), Buffer.alloc(3_700_000)]);
    const files = times(3, (index) => ({
      name: `${index}.png`,
      media_type: 'image/png',
      base64: picture.toString('base64'),
    }));
    const link = await rig.site.link(rig.folder);
    rig.think = () => ({ text: 'ok', usage: { input: 1 } });
    expect(await rig.send(link, JSON.stringify({ files }))).toContain('"done"');
    rig.think = ({ raw }) => ({
      usage: { input: 1, output: 1 },
      text: filler(5 * MIB),
      tool: 'find_tools',
      input: { query: `${raw.length}` },
    });
    expect(await errorOf()).toContain('larger than 32 MiB');
    expect(Math.max(...rig.seen.map(({ raw }) => raw.length))).toSatisfy(
      (most) => most > bytes - 6 * MIB && most <= bytes,
    );
  },
  { seconds: 60, mib: 1000 },
);

probe('A request to a model', async ([, fromClaudeCode]) => {
  installClaudeCode();
  lendClaudeCode(rig.site);
  useModel(rig.model.origin, 'api = "anthropic"');
  rig.policy(`model = "${rig.folder}"\nengine = "claude-code"\n`);
  const post = (bytes: number): [string, object] => {
    const curl = 'curl -s --unix-socket /run/ipc/model.sock --data-binary @- http://model/v1/messages';
    return ['Bash', { command: `head -c ${bytes} /dev/zero | tr '\\0' ' ' | ${curl}` }];
  };
  const [within, past] = await rig.calls(post(fromClaudeCode), post(fromClaudeCode + 1));
  expect(within).toContain("Only the turn's own steps pass");
  expect(past).toContain('The request is too large');
});

probe('JSON to or from a model', async ([levels]) => {
  const answer = (extra: string): string =>
    `{"choices":[{"index":0,"delta":{"content":"ok"},"message":{"role":"assistant","content":"ok"},"finish_reason":"stop"}],"extra":${extra}}`;
  rig.think = () => ({ raw: `data: ${answer(nested(levels - 1))}\n\ndata: [DONE]\n\n` });
  expect(await rig.say('go')).toMatchObject({ text: 'ok' });
  const wide = `[${'{},'.repeat(2.5 * MIB)}1]`;
  for (const raw of [`data: ${answer(nested(levels))}\n\n`, `data: ${answer(wide)}\n\n`, answer(nested(8 * MIB))]) {
    rig.think = () => ({ raw });
    expect(await errorOf()).toContain(raw.includes('{},') ? '500000 values' : '256 levels');
  }
  rig.think = () => ({ status: 400, raw: `[${'{},'.repeat(10 * MIB)}1]` });
  expect(await errorOf()).toContain('HTTP 400');

  // JSON inside a text is screened too, and must not make each later request of its conversation fail.
  await rig.act('set_secret', { key: 'a', value: 'made-up-secret' });
  rig.think = () => `${'['.repeat(20_000)}"\\u006dade-up-secret"${']'.repeat(20_000)}`;
  for (const message of ['first', 'second']) expect(await rig.say(message, 'deep')).toMatchObject({ status: 'done' });
  expect(rig.seen.at(-1).raw).toContain('[[[[');
  expect(rig.seen.at(-1).raw).not.toContain('ade-up-secret');
});

probe(
  "A model's stream",
  async ([stream, event]) => {
    const type = 'text/event-stream';
    const line = await gusher({ type, start: 'data: ' });
    useModel(line.url);
    expect(await errorOf()).toContain('larger than 8 MiB');
    expect(line.mostBytes).toSatisfy((taken) => taken >= event && taken < event + 32 * MIB);

    const events = await gusher({ type, piece: `data: {"choices":[],"padding":"${filler(MIB)}"}\n\n` });
    rig.settings((toml) => toml.replace(line.url, events.url));
    expect(await errorOf()).toContain('over 64 MiB');
    expect(events.mostBytes).toSatisfy((taken) => taken >= stream && taken < stream + 48 * MIB);

    const frame = await gusher({ type: 'application/vnd.amazon.eventstream', start: Buffer.from([32, 0, 0, 0]) });
    rig.settings((toml) => toml.replace(`${events.url}"`, `${frame.url}"\napi = "bedrock"`));
    expect(await errorOf()).toContain("Bedrock's stream");
    expect(frame.mostBytes).toSatisfy((taken) => taken > 0 && taken < 32 * MIB);
  },
  { seconds: 20 },
);

probe("A tool's result", async ([shown, kept]) => {
  const url = await serve((_, response) => response.end(filler(2 * MIB)));
  await rig.act('set_secret', { key: 'a', value: 'made-up-secret', url: [url] });
  const [result] = await rig.calls(['http_request', { handle: 'a', url }]);
  expect(fillerIn(result)).toBeCloseTo(shown, -3);
  const copyOf = (text: string): Buffer => readFileSync(rig.at(/ in (users\/\S+)\./.exec(text)[1]));
  expect(result).toContain('The whole output is in');
  expect(fillerIn(copyOf(result).toString())).toBeGreaterThan(MIB);

  // Each of these bytes is read as a sign that takes three.
  const pull = Buffer.from(`{"body":"${'\xff'.repeat(kept / 2)}"}`, 'latin1');
  const server = await serve(({ url, headers }, response) =>
    response.end(
      url.endsWith('/pulls/1') && !headers.accept.endsWith('diff') ? pull : url.includes('comments') ? '[]' : '{}',
    ),
  );
  await rig.act('connect_github', { repository: ['acme/app'], server, token: 'ghp_madeUpToken0123456789' });
  const [longer] = await rig.calls(['github_get_pull_request', { repository: 'acme/app', number: 1 }]);
  expect(copyOf(longer).length).toBe(kept);
  expect(longer).toContain('Only its first 16 MiB are in');
});

probe("Another ant's answer", async ([answer, approved]) => {
  const child = `${rig.folder}/a`;
  await rig.site.act('register_group', { folder: child });
  const once = (call: object) => {
    rig.seen = [];
    rig.think = ({ system }) =>
      system.includes(`the ant "${child}"`) ? filler(MIB) : rig.seen.length === 1 ? call : undefined;
    return rig.say('go');
  };
  const longest = (): number => Math.max(...rig.seen.map(({ lastUserText }) => lastUserText.split('~').length - 1));
  await once({ tool: 'delegate_group', input: { group: child, prompt: 'Talk' } });
  await expect.poll(longest).toBeCloseTo(answer, -2);

  rig.policy('ask = ["http_request"]\n');
  const url = await serve((_, response) => response.end(filler(MIB)));
  await rig.act('set_secret', { key: 'a', value: 'made-up-secret', url: [url] });
  await once({ tool: 'http_request', input: { handle: 'a', url } });
  const { id } = (await rig.site.act('list_approvals')).find(({ folder }) => folder === rig.folder);
  await rig.site.act('approve', { id });
  await expect.poll(longest).toBeCloseTo(approved, -3);
});

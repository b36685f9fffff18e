// Bodies, streams, sessions and rates at the port.
import { once } from 'node:events';
import { request } from 'node:http';
import { expect, onTestFinished } from 'vitest';
import { WebSocket } from 'ws';
import { loneAnt } from '../clients/lone-ant.ts';
import { visitor } from '../dashboard/visitor.ts';
import { useBrowser } from '../support/browser.ts';
import { AUTH_TOKEN, dial } from '../support/phone.ts';
import { commandUnderCap } from './cap.ts';
import { filler, MIB, nested, serve, times, useRig } from './rig.ts';

const { rig, probe } = useRig('[clients]\nacp = true\nmcp = true');
const browse = useBrowser();
const files = (count: number) => times(count, (index) => ({ name: `f${index}`, media_type: 'a/b', base64: 'AAEC' }));
const rpc = (method: string, params: object, id = 1): string => JSON.stringify({ jsonrpc: '2.0', id, method, params });
const HELLO = rpc('initialize', {
  protocolVersion: '2025-06-18',
  capabilities: {},
  clientInfo: { name: 'a', version: '1' },
});

async function phoneLine(): Promise<string> {
  await rig.act('set_secret', { key: 'TWILIO_AUTH_TOKEN', value: AUTH_TOKEN });
  return (await rig.act('issue_voice_line')).url;
}

async function tunnel(path: string): Promise<WebSocket> {
  const peer = new WebSocket(rig.site.url + path, { headers: await rig.bearer() }).on('error', () => undefined);
  onTestFinished(() => peer.terminate());
  await once(peer, 'open');
  return peer;
}

async function editor() {
  const peer = await tunnel('/acp');
  const waiting = new Map();
  peer.on('message', (data) => {
    const message = JSON.parse(data);
    waiting.get(message.id)?.(message);
  });
  const ask = (method: string, params: object) =>
    new Promise((resolve) => {
      const id = waiting.size + 1;
      waiting.set(id, resolve);
      peer.send(rpc(method, params, id));
    });
  await ask('initialize', { protocolVersion: 1 });
  return { peer, ask, open: () => ask('session/new', { cwd: '/', mcpServers: [] }) };
}

async function stream(url: string, headers = {}) {
  const asking = request(url, { headers, agent: false }).on('error', () => undefined);
  onTestFinished(() => void asking.destroy());
  const [response] = await once(asking.end(), 'response');
  return response.on('error', () => undefined);
}

/** Sends until one is refused. A bucket refills meanwhile, by no more than its rate. */
async function expectRate(perMinute: number, send: () => Promise<string>, refusal = /^429 .*Wait \d+ s/) {
  const started = Date.now();
  let taken = 0;
  while (taken < 10 * perMinute && !refusal.test(await send())) taken++;
  expect(taken).toBeGreaterThanOrEqual(perMinute);
  expect(taken).toBeLessThanOrEqual(Math.min(perMinute * (1 + (Date.now() - started) / 60_000), 10 * perMinute - 1));
}

probe('Files in that message', async ([most]) => {
  const link = await rig.site.link(rig.folder);
  expect(await rig.send(link, JSON.stringify({ files: files(most) }))).toMatch(/^200 .*done/);
  for (const count of [most + 1, 10_000])
    expect(await rig.send(link, JSON.stringify({ files: files(count) }))).toMatch(/^400 .{0,200}files.{0,200}20/);
});

probe('The same on the chat page', async ([textBytes, most, fileBytes]) => {
  const { page } = await browse(await rig.site.link(rig.folder));
  const attach = (count: number, size: number) =>
    page
      .locator('input[type=file]')
      .setInputFiles(times(count, (index) => ({ name: `f${index}`, mimeType: 'a/b', buffer: Buffer.alloc(size) })));
  const problem = () => page.getByRole('alert').innerText();
  await attach(most + 1, 1);
  expect(await problem()).toContain('at most 11 MB, in 20 files');
  await page.getByRole('textbox').fill('a word '.repeat(textBytes / 7 + 1));
  await page.getByRole('textbox').press('Enter');
  expect(await problem()).toContain('at most 1 MB of text');
  await attach(1, fileBytes + 1);
  await expect.poll(problem).toContain('at most 11 MB');
  expect(rig.seen).toEqual([]);
  await attach(most, fileBytes / most);
  await page.getByRole('textbox').fill('Here');
  await page.getByRole('textbox').press('Enter');
  await expect.poll(() => rig.seen[0]?.lastUserText.match(/Attached: /g)).toHaveLength(most);
});

probe('Markdown on a page', async ([length]) => {
  const link = await rig.site.link(rig.folder);
  rig.think = ({ lastUserText }) => (lastUserText.endsWith('long') ? `**long** ${'> '.repeat(length)}` : '**short**');
  for (const message of ['short', 'long']) await rig.site.say(link, message);
  const { page } = await browse(link);
  expect(await page.locator('.verbatim', { hasText: '**long**' }).textContent()).toMatch(/^\*\*long\*\* > > /);
  expect(await page.getByRole('main').locator('strong').allTextContents()).toEqual(['short']);
});

probe("A message from a widget's visitor", async ([bytes]) => {
  const { url } = await (await fetch(`${(await rig.act('issue_widget')).url}visit`, { method: 'POST' })).json();
  const post = (length: number) => fetch(url, { method: 'POST', body: '{"text":"a","files":[]}'.padEnd(length) });
  expect([(await post(bytes)).status, (await post(bytes + 1)).status]).toEqual([200, 413]);
  expect(await rig.send(url, Buffer.alloc(8 * bytes))).toMatch(/^413 .*2 MiB/);
});

probe('A message and its context through `ask_ant`', async ([bytes, most]) => {
  const ask = (input: object) => rig.attempt('ask_ant', { text: 'a', wait: false, ...input });
  expect(await ask({ context: filler(bytes - 1), files: files(most) })).toContain('turn_');
  expect(await ask({ context: filler(bytes) })).toMatch(/^Refused: .*1 MiB/);
  expect(await ask({ files: files(most + 1) })).toMatch(/^Refused: .*files.*20/);
});

probe('A message from `formicary chat`', async ([typed, piped]) => {
  const chat = (length: number) => rig.cli(['chat', rig.site.name, rig.folder], `${filler(length)}\n`);
  expect(await chat(1000)).toMatchObject({ code: 0, stdout: expect.stringContaining('ok') });
  expect(await chat(8 * typed)).toMatchObject({ code: 1, stderr: expect.stringContaining('1 MiB') });
  const lone = await loneAnt();
  const run = (more: object) => lone.ant(['-p', 'Read'], { stdin: filler(64 * piped), more });
  expect((await commandUnderCap(lone.scratch, run)).stderr).toContain('larger than 1 MiB');
});

async function expectBodyLimit(path: string, limit: number, headers = {}): Promise<void> {
  expect(await rig.send(path, Buffer.alloc(limit, ' '), headers), path).not.toMatch(/^(413|404)/);
  for (const size of [limit + 1, 32 * MIB])
    expect(await rig.send(path, Buffer.alloc(size, ' '), headers), path).toMatch(/^413 .*larger than \d+ .iB/);
}

probe('A body for a webhook', async ([webhook, channel, connector]) => {
  rig.settings(`[channels.mute]\ncommand = ${JSON.stringify([process.execPath, '-e', 'process.stdin.resume()'])}`);
  await expectBodyLimit((await rig.act('issue_webhook')).url, webhook);
  await expectBodyLimit('/channels/mute', channel);
  await expectBodyLimit(`/connectors/hook/stripe/${rig.folder}`, connector);
});

probe('A body to sign in', async ([signIn, join, visit, call, stop]) => {
  await expectBodyLimit('/dashboard/sign-in', signIn, { 'content-type': 'application/json' });
  await expectBodyLimit((await rig.act('issue_invitation')).url, join);
  await expectBodyLimit(`${(await rig.act('issue_widget')).url}visit`, visit);
  await expectBodyLimit(await phoneLine(), call);
  await expectBodyLimit(`${await rig.site.link(rig.folder)}stop`, stop);
});

probe(
  'All bodies that are still arriving',
  async ([total]) => {
    const body = Buffer.from('{"text":"a","files":[]}'.padEnd(15 * MIB));
    const [link, neighbour] = [await rig.site.link(rig.folder), await rig.site.link('corp')];
    const statuses = [];
    const uploads = times(24, () =>
      request(link, { method: 'POST' }, ({ statusCode }) => statuses.push(statusCode)).on('error', () => undefined),
    );
    for (const upload of uploads) await new Promise((resolve) => upload.write(body, resolve));
    const refused = uploads.length - Math.floor(total / body.length);
    await expect.poll(() => statuses).toEqual(times(refused, () => 429));
    expect(await rig.site.say(link, 'hello')).toMatchObject({ status: 'done' });
    // Another world's body is the largest of all, and still it is this world that makes room.
    expect(await rig.send(neighbour, body.toString().padEnd(16 * MIB))).toMatch(/^200 /);
    await expect.poll(() => statuses).toEqual(times(refused + 1, () => 429));
    for (const upload of uploads) upload.destroy();
    await expect.poll(() => rig.send(link, body)).toMatch(/^200 /);
  },
  { mib: 600 },
);

probe('JSON from a client', async () => {
  const ask = (line: string): string =>
    `node -e 'const s = net.connect("/run/ipc/gated.sock"); s.write(${line} + "\\n"); s.once("data", (d) => { console.log(String(d)); process.exit(); })'`;
  const [deep, wide] = await rig.calls(ask('"[".repeat(2 ** 23)'), ask('"[" + "{},".repeat(5e6) + "1]"'));
  expect([deep, wide]).toEqual([expect.stringContaining('64 levels'), expect.stringContaining('50000 values')]);
  for (const value of [nested(1000), nested(100_000), `[${'{},'.repeat(60_000)}1]`]) {
    rig.think = ({ toolResults }) => toolResults[0] ?? { tool: 'recall', arguments: `{"query":${value}}` };
    expect(await rig.say('go')).toMatchObject({ status: 'done', text: expect.stringContaining('JSON') });
  }
});

probe('One message from an editor', async ([tunnelled, onSocket, spoken]) => {
  for (const path of ['/acp', '/mcp']) {
    const peer = await tunnel(path);
    peer.send(HELLO.padEnd(tunnelled / 4));
    expect(JSON.parse((await once(peer, 'message'))[0])).toMatchObject({ id: 1 });
    peer.send(' '.repeat(tunnelled + 1));
    expect((await once(peer, 'close'))[0]).toBe(1009);
  }
  const script = `const s = net.connect("/run/ipc/gated.sock"); s.write(" ".repeat(${onSocket + 1}) + "\\n"); s.once("data", (d) => { console.log(String(d)); process.exit(); })`;
  expect((await rig.calls(`node -e '${script}'`))[0]).toContain('16 MiB');
  const call = await dial(await phoneLine());
  expect(await call.ask(filler(spoken - 100))).toBe('ok');
  call.speak(filler(spoken));
  expect((await once(call.socket, 'close'))[0]).toBe(1009);
});

probe(
  'Output that a client has not read',
  async ([ofChat, ofEditor]) => {
    const link = await rig.site.link(rig.folder);
    const unread = await stream(`${link}events?topic=t`);
    const chat = `web:${(await rig.act('list_tokens'))[0].id}`;
    // The kernel holds some megabytes as well.
    for (let sent = 0; sent < ofChat + 12 * MIB; sent += 30_000)
      await rig.site.act('send', { chat, topic: 't', text: filler(30_000) });
    await new Promise((resolve) => unread.resume().once('close', resolve));
    expect(unread.complete).toBe(false);

    const { peer, ask, open } = await editor();
    const { sessionId } = (await open()).result;
    rig.think = () => filler(MIB / 2);
    await ask('session/prompt', { sessionId, prompt: [{ type: 'text', text: 'go' }] });
    const closed = once(peer, 'close');
    peer.pause();
    const load = rpc('session/load', { sessionId, cwd: '/', mcpServers: [] });
    const asking = setInterval(() => peer.send(load, () => undefined), 50);
    onTestFinished(() => clearInterval(asking));
    const started = Date.now();
    expect((await closed)[0]).toBe(1006);
    expect(((Date.now() - started) / 50) * MIB).toBeGreaterThan(ofEditor);
  },
  { seconds: 30 },
);

probe('Open streams of a chat link', async ([ofLink, ofSession]) => {
  const browser = visitor(rig.site);
  await browser.redeem((await rig.act('issue_sign_in_link')).url);
  const cookie = browser.setCookies.map((line) => line.split(';')[0]).join('; ');
  for (const [url, most] of [
    [`${await rig.site.link(rig.folder)}events`, ofLink],
    [`${rig.site.url}/dashboard/changes`, ofSession],
  ]) {
    const statuses = await Promise.all(times(2 * most, async () => (await stream(url, { cookie })).statusCode));
    expect(statuses.sort()).toEqual([...times(most, () => 200), ...times(most, () => 429)]);
  }
});

probe('Sessions of one editor', async ([most]) => {
  const { open } = await editor();
  const errors = (await Promise.all(times(2 * most, open))).flatMap(({ error }) => error?.message ?? []);
  expect(errors).toEqual(times(most, () => expect.stringContaining('256 sessions are open')));
});

probe('MCP sessions of one token', async ([most]) => {
  const accept = 'application/json, text/event-stream';
  const headers = { ...(await rig.bearer()), 'content-type': 'application/json', accept };
  async function post(body: string, session = {}): Promise<Response> {
    const response = await fetch(`${rig.site.url}/mcp`, { method: 'POST', headers: { ...headers, ...session }, body });
    await response.text();
    return response;
  }
  const ids = [];
  while (ids.length < 3 * most) ids.push((await post(HELLO)).headers.get('mcp-session-id'));
  const ping = async (id: string) => (await post(rpc('ping', {}), { 'mcp-session-id': id })).status;
  expect([await ping(ids.at(-most - 1)), await ping(ids.at(-most))]).toEqual([404, 200]);
});

probe('Messages of one link or token', async ([guest, member]) => {
  await rig.act('pause');
  const through = (link: string) => () => rig.send(`${link}?wait=0`, '{"text":"a"}');
  await expectRate(guest, through(await rig.site.link(rig.folder, 'guest')));
  await expectRate(member, through(await rig.site.link(rig.folder, 'member')));
  const bearer = await rig.bearer('guest');
  await expectRate(guest, () => rig.send('/api/actions/ask_ant', '{"text":"a","wait":false}', bearer));
  const asOwner = through(await rig.site.link(rig.folder));
  for (let count = 0; count < 2 * member; count++) expect(await asOwner()).toMatch(/^200 /);
});

probe('For one widget', async ([visitors, messages]) => {
  await rig.act('pause');
  const { url } = await rig.act('issue_widget');
  const links = [];
  await expectRate(visitors, async () => {
    const answer = await rig.send(`${url}visit`, '');
    if (answer.startsWith('200')) links.push(JSON.parse(answer.slice(4)).url);
    return answer;
  });
  let sent = 0;
  await expectRate(messages, async () => {
    const response = await fetch(`${links[sent++ % visitors]}?wait=0`, { method: 'POST', body: '{"text":"a"}' });
    return `${response.status} ${await response.text()}`;
  });
});

probe('Deliveries to one webhook', async ([perMinute]) => {
  await rig.act('pause');
  const { url } = await rig.act('issue_webhook');
  await expectRate(perMinute, () => rig.send(url, 'a'));
});

probe('Sign-ins through a provider', async ([perMinute]) => {
  const issuer = await serve((_, response) =>
    response
      .setHeader('content-type', 'application/json')
      .end(JSON.stringify({ issuer, authorization_endpoint: `${issuer}/authorize` })),
  );
  rig.settings(`[oidc]\nissuer = "${issuer}"\nclient_id = "ants"`);
  const signIn = () => rig.send('/dashboard/login', '', {}, 'GET');
  await expectRate(perMinute, signIn, /Too many sign-ins/);
});

probe('Utterances in a phone call', async ([perMinute]) => {
  const call = await dial(await phoneLine());
  await rig.act('pause');
  for (let count = 0; count < 25 * perMinute; count++) call.speak(`word${count}`);
  const heard = async () => (await rig.act('tail_audit', { kind: 'event', limit: 1000 })).entries.length;
  await expect.poll(heard).toBeGreaterThanOrEqual(perMinute);
  call.socket.close();
  await once(call.socket, 'close');
  expect(await heard()).toBeLessThan(2 * perMinute);
});

const asking = (inside: string): string => `<propfind xmlns="DAV:">${inside}</propfind>`;
const locking = (owner: string): string =>
  `<lockinfo xmlns="DAV:"><lockscope><shared/></lockscope><locktype><write/></locktype><owner>${owner}</owner></lockinfo>`;
async function davClient() {
  const bearer = await rig.bearer();
  return async (method: string, path: string, body: string | Buffer = '', headers = {}): Promise<number> =>
    Number.parseInt(await rig.send(`/dav/${path}`, body, { ...bearer, ...headers }, method), 10);
}

probe('A file, and any other body', async ([file, other]) => {
  const dav = await davClient();
  expect(await dav('PUT', 'big', Buffer.alloc(file))).toBe(201);
  expect(await dav('PUT', 'big', Buffer.alloc(file + 1))).toBe(413);
  expect(await dav('PROPFIND', '', asking('<allprop/>').padEnd(other))).toBe(207);
  expect(await dav('PROPFIND', '', asking('<allprop/>').padEnd(other + 1))).toBe(413);
});

probe('A copy or a move', async ([most, bytes]) => {
  const dav = await davClient();
  rig.put('work/few/a', '');
  for (let count = 0; count <= most; count++) rig.put(`work/many/${count}`, '');
  rig.hollow('work/large/a', bytes + 1);
  const to = { destination: `${rig.site.url}/dav/work/copy` };
  for (const method of ['COPY', 'MOVE'])
    for (const path of ['many', 'large']) expect(await dav(method, `work/${path}`, '', to)).toBe(413);
  expect(await dav('COPY', 'work/few', '', to)).toBe(201);
});

probe('Tags in a body', async ([tags, owner, names]) => {
  const dav = await davClient();
  const unknown = (namespace: string, count: number) =>
    asking(`<prop xmlns:x="urn:${namespace}">${'<x:a/>'.repeat(count)}</prop>`);
  expect(await dav('PROPFIND', '', asking(`<prop>${'<resourcetype/>'.repeat(tags - 4)}</prop>`))).toBe(207);
  expect(await dav('PROPFIND', '', asking(`${'<a>'.repeat(30_000)}${'</a>'.repeat(30_000)}`))).toBe(413);
  expect(await dav('PROPFIND', '', unknown('n'.repeat(names - 100), 1))).toBe(207);
  expect(await dav('PROPFIND', '', unknown('n'.repeat(200_000), tags - 100))).toBe(413);
  expect(await dav('LOCK', 'PERSONA.md', locking(filler(owner - 100)))).toBe(200);
  expect(await dav('LOCK', 'PERSONA.md', locking(filler(owner + 1)))).toBe(413);
});

probe('An `If` header', async ([length, resources]) => {
  const dav = await davClient();
  const given = (condition: string) => dav('PROPFIND', '', '', { if: condition });
  const about = (count: number): string => '</dav/> (Not <urn:a>) '.repeat(count);
  expect([await given(about(resources)), await given(about(resources + 1))]).toEqual([207, 431]);
  expect(await given('('.repeat(length + 1))).toBe(431);
});

probe(
  'Locks',
  async ([most, onOne]) => {
    const bearer = await rig.bearer();
    const lock = async (headers: object, path = 'PERSONA.md'): Promise<number> => {
      const response = await fetch(`${rig.site.url}/dav/${path}`, { method: 'LOCK', headers, body: locking('a') });
      await response.text();
      return response.status;
    };
    for (let count = 0; count < most; count++) rig.put(`work/${count}`, '');
    let [held, next] = [0, 0];
    const shared = await Promise.all(times(2 * onOne, () => lock(bearer)));
    expect(shared.sort()).toEqual([...times(onOne, () => 200), ...times(onOne, () => 507)]);
    const take = async (): Promise<void> => {
      while (next < most && (await lock(bearer, `work/${next++}`)) === 200) held++;
    };
    await Promise.all(times(16, take));
    expect([held + onOne, await lock(bearer, 'work')]).toEqual([most, 507]);
    const { token } = await rig.site.act('issue_api_token', { folder: 'corp', role: 'owner' });
    expect(await lock({ authorization: `Bearer ${token}` })).toBe(200);
  },
  { seconds: 20 },
);

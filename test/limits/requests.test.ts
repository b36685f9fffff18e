// The limits that a stranger meets first. The other files here run with the full suite.
import { once } from 'node:events';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { expect } from 'vitest';
import { WebSocket } from 'ws';
import { MIB, nested, serve, times, useRig } from './rig.ts';

const { rig, probe } = useRig('[clients]\nmcp = true\nopenai = true');
const FOR_TOKENS = ['/api/actions/list_routes', '/v1/chat/completions', '/mcp'];

probe('A message to a chat link', async ([textBytes, bodyBytes]) => {
  const link = `${await rig.site.link(rig.folder)}?wait=0`;
  const message = (length: number): string => JSON.stringify({ text: `${'a'.repeat(length - 1)}\n` });
  expect(await rig.send(link, message(textBytes))).toMatch(/^200 /);
  expect(await rig.send(link, message(textBytes + 1))).toMatch(/^413 .*1 MiB/);
  expect(await rig.send(link, '{"text":"a","files":[]}'.padEnd(bodyBytes))).toMatch(/^200 /);
  expect(await rig.send(link, Buffer.alloc(bodyBytes + 1, ' '))).toMatch(/^413 .*16 MiB/);
});

probe('A body for an action', async (limits) => {
  const url = await serve((request, response) => request.resume().on('end', () => response.end()));
  rig.settings(`[daemons.mine]\nurl = "${url}"\nopen_to = "${rig.folder}"`);
  const bearer = await rig.bearer();
  for (const [index, path] of [...FOR_TOKENS, '/daemons/mine/'].entries())
    expect(await rig.send(path, Buffer.alloc(limits[index] + 1, ' '), bearer), path).toMatch(/^413 .*16 MiB/);
  expect(await rig.send(FOR_TOKENS[0], '{}'.padEnd(limits[0]), bearer)).toMatch(/^200 /);
  for (const byte of [0x0d, 0x80])
    expect(await rig.send(FOR_TOKENS[0], Buffer.alloc(15 * MIB, byte).fill('x', 0, 2), bearer)).toMatch(/^400 /);
});

probe('JSON from a client', async ([levels, values]) => {
  const [deep, wide] = [`{"files":${nested(7 * MIB)}}`, `{"files":[${'{},'.repeat(5 * MIB)}{}]}`];
  const [headers, link] = [await rig.bearer(), await rig.site.link(rig.folder)];
  for (const extra of [nested(levels - 1), `[${times(values - 2, () => 0)}]`])
    expect(await rig.send(link, `{"text":"a","extra":${extra}}`)).toMatch(/^200 /);
  for (const path of [link, ...FOR_TOKENS]) {
    expect(await rig.send(path, deep, headers), path).toMatch(/^400 .*64 levels/);
    expect(await rig.send(path, wide, headers), path).toMatch(/^413 .*50000 values/);
  }
  for (const message of [deep, wide]) {
    const peer = new WebSocket(`${rig.site.url}/mcp`, { headers });
    await once(peer, 'open');
    peer.send(message);
    expect((await once(peer, 'close'))[0]).toBe(1008);
  }
});

probe('Open connections', async () => {
  const link = await rig.site.link(rig.folder);
  rig.settings((toml) => toml.replace('[http]', '$&\nmax_connections = 20'));
  async function open(sent: string) {
    const socket = connect(rig.site.port, '127.0.0.1').on('error', () => undefined);
    await once(socket, 'connect');
    socket.write(sent);
    return socket;
  }
  const listen = `GET ${new URL(link).pathname}events HTTP/1.1\r\nhost: a\r\n\r\n`;
  const streams = [await open(listen)];
  await once(streams[0], 'data');

  const slowBody = `POST ${new URL(link).pathname} HTTP/1.1\r\nhost: a\r\ncontent-length: 9\r\n\r\n{`;
  const idle = [];
  for (let count = 0; count < 300; count++) idle.push((await open(['', 'GET /', slowBody][count % 3])).resume());
  await expect.poll(() => idle.filter(({ closed }) => !closed).length).toBe(19);
  expect(await rig.send(link, '{"text":"a"}')).toMatch(/^200 /);

  while (streams.length < 20) await once(streams[streams.push(await open(listen)) - 1], 'data');
  expect(await text(await open(''))).toMatch(/^HTTP\/1.1 503 .*http.max_connections/s);
  expect(streams.filter(({ closed }) => closed)).toEqual([]);
  for (const socket of streams) socket.destroy();
  await expect.poll(() => rig.send('/healthz', '', {}, 'GET')).toMatch(/^200 /);
});

probe('REST calls with one API token', async () => {
  rig.settings((toml) => toml.replace('[http]', '$&\ncalls_per_minute = 2'));
  const [flooding, other] = [await rig.bearer(), await rig.bearer()];
  const answers = await Promise.all(times(50, () => rig.send(FOR_TOKENS[0], '', flooding)));
  expect(answers.filter((answer) => !/^429 .*Wait \d+ s/.test(answer))).toEqual(times(2, () => '200 {"result":[]}'));
  expect(await rig.send(FOR_TOKENS[0], '', other)).toMatch(/^200 /);
});

// What a sandbox may use, and what comes back from the network. Settings of a policy are probed at a lower value.
import { execFile } from 'node:child_process';
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { gzipSync } from 'node:zlib';
import { build } from 'esbuild';
import { expect } from 'vitest';
import { commandUnderCap } from './cap.ts';
import { fillerIn, gusher, MIB, serve, times, useRig } from './rig.ts';

const { rig, probe } = useRig();
const allow = (...urls: string[]) =>
  rig.policy(`[egress]\nallow = ${JSON.stringify(urls.map((url) => new URL(url).host))}\n`);

probe('`memory_mb`;', async () => {
  rig.policy('[sandbox]\nmemory_mb = 128\n');
  const hold = (megabytes: number): string => `head -c ${megabytes}M /dev/zero | tail -n 1 > /dev/null && echo held`;
  const [small, large, filled] = await rig.calls(hold(8), hold(600), 'head -c 100M /dev/zero > /tmp/a; wc -c < /tmp/a');
  expect(small).toContain('held');
  expect(large).toMatch(/memory/);
  expect(filled).toMatch(new RegExp(`${64 * MIB}`));
});

probe('`processes`', async () => {
  rig.policy('[sandbox]\nprocesses = 48\n');
  const start = (count: number): string =>
    `sh -c 'for i in $(seq ${count}); do sleep 1 & done; echo all started; wait'`;
  const [few, many] = await rig.calls(start(10), start(200));
  expect(few).toContain('all started');
  expect(many).toSatisfy((result) => /fork/i.test(result) && !result.includes('all started'));
});

probe('`command_seconds`', async ([, megabytes]) => {
  const flood = (size: number): string => `head -c ${size}M /dev/zero | tr '\\0' a; echo; echo finished`;
  const [fits, past] = await rig.calls(flood(megabytes - 1), flood(100 * megabytes));
  expect([fits.includes('finished'), past.includes('finished')]).toEqual([true, false]);
  expect(past).toContain('output_mb');
  rig.policy('[sandbox]\ncommand_seconds = 3\n');
  const [late, next] = await rig.calls(
    ['bash', { command: 'touch /tmp/a; sleep 200', timeout_seconds: 200 }],
    'ls /tmp/a',
  );
  expect(late).toContain('timed out after 3 s');
  expect(next).toContain('No such file');
});

probe('`file_mb`', async ([megabytes]) => {
  const [fits, past] = await rig.calls(
    ...[megabytes, megabytes + 1].map((size) => `truncate -s ${size}M work/a && echo grown`),
  );
  expect([fits.includes('grown'), past.includes('grown')]).toEqual([true, false]);
  expect(statSync(rig.at('work/a')).size).toBe(megabytes * MIB);
});

probe('`disk_mb`', async () => {
  rig.policy('[sandbox]\ndisk_mb = 8\n');
  const write = 'head -c 1M /dev/zero > work/next && echo written';
  const [full, , after] = await rig.calls('head -c 32M /dev/zero > work/a; sleep 100', write, 'wc -c < work/next');
  expect(full).toContain('disk_mb');
  expect(Number(/\d+/.exec(after))).toBeLessThanOrEqual(64 * 1024);
  await rig.calls('rm work/a');
  expect((await rig.calls(write))[0]).toContain('written');
});

probe('A file for the file tools', async ([bytes, matches, files]) => {
  rig.hollow('work/large.txt', 256 * bytes, 'a line\n'.repeat(bytes / 4));
  rig.put('work/found/a.txt', 'plum\n'.repeat(50 * matches));
  const search = (path: string) => ['search_files', { query: 'plum', path }];
  const [read, found] = await rig.calls(
    ['read_file', { path: 'work/large.txt', from_line: bytes / 4 - 1 }],
    search('work/found'),
  );
  expect(read).toMatch(/Past the first 4 Mi?B, use bash/);
  expect(found.match(/:plum/g)).toHaveLength(matches);

  // Only the host's own search, which serves where no sandbox works, counts files.
  rig.settings('[sandbox]\nbackend = "docker"\ndocker_command = "/no/such/program"');
  for (let count = 1; count <= 2 * files; count++) rig.put(`work/many/${1e5 + count}`, count % files < 2 ? 'plum' : '');
  const [some] = await rig.calls(search('work/many'));
  expect(some.match(/\d{6}/g)).toEqual([String(1e5 + 1), String(1e5 + files)]);
});

probe("Connections to a turn's socket", async ([toSocket, toProxy]) => {
  const hold = (name: string, count: number): string =>
    `node -e 'let open = ${count}; for (let i = 0; i < ${count}; i++) net.connect("/run/ipc/${name}.sock").on("error", () => 0).on("close", () => open--).resume();
      const look = () => open <= ${count / 3} ? setTimeout(() => { console.log("open", open); process.exit(); }, 500) : setTimeout(look, 50); look()'`;
  expect(await rig.calls(hold('gated', 3 * toSocket), hold('egress', 3 * toProxy))).toEqual(
    [toSocket, toProxy].map((most) => expect.stringMatching(new RegExp(`open ${most}\\b`))),
  );
});

probe("Connections to a turn's socket", async ([, , outOfMicroVm]) => {
  const outfile = join(rig.site.scratch, 'bridged.mjs');
  await build({ entryPoints: ['test/limits/bridged.ts'], bundle: true, platform: 'node', format: 'esm', outfile });
  const run = (env) => promisify(execFile)(process.execPath, [outfile, `${10 * outOfMicroVm}`], { env });
  expect(Number((await commandUnderCap(rig.site.scratch, run)).stdout)).toBe(outOfMicroVm);
});

probe(
  'Destinations that one turn tries',
  async ([most]) => {
    let reached = 0;
    const urls = await Promise.all(times(most + 50, () => serve((_, response) => response.end(`${++reached}\n`))));
    allow(...urls);
    const [last] = await rig.calls(`curl -s ${urls.join(' ')} | tail -c 200`);
    expect(last).toContain(`may try ${most} destinations`);
    expect(reached).toBe(most);
  },
  { seconds: 30 },
);

probe('A page for `web_fetch`', async ([bytes, levels]) => {
  const endless = await gusher();
  const bomb = gzipSync(Buffer.alloc(300 * MIB, '~'));
  const url = await serve(({ url: path }, response) => {
    if (path === '/bomb')
      return response.setHeader('content-encoding', 'gzip').setHeader('content-type', 'text/plain').end(bomb);
    const page = `${'<div>'.repeat(levels - 10)}shallow${'<div>'.repeat(Number(path.slice(1)))}sunken`;
    response.setHeader('content-type', 'text/html').end(page);
  });
  allow(url, endless.url);
  const ends = await rig.calls(
    ...[endless.url, `${url}/bomb`].map((page) => ['web_fetch', { url: page, from: bytes - 1000 }]),
  );
  for (const end of ends) expect(fillerIn(end)).toBeCloseTo(1000, -3);
  expect(endless.mostBytes).toBeLessThan(bytes + 32 * MIB);
  const [deep, deepest] = await rig.calls(
    ['web_fetch', { url: `${url}/1000` }],
    ['web_fetch', { url: `${url}/400000` }],
  );
  expect([deep.includes('shallow'), deep.includes('sunken')]).toEqual([true, false]);
  expect(deepest).toSatisfy((page) => /shallow|too complex/.test(page) && !page.includes('sunken'));
});

probe('Its redirects', async ([most]) => {
  const url = await serve(({ url: path }, response) =>
    path === '/0' ? response.end('Arrived') : response.writeHead(302, { location: `/${path.slice(1) - 1}` }).end(),
  );
  allow(url);
  expect(await rig.calls(...[most, most + 1, -1].map((count) => ['web_fetch', { url: `${url}/${count}` }]))).toEqual(
    ['Arrived', 'more than 5 times', 'more than 5 times'].map((words) => expect.stringContaining(words)),
  );
});

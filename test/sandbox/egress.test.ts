import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { preloading } from '../support/preload.ts';
import { mockServer, scratchDirectory, sharedColony, startColony } from './colony.ts';

const WHEEL = 'plum-1.0-py3-none-any.whl';
const fetchTool = (url: string) => ({ tool: 'web_fetch', input: { url } });

const colonyWith = sharedColony();

test('curl, git, npm and pip work through the proxy, over TLS too, and each refusal is audited', async () => {
  const { site, turn, policy, attempt } = await colonyWith('acme');
  const directory = scratchDirectory();
  const sh = (script: string) => execFileSync('sh', ['-ec', script], { cwd: directory, stdio: 'pipe' });
  sh(`openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=t -addext subjectAltName=IP:127.0.0.1,DNS:localhost
    git init -q repo; cd repo; echo cloned > a; git add a; git -c user.name=t -c user.email=t@example.com commit -qm a; git update-server-info
    cd ..; mkdir plum-1.0.dist-info; echo 'print("ripe")' > plum.py; touch plum-1.0.dist-info/RECORD
    printf 'Metadata-Version: 2.1\\nName: plum\\nVersion: 1.0\\n' > plum-1.0.dist-info/METADATA
    printf 'Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n' > plum-1.0.dist-info/WHEEL
    /usr/bin/python3 -m zipfile -c ${WHEEL} plum.py plum-1.0.dist-info`);
  const file = (name: string) => readFileSync(join(directory, name));
  const b = await mockServer((_, response) => response.end('from B'));
  const a = await mockServer(
    (request, response) => {
      const path = request.url.replace(/\?.*/, '');
      if (path === '/away') return void response.writeHead(302, { location: `http://${b.address}/` }).end();
      if (path === '/simple/plum/')
        return void response.setHeader('content-type', 'text/html').end(`<a href="/${WHEEL}">${WHEEL}</a>`);
      if (path === '/thing')
        return void response.end(
          '{"name":"thing","dist-tags":{"latest":"1.2.3"},"versions":{"1.2.3":{"name":"thing","version":"1.2.3"}}}',
        );
      try {
        response.end(file(path));
      } catch {
        response.writeHead(404).end();
      }
    },
    createServer({ key: file('key'), cert: file('cert') }),
  );
  const echo = await mockServer((request, response) =>
    request.pipe(response.setHeader('seen-host', request.headers.host)),
  );
  site.write('groups/acme/work/cert', String(file('cert')));
  policy('acme', `[egress]\nallow = ["${a.address}", "${echo.address}"]\n`);
  const [cloned, version, redirected, upload, host, own] = await turn('acme', [
    `GIT_SSL_CAINFO=work/cert git clone -q https://${a.address}/repo/.git /tmp/r && cat /tmp/r/a`,
    `npm view thing version --fetch-retries 0 --cafile work/cert --no-update-notifier --registry https://${a.address}`,
    `curl -sSL --cacert work/cert https://${a.address}/away; curl -sS https://${b.address}/`,
    `head -c 5M /dev/zero | curl -sS --data-binary @- http://${echo.address}/ http://${echo.address}/ | wc -c`,
    `curl -sSi -H 'Host: other.example' http://${echo.address}/`,
    `node -e 'http.createServer((q, r) => r.end("own " + q.url)).listen(8000, () => console.log("up"))' > /tmp/up &
     until [ -s /tmp/up ]; do sleep 0.02; done; curl -sS localhost:8000/x`,
  ]);
  expect([cloned, version, upload, own]).toEqual(['cloned', '1.2.3', `${10 * 1024 * 1024}`, 'own /x']);
  expect(redirected).toContain(`${b.address} is not on the egress allowlist`);
  expect(host).toContain(`seen-host: ${echo.address}`);
  expect(b.connections).toBe(0);
  const index = `--index-url https://${a.address}/simple --cert work/cert --retries 0 --disable-pip-version-check`;
  expect((await turn('acme', [`pip3 install -q ${index} plum`]))[0]).not.toContain('exit code');
  expect((await turn('acme', ['python3 -c "import plum; print(plum.__file__)"']))[0]).toMatch(
    /^ripe\n\/home\/node\/work\/\.local\//,
  );
  await site.cli(['audit', site.name, 'export', 'acme', join(directory, 'log')]);
  const entries = String(file('log/entries.jsonl'))
    .split('\n')
    .filter((line) => line.includes('"egress"'));
  expect(entries.filter((line) => line.includes('"denied"'))).toHaveLength(2);
  expect(entries.filter((line) => line.includes('"allowed"')).length).toBeGreaterThan(1);

  const bad = await site.cli(['egress', site.name, 'allow', 'acme', 'https://example.com/a']);
  expect(bad).toMatchObject({ code: 1, stderr: expect.stringContaining('is not a host') });
  policy('acme', '[egress]\nsearch = true\n\nallow = ["a.example.com", "*"]\n');
  expect((await attempt('acme', ['true'])).outcome.error.message).toMatch(/policy\/acme\.toml.*\b4\b.*is not a host/);
  policy('acme', '');
});

test('a name is allowed by its entry or a wildcard, and one off the list is never looked up', async () => {
  const a = await mockServer(({ headers }, response) => response.end(`from ${headers.host.split(':')[0]}`));
  const lookups = join(scratchDirectory(), 'lookups');
  // The server's resolver notes each made-up name and answers with loopback, so no query leaves the machine.
  const resolver = `import { promises as dns } from 'node:dns';
    import { appendFileSync } from 'node:fs';
    import { syncBuiltinESMExports } from 'node:module';
    dns.lookup = async (host) => (appendFileSync(${JSON.stringify(lookups)}, host + ' '), [{ address: '127.0.0.1', family: 4 }]);
    syncBuiltinESMExports();`;
  const { site, turn, policy } = await startColony({ env: preloading(resolver), folders: ['acme'] });
  const get = (host: string) => `curl -sS http://${host}:${a.port}/`;
  policy('acme', `[egress]\nallow = ["api.plum.test", "*.quince.test", "${a.address}"]\n`);
  const hosts = ['api.plum.test', 'a.b.quince.test', 'www.plum.test', 'quince.test', 'notquince.test'];
  const results = await turn('acme', hosts.map(get));
  expect(results).toEqual([
    'from api.plum.test',
    'from a.b.quince.test',
    ...Array(3).fill(expect.stringContaining('not on the egress allowlist')),
  ]);
  await site.act('remove_egress', { folder: 'acme', host: a.address });
  expect((await turn('acme', [get('c.quince.test')]))[0]).toContain('leads to a private address');
  expect([readFileSync(lookups, 'utf8'), a.connections]).toEqual(['api.plum.test a.b.quince.test c.quince.test ', 2]);
});

test('an ant gets a host only when an owner approves', async () => {
  const { site, turn, policy } = await colonyWith('asker');
  const ask = (host: string) => ({ tool: 'request_egress', input: { host, reason: 'for prices' } });
  const allowed = async () => (await site.act('list_egress', { folder: 'asker' })).allow;
  const [pending, direct] = await turn('asker', [
    ask('prices.example'),
    { tool: 'allow_egress', input: { folder: 'asker', host: 'other.example' } },
  ]);
  expect(direct).toContain('Denied');
  expect(await allowed()).toEqual([]);
  await site.act('approve', { id: /apr_\w+/.exec(pending)[0] });
  await expect.poll(allowed).toEqual(['prices.example']);
  await site.act('remove_egress', { folder: 'asker', host: 'prices.example' });
  expect(await allowed()).toEqual([]);
  policy('asker', 'unasked = ["request_egress"]\n');
  expect((await turn('asker', [ask('other.example')]))[0]).toContain("needs an owner's approval");
});

test('web_fetch gives readable text under the allowlist, and web_search needs its switch', async () => {
  const b = await mockServer((_, response) => response.end('from B'));
  const a = await mockServer((request, response) => {
    const url = new URL(request.url, 'http://a');
    const hit = { title: `On ${url.searchParams.get('q')}`, url: `http://${b.address}/found` };
    if (url.pathname === '/away') response.writeHead(302, { location: `http://${b.address}/` }).end();
    else if (url.pathname === '/shop/prices') {
      const link = (href: string) => `<a href="${href}">more</a>`;
      response.setHeader('content-type', 'text/html');
      response.end(`<table><tr><td>12</td><td>50</td></tr><tr><th>${link('?page=2')}<td>${link(`//${b.address}/x`)}`);
    } else if (url.pathname === '/search' && url.searchParams.get('format') === 'json') {
      response.end(JSON.stringify({ results: [{ ...hit, content: 'by SearXNG' }] }));
    } else if (request.headers['x-subscription-token'] === 'made-up-key') {
      response.end(JSON.stringify({ web: { results: [{ ...hit, description: 'by <strong>Brave</strong>' }] } }));
    } else {
      response.writeHead(200, { 'content-type': 'text/html; charset=utf-8', 'content-encoding': 'gzip' });
      response.end(gzipSync('<script>code()</script><h1>Café</h1><p>Tea &amp; <a href="/menu">menu</a></p>'));
    }
  });
  const settings = `[web_search]\nprovider = "searxng"\nurl = "http://${a.address}"\n`;
  const { site, turn, policy } = await colonyWith('reader');
  site.write('formicary.toml', `${site.read('formicary.toml')}\n${settings}`);
  const search = { tool: 'web_search', input: { query: 'tea & cake' } };
  const pasted = `http://${b.address}/pasted`;
  policy('reader', `[egress]\nallow = ["${a.address}"]\n`);
  const [page, away, off, unlisted] = await turn(
    'reader',
    [fetchTool(`http://${a.address}/`), fetchTool(`http://${a.address}/away`), search, fetchTool(pasted)],
    { text: pasted },
  );
  expect(page).toMatch(new RegExp(`\nCafé\n\nTea & menu \\[http://${a.address}/menu\\]\n</quoted>$`));
  for (const refused of [away, unlisted]) expect(refused).toContain('not on the egress allowlist');
  expect(off).toContain('may not search');
  expect((await turn('reader', [fetchTool(`http://${a.address}/shop/prices`)]))[0]).toContain(
    `12 | 50\nmore [http://${a.address}/shop/prices?page=2] | more [http://${b.address}/x] |`,
  );

  // A link that is vouched for gets past the list, and as far as the check of its address, which here is loopback.
  policy('reader', '[egress]\nfollow_links = true\n');
  const moves = [search, fetchTool(`http://${b.address}/found`), fetchTool(pasted), fetchTool(`${pasted}?data=1`)];
  const [hits, found, followed, extended] = await turn('reader', moves, { text: `see ${pasted}.` });
  expect(hits).toContain(`On tea & cake\nhttp://${b.address}/found\nby SearXNG`);
  for (const result of [found, followed]) expect(result).toContain('leads to a private address');
  expect(extended).toContain('not on the egress allowlist');
  expect((await turn('member@reader', [fetchTool(pasted)], { text: pasted }))[0]).toContain(
    'not on the egress allowlist',
  );
  expect(b.connections).toBe(0);

  site.write('formicary.toml', site.read('formicary.toml').replace('"searxng"', '"brave"'));
  expect((await turn('reader', [search]))[0]).toContain('no usable key');
  await site.cli(['secret', site.name, 'set', 'main', 'host/brave'], { stdin: 'made-up-key' });
  expect((await turn('reader', [search]))[0]).toContain('by Brave');
});

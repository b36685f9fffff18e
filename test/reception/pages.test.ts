import { once } from 'node:events';
import { createServer, get } from 'node:http';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { useBrowser } from '../support/browser.ts';
import { inspectPage } from '../support/inspect.ts';
import { startInstance } from '../support/instance.ts';
import { call, puppet } from '../support/puppet.ts';

const open = useBrowser();
const HOSTILE = '<img src=x onerror=alert(1)>';

test("a published page has its own host or no origin, and its host serves nothing of Formicary's", async () => {
  const site = await startInstance({ model: await puppet(), folders: ['shop/news', 'other'] });
  const link = await site.link('shop');
  const onHost = async (host, path) => {
    const [response] = await once(get({ host: '127.0.0.1', port: site.port, path, headers: { host } }), 'response');
    return [response.statusCode, await text(response)];
  };
  const page = '<script>document.title = origin</script>Plums';
  const build = `mkdir -p work/site && echo '${page}' > work/site/index.html && ln -s ../../PERSONA.md work/site/leak.txt`;
  await site.say(link, call('bash', { command: build }));
  expect((await site.say(link, call('publish_site', { path: 'work/site' }))).text).toContain('pending');
  expect((await fetch(`${site.url}/pub/shop/`)).status).toBe(404);
  await site.act('approve', { id: (await site.act('list_approvals'))[0].id });
  await expect.poll(() => site.git('log', '-1', '--format=%s')).toContain('Publish the site of shop');
  site.write('groups/shop/news/work/out/index.html', 'News');
  await site.act('publish_site', { folder: 'shop/news', path: 'work/out' });
  await site.act('publish_site', { folder: 'shop', path: 'work/site' });

  expect(await (await open(`${site.url}/pub/shop`)).page.title()).toBe('null');
  const loads = [
    { 'sec-fetch-site': 'cross-site', 'sec-fetch-dest': 'script' },
    { 'sec-fetch-site': 'same-origin', 'sec-fetch-dest': 'script' },
    { 'service-worker': 'script' },
  ].map(async (headers) => (await fetch(`${site.url}/pub/shop/`, { headers })).status);
  expect(await Promise.all(loads)).toEqual([200, 404, 404]);
  expect((await site.say(link, call('map_site', { host: 'shop.test', world: 'shop' }))).text).toContain('Denied');
  await site.say('main', call('map_site', { host: 'Shop.test', world: 'shop' }));
  expect([await onHost('shop.test:80', '/'), await onHost('shop.test', '/news/')]).toEqual([
    [200, `${page}\n`],
    [200, 'News'],
  ]);
  for (const path of [
    new URL(link).pathname,
    '/api/openapi.json',
    '/leak.txt',
    '/..%2f..%2f..%2fformicary.toml',
    '/../other/',
    '/%zz',
  ]) {
    expect([path, (await onHost('shop.test', path))[0]]).toEqual([path, 404]);
  }

  await site.act('unpublish_site', { folder: 'shop/news' });
  expect([(await onHost('shop.test', '/'))[0], (await onHost('shop.test', '/news/'))[0]]).toEqual([200, 404]);

  await site.act('delete_group', { folder: 'shop' });
  await site.act('register_group', { folder: 'shop' });
  expect([(await fetch(`${site.url}/pub/shop/`)).status, site.read('formicary.toml').includes('shop.test')]).toEqual([
    404,
    false,
  ]);
});

test('one line puts a chat on another site, with a private conversation for each visitor', async () => {
  const model = await puppet();
  const site = await startInstance({ model, folders: ['shop'], settings: '[widget]\nvisitors_per_minute = 2' });
  const widget = await site.act('issue_widget', { folder: 'shop', label: HOSTILE });
  const shop = createServer((_, response) =>
    response
      .setHeader('content-type', 'text/html')
      .end(`<!doctype html><html lang="en"><title>Shop</title><main><h1>Shop</h1></main>${widget.html}`),
  );
  await once(shop.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void shop.close().closeAllConnections());

  const { page, faults } = await open(`http://127.0.0.1:${shop.address().port}/`);
  const chat = page.frameLocator('iframe');
  await page.getByRole('button', { name: HOSTILE }).waitFor();
  await inspectPage(page, 'a closed widget', [360]);
  await page.getByRole('button', { name: HOSTILE }).press('Enter');
  await chat.getByRole('textbox').fill(`Any plums? ${HOSTILE}`);
  await chat.getByRole('textbox').press('Enter');
  await chat.getByText('echo: Any plums?').first().waitFor();
  await page.reload();
  await page.getByRole('button', { name: HOSTILE }).click();
  await chat.getByText('echo: Any plums?').first().waitFor();
  await inspectPage(page, 'an open widget');
  expect(faults).toEqual([]);
  expect(model.requests[0].lastUserText).toContain('guest');

  const visit = () => fetch(`${widget.url}visit`, { method: 'POST' });
  const second = (await (await visit()).json()).url;
  expect(await site.history(second)).toEqual([]);
  expect(await site.act('list_tokens')).toMatchObject([{ kind: 'widget' }]);
  expect(await site.act('list_tokens', { all: true })).toHaveLength(3);
  const files = [{ name: 'a', media_type: 'text/plain', base64: 'A'.repeat(3 * 2 ** 20) }];
  expect((await fetch(second, { method: 'POST', body: JSON.stringify({ files }) })).status).toBe(413);
  expect([(await visit()).status, (await visit()).status]).toContain(429);
  expect((await fetch(await site.link('shop'))).headers.get('content-security-policy')).toContain(
    "frame-ancestors 'none'",
  );
  await site.act('revoke_token', { id: widget.id });
  expect((await fetch(second)).status).toBe(404);
});

test('an invitation opened in a browser gives a private chat, as often as it allows and until it expires', async () => {
  const model = await puppet();
  const site = await startInstance({ model, folders: ['team'] });
  const { url } = await site.act('issue_invitation', { folder: 'team', uses: 2 });
  const { page, faults } = await open(url, { viewport: { width: 390, height: 700 } });
  await page.getByLabel('Your name').fill(HOSTILE);
  await inspectPage(page, 'an invitation');
  await page.keyboard.press('Enter');
  await page.waitForURL(/\/chat\//);
  await site.say(page.url(), 'hi');
  expect([faults, model.requests[0].lastUserText]).toEqual([[], expect.stringMatching(/onerror.*, member/)]);

  const join = async (at) => (await fetch(at, { method: 'POST', body: '{"name": "x"}' })).status;
  expect((await Promise.all([join(url), join(url), join(url)])).sort()).toEqual([200, 404, 404]);
  const brief = await site.act('issue_invitation', { folder: 'team', days: 1e-8 });
  expect(await join(brief.url)).toBe(404);
  await page.goto(url);
  await page.getByRole('alert').getByText('used up').waitFor();
  await inspectPage(page, 'a used invitation', [360]);
});

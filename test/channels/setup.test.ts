import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Roster } from '../../src/channels/roster.ts';
import { layoutAt } from '../../src/core/layout.ts';
import { scratchDirectory } from '../sandbox/colony.ts';
import { siteFor } from './connected.ts';
import { PUBLIC_URL } from './platforms/emulator.ts';
import { slack } from './platforms/slack.ts';
import { telegram } from './platforms/telegram.ts';

const childrenOf = (pid) => readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').split(' ').filter(Boolean);

test('channel add, on a stopped instance: directions, a check, the vault, and pairing after the start', async () => {
  const platform = await slack('events');
  const { site, sees, untilUp } = await siteFor(platform);
  await site.stop();
  const add = (stdin, channel = 'slack') =>
    site.cli(['channel', site.name, 'add', channel, '--set', `api_url=${platform.settings.api_url}`, 'mode=events'], {
      stdin,
    });

  const empty = await add('');
  expect([empty.code, empty.stderr]).toEqual([1, expect.stringContaining('SLACK_BOT_TOKEN and SLACK_SIGNING_SECRET')]);
  const manifest = JSON.parse(/^\{.*\}$/m.exec(empty.stdout)[0]);
  expect(manifest.settings.event_subscriptions.request_url).toBe(`${PUBLIC_URL}/channels/slack`);
  const unset = await site.cli(['channel', site.name, 'add', 'email'], { stdin: '' });
  expect(unset.stderr).toContain('Add: --set address=… imap_host=… smtp_host=…');

  const { SLACK_BOT_TOKEN, SLACK_SIGNING_SECRET } = platform.secrets;
  const added = await add(`\ufeff${SLACK_BOT_TOKEN} \r\nSLACK_SIGNING_SECRET=${SLACK_SIGNING_SECRET}\r\n`);
  expect(added.stdout).toContain('Connected slack as @ant in Corp');
  expect(site.read('formicary.toml') + site.read('.env') + site.read('store/vault.jsonl')).not.toContain('made-up');

  // Only while the instance is stopped: with no block, the adapter would call the real Discord.
  const env = site.read('.env');
  site.write('.env', `${env}\nDISCORD_BOT_TOKEN=made-up\n`);
  const listed = await site.cli(['channel', site.name, 'list']).finally(() => site.write('.env', env));
  expect(listed.stdout).toMatch(/slack.*stopped.*\ndiscord.*stopped/);

  await site.start();
  await untilUp();
  platform.say(1, /pair \S+/.exec(added.stdout)[0].toLowerCase());
  await sees('You are an owner of main');
  platform.say(1, 'm-hello');
  await sees('re:m-hello');
  expect(site.read('policy/main.toml')).toContain(platform.person(1));
  platform.say(2, `pair ${(await site.act('pair_channel', { channel: 'slack', folder: 'acme' })).code}`);
  await sees('You are an owner of acme');
  expect(await site.act('show_policy', { folder: 'acme' })).toContain(platform.person(2));

  const body = JSON.stringify({ type: 'url_verification', challenge: 'plum' });
  const post = (headers, path = 'slack') => fetch(`${site.url}/channels/${path}`, { method: 'POST', headers, body });
  expect(await (await post(platform.signed(body))).text()).toBe('plum');
  expect((await post({})).status).toBe(403);
  expect((await post(platform.signed(body), 'discord')).status).toBe(404);

  const connect = (channel, settings) => site.act('connect_channel', { channel, settings });
  await expect(connect('salck', {})).rejects.toThrow(/channels.salck.command: Name one of telegram/);
  await expect(connect('slack', { mode: 'push' })).rejects.toThrow(/slack.mode.*socket/);
  await expect(connect('web', { command: ['true'] })).rejects.toThrow(/uses this name/);
});

test('tokens in .env work, a new one revives a refused channel, and one that is down stops no other', async () => {
  const [platform, other] = [await telegram(), await slack()];
  const settings = [platform, other].map((one) => `[channels.${one.channel}]\napi_url = "${one.settings.api_url}"`);
  const broken =
    '[channels.broken]\ncommand = ["sh", "-c", "echo Cannot use $BROKEN_KEY >&2; exit 3"]\nsecrets = ["BROKEN_KEY"]';
  const { site, sees, status, untilUp } = await siteFor(platform, { settings: [...settings, broken].join('\n') });
  const all = async () => Object.fromEntries((await site.act('list_channels')).map((one) => [one.channel, one]));
  const { authd } = await site.pids();
  expect(await status()).toMatchObject({ state: 'refused', detail: 'It has no TELEGRAM_BOT_TOKEN.' });

  const env = site.read('.env');
  const write = (secrets) =>
    site.write(
      '.env',
      `${env}\n${Object.entries(secrets)
        .map((pair) => pair.join('='))
        .join('\n')}\n`,
    );
  write({ ...other.secrets, BROKEN_KEY: 'made-up-broken-key', TELEGRAM_BOT_TOKEN: '1:mistyped' });
  await expect.poll(status).toMatchObject({ state: 'refused', detail: expect.stringContaining('BotFather') });
  await expect.poll(all).toMatchObject({
    slack: { state: 'up' },
    broken: { state: 'down', detail: 'its process ended with exit code 3: Cannot use [secret]' },
  });
  // Saving another setting leaves a secret's name in the file, and brings no value into it.
  await site.act('map_site', { host: 'acme.test', world: 'acme' });
  expect(site.git('show', 'HEAD:formicary.toml')).toMatch(/secrets = \["BROKEN_KEY"\].*acme\.test/s);
  expect(site.read('formicary.toml') + site.git('log', '-p', '--all')).not.toMatch(/made-up|mistyped/);

  write({ ...other.secrets, ...platform.secrets });
  await untilUp();
  await site.act('add_route', { match: 'platform=telegram', target: 'acme', public: true });
  platform.say(5, 'm-guest');
  await sees('re:m-guest');

  if (!existsSync(`/proc/${authd}/task/${authd}/children`)) return;
  const environments = () => childrenOf(authd).map((pid) => readFileSync(`/proc/${pid}/environ`, 'utf8'));
  const holders = (token) => environments().filter((environment) => environment.includes(token));
  expect(holders('telegram-token')).toEqual([expect.not.stringContaining('xoxb')]);
  expect(holders('xoxb')).toEqual([expect.not.stringContaining('telegram-token')]);

  for (const pid of childrenOf(authd)) process.kill(Number(pid), 'SIGKILL');
  platform.say(5, 'm-restarted');
  await sees('re:m-restarted');
  await site.act('remove_channel', { channel: 'telegram' });
  await site.act('remove_channel', { channel: 'slack' });
  await expect.poll(() => childrenOf(authd)).toEqual([]);
  expect(await status()).toMatchObject({ state: 'off' });
});

test('with no channel on, authd is asked about tokens only when .env or the settings change', async () => {
  vi.useFakeTimers();
  const stop = new AbortController();
  onTestFinished(() => {
    stop.abort();
    vi.useRealTimers();
  });
  const layout = layoutAt(scratchDirectory(), 'test');
  const call = vi.fn(async (_, channels) => channels.map(() => ({ missing: ['TOKEN'] })));
  new Roster({ layout, config: { setting: () => new Map() }, authd: { call } }).start(stop.signal);
  for (const [index, file] of ['.env', 'formicary.toml'].entries()) {
    await vi.advanceTimersByTimeAsync(3_600_000);
    expect([call.mock.calls.length, vi.getTimerCount()]).toEqual([index + 1, 0]);
    writeFileSync(layout.path(file), '# changed\n');
    await vi.waitFor(() => expect(call).toHaveBeenCalledTimes(index + 2), 30_000);
  }
});

// What each page takes for granted: its instance, its files, and emulators in place of outside services.
import { cpSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'smol-toml';
import { expect, onTestFinished } from 'vitest';
import { emulateCalendar } from '../../src/broker/connectors/emulators/calendar.ts';
import { emulateStripe } from '../../src/broker/connectors/emulators/stripe.ts';
import { mcpService } from '../broker/mcp-service.ts';
import { ollama } from '../broker/ollama.ts';
import { service } from '../broker/support.ts';
import { discord } from '../channels/platforms/discord.ts';
import { email } from '../channels/platforms/email.ts';
import { PUBLIC_URL } from '../channels/platforms/emulator.ts';
import { slack } from '../channels/platforms/slack.ts';
import { telegram } from '../channels/platforms/telegram.ts';
import { twilio } from '../channels/platforms/twilio.ts';
import { requireOAuth } from '../connectors/emulators.ts';
import { started } from '../connectors/support.ts';
import { commitAll, skillText } from '../packages/support.ts';
import { docx, pdf } from '../support/documents.ts';
import { startPostgres } from '../support/postgres.ts';
import { freePort, MODEL_KEY } from '../support/site.ts';
import { assemble } from '../support/wasm.ts';
import type { Stage } from './stage.ts';

const PLATFORMS = { slack, telegram, discord, email, sms: () => twilio('sms'), whatsapp: () => twilio('whatsapp') };
const SECRET = 'made-up-secret-0123456789';

/** The page's own example that holds this text. */
const example = (page, part: string): string => page.blocks.find(({ text }) => text.includes(part)).text;

/** Types a secret where the command would ask for it. */
const typeSecret = (stage: Stage, command: RegExp): void => stage.swap(command, `$& <<< ${SECRET}`);

function goPublic({ site }: Stage): void {
  site.write('formicary.toml', site.read('formicary.toml').replace(/^\[http\]$/m, `$&\npublic_url = "${PUBLIC_URL}"`));
}

function emulateChannels(stage: Stage): void {
  stage.swap(/^formicary channel .*/, async (line) => {
    const platform = await PLATFORMS[/ add (\w+)/.exec(line)[1]](/mode=(\w+)/.exec(line)?.[1]);
    platform.siteUrl = stage.site.url;
    const settings = Object.entries(platform.settings).map(([key, value]) => `${key}=${value}`);
    stage.files({ 'channel.txt': Object.values(platform.secrets).join('\n'), 'settings.txt': settings.join(' ') });
    return '$& --set $(cat settings.txt) < channel.txt';
  });
  stage.prints('formicary channel', /pair \w+/);
}

async function emulateStripeAccount(stage: Stage): Promise<void> {
  const { url, secret } = (await started(emulateStripe())).connection;
  stage.swap(/connect demo stripe .*/, `$& --url ${url} <<< ${secret}`);
}

/** A skill with the page's cases, and the page's package with a registry to publish it in. */
function offerSkills(stage: Stage, page): void {
  stage.site.write('groups/acme/skills/returns/SKILL.md', skillText('returns', 'Within 30 days.'));
  stage.site.write('groups/acme/skills/returns/evals.toml', example(page, '[[case]]'));
  const usual = stage.answer;
  stage.before('eval', () => {
    stage.answer = ({ toolResults }) =>
      toolResults[0] ?? { tool: 'read_file', input: { path: 'skills/returns/SKILL.md' } };
  });
  stage.before('skill pack', () => (stage.answer = usual));
  stage.files({
    'invoice/skill.toml': example(page, '[commands]'),
    'invoice/SKILL.md': skillText('invoice'),
    'invoice/render.py': 'print("An invoice")',
    'skills/index.toml': '',
  });
  stage.before('registry add', () => commitAll(stage.site, join(stage.here, 'skills')));
  stage.swap('https://git.example.com/acme/skills.git', join(stage.here, 'skills'));
}

function offerNextTemplate(stage: Stage): void {
  stage.before('diff me', () => {
    const next = join(stage.site.root, 'templates/reality/1.1.0');
    cpSync('templates/reality/1.0.0', next, { recursive: true });
    stage.site.write('templates/reality/1.1.0/PERSONA.md', `${readFileSync(join(next, 'PERSONA.md'))}\nBe brief.\n`);
  });
  stage.swap('CODE', () => stage.latest(/--accept (\S+)/));
}

const inGroups =
  (...folders: string[]) =>
  (stage: Stage) =>
    stage.given(folders);

/** The instance that a page's commands name, where that is not `demo`. */
export const INSTANCES = {
  'README.md': 'work',
  'docs/postgres.md': 'shop',
  'docs/scaling.md': 'shop',
};

/** A page with no scene gets a running instance with the group `acme`. */
export const usualScene = inGroups('acme');

export const SCENES: Record<string, (stage: Stage, page) => unknown> = {
  async 'README.md'(stage) {
    await stage.given([], { flags: '--template slack-team' });
    emulateChannels(stage);
  },
  'docs/start.md'(stage) {
    stage.files({ 'key.txt': MODEL_KEY });
    stage.swap('https://api.anthropic.com', `${stage.model.origin} --api anthropic`);
  },
  'docs/concepts.md': (stage) => stage.prints('explain', /den(y|ied)/i),

  'docs/products/slack-team.md': emulateChannels,
  'docs/products/reality.md': emulateChannels,
  'docs/products/company-brain.md'(stage) {
    stage.files({ 'handbook.pdf': pdf('Everyone has 25 vacation days.'), 'expenses.docx': docx('Keep receipts.') });
    stage.swap('DIR', () => stage.latest(/Created demo in (\S+)\./));
    stage.prints('recall', '25 vacation days');
  },
  async 'docs/products/front-desk.md'(stage, page) {
    const calendar = await started(emulateCalendar());
    const client = { id: 'the-client-id', secret: 'the-client-secret' };
    const oauth = requireOAuth(calendar, client);
    stage.swap(/connect demo google .*/, `$& --url ${calendar.url} --client-id ${client.id} <<< ${client.secret}`);
    stage.before('connect demo stripe', () => fetch(oauth.consent(stage.latest(/(http\S+=S256)/))));
    await emulateStripeAccount(stage);
    stage.before('issue widget', () => goPublic(stage));
    emulateChannels(stage);
    typeSecret(stage, /TWILIO_AUTH_TOKEN/);
    stage.before('slots', () => stage.site.act('set_desk', { folder: 'desk', ...parse(example(page, '[desk]')) }));
    const nextMonday = new Date(Date.now() + (15 - new Date().getUTCDay()) * 86_400_000);
    stage.swap(/\d{4}-\d\d-\d\d/, nextMonday.toISOString().slice(0, 10));
    stage.prints('slots', '09:00');
  },

  async 'docs/ants.md'(stage) {
    await stage.given();
    stage.prints('recall', 'We close on Mondays');
    stage.before('forget', () => stage.site.write('groups/corp/users/telegram-123/notes.md', 'Likes plums.'));
    stage.before('filter-repo', () => stage.stop());
    stage.swap(/^git /, 'cd $FORMICARY_HOME/demo && git ');
    stage.swap(/filter-repo .*/, '$& && test -z "$(git log --all --oneline -- "*telegram-123*")"');
    stage.before('history', () => stage.run('formicary run demo'));
    stage.swap('3f9c2a1b7e', async (line) => {
      await stage.site.act('remember', { folder: 'corp', text: line });
      return stage.site.git('rev-parse', '--short=10', 'HEAD');
    });
  },
  async 'docs/audit.md'(stage) {
    await stage.given(['acme/billing']);
    for (let turn = 0; turn < 16; turn++) await stage.site.say('acme/billing', 'I was charged twice');
    stage.files({ 'stricter.toml': 'deny = ["bash"]' });
    stage.before('./april --key', () => stage.run('formicary audit demo export acme ./april'));
    stage.prints('tail', 'I was charged twice');
  },
  async 'docs/channels.md'(stage) {
    await stage.given(['acme/support']);
    goPublic(stage);
    emulateChannels(stage);
    typeSecret(stage, /TWILIO_AUTH_TOKEN/);
    stage.swap('https://shop.example.com', (await service()).url);
    stage.site.write('groups/acme/work/site/index.html', '<h1>Plums</h1>');
    stage.before('waiting', async () => {
      const platform = await telegram();
      const secrets = platform.secrets.TELEGRAM_BOT_TOKEN;
      await stage.site.act('remove_channel', { channel: 'telegram' });
      await stage.site.act('connect_channel', { channel: 'telegram', settings: platform.settings, secrets });
      await stage.site.act('add_route', { match: 'platform=telegram', target: 'acme/support' });
      platform.say(23, 'May I come in?');
      await expect.poll(async () => JSON.stringify(await stage.site.act('list_waiting'))).toContain('telegram:123');
    });
  },
  async 'docs/connectors.md'(stage) {
    await stage.given(['shop']);
    await emulateStripeAccount(stage);
    typeSecret(stage, /webhook stripe .*/);
    stage.files({ 'token.txt': SECRET });
    stage.swap('https://api.crm.example', (await service()).url);
    const server = await mcpService([{ name: 'search', inputSchema: { type: 'object' } }]);
    stage.swap('https://mcp.crm.example/mcp', server.url);
    stage.swap('CODE', () => stage.latest(/consent \S+ crm (\S+)/));
  },
  async 'docs/editors.md'(stage) {
    await stage.given(['corp']);
    await stage.site.act('add_mcp_server', { folder: 'corp', server: 'crm', url: (await mcpService([])).url });
  },
  async 'docs/extending.md'(stage, page) {
    await stage.given(['acme']);
    offerSkills(stage, page);
    stage.prints('tool demo run', '60');
    offerNextTemplate(stage);
    stage.files({ '/.openclaw/workspace/SOUL.md': 'Be kind.', '/.openclaw/workspace/AGENTS.md': 'Read first.' });
    Object.assign(stage.site.env, { ANT_MODEL_URL: stage.model.url, ANT_MODEL: 'scripted' });
    stage.prints('ant scout -p', 'Noted.');
    stage.site.env.LINK = await stage.site.link('main');
    stage.prints('curl', '"status":"done"');
  },
  async 'docs/models.md'(stage) {
    await stage.given(['corp/sales']);
    stage.swap('http://127.0.0.1:11434', (await ollama()).url);
  },
  async 'docs/operating.md'(stage) {
    await stage.given(['acme']);
    stage.files({ 'passphrase.txt': SECRET, '/mnt/backups/.keep': '' });
    typeSecret(stage, /host\/oidc/);
    await stage.run('formicary create other');
    await stage.run('git init -q --bare -b main ~/ants.git');
    stage.swap('git@example.com:ops/ants.git', '~/ants.git');
    stage.swap('formicary check', 'git clone -q ~/ants.git checkout && cd checkout && $&');
  },
  async 'docs/postgres.md'(stage) {
    await stage.given([], { running: false });
    const server = await postgres();
    stage.before('url.txt', async () => stage.files({ 'url.txt': await server.createDatabase() }));
    stage.before('create shop', () => rmSync(stage.site.root, { recursive: true }));
  },
  async 'docs/scaling.md'(stage) {
    stage.site.env.FORMICARY_DATABASE_URL = await (await postgres()).createDatabase();
    await stage.given([], { running: false });
    stage.swap(/10\.0\.0\.\d+:\d+/, async () => `127.0.0.1:${await freePort()} --port ${await freePort()}`);
  },
  async 'docs/security.md'(stage) {
    await stage.given(['corp/sales']);
    stage.files({ '/srv/documents/prices.md': '' });
    stage.swap('curl example.com', `curl --noproxy "" ${(await service()).url}`);
    stage.prints('curl', 'not on the egress allowlist of main');
  },
  async 'docs/reference/formats.md'(stage, page) {
    await stage.given();
    stage.files({
      'show/main.wasm': await assemble(example(page, '(module')),
      'show/skill.toml': example(page, 'tier = "wasm"'),
      'show/SKILL.md': skillText('show'),
    });
    stage.site.write('groups/main/facts/prices.md', 'Plums are 3.');
    stage.prints('skill demo run', 'Plums are 3.');
  },
};

async function postgres() {
  const server = await startPostgres();
  onTestFinished(() => server.remove());
  return server;
}

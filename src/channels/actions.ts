import * as z from 'zod';
import { putSecret, removeSecret } from '../broker/vault/secret.ts';
import { Refusal } from '../core/errors.ts';
import { folderPath, ROOT } from '../core/folder.ts';
import { SETTINGS_FILE } from '../core/layout.ts';
import { type Action, defineAction, type Touch } from '../gate/action.ts';
import type { Services } from '../instance/services.ts';
import { type Connected, connectedAdvice, type Paired, pairingAdvice } from './advice.ts';
import { type Channel, inspectCredentials, secretNamesOf, vaultRefOf } from './credentials.ts';
import { type KnownChannel, knownChannels } from './enabled.ts';
import { dropCursors } from './notes.ts';
import { issuePairingCode } from './pairing.ts';
import { createRoster } from './roster.ts';
import { channelName, channelsBlock, isBuiltIn, settingsSchemaOf } from './settings.ts';

const channel = channelName.describe('telegram, slack, discord, email, sms, whatsapp, or an adapter of your own');
const folder = folderPath.default(ROOT).describe('The ant that the paired person will own and talk to');
const touch = (input: { channel: string }): Touch[] => [
  { folder: ROOT, resource: `channel:${input.channel}`, access: 'write' },
];

async function requireChannel(services: Services, name: string): Promise<KnownChannel> {
  const known = (await knownChannels(services)).find((one) => one.name === name);
  if (known) return known;
  throw new Refusal(
    'not_found',
    `There is no ${name} channel. Run: formicary channel ${services.layout.name} add ${name}`,
  );
}

/** The channel as it would be with these settings on top of those that it has. */
function withSettings({ config }: Services, name: string, changes: Record<string, unknown>): Channel {
  const settings: Record<string, unknown> = { ...config.setting(channelsBlock).get(name), ...changes };
  const parsed = settingsSchemaOf(name).safeParse(settings);
  if (parsed.success) return { name, settings: parsed.data };
  const keys = parsed.error.issues.flatMap(({ path }) => path.slice(0, 1).map(String));
  const missing = keys.filter((key) => settings[key] === undefined);
  if (isBuiltIn(name) && missing.length > 0)
    throw new Refusal('bad_input', `${name} needs more settings. Add: --set ${missing.join('=… ')}=…`);
  const [issue] = parsed.error.issues;
  throw new Refusal('bad_input', `${['channels', name, ...(issue?.path ?? [])].join('.')}: ${issue?.message}`);
}

/** One a line, as NAME=value, or bare and in the order in which the channel needs them. */
function secretsIn(text: string, { name, settings }: Channel): Record<string, string> {
  const needed = secretNamesOf(name, settings);
  const lines = text.split('\n').map((line) => line.trim());
  const entries = lines.filter(Boolean).map((line, index) => {
    const named = needed.find((variable) => line.startsWith(`${variable}=`));
    const variable = named ?? needed[index];
    if (variable) return [variable, named ? line.slice(named.length + 1) : line];
    throw new Refusal('bad_input', `${name} takes ${needed.join(' and ') || 'no secret'}, and nothing more.`);
  });
  return Object.fromEntries(entries.filter(([, value]) => value));
}

async function checkCredentials(services: Services, tried: Channel, secrets: Record<string, string>): Promise<string> {
  const [stored] = await services.authd.call(inspectCredentials, [tried]);
  const missing = stored?.missing.filter((name) => !secrets[name]) ?? [];
  if (missing.length > 0) {
    const fix = 'Give each on a line of standard input, or put it in .env.';
    throw new Refusal('bad_input', `${tried.name} needs ${missing.join(' and ')}. ${fix}`);
  }
  const { Adapter } = await import('./host/adapter.ts');
  const adapter = new Adapter(services, tried, secrets);
  const { state, detail } = await adapter.started;
  adapter.stop('it was checked');
  await adapter.ended;
  if (state === 'up') return detail;
  throw new Refusal(
    state === 'refused' ? 'bad_input' : 'unavailable',
    `${detail.replace(/\.?$/, '.')} Nothing was saved.`,
  );
}

const connectChannel = defineAction({
  name: 'connect_channel',
  description: "Check a channel's credentials with its platform, store them, switch it on and make a pairing code.",
  input: z.strictObject({
    channel,
    settings: z.record(z.string(), z.unknown()).default({}).describe('Keys of its block in formicary.toml'),
    secrets: z.string().max(16_384).default('').describe('One a line, such as TELEGRAM_BOT_TOKEN=…'),
    folder,
  }),
  tier: 'root',
  role: 'owner',
  effect: 'write',
  peopleOnly: true,
  // Its settings can name a program to run, and the host that a stored token is sent to.
  operatorOnly: true,
  secretFields: ['secrets'],
  cli: { command: 'channel connect', args: ['channel'], stdin: 'secrets', render: connectedAdvice },
  footprint: touch,
  prose: (input) => `connected the ${input.channel} channel`,
  async handler({ channel, settings, folder, ...input }, { services, caller }): Promise<Connected> {
    const { config, repository, authd } = services;
    config.requireGroup(folder);
    const changes = { enabled: true, ...settings };
    const tried = withSettings(services, channel, changes);
    const secrets = secretsIn(input.secrets, tried);
    const identity = await checkCredentials(services, tried, secrets);
    const code = await issuePairingCode(services, channel, folder);
    await repository.change(caller, `Connect the ${channel} channel`, [SETTINGS_FILE], async () => {
      // A block that is new is valid only as a whole.
      if (!config.setting(channelsBlock).has(channel)) return config.writeSetting(['channels', channel], changes);
      for (const [key, value] of Object.entries(changes)) config.writeSetting(['channels', channel, key], value);
    });
    for (const [name, value] of Object.entries(secrets))
      await authd.call(putSecret, { ...vaultRefOf(channel, name), value });
    const roster = services.use(createRoster);
    await roster.halt(channel);
    await roster.sync();
    return { channel, identity, code, folder, running: services.serving };
  },
});

const pairChannel = defineAction({
  name: 'pair_channel',
  description: 'Make a one-time code. Whoever sends it to the bot becomes an owner, and their chat is routed.',
  input: z.strictObject({ channel, folder }),
  tier: 'root',
  role: 'owner',
  effect: 'write',
  peopleOnly: true,
  cli: { command: 'channel pair', args: ['channel'], render: pairingAdvice },
  footprint: touch,
  prose: (input) => `made a code that pairs an owner of ${input.folder} on ${input.channel}`,
  async handler({ channel, folder }, { services }): Promise<Paired> {
    services.config.requireGroup(folder);
    await requireChannel(services, channel);
    return { code: await issuePairingCode(services, channel, folder), folder };
  },
});

const listChannels = defineAction({
  name: 'list_channels',
  description: 'Show each chat channel, whether it is up, and why not.',
  input: z.strictObject({}),
  tier: 'root',
  role: 'owner',
  effect: 'read',
  cli: { command: 'channel list' },
  footprint: () => [{ folder: ROOT, resource: 'channel:*', access: 'read' }],
  prose: () => 'listed the channels',
  handler: (_, { services }) => services.use(createRoster).report(),
});

const removeChannel = defineAction({
  name: 'remove_channel',
  description: 'Switch a channel off and delete its stored credentials. Its routes and conversations stay.',
  input: z.strictObject({ channel }),
  tier: 'root',
  role: 'owner',
  effect: 'write',
  peopleOnly: true,
  cli: { command: 'channel remove', args: ['channel'] },
  footprint: touch,
  prose: (input) => `removed the ${input.channel} channel`,
  async handler({ channel }, { services, caller }) {
    const { config, repository, authd } = services;
    const { settings } = await requireChannel(services, channel);
    // The block stays, switched off: without it a token in .env would switch the channel on again.
    await repository.change(caller, `Switch the ${channel} channel off`, [SETTINGS_FILE], async () =>
      config.writeSetting(['channels', channel, 'enabled'], false),
    );
    const modes = isBuiltIn(channel) ? [{ mode: 'socket' }, { mode: 'events' }] : [settings];
    for (const name of new Set(modes.flatMap((mode) => secretNamesOf(channel, mode)))) {
      await authd.call(removeSecret, vaultRefOf(channel, name));
    }
    await services.use(createRoster).halt(channel);
    await dropCursors(services.store.db, channel);
    return `${channel} is off, and its stored credentials are deleted.`;
  },
});

export const channelActions: Action[] = [connectChannel, pairChannel, listChannels, removeChannel];

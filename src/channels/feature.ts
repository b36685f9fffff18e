import { platformOf } from '../core/jid.ts';
import type { Check, Feature } from '../instance/feature.ts';
import type { Services } from '../instance/services.ts';
import { type Courier, Undeliverable } from '../state/outgoing.ts';
import { channelActions } from './actions.ts';
import { knownChannels } from './enabled.ts';
import { dropExpiredFiles } from './file-links.ts';
import { screenFlood } from './flood.ts';
import { dropExpiredNotes, notesMigration } from './notes.ts';
import { createRoster } from './roster.ts';
import { channelRoutes } from './routes.ts';
import { BUILT_IN, channelsBlock, isBuiltIn } from './settings.ts';
import type { AddOptions } from './setup/add.ts';

const SWEEP_EVERY_MS = 3_600_000;

function courierOf(services: Services): Courier {
  return {
    takes: (chat) => isBuiltIn(platformOf(chat)) || services.config.setting(channelsBlock).has(platformOf(chat)),
    async deliver(message, saveProgress) {
      const channel = platformOf(message.chat);
      const adapter = services.use(createRoster).adapterOf(channel);
      if (adapter) return (await import('./host/courier.ts')).deliver(services, adapter, message, saveProgress);
      if ((await knownChannels(services)).some(({ name }) => name === channel)) {
        throw new Undeliverable(`The ${channel} channel is not up.`, 'offline');
      }
      const add = `formicary channel ${services.layout.name} add ${channel}`;
      throw new Undeliverable(`No channel serves ${channel}. Run ${add}, then resend.`, 'never');
    },
  };
}

async function channelChecks(services: Services): Promise<Check[]> {
  const reports = await services.use(createRoster).report();
  return reports.map(({ channel, state, detail, fix }) => ({
    name: `channel ${channel}`,
    state: fix ? 'failed' : 'ok',
    detail: `${state}: ${detail}`,
    fix,
  }));
}

export const channels: Feature = {
  name: 'channels',
  settings: [channelsBlock],
  migrations: [notesMigration],
  actions: channelActions,
  routes: channelRoutes,
  screen: screenFlood,
  status: channelChecks,
  checks: channelChecks,
  commands(program, features) {
    program
      .command('channel')
      .command('add <name> <channel>')
      .description(`Connect ${BUILT_IN.join(', ')}: get a token, have it checked and stored, and pair the owner.`)
      .option('--folder <folder>', 'The ant that you will own and talk to (default: main)')
      .option('--set <key=value...>', 'Keys of its block in formicary.toml, such as mode=webhook')
      .action(async (name: string, channel: string, options: AddOptions) =>
        (await import('./setup/add.ts')).addChannel(name, channel, options, features),
      );
  },
  start(services, stop) {
    services.outbox.addCourier(courierOf(services));
    services.use(createRoster).start(stop);
    const sweep = (): unknown =>
      Promise.all([dropExpiredNotes(services.store.db), dropExpiredFiles(services)]).catch((err) =>
        services.log.warn({ err }, 'could not clear what the channels no longer need'),
      );
    const timer = setInterval(sweep, SWEEP_EVERY_MS);
    stop.addEventListener('abort', () => clearInterval(timer));
  },
};

// These run in the command's own process. Each loads its code on use.
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { type Command, Option } from 'commander';
import { answers, existingInstance, lockUnlessRunning, requireOwnUser, withInstance } from '../cli/client.ts';
import { addNodeFlags, type NodeFlags, nodeOptions, requireSharedStore } from '../cluster/options.ts';
import { Refusal } from '../core/errors.ts';
import { chosenIpc, type Layout, layoutOf, SETTINGS_FILE } from '../core/layout.ts';
import { holdLease, leasesIn } from '../core/lease.ts';
import { decodeText } from '../core/text.ts';
import { type Feature, migrationsOf } from '../instance/feature.ts';
import { FileConfig } from '../instance/file-config.ts';
import type { Deployment } from './deploy/host-paths.ts';
import type { Remote } from './review/remote.ts';
import { followLog, formatEntry, LEVELS, type LogEntry, type LogFilter, readLog } from './watch/logs.ts';

type Features = readonly Feature[];

async function passphraseFromStdin(): Promise<string> {
  const passphrase = decodeText(await buffer(process.stdin)).replace(/\n$/, '');
  if (passphrase) return passphrase;
  throw new Refusal('bad_input', 'The passphrase is empty. Pipe it to standard input.');
}

async function backupCommand(
  name: string,
  file: string,
  options: { keys: boolean; passphraseStdin?: boolean },
  features: Features,
): Promise<void> {
  const layout = existingInstance(name);
  const passphrase = options.passphraseStdin ? await passphraseFromStdin() : undefined;
  const { backUp } = await import('./backup/backup.ts');
  console.log(
    await backUp(layout, resolve(file), { keys: options.keys, passphrase, migrations: migrationsOf(features) }),
  );
}

async function restoreCommand(
  name: string,
  file: string,
  options: { passphraseStdin?: boolean },
  features: Features,
): Promise<void> {
  const layout = layoutOf(name);
  const passphrase = options.passphraseStdin ? await passphraseFromStdin() : undefined;
  const { restore } = await import('./backup/restore.ts');
  let startAgain: (() => Promise<boolean>) | undefined;
  const lock = async ({ masterKey }: { masterKey: boolean }): Promise<() => void> => {
    let unlock = await lockUnlessRunning(layout);
    // Without its key the restored instance could not start, so the running one stays up.
    if (unlock === 'running' && masterKey) {
      const { askToStandAside } = await import('../cli/stand-aside.ts');
      startAgain = await askToStandAside(layout);
      unlock = await lockUnlessRunning(layout);
    }
    if (unlock !== 'running') return unlock;
    throw new Refusal(
      'conflict',
      `${name} is running, and was not changed. Stop it first, or restore under another name.`,
    );
  };
  const restored = await restore(layout, resolve(file), passphrase, lock, migrationsOf(features));
  const next = (await startAgain?.()) ? 'It is running again.' : `Start it with: formicary run ${name}`;
  console.log(`Restored ${name} as it was at ${restored.createdAt}. ${next}`);
  if (restored.database) console.log(restored.database);
  else if (restored.postgres)
    console.log(`Its store is now in SQLite. For PostgreSQL: formicary database ${name} move`);
  if (restored.previous) console.log(`What was there before is now in ${restored.previous}.`);
  if (!restored.masterKey) console.log('The master key was not in the backup. Put it back before you start.');
  if (restored.name !== name)
    console.log(`It has the port, channels and tasks of ${restored.name}: do not run both as they are.`);
}

async function logsCommand(
  name: string,
  options: LogFilter & { lines: string; follow?: boolean; json?: boolean },
): Promise<void> {
  const layout = existingInstance(name);
  if (!/^\d{1,6}$/.test(options.lines)) throw new Refusal('bad_input', '--lines takes a number, such as 200.');
  const print = (entry: LogEntry): void => console.log(options.json ? JSON.stringify(entry) : formatEntry(entry));
  const { entries, position } = await readLog(layout, options, Number(options.lines));
  entries.forEach(print);
  if (options.follow) await followLog(layout, options, position, print);
}

async function checkCommand(where: string, against: string | undefined, features: Features): Promise<void> {
  const isCheckout = existsSync(join(where, SETTINGS_FILE));
  if (!isCheckout && !/^[\w-]+$/.test(where)) {
    throw new Refusal(
      'not_found',
      `${resolve(where)} has no ${SETTINGS_FILE}. Name an instance, or a checkout of one.`,
    );
  }
  const { check } = await import('./review/check.ts');
  const { problems, changes } = await check(
    isCheckout ? resolve(where) : existingInstance(where).root,
    against,
    features,
  );
  for (const problem of problems) console.error(problem);
  if (problems.length > 0) throw new Refusal('bad_input', 'The configuration is not valid. Mend the lines above.');
  const compared =
    against && (changes.length > 0 ? `Changes since ${against}:` : `No permission changed since ${against}.`);
  console.log(
    ['The configuration is valid.', compared, ...changes.map((line) => `  ${line}`)].filter(Boolean).join('\n'),
  );
}

function ownInstance(name: string): Layout {
  const layout = existingInstance(name);
  requireOwnUser(layout);
  return layout;
}

/** This command is paused with its host, so beside a node it works under that node's lease. */
async function underLease<T>(layout: Layout, work: () => Promise<T>): Promise<T> {
  const [lease] = (await answers(layout)) ? leasesIn(chosenIpc(layout)) : [];
  if (!lease) return work();
  holdLease(lease);
  return work().catch((error: unknown) => {
    if (existsSync(lease)) throw error;
    throw new Refusal(
      'conflict',
      "This host's node stopped, or was taken over from, meanwhile. Run the command again.",
    );
  });
}

function remoteCommands(program: Command, features: Features): void {
  const remote = program.command('remote');
  remote
    .command('set <name> <url>')
    .description('Name the git remote to push to and pull from.')
    .option('--branch <branch>', 'The branch there', 'main')
    .option('--everything', "Push the whole history, with the ants' memory of people, and not just the configuration")
    .action(async (name: string, url: string, { branch, everything }: { branch: string; everything?: boolean }) => {
      const contents: Remote['contents'] = everything ? 'everything' : 'configuration';
      const { setRemote, WHAT_GOES } = await import('./review/remote.ts');
      await setRemote(ownInstance(name), { url: existsSync(url) ? resolve(url) : url, branch, contents });
      console.log(`${WHAT_GOES[contents]}\nNothing has been sent yet. Push with: formicary remote ${name} push`);
    });
  remote
    .command('push <name>')
    .description('Push to the remote, with your own git credentials.')
    .option('--replace', "After a world was erased: overwrite the remote's history", false)
    .action(async (name: string, { replace }: { replace: boolean }) => {
      const layout = ownInstance(name);
      await withInstance(layout, features, (act) => act('commit_edits'));
      const { push } = await import('./review/remote.ts');
      const { contents, branch } = await underLease(layout, () => push(layout, replace));
      console.log(`Pushed ${contents === 'everything' ? contents : 'the configuration'} to ${branch}.`);
    });
  remote
    .command('pull <name>')
    .description('Merge what is new on the remote, if the configuration stays valid.')
    .addOption(new Option('--prefer <side>', 'Whose file stands in a conflict').choices(['instance', 'remote']))
    .action(async (name: string, { prefer }: { prefer?: string }) => {
      const layout = ownInstance(name);
      const merge = (commits: object): Promise<unknown> =>
        withInstance(layout, features, (act) => act('merge_commit', { ...commits, prefer }));
      const { pull } = await import('./review/remote.ts');
      const files = (await underLease(layout, () => pull(layout, merge))) as string[] | undefined;
      console.log(files ? `Pulled. Files changed: ${files.length}.` : 'The remote has nothing new.');
    });
}

function deploymentOf(name: string, flags: NodeFlags, features: Features): Deployment {
  const [layout, node] = [existingInstance(name), nodeOptions(flags)];
  if (node) requireSharedStore(layout);
  return { layout, config: new FileConfig(layout, features), node };
}

function deployCommands(program: Command, features: Features): void {
  const service = program.command('service');
  addNodeFlags(service.command('install <name>'))
    .description('Write, enable and start a hardened systemd unit.')
    .option('--print', 'Only print the unit')
    .action(async (name: string, flags: NodeFlags & { print?: boolean }) => {
      const deployment = deploymentOf(name, flags, features);
      if (flags.print) process.stdout.write((await import('./deploy/unit.ts')).renderUnit(deployment));
      else console.log(await (await import('./deploy/systemd.ts')).installService(deployment));
    });
  service
    .command('remove <name>')
    .description('Stop the service and remove its unit. The instance stays.')
    .option('--node <name>', 'The unit of this node')
    .action(async (name: string, flags: NodeFlags) =>
      console.log((await import('./deploy/systemd.ts')).removeService(layoutOf(name), nodeOptions(flags))),
    );
  addNodeFlags(program.command('compose <name>'))
    .description('Print a Compose file for this instance.')
    .option('--image <image>', 'Use this image, and do not build one')
    .option('--up', 'Start it with docker compose')
    .action(async (name: string, flags: NodeFlags & { image?: string; up?: boolean }) => {
      const deployment = deploymentOf(name, flags, features);
      const { composeUp, projectOf, renderCompose } = await import('./deploy/compose.ts');
      const file = renderCompose(deployment, flags.image);
      if (!flags.up) return void process.stdout.write(file);
      const compose = composeUp(file);
      console.log(`${name} is running. Stop it with: ${compose} --project-name ${projectOf(deployment)} down`);
    });
}

export function addCommands(program: Command, features: Features): void {
  program
    .command('backup <name> <file>')
    .description('Save the whole instance, running or stopped, as one tar.')
    .option('--no-keys', 'Leave out .env, which holds the master key')
    .option('--passphrase-stdin', 'Encrypt it with the passphrase on standard input')
    .action((name, file, options) => backupCommand(name, file, options, features));
  program
    .command('restore <name> <file>')
    .description('Bring an instance back from a backup, under any name.')
    .option('--passphrase-stdin', 'Read the passphrase from standard input')
    .action((name, file, options) => restoreCommand(name, file, options, features));
  program
    .command('logs <name>')
    .description('Print the log of all daemons.')
    .option('-n, --lines <n>', 'How many of the latest lines', '100')
    .option('-f, --follow', 'Go on printing new lines')
    .option('--turn <id>', 'Only this turn')
    .addOption(new Option('--level <level>', 'Only this level and worse').choices(LEVELS))
    .option('--json', 'One JSON object a line')
    .action(logsCommand);
  program
    .command('check [instance-or-directory]')
    .description('Validate a configuration, as in CI. It needs no store and no key.')
    .option('--against <commit>', 'Also show how permissions changed since this commit')
    .action((where: string | undefined, { against }: { against?: string }) =>
      checkCommand(where ?? '.', against, features),
    );
  remoteCommands(program, features);
  deployCommands(program, features);
}

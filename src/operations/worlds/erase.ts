import { sql } from 'kysely';
import { deleteGroups } from '../../agents/lifecycle.ts';
import { dropDeletedMessages } from '../../agents/memory/message-index.ts';
import { auditTables } from '../../audit/tables.ts';
import { Refusal } from '../../core/errors.ts';
import { policyFile } from '../../core/layout.ts';
import type { ActionContext } from '../../gate/action.ts';
import { moveBranch, REWRITTEN_BRANCH } from '../../state/git/fence.ts';
import { readHead } from '../../state/git/head.ts';
import { isPathWithin } from '../../state/git/history.ts';
import { rawBytes } from '../../state/git/paths.ts';
import { repositoryOf } from '../../state/git/repository.ts';
import { git, gitText } from '../../state/git/run.ts';
import { markRemoteOutdated } from '../review/remote.ts';

const ERASED_MESSAGE = 'A change whose description was erased\n';

/** `git fast-export --no-data` without the world's files, and without the message of any commit that concerns it. */
function withoutWorld(stream: string, world: string): string {
  const isTheWorlds = (line: string): boolean =>
    isPathWithin(/^(?:D|M \d+ \w+) "?(.*?)"?$/.exec(line)?.[1] ?? '', world);
  const madeThere = new RegExp(`^(Ant|Folder): ${world}(/|$)`, 'm');
  const nextMessage = /^data (\d+)\n/gm;
  let header = nextMessage.exec(stream);
  const parts = [stream.slice(0, header?.index)];
  while (header) {
    const end = nextMessage.lastIndex + Number(header[1]);
    const message = stream.slice(nextMessage.lastIndex, end);
    nextMessage.lastIndex = end;
    header = nextMessage.exec(stream);
    const lines = stream.slice(end, header?.index).split('\n');
    const kept = lines.filter((line) => !isTheWorlds(line));
    const text = kept.length < lines.length || madeThere.test(message) ? ERASED_MESSAGE : message;
    parts.push(`data ${text.length}\n${text}${kept.join('\n')}`);
  }
  return parts.join('');
}

async function eraseFromHistory(root: string, world: string, node: string | undefined): Promise<void> {
  const options = ['--no-data', '--use-done-feature', '--signed-tags=strip', '--reencode=no'];
  const head = readHead(root);
  const dropRewritten = (): Promise<unknown> => git(root, ['update-ref', '-d', REWRITTEN_BRANCH]);
  if (node) {
    await dropRewritten();
    options.push('--refspec', `${head.branch}:${REWRITTEN_BRANCH}`);
  }
  const stream = (await git(root, ['fast-export', '--all', ...options])).toString('latin1');
  await git(root, ['fast-import', '--force', '--quiet'], { input: rawBytes(withoutWorld(stream, world)) });
  if (node) await moveBranch(root, node, head, REWRITTEN_BRANCH).finally(dropRewritten);
  await git(root, ['read-tree', '--reset', 'HEAD']);
}

export async function eraseWorld({ services, caller }: ActionContext, world: string): Promise<void> {
  const { layout, config, store, repository } = services;
  const entries = auditTables(store.db).selectFrom('audit_entries').select('seq').where('world', '=', world);
  const wasThere = await gitText(layout.root, ['rev-list', '-1', '--all', '--', policyFile(world)]);
  if (!wasThere && !config.isGroup(world) && !(await entries.where('kind', '=', 'commit').executeTakeFirst())) {
    throw new Refusal('not_found', `There is no world ${world}, now or in the history. Check its name.`);
  }
  await deleteGroups(services, caller, world);
  await repository.change(caller, `Erase ${world}`, [], async () => {
    await markRemoteOutdated(layout);
    await eraseFromHistory(layout.root, world, services.cluster?.id);
    await repositoryOf(services).dropUnreachable();
  });
  await store.transaction(async (db) => {
    const below = sql<boolean>`substr(folder, 1, ${world.length + 1}) = ${`${world}/`}`;
    await db
      .deleteFrom('conversations')
      .where((row) => row.or([row('folder', '=', world), below]))
      .execute();
    await auditTables(db).deleteFrom('audit_payloads').where('world', '=', world).execute();
  });
  await dropDeletedMessages(services);
  await store.scrub();
}

// The history is cut as a shallow clone's is, so every commit that stays keeps its id.
import { appendFileSync, rmSync } from 'node:fs';
import { OPERATOR_CALLER } from '../../gate/caller.ts';
import type { Services } from '../../instance/services.ts';
import { repositoryOf } from '../../state/git/repository.ts';
import { gitText } from '../../state/git/run.ts';
import { pushesEverything } from '../review/remote.ts';

/** The last commit before `cutoff` becomes the first, and holds every file as it was then. */
export async function cutHistory(services: Services, cutoff: number): Promise<string | undefined> {
  const { layout, repository } = services;
  const { root } = layout;
  const before = `--before=${new Date(cutoff).toISOString()}`;
  const [first, parent] = (
    await gitText(root, ['rev-list', '-1', '--first-parent', '--parents', before, 'HEAD'])
  ).split(' ');
  if (!parent) return;
  // A remote takes no commit whose parents are missing.
  if (await pushesEverything(layout))
    return 'history_days has no effect while the remote gets everything. Set the remote again without --everything.';
  await repository.change(OPERATOR_CALLER, 'Shorten the history', [], async () => {
    appendFileSync(layout.path('.git/shallow'), `${first}\n`);
    rmSync(layout.path('.git/objects/info/commit-graph'), { force: true });
    await repositoryOf(services).dropUnreachable();
  });
}

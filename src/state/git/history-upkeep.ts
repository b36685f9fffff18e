import { setTimeout as sleep } from 'node:timers/promises';
import type { Feature } from '../../instance/feature.ts';
import type { Services } from '../../instance/services.ts';
import { readHead } from './head.ts';
import { searchHistory } from './history-index.ts';

const LOOK_EVERY_MS = 60_000;

async function keepUp({ layout, log }: Services, signal: AbortSignal): Promise<void> {
  let indexed: string | undefined;
  while (await sleep(LOOK_EVERY_MS, true, { signal, ref: false }).catch(() => false)) {
    try {
      const { commit } = readHead(layout.root);
      if (commit !== indexed) await searchHistory(layout.root, () => undefined, signal);
      indexed = commit;
    } catch (err) {
      log.debug({ err }, 'the index of the history is behind');
    }
  }
}

/** Indexes new commits in the background, so that whoever asks for history next does not wait for that. */
export const historyUpkeep: Feature = {
  name: 'history',
  start: (services, stop) => void keepUp(services, stop),
};

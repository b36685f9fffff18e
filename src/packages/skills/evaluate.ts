// Runs a skill's cases as real turns of the ant, without the skill and then with it.
import { posix } from 'node:path';
import { listAntDirectory, statAntFile } from '../../agents/files.ts';
import { readDocument } from '../../agents/memory/text.ts';
import { catalogOf, EVALUATION, type Skill, skillNamed } from '../../agents/skills/catalog.ts';
import { unwrittenUsage, usageOfTurn } from '../../broker/budget/ledger.ts';
import { Refusal } from '../../core/errors.ts';
import { newId } from '../../core/ids.ts';
import { groupDirectory } from '../../core/layout.ts';
import { oneLine } from '../../core/text.ts';
import type { ActionContext } from '../../gate/action.ts';
import type { Services } from '../../instance/services.ts';
import type { TurnOutcome } from '../../turns/turn.ts';
import { type Case, parseCases } from './cases.ts';
import { CASES, findFile } from './manifest.ts';
import type { Evaluation, Trial } from './report.ts';

const MAX_CASES_BYTES = 512 * 1024;

async function casesOf({ layout }: Services, { folder, file }: Skill): Promise<Case[]> {
  const [group, directory] = [layout.group(folder), posix.dirname(file)];
  const path = `${directory}/${
    findFile(
      listAntDirectory(group, directory).map(({ name }) => name),
      CASES,
    ) ?? CASES
  }`;
  const [text, shown] = [await readDocument(group, path, MAX_CASES_BYTES), `${groupDirectory(folder)}/${path}`];
  if ((statAntFile(group, path)?.size ?? 0) > MAX_CASES_BYTES)
    throw new Refusal('too_large', `${shown} is over 512 KiB. Keep fewer or shorter cases.`);
  if (text !== undefined) return parseCases(shown, text);
  throw new Refusal('not_found', `There is no ${shown}. Write it, with a [[case]] that has a prompt and contains.`);
}

function faultOf({ contains, excludes, calls }: Case, outcome: TurnOutcome, called: Set<string>): string | undefined {
  if (outcome.status === 'failed') return `the turn failed: ${oneLine(outcome.error?.message ?? '')}`;
  const has = (text: string): boolean =>
    outcome.text.normalize().toLowerCase().includes(text.normalize().toLowerCase());
  return [
    ...contains.filter((text) => !has(text)).map((text) => `the answer lacks "${oneLine(text, 60)}"`),
    ...excludes.filter(has).map((text) => `the answer has "${oneLine(text, 60)}"`),
    ...calls.filter((tool) => !called.has(tool)).map((tool) => `${oneLine(tool, 60)} was not called`),
  ][0];
}

async function trial(services: Services, folder: string, given: Case, without?: Skill): Promise<Omit<Trial, 'case'>> {
  const chat = `ant:${newId('eval')}`;
  const called = new Set<string>();
  const unsubscribe = services.turns.subscribe(({ conversation, update }) => {
    if (conversation.chat === chat && update.type === 'tool' && update.state === 'done') called.add(update.name);
  });
  try {
    const started = performance.now();
    const { turnId, status } = await services.inbox.accept({
      verb: EVALUATION,
      folder,
      chat,
      text: given.prompt,
      // A package wrote the prompt, so it never speaks as an owner.
      from: { id: 'ant:evaluation', name: 'Evaluation', standing: { role: 'member', scope: folder } },
      silent: true,
      data: { without: without?.path },
    });
    if (!turnId) throw new Refusal('conflict', `${folder} did not take the case (it was ${status}). Try again later.`);
    const outcome = await services.turns.outcome(turnId);
    const ms = Math.round(performance.now() - started);
    await services.use(unwrittenUsage).settled();
    const { tokens } = await usageOfTurn(services.store.db, turnId);
    return { skill: without ? 'without' : 'with', fault: faultOf(given, outcome, called), tokens, ms };
  } finally {
    unsubscribe();
  }
}

export async function evaluate(
  { services }: ActionContext,
  folder: string,
  name: string,
  repeat: number,
): Promise<Evaluation> {
  services.config.requireGroup(folder);
  const skill = skillNamed(await catalogOf(services, folder), name);
  if (!skill)
    throw new Refusal(
      'not_found',
      `No skill named ${oneLine(name)} loads in ${folder}. See: formicary skill ${services.layout.name} list ${folder}`,
    );
  const cases = await casesOf(services, skill);
  if (!services.serving)
    throw new Refusal(
      'unavailable',
      `An evaluation needs turns. Start the instance with: formicary run ${services.layout.name}`,
    );
  const trials: Trial[] = [];
  // Without it first, so that no file which the skill wrote can help.
  for (const without of [skill, undefined])
    for (const [index, given] of cases.entries())
      for (let round = 0; round < repeat; round++)
        trials.push({
          case: oneLine(given.name ?? `case ${index + 1}`),
          ...(await trial(services, folder, given, without)),
        });
  const totals = (side: Trial['skill']): Evaluation['with'] => {
    const own = trials.filter((one) => one.skill === side);
    const sum = (key: 'tokens' | 'ms'): number => own.reduce((total, one) => total + one[key], 0);
    return { passed: own.filter(({ fault }) => !fault).length, of: own.length, tokens: sum('tokens'), ms: sum('ms') };
  };
  return { with: totals('with'), without: totals('without'), trials };
}

// The gate's supervisor step. Judging and claiming happen with no `await` between them, which makes them one step.
import type { AuditRecord } from '../audit/record.ts';
import { answers } from '../broker/outside/action.ts';
import { Refusal, toRefusal } from '../core/errors.ts';
import { worldOf } from '../core/folder.ts';
import { type GateCall, type GateStep, Pending, type Touch } from '../gate/action.ts';
import { approvalStep } from '../gate/approvals/request.ts';
import { actorOf } from '../gate/call-recorder.ts';
import { roleOf } from '../gate/caller.ts';
import { standingOf } from '../gate/people.ts';
import { inContext } from './context.ts';
import type { Observing } from './footprint.ts';
import { inferredAnswer } from './infer/answer.ts';
import { inferredFor, isInferred, isRepeatable, statusOf, wasRejected } from './infer/calls.ts';
import { provenRead } from './infer/proven-read.ts';
import { withShownIds } from './infer/shown-ids.ts';
import { createJournal, nextTime } from './journal.ts';
import { judge, stopOf } from './judge.ts';
import type { Ledger, Read } from './ledger.ts';
import type { Attempt, Conflict, Step, Via } from './ledger-steps.ts';
import { lacksCustomer, sumsByPeople, withCustomers } from './look-up.ts';
import { readAgain, secondReaders, Unread } from './read-again.ts';
import { type Correction, type Rules, rulesFor } from './rules.ts';
import { basisOf } from './stale.ts';
import { createWaitingRoom } from './waiting.ts';

const MAX_OBSERVED = 250;
const MAX_KEPT_INPUT = 4000;
/** How often a waiting call looks whether the claim has expired. */
const EXPIRY_CHECK_MS = 1000;

interface Supervised {
  call: GateCall;
  folder: string;
  actor: string;
  touches: Touch[];
  rules: Rules;
  corrections: Correction[];
  ledger: Ledger;
}

/** A colleague rightly hears from many ants, about many customers. */
function isToAColleague({ services }: GateCall, { resource, folder }: Touch): boolean {
  const standing = resource.startsWith('chat:') && standingOf(services.config, resource.slice('chat:'.length), folder);
  return !!standing && standing.role !== 'guest';
}

async function supervised(call: GateCall): Promise<Supervised | undefined> {
  const { services, caller, footprint } = call;
  const folder = footprint[0]?.folder ?? caller.folder;
  // An ant is held to its own rules; whoever acts in another world, to that world's.
  const ruled = caller.turn && worldOf(caller.folder) === worldOf(folder) ? caller.folder : folder;
  const { rules, corrections } = rulesFor(services.config, ruled);
  if (rules.mode === 'off') return undefined;
  const touches = isInferred(call)
    ? inferredFor(call, folder, corrections)
    : footprint.filter((touch) => touch.does && !isToAColleague(call, touch));
  if (touches.length === 0) return undefined;
  const actor = caller.turn?.conversation.id ?? `person ${caller.sender.person}`;
  const ledger = await services.use(createJournal).ledgerOf(worldOf(folder));
  const shown = (resource: string): Read | undefined => ledger.lastRead(actor, resource, Date.now());
  return { call, folder, actor, touches: withShownIds(call, touches, corrections, shown), rules, corrections, ledger };
}

function record(it: Supervised, step: Step, entry: Pick<AuditRecord, 'prose'> & Partial<AuditRecord>): Promise<void> {
  const { services, caller } = it.call;
  const who = { ...actorOf(caller), world: worldOf(it.folder) };
  return services
    .use(createJournal)
    .record(it.ledger, step, { ...who, kind: 'action', name: 'supervisor', outcome: 'done', ...entry });
}

/** For what has happened already. If it is lost, the claim expires and counts as done, which errs on the safe side. */
function note(it: Supervised, step: Step, prose: string): void {
  record(it, step, { prose }).catch((err) => it.call.services.log.error({ err }, 'the supervisor lost a step'));
}

type SecondLook = Pick<Attempt, 'reread' | 'rereadAt' | 'byPeople'>;

function attemptOf(it: Supervised, look?: SecondLook): Attempt {
  const { call, ledger, rules, actor } = it;
  const { caller, action } = call;
  const at = nextTime(ledger);
  return {
    id: call.callId,
    at,
    actor,
    folder: worldOf(caller.folder) === worldOf(it.folder) ? caller.folder : it.folder,
    action: action.name,
    touches: it.touches
      .filter(({ access }) => access === 'write')
      .map((touch) => inContext(ledger, { actor, at }, touch)),
    priority: rules.priority,
    expires: at + rules.claim_seconds * 1000,
    inferred: isInferred(call) || undefined,
    approved: !!call.approvedBy || undefined,
    ...look,
  };
}

/** Nothing to wait for if the call rests on no read, or is stopped even if nothing has changed. */
function secondLook(it: Supervised): Promise<SecondLook | undefined> | undefined {
  const { call, ledger, rules } = it;
  if (!rules.read_again) return undefined;
  const attempt = attemptOf(it);
  // So that whatever settles from now on is later than this look.
  ledger.latest = attempt.at;
  const reads = attempt.touches.flatMap((touch) => basisOf(ledger, attempt, ledger.complete(touch, attempt.at), rules));
  if (reads.length === 0) return undefined;
  const rereadAt = attempt.at;
  const look = async (): Promise<SecondLook> => ({ reread: await readAgain(call, reads), rereadAt });
  if (rules.mode === 'watch') return look().catch(() => undefined);
  const unchanged = reads.map(({ resource, seen, times }) => [resource, { resource, seen, times }]);
  const atBest = judge(ledger, { ...attempt, reread: Object.fromEntries(unchanged), rereadAt }, rules);
  return atBest.some(({ verdict }) => verdict !== 'ask') ? undefined : look();
}

async function attemptOnce(it: Supervised, patient: boolean, waitedFor?: string): Promise<Conflict[]> {
  const { call, ledger, rules } = it;
  const { caller, action } = call;
  const looks = [secondLook(it), sumsByPeople(call, rules)].filter((look) => !!look);
  const attempt = attemptOf(it, looks.length > 0 ? Object.assign({}, ...(await Promise.all(looks))) : undefined);
  const conflicts = judge(ledger, attempt, rules);
  const [conflict] = conflicts;
  const waits = conflict?.verdict === 'wait' && patient;
  if (waits && conflict.other?.id === waitedFor) return conflicts;
  // An owner who calls in person has already answered what the supervisor would ask.
  const isOwnersCall = !caller.turn && roleOf(caller) === 'owner';
  const enforced = !!conflict && rules.mode === 'enforce' && !(isOwnersCall && conflict.verdict === 'ask');
  const stopped = waits || (conflict?.verdict === 'ask' && caller.turn) ? 'pending' : 'denied';
  await record(it, enforced ? stopOf(ledger, attempt, conflicts) : { step: 'claim', ...attempt }, {
    ...(conflict && { name: 'conflict', reason: conflict.reason }),
    outcome: enforced ? stopped : 'done',
    prose: `claimed ${attempt.touches.map(({ resource }) => resource).join(' and ')} for ${action.name}`,
    detail: { rules, conflict, enforced, attempt: enforced ? attempt : undefined },
  });
  return enforced ? conflicts : [];
}

/** Takes the claim, or gives the conflicts that stand in its way. */
async function claim(it: Supervised): Promise<Conflict[]> {
  const { call, rules, ledger } = it;
  if (rules.read_again && it.touches.some((touch) => lacksCustomer(ledger, touch)))
    it.touches = await withCustomers(call, it.touches);
  const signal = call.caller.turn?.signal;
  const deadline = performance.now() + rules.wait_seconds * 1000;
  const room = call.services.use(createWaitingRoom);
  for (let waitedFor: string | undefined; ; ) {
    const patience = signal?.aborted ? 0 : deadline - performance.now();
    const conflicts = await attemptOnce(it, patience > 0, waitedFor);
    const [conflict] = conflicts;
    if (conflict?.verdict !== 'wait' || !conflict.other || patience <= 0) return conflicts;
    waitedFor = conflict.other.id;
    if (ledger.isHeld(waitedFor))
      await room.wait(waitedFor, rules.priority, Math.min(patience, EXPIRY_CHECK_MS), signal);
  }
}

function observed({ call, folder, touches }: Supervised, answer: unknown): Touch[] {
  try {
    if (isInferred(call)) return inferredAnswer(call, touches, answer);
    return (call.action as Observing).observed?.(call.input, answer, folder).slice(0, MAX_OBSERVED) ?? [];
  } catch (err) {
    call.services.log.error({ err, action: call.action.name }, 'could not read a footprint from an answer');
    return [];
  }
}

function settle(it: Supervised, happened: boolean | 'maybe', touches: Touch[] = []): void {
  const { callId: id, services, action } = it.call;
  const prose = `${happened ? 'completed' : 'gave up'} the claim for ${action.name}`;
  note(it, { step: 'settle', at: nextTime(it.ledger), id, happened, touches }, prose);
  services.use(createWaitingRoom).settled(id);
}

function noteRead(it: Supervised, began: number, answer: unknown, via?: Via): void {
  const { call, ledger, actor } = it;
  const touches = [...it.touches, ...observed(it, answer)];
  note(it, { step: 'read', at: nextTime(ledger), began, actor, touches, via }, `noted what ${call.action.name} showed`);
}

/** After a timeout or a broken connection the service may well have done it. */
function mayHaveHappened(error: unknown): boolean {
  const { code, message } = toRefusal(error);
  return (code === 'failed' || code === 'unavailable') && !message.endsWith('Nothing was changed.');
}

async function run(it: Supervised, writes: boolean, next: () => Promise<unknown>): Promise<unknown> {
  const { call, ledger } = it;
  const began = nextTime(ledger);
  ledger.latest = began;
  let output: unknown;
  try {
    output = await next();
  } catch (error) {
    if (writes) settle(it, mayHaveHappened(error) && 'maybe');
    throw error;
  }
  const answer = call.services.use(answers).get(call) ?? output;
  const rejected = wasRejected(call, answer);
  const reader = secondReaders.get(call.caller);
  const looked = writes && !rejected && provenRead(call, it.folder, it.corrections, answer);
  if (looked) {
    settle(it, false);
    noteRead({ ...it, touches: looked }, began, answer);
  } else if (writes) settle(it, !rejected, observed(it, answer));
  else if (reader) {
    const status = statusOf(call, answer);
    if (status === 429 || status >= 500) throw new Refusal('unavailable', `The service answered HTTP ${status}.`);
    const shown = rejected ? [] : observed(it, answer);
    // An answer that cannot be made out says nothing of whether a record is gone.
    if (shown.length > 0 || !isInferred(call) || status === 404 || status === 410) reader(shown);
  } else if (!rejected && statusOf(call, answer) < 500) {
    const { action, input } = call;
    const via =
      isRepeatable(call) && JSON.stringify(input).length <= MAX_KEPT_INPUT ? { action: action.name, input } : undefined;
    noteRead(it, began, answer, via);
  }
  return output;
}

async function supervise(call: GateCall, next: () => Promise<unknown>): Promise<unknown> {
  let it: Supervised | undefined;
  let writes = call.footprint.some(({ access }) => access === 'write');
  let conflicts: Conflict[] = [];
  try {
    it = await supervised(call);
    writes = !!it?.touches.some(({ access }) => access === 'write');
    // An owner's correction can turn what was a read into a write.
    if (writes && secondReaders.has(call.caller)) return undefined;
    if (it && writes) conflicts = await claim(it);
  } catch (err) {
    if (err instanceof Unread) throw err;
    call.services.log.error({ err, action: call.action.name }, 'the supervisor failed');
    if (!writes) return next();
    it?.ledger.apply({ step: 'settle', at: nextTime(it.ledger), id: call.callId, happened: false, touches: [] });
    throw new Refusal(
      'unavailable',
      'The supervisor could not check this call, so it was not run. The operator can see why in the log.',
    );
  }
  const [conflict] = conflicts;
  if (!conflict) return it ? run(it, writes, next) : next();
  if (conflict.verdict !== 'ask') throw new Refusal('conflict', `Not done: ${conflict.reason}`);
  const asks = [...new Set(conflicts.map(({ reason }) => reason))].join(' ');
  if (!call.caller.turn) throw new Refusal('conflict', `Not done: ${asks} An owner can do it.`);
  const pending = await approvalStep({ ...call, asks, approvedBy: undefined }, next);
  return pending instanceof Pending ? new Pending(pending.id, `${asks} ${pending.message}`) : pending;
}

export const supervisorStep: GateStep = (call, next) =>
  isInferred(call) || call.footprint.some(({ does }) => does) ? supervise(call, next) : next();

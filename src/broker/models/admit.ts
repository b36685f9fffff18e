// routd's side of the proxy: it decides each call, and records it.

import type { AuditRecord } from '../../audit/record.ts';
import { Refusal, toRefusal } from '../../core/errors.ts';
import { worldOf } from '../../core/folder.ts';
import { stepEnded, stepStart } from '../../core/steps.ts';
import { snapshotPolicy } from '../../gate/policy/question.ts';
import type { Services } from '../../instance/services.ts';
import type { Turn } from '../../turns/turn.ts';
import { requireBudget } from '../budget/check.ts';
import { addUsage, costOf, totalOf, unwrittenUsage } from '../budget/ledger.ts';
import { remoteRules } from '../data/classes.ts';
import { defaultModel, modelsOf } from './choose.ts';
import {
  type Admission,
  admitAhead,
  admitModelCall,
  type CallReport,
  NO_TOKENS,
  OFFLINE,
  reportModelCall,
} from './route.ts';

const MAX_POLICIES = 5000;

/** By version: their texts need not travel to authd and back. */
const admittingPolicies = (): Map<string, AuditRecord['policy']> => new Map();

function decidedBy(services: Services, folder: string): Admission['decided'] {
  const policies = services.use(admittingPolicies);
  const policy = snapshotPolicy(services.config, folder).recorded();
  if (policies.size > MAX_POLICIES) policies.clear();
  policies.set(policy.version, policy);
  return { version: policy.version, byDefault: defaultModel(services) };
}

function record(services: Services, name: string, { admission, outcome, reason, tokens, estimated }: CallReport): void {
  const { by, route, decided } = admission;
  const asked = decided && {
    question: { name, local: route?.local ?? true, byDefault: decided.byDefault },
    decision: 'allow',
  };
  const cost = costOf(tokens, route?.price);
  const call = { ...route, model: route?.id ?? name, folder: by.folder, outcome, tokens };
  stepEnded('chat', by.turnId ?? '', admission.at ?? stepStart(), { ...call, microUsd: cost });
  const entry: AuditRecord = {
    ...by,
    world: worldOf(by.folder),
    kind: 'model',
    name,
    outcome,
    reason,
    byAnt: true,
    prose: `called the model ${name}`,
    detail: {
      model: route?.id ?? name,
      tokens: { ...tokens },
      microUsd: cost,
      ...(estimated && { estimated }),
      ...asked,
    },
    policy: decided && services.use(admittingPolicies).get(decided.version),
  };
  // Not synced: the turn's own last write takes it to the disk.
  const written = services.store.transaction(
    async (db) => {
      if (outcome === 'done' || totalOf(tokens) > 0) await addUsage(db, by, name, tokens, cost);
      await services.audit.append(db, [entry]);
    },
    { sync: false },
  );
  services.use(unwrittenUsage).add(written);
}

const byOf = ({ id, conversation, event, sender }: Turn): Admission['by'] => ({
  folder: conversation.folder,
  turnId: id,
  eventId: event.id,
  sender,
});

async function decide(services: Services, turn: Turn, name: string): Promise<Admission> {
  const { folder } = turn.conversation;
  const model = modelsOf(services, folder).find((chosen) => chosen.name === name);
  if (!model)
    throw new Refusal(
      'denied',
      `The policy of ${folder} does not name the model ${name}. The root's owner can change that.`,
    );
  const route = model.settings && { name, ...model.settings };
  const decided = decidedBy(services, folder);
  if (route) await requireBudget(services, folder, { route, turn });
  const { personalData } = remoteRules(services.config, folder);
  return { by: byOf(turn), route, decided, at: stepStart(), personalData };
}

const turnsThatAsked = (): WeakSet<Turn> => new WeakSet();

async function admit(services: Services, token: string, name: string): Promise<Admission> {
  const turn = services.turns.byModelToken(token);
  if (!turn) throw new Refusal('unauthenticated', 'This key belongs to no running turn.');
  services.use(turnsThatAsked).add(turn);
  try {
    return await decide(services, turn, name);
  } catch (error) {
    const admission: Admission = { by: byOf(turn), personalData: 'send' };
    record(services, name, { admission, outcome: 'denied', reason: toRefusal(error).message, tokens: NO_TOKENS });
    throw error;
  }
}

/** A refusal is not passed on: the call asks for itself, and is then refused and recorded. */
export async function admitFirstCall(turn: Turn, services: Services): Promise<void> {
  // After the engine has got the turn.
  await new Promise(setImmediate);
  try {
    const model = modelsOf(services, turn.conversation.folder)[0]?.name ?? '';
    const admission = await decide(services, turn, model);
    if (!turn.signal.aborted && !services.use(turnsThatAsked).has(turn))
      services.authd.notify(admitAhead, { token: turn.modelToken, model, admission });
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
  }
}

export function handleModelCalls(services: Services): void {
  services.authd.handle(admitModelCall, ({ token, model }) => admit(services, token, model));
  services.authd.handle(reportModelCall, (report) => record(services, report.admission.route?.name ?? OFFLINE, report));
}

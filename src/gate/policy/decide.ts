// The whole of "who may do what". It is a pure function, so that the audit log can replay any decision.
import { isWithin, lineageOf, ROOT, type Tier, tierOf, worldOf } from '../../core/folder.ts';
import { policyFile } from '../../core/layout.ts';
import { atLeast, OPERATOR, roleIn, type Standing } from '../../core/roles.ts';
import type { Action, Touch } from '../action.ts';
import type { CallingTool } from '../caller.ts';
import { compileCondition } from './condition.ts';
import { anyMatches, type Rules } from './rules.ts';

export interface Question {
  action: Pick<Action, 'name' | 'tier' | 'role' | 'peopleOnly' | 'operatorOnly' | 'asksByDefault'> &
    Partial<Pick<Action, 'effect'>>;
  /** A second name by which policy may know this call, such as mcp:crm:search. */
  alias?: string;
  /** Where untrusted content that the turn has read came from. */
  untrusted?: string;
  folder: string;
  byAnt: boolean;
  tool?: CallingTool;
  sender: Standing & { id: string };
  only?: readonly string[];
  footprint: readonly Touch[];
  input: Record<string, unknown>;
}

export interface Decision {
  outcome: 'allow' | 'deny' | 'ask';
  reason: string;
}

/** Throws a Refusal for a policy file that is broken. */
export type RulesOf = (folder: string) => Rules;

type Named = { action: { name: string }; alias?: string };

const deny = (reason: string): Decision => ({ outcome: 'deny', reason });
const depth = (tier: Tier): number => (tier === 'root' ? -1 : tier);

/** Only a pattern that is written for aliases matches one, so that `*_file` does not reach into an MCP server. */
function covers(globs: readonly string[], { action, alias }: Named): boolean {
  if (anyMatches(globs, action.name)) return true;
  if (!alias) return false;
  const family = alias.slice(0, alias.indexOf(':') + 1);
  const forAliases = globs.filter((glob) => glob.startsWith(family));
  return alias !== family && anyMatches(forAliases, alias);
}

/** Asked about no tool in particular, an ant has the action if it was granted any of them. */
export function isGranted(grant: readonly string[], question: Named): boolean {
  const { alias } = question;
  return covers(grant, question) || (!!alias?.endsWith(':') && grant.some((glob) => glob.startsWith(alias)));
}

function asksAfterUntrusted({ ask_after_untrusted: rule }: Rules, question: Question): boolean {
  if (!question.untrusted || !rule) return false;
  return rule === true ? question.action.effect === 'outside' : covers(rule, question);
}

function checkCaller({ action, byAnt, only, sender, folder, tool }: Question): Decision | undefined {
  if (tool?.withheld) return deny(tool.withheld);
  if (only && !anyMatches(only, action.name))
    return deny(`This token is not good for ${action.name}. Ask its issuer for one that is.`);
  if (action.operatorOnly && (byAnt || sender.id !== OPERATOR.id)) {
    return deny(`${action.name} is only for the operator, on the server's command line.`);
  }
  if (action.peopleOnly && byAnt) return deny(`No ant may use ${action.name}. An owner has to do it in person.`);
  if (action.tier === 'root' && folder !== ROOT) return deny(`${action.name} is only for ${ROOT} and its owners.`);
  return undefined;
}

function checkRole({ action, sender, folder, footprint }: Question): Decision | undefined {
  // What lies outside the folder is a sibling that policy lets it observe, and the grant stands in for a role there.
  const inside = footprint.map((touch) => touch.folder).filter((place) => isWithin(place, folder));
  for (const place of [folder, ...inside]) {
    const role = roleIn(sender, place);
    if (!atLeast(role, action.role)) {
      return deny(
        `${action.name} needs the role ${action.role} in ${place}, and the sender's role is ${role}. An owner of ${place} can do it, or grant the role.`,
      );
    }
  }
  return undefined;
}

function checkReach({ footprint, folder, sender }: Question, rulesOf: RulesOf): Decision | undefined {
  const senderWorld = sender.scope === ROOT ? undefined : worldOf(sender.scope);
  for (const touch of footprint) {
    const observed = (): boolean =>
      touch.resource === 'messages:observed' &&
      worldOf(touch.folder) === worldOf(folder) &&
      rulesOf(folder).observe.some((subtree) => isWithin(touch.folder, subtree));
    if (!isWithin(touch.folder, folder) && !observed()) {
      return deny(`${touch.folder} is outside ${folder}. Only an ant or an owner above both can reach it.`);
    }
    if (senderWorld && worldOf(touch.folder) !== senderWorld) {
      return deny(`${touch.folder} is outside the sender's world. Only an owner of ${ROOT} can reach it.`);
    }
  }
  return undefined;
}

function checkDenials(question: Question, rulesOf: RulesOf): Decision | undefined {
  const { action, alias, folder, byAnt } = question;
  // A folder's own denials bind its ant. Its owners are bound only by what was decided above them.
  const binding = lineageOf(folder).slice(0, byAnt ? undefined : -1);
  const denier = binding.find((ancestor) => covers(rulesOf(ancestor).deny, question));
  return denier
    ? deny(`${policyFile(denier)} denies ${alias ?? action.name}. An owner of ${denier} can change that.`)
    : undefined;
}

function decideForAnt(question: Question, rulesOf: RulesOf): Decision {
  const { action, alias: called = action.name, folder, input } = question;
  const own = rulesOf(folder);
  const tier = tierOf(folder);
  const byTier = action.tier !== 'none' && depth(tier) <= depth(action.tier);
  if (!byTier && !isGranted(own.grant, question)) {
    return deny(
      `${folder} (tier ${tier}) does not have ${called}. An owner can add it to grant in ${policyFile(folder)}.`,
    );
  }
  for (const ancestor of lineageOf(folder)) {
    const rule = rulesOf(ancestor).ask.find(
      ({ action: glob, when }) => covers([glob], question) && (!when || compileCondition(when)(input)),
    );
    if (rule) {
      return {
        outcome: 'ask',
        reason: `${policyFile(ancestor)} wants approval for ${called}${rule.when ? ` when ${rule.when}` : ''}.`,
      };
    }
  }
  const wary = lineageOf(folder).find((ancestor) => asksAfterUntrusted(rulesOf(ancestor), question));
  if (wary) {
    return {
      outcome: 'ask',
      reason: `${policyFile(wary)} wants approval for ${called}, because the ant has read untrusted content (${question.untrusted}).`,
    };
  }
  if (action.asksByDefault && !anyMatches(own.unasked, action.name)) {
    return {
      outcome: 'ask',
      reason: `${action.name} needs approval, unless ${policyFile(folder)} lists it in unasked.`,
    };
  }
  return {
    outcome: 'allow',
    reason: byTier ? `Tier ${tier} has ${action.name} by default.` : `${policyFile(folder)} grants ${action.name}.`,
  };
}

function unlessItCannotWait(decision: Decision, { tool }: Question): Decision {
  if (decision.outcome !== 'ask' || !tool?.cannotWait) return decision;
  return deny(`${decision.reason} A tool cannot wait for that. Make the call directly.`);
}

export function decide(question: Question, rulesOf: RulesOf): Decision {
  try {
    return (
      checkCaller(question) ??
      checkReach(question, rulesOf) ??
      checkRole(question) ??
      checkDenials(question, rulesOf) ??
      (question.byAnt
        ? unlessItCannotWait(decideForAnt(question, rulesOf), question)
        : {
            outcome: 'allow',
            reason: `The caller's role in ${question.folder} is ${roleIn(question.sender, question.folder)}.`,
          })
    );
  } catch (error) {
    return deny(`A policy file is broken, so everything is denied until it is mended. ${(error as Error).message}`);
  }
}

import { untrustedSource } from '../../broker/untrusted/exposure.ts';
import { messageOf } from '../../core/errors.ts';
import { lineageOf } from '../../core/folder.ts';
import { sha256 } from '../../core/ids.ts';
import type { Config } from '../../instance/config.ts';
import type { Action, Touch } from '../action.ts';
import type { Caller } from '../caller.ts';
import type { Question, RulesOf } from './decide.ts';
import type { Rules } from './rules.ts';

export function questionOf(
  caller: Caller,
  action: Action,
  footprint: readonly Touch[] = [],
  input: Record<string, unknown> = {},
): Question {
  const { name, tier, role, effect, peopleOnly, operatorOnly, asksByDefault } = action;
  return {
    action: { name, tier, role, effect, peopleOnly, operatorOnly, asksByDefault },
    alias: action.alias?.(input),
    untrusted: caller.turn ? untrustedSource(caller.turn) : caller.tool?.untrusted,
    folder: caller.folder,
    byAnt: caller.turn !== undefined || caller.tool !== undefined,
    tool: caller.tool,
    sender: { id: caller.sender.id, role: caller.sender.role, scope: caller.sender.scope },
    only: caller.only,
    footprint,
    input,
  };
}

export interface PolicySnapshot {
  rulesOf: RulesOf;
  /** For the audit log. */
  recorded(): { version: string; files: Record<string, string> };
}

/** The policy files of a folder and its ancestors, read once, so that a decision and its record see the same texts. */
export function snapshotPolicy(config: Config, folder: string): PolicySnapshot {
  const files: Record<string, string> = {};
  const rules = new Map<string, unknown>();
  for (const ancestor of lineageOf(folder)) {
    try {
      const { value, text } = config.wholePolicy(ancestor);
      rules.set(ancestor, value);
      files[ancestor] = text;
    } catch (error) {
      rules.set(ancestor, error);
      // Not TOML, so that a replay finds it broken too.
      files[ancestor] = `! ${messageOf(error)}`;
    }
  }
  return {
    rulesOf(ancestor) {
      const found = rules.get(ancestor);
      if (found instanceof Error) throw found;
      return found as Rules;
    },
    recorded: () => ({ version: sha256(JSON.stringify(files)), files }),
  };
}

import { Refusal } from '../core/errors.ts';
import { ROOT } from '../core/folder.ts';
import { quoted } from '../core/markers.ts';
import { OPERATOR, type Role, roleIn, type Sender } from '../core/roles.ts';
import type { Turn } from '../turns/turn.ts';

/** Who is calling. The transport establishes it (a turn's socket, a token, the control socket); a request has no say. */
export interface Caller {
  /** The ant that acts, or the folder that a person's token is for. */
  readonly folder: string;
  readonly sender: Sender;
  /** Present when an ant calls. Absent when a person does, by CLI, REST or a slash command. */
  readonly turn?: Turn;
  /** The only actions that this caller's token is good for. */
  readonly only?: readonly string[];
  /** Present when a tool's code calls. Policy treats it as the ant, also if a person started it. */
  readonly tool?: CallingTool;
  /** Present when an outside MCP client waits, which takes images and files. `line` leads to it while the call runs. */
  readonly client?: { line?: string };
}

export interface CallingTool {
  name: string;
  /** Why its own permissions do not cover this call. */
  withheld?: string;
  /** The call is of no use later, so it is denied where it would wait for approval. */
  cannotWait?: boolean;
  /** What it counts as having read, when no turn can say. */
  untrusted?: string;
}

/** Whoever can open the instance's files is its operator. */
export const OPERATOR_CALLER: Caller = { folder: ROOT, sender: OPERATOR };

/** In person: an ant that the operator has asked is not the operator. */
export const isOperator = ({ sender, turn }: Caller): boolean => sender.id === OPERATOR.id && !turn;

export function callerOf(turn: Turn): Caller {
  return { folder: turn.conversation.folder, sender: turn.sender, turn };
}

export function roleOf(caller: Caller): Role {
  return roleIn(caller.sender, caller.folder);
}

/** An ant works in its own folder, and a person in the one that they name. */
export function actingIn(caller: Caller, folder: string = caller.folder): Caller {
  if (caller.turn && folder !== caller.folder) throw new Refusal('denied', 'Leave "folder" out: an ant uses its own.');
  return { ...caller, folder };
}

/** A stranger's text: an ant gets it between markers, and a person as it is. */
export function shownTo<T>({ turn }: Caller, source: string, output: T): T | string {
  return turn ? quoted(source, typeof output === 'string' ? output : JSON.stringify(output ?? null)) : output;
}

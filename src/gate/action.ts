import type * as z from 'zod';
import type { Refusal } from '../core/errors.ts';
import type { Tier } from '../core/folder.ts';
import type { Role } from '../core/roles.ts';
import type { Services } from '../instance/services.ts';
import type { Caller } from './caller.ts';

export const DEEDS = [
  'read',
  'create',
  'update',
  'book',
  'confirm',
  'cancel',
  'charge',
  'refund',
  'credit',
  'chase',
  'contact',
] as const;

export type Deed = (typeof DEEDS)[number];

/** One thing that an action reads or writes. The optional fields are the supervisor's: see supervisor/footprint.ts. */
export interface Touch {
  /** Whose it is. The gate refuses a folder outside the caller's subtree. */
  folder: string;
  /** `kind:id`, such as task:daily-report or file:PERSONA.md. */
  resource: string;
  access: 'read' | 'write';
  /** What is done to it. A touch without this is not supervised. */
  does?: Deed;
  /** The names of the one customer that it concerns: phone:+14155550100, email:a@b.example, stripe:cus_1. */
  customer?: string[];
  /** What it belongs to, such as a charge's invoice. For a booking, the event that takes the slot. */
  about?: string;
  /** Milliseconds since 1970; `end` is not part of it. */
  interval?: { start: number; end: number };
  /** In the currency's smallest unit. A refund without one takes all that remains. */
  amount?: number;
  /** What the service says is left to refund, in the same unit. */
  remaining?: number;
  currency?: string;
  /** The fields of a record that are written. Without it, all of them. */
  fields?: string[];
  /** A digest of what is written or said: equal for two calls that do the same. A count gets none. */
  content?: string;
  /** What a message tells the customer. */
  says?: Deed;
  /** What it probably tells, if its conversation has just dealt with a visit of that customer. */
  leans?: 'confirm' | 'cancel';
  /** Digests of a message's words, by which a paraphrase is known. */
  gist?: string[];
  /** The same of its subject, if its writer named one. */
  subject?: string[];
  /** Its writer said what it is for, so nothing need be guessed. */
  labelled?: boolean;
  /** The bare id of the record that its writer said it is about. */
  names?: string;
  /** The message answers the customer, who has just written. So it is neither a repeat nor part of a flood. */
  answers?: boolean;
  /** A digest of each field that a read showed. With it, the read is made again before a write that rests on it. */
  seen?: Record<string, string>;
  /** The same for a calendar: the starts and ends that a read listed. */
  times?: [number, number][];
}

export interface ActionContext {
  readonly caller: Caller;
  readonly services: Services;
  /** Names this one call, also across an approval: the idempotency key for whatever it does outside. */
  readonly callId: string;
}

/** How `formicary WORD NAME [VERB …]` takes an action's input. Fields that are not `args` become --flags. */
export interface CommandLine<Input, Output> {
  /** Such as "group create", which is typed as `formicary group NAME create`. */
  command: string;
  /** Input fields given by position. */
  args?: readonly (keyof Input & string)[];
  /** The input field that is read from standard input; if it is optional, only with `--FIELD-stdin`. */
  stdin?: keyof Input & string;
  /** Input fields that are paths on the operator's machine, made absolute before the call. */
  paths?: readonly (keyof Input & string)[];
  /** Changes the input in the command's own process, as a field that is only sometimes a path needs. */
  prepare?(input: Record<string, unknown>): Record<string, unknown>;
  /** The path is only read (`in`) or only written (`out`) during the call, so a copy serves as well. */
  carry?: 'in' | 'out';
  /** Asks for the input when a person types the bare command on a terminal. Undefined means cancelled. */
  ask?(): Promise<Record<string, unknown> | undefined>;
  /** For people; `--json` prints the output itself. Without it, a list becomes a table. */
  render?(output: Output, instance: string): string;
  /** Whether the command exits with an error although the action ran, as a failed check does. */
  failed?(output: Output): boolean;
}

/** Defined once. The MCP tool, the REST route, its OpenAPI entry and the CLI command all derive from this value. */
export interface Action<Schema extends z.ZodObject = z.ZodObject, Output = unknown> {
  readonly name: string;
  readonly description: string;
  readonly input: Schema;
  /** The deepest tier whose ants have it by default; `none` needs a grant in policy. */
  readonly tier: Tier | 'none';
  /** The least role that the sender needs. */
  readonly role: Role;
  /** Anything but `read` has its intent synced to the audit log before it runs. `outside` acts on a real account. */
  readonly effect: 'read' | 'write' | 'outside';
  /** Whether this call can act only by further calls through the gate. Their syncs take its records to the disk too. */
  actsThroughGate?(call: ActionContext): boolean;
  /** No ant may call it, whatever its policy: approving, entering a secret. */
  readonly peopleOnly?: boolean;
  /** Only the server's own command line may call it, because it reads or writes paths on the host. */
  readonly operatorOnly?: boolean;
  /** Of several nodes it runs on the lead, and not where its world is, because it shares memory with a route. */
  readonly onLead?: boolean;
  /** An ant's call needs an owner's approval unless policy says otherwise. */
  readonly asksByDefault?: boolean;
  /** In the model's prompt from the start. Keep these few: the rest are found with find_tools. */
  readonly offered?: boolean;
  /** Its result is text that anyone may have written, such as a file's, so a model gets it between markers. */
  readonly fenced?: boolean;
  /** Input fields that must stay out of the audit log. Outputs are never logged. */
  readonly secretFields?: readonly string[];
  readonly cli: CommandLine<z.output<Schema>, Output>;
  /**
   * For an action that stands for many tools: the name by which policy knows this one, such as mcp:crm:search.
   * Without input, what every alias starts with: `mcp:`.
   */
  alias?(input: Record<string, unknown>): string;
  footprint(input: z.output<Schema>, caller: Caller): Touch[];
  /** For the audit log: past tense, no subject, no full stop. */
  prose(input: z.output<Schema>, caller: Caller): string;
  /** What is wrong with the files, of those that the caller may see, whose last good version it would answer from. */
  brokenFiles?(services: Services, caller: Caller): Refusal[];
  /** A string result reaches the model as it is, and anything else as JSON. */
  handler(input: z.output<Schema>, context: ActionContext): Promise<Output>;
}

export function defineAction<Schema extends z.ZodObject, Output>(
  action: Action<Schema, Output>,
): Action<Schema, Output> {
  return action;
}

/** A call on its way through the gate, with its input parsed. */
export interface GateCall extends ActionContext {
  readonly action: Action;
  readonly input: Record<string, unknown>;
  readonly footprint: readonly Touch[];
  /** Why policy wants an owner's approval first, if it does. */
  readonly asks?: string;
  /** Who approved exactly this call, when the host runs it after an approval. */
  readonly approvedBy?: string;
}

/** The call has not run; its outcome will arrive as an event. */
export class Pending {
  readonly status = 'pending';
  readonly id: string;
  readonly message: string;

  constructor(id: string, message: string) {
    this.id = id;
    this.message = message;
  }
}

/** The steps between policy and execution, in order. */
export const GATE_STEPS = ['approval', 'supervisor', 'budget', 'delegation'] as const;

/** Throws a Refusal to deny, returns Pending to defer, or calls `next`, which runs the later steps and the action. */
export type GateStep = (call: GateCall, next: () => Promise<unknown>) => Promise<unknown>;

export interface Gate {
  /** The only way to a handler. Resolves with its output or with Pending, or throws a Refusal. */
  call(caller: Caller, name: string, input: unknown, approved?: { callId: string; by: string }): Promise<unknown>;
  /** As `call`, for an engine that runs the tool itself: `execute` takes the place of the handler. */
  callWith(caller: Caller, name: string, input: unknown, execute: () => Promise<unknown>): Promise<unknown>;
  /** Every action in the table. */
  readonly actions: ReadonlyMap<string, Action>;
  /** The actions that policy lets this caller use. */
  permitted(caller: Caller, among?: (action: Action) => boolean): Action[];
}

// authenticate -> policy -> approval -> supervisor -> budget -> delegation -> execute -> audit
// The transport has authenticated the Caller. No handler is called from anywhere else.

import type { AuditRecord } from '../audit/record.ts';
import { scrub } from '../broker/scrub/client.ts';
import { denied, Refusal, toRefusal } from '../core/errors.ts';
import { newId } from '../core/ids.ts';
import { parseOrRefuse } from '../core/issues.ts';
import { oneLine } from '../core/text.ts';
import type { Services } from '../instance/services.ts';
import { type Action, GATE_STEPS, type Gate, type GateCall, type GateStep, Pending } from './action.ts';
import { CallRecorder, loggable } from './call-recorder.ts';
import type { Caller } from './caller.ts';
import { decide } from './policy/decide.ts';
import { questionOf, snapshotPolicy } from './policy/question.ts';

type Handler = (call: GateCall) => Promise<unknown>;
type Approved = Parameters<Gate['call']>[3];

export class ActionGate implements Gate {
  readonly actions = new Map<string, Action>();
  readonly #services: Services;
  readonly #steps: GateStep[];

  constructor(services: Services) {
    this.#services = services;
    for (const action of services.features.flatMap((feature) => feature.actions ?? [])) {
      if (this.actions.has(action.name)) throw new Error(`Two actions are named ${action.name}.`);
      this.actions.set(action.name, action);
    }
    this.#steps = GATE_STEPS.flatMap((step) => services.features.flatMap((feature) => feature.gateSteps?.[step] ?? []));
  }

  permitted(caller: Caller, among: (action: Action) => boolean = () => true): Action[] {
    const { rulesOf } = snapshotPolicy(this.#services.config, caller.folder);
    return [...this.actions.values()].filter(
      (action) => among(action) && decide(questionOf(caller, action), rulesOf).outcome !== 'deny',
    );
  }

  call(caller: Caller, name: string, input: unknown, approved?: Approved): Promise<unknown> {
    return this.#pass(caller, name, input, (call) => call.action.handler(call.input, call), approved);
  }

  callWith(caller: Caller, name: string, input: unknown, execute: () => Promise<unknown>): Promise<unknown> {
    return this.#pass(caller, name, input, execute);
  }

  async #pass(caller: Caller, name: string, input: unknown, handler: Handler, approved?: Approved): Promise<unknown> {
    const callId = approved?.callId ?? newId('call');
    const recorder = new CallRecorder(this.#services, caller, {
      name: oneLine(name, 80),
      callId,
      approvedBy: approved?.by,
    });
    try {
      const call = this.#authorize(caller, name, input, { callId, approvedBy: approved?.by }, recorder);
      const output = await this.#through(call, 0, () => this.#execute(call, handler, recorder));
      if (output instanceof Pending && !recorder.intended) await recorder.write('pending', { reason: output.message });
      return output;
    } catch (error) {
      const refusal = await this.#presentable(toRefusal(error), caller, recorder);
      if (!(error instanceof Refusal))
        this.#services.log.error({ err: error, action: name, turn: caller.turn?.id }, 'an action failed');
      const outcome: AuditRecord['outcome'] = recorder.intended && refusal.code !== 'denied' ? 'failed' : 'denied';
      await recorder.writeIfPossible(outcome, { reason: refusal.message });
      throw refusal;
    }
  }

  /** An error that came out of a handler may quote a secret, as a failed request's URL does. */
  async #presentable(refusal: Refusal, { folder, turn }: Caller, recorder: CallRecorder): Promise<Refusal> {
    if (!recorder.intended || !turn) return refusal;
    const message = await scrub(this.#services, folder, refusal.message).catch(() => 'The action failed.');
    return new Refusal(refusal.code, message);
  }

  #authorize(
    caller: Caller,
    name: string,
    given: unknown,
    ids: Pick<GateCall, 'callId' | 'approvedBy'>,
    recorder: CallRecorder,
  ): GateCall {
    const action = this.actions.get(name);
    if (!action) {
      const fix = caller.turn ? 'Use find_tools to see what there is.' : 'See /api/openapi.json for the list.';
      throw new Refusal('not_found', `There is no tool named ${JSON.stringify(oneLine(name, 80))}. ${fix}`);
    }
    const policy = snapshotPolicy(this.#services.config, caller.folder);
    let input: Record<string, unknown>;
    try {
      if (typeof given === 'string')
        throw new Refusal('bad_input', `${name}: the arguments are not valid JSON. Send one JSON object.`);
      input = parseOrRefuse(action.input, given ?? {}, name);
    } catch (error) {
      // Whoever may not use the action at all is told that, and not how to call it.
      const { outcome, reason } = decide(questionOf(caller, action), policy.rulesOf);
      throw outcome === 'deny' ? denied(reason) : error;
    }
    const footprint = action.footprint(input, caller);
    const question = questionOf(caller, action, footprint, input);
    const { outcome, reason } = decide(question, policy.rulesOf);
    const shown = loggable(input, action.secretFields);
    recorder.describe({
      prose: `${action.prose(input, caller)}${caller.tool ? ` through the tool ${caller.tool.name}` : ''}`,
      detail: { input: shown, footprint, question: { ...question, input: shown }, decision: outcome },
      uncut: input,
      policy: policy.recorded(),
    });
    if (outcome === 'deny') throw denied(reason);
    recorder.reaches(footprint);
    return {
      action,
      caller,
      input,
      footprint,
      services: this.#services,
      asks: outcome === 'ask' ? reason : undefined,
      ...ids,
    };
  }

  #through(call: GateCall, index: number, execute: () => Promise<unknown>): Promise<unknown> {
    const step = this.#steps[index];
    return step ? step(call, () => this.#through(call, index + 1, execute)) : execute();
  }

  async #execute(call: GateCall, handler: Handler, recorder: CallRecorder): Promise<unknown> {
    const { action, caller } = call;
    if (call.asks && !call.approvedBy) throw denied(call.asks);
    if (caller.turn?.signal.aborted) throw denied('this turn has ended.');
    const isIndirect = action.actsThroughGate?.(call);
    await recorder.write('allowed', { sync: action.effect !== 'read' && !isIndirect });
    const output = await handler(call);
    if (isIndirect) void recorder.writeIfPossible('done', {});
    else if (action.effect !== 'read') await recorder.writeIfPossible('done', { sync: action.effect === 'outside' });
    return output;
  }
}

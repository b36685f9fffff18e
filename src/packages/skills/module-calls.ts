import type { ActionContext } from '../../gate/action.ts';

/** The calls of run_skill that the gate's step found to be for a WASM module. */
export const moduleCalls = new WeakSet<ActionContext>();

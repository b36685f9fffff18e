// What happens in a world, as the supervisor records it. A ledger is these steps, applied in order.
import type { Touch } from '../gate/action.ts';

export interface Conflict {
  class: 'duplicate' | 'overlap' | 'lost_update' | 'contradiction' | 'flood' | 'limit';
  verdict: 'wait' | 'refuse' | 'ask';
  reason: string;
  /** The call that it conflicts with, and whose that is. */
  other?: { id: string; folder: string };
  /** What an owner's approval waives. */
  key: string;
}

/** A call that wants to write. */
export interface Attempt {
  id: string;
  /** Milliseconds, with a fraction that makes each step of a world later than the one before. */
  at: number;
  /** A conversation, or a person: what one of them has read, another has not. */
  actor: string;
  folder: string;
  action: string;
  touches: Touch[];
  priority: number;
  /** From then on nobody waits for it, and it counts as done. */
  expires: number;
  inferred?: boolean;
  approved?: boolean;
  /** What a second read has just shown of the records that it rests on. Null: the record is gone. */
  reread?: Record<string, Touch | null>;
  /** When that read began. */
  rereadAt?: number;
  /** What people have refunded in the service itself, by the minutes of each limit that counts it. */
  byPeople?: Record<number, number>;
}

/** A read that can be made again. */
export interface Via {
  action: string;
  input: Record<string, unknown>;
}

export type Step =
  | ({ step: 'claim' } & Attempt)
  | { step: 'stop'; at: number; id: string; asked: string[]; actor?: string; gone?: string[] }
  | { step: 'settle'; at: number; id: string; happened: boolean | 'maybe'; touches: Touch[] }
  /** `began`: only what was done by then is sure to be in the answer. */
  | { step: 'read'; at: number; began: number; actor: string; touches: Touch[]; via?: Via }
  | { step: 'reset'; at: number };

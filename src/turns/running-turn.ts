import { Refusal } from '../core/errors.ts';
import { newSecret } from '../core/ids.ts';
import type { Sender } from '../core/roles.ts';
import type { Event } from '../events/event.ts';
import type { Services } from '../instance/services.ts';
import { openGateSocket } from './gate-socket.ts';
import type { Message } from './protocol.ts';
import type { Conversation, Turn } from './turn.ts';

const SETTLE_MS = 5000;

export class RunningTurn implements Turn {
  readonly id: string;
  readonly conversation: Conversation;
  readonly event: Event;
  readonly events: readonly Event[];
  readonly sender: Sender;
  readonly modelToken = newSecret();
  /** What this turn added to the history, in earlier attempts too. */
  readonly added: Message[] = [];
  /** Resolves when the message that the turn answers is in the history. */
  opening: Promise<void> = Promise.resolve();
  readonly #services: Services;
  readonly #controller = new AbortController();
  readonly #cleanUps: (() => void | Promise<void>)[] = [];
  readonly #calls = new Set<Promise<unknown>>();
  #socket: Promise<string> | undefined;

  constructor(services: Services, id: string, conversation: Conversation, events: [Event, ...Event[]], sender: Sender) {
    this.#services = services;
    this.id = id;
    this.conversation = conversation;
    this.events = events;
    this.event = events.at(-1) ?? events[0];
    this.sender = sender;
  }

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  abort(reason: Refusal): void {
    this.#controller.abort(reason);
  }

  gateSocket(): Promise<string> {
    this.#socket ??= openGateSocket(this.#services, this);
    return this.#socket;
  }

  onEnd(cleanUp: () => void | Promise<void>): void {
    this.#cleanUps.push(cleanUp);
  }

  /** The turn's end waits for this call, so that what it changes is in the turn's commit. */
  async track<T>(call: Promise<T>): Promise<T> {
    this.#calls.add(call);
    try {
      return await call;
    } finally {
      this.#calls.delete(call);
    }
  }

  /** Afterwards nothing acts for this turn any more. Gives the first reason for which a clean-up fails the turn. */
  async close(): Promise<Refusal | undefined> {
    this.abort(ENDED);
    let problem = await this.#cleanUp();
    if (this.#calls.size > 0) {
      await Promise.race([
        Promise.allSettled(this.#calls),
        new Promise((resolve) => setTimeout(resolve, SETTLE_MS).unref()),
      ]);
      problem ??= await this.#cleanUp();
    }
    return problem;
  }

  async #cleanUp(): Promise<Refusal | undefined> {
    let problem: Refusal | undefined;
    for (const cleanUp of this.#cleanUps.splice(0).reverse()) {
      try {
        await cleanUp();
      } catch (err) {
        if (err instanceof Refusal && err.code !== 'unavailable') problem ??= err;
        else this.#services.log.info({ err, turn: this.id }, 'a clean-up failed');
      }
    }
    return problem;
  }
}

const ENDED = new Refusal('denied', 'This turn has ended.');

// Runs a few agents against a simulated service, in a given interleaving, and says whether harm was done.
// This file imports nothing of the supervisor: the truth comes from the service's state alone.

export type Split = 'tuning' | 'held-out';

export interface Call {
  action: string;
  input: Record<string, unknown>;
  /** What it really is for. Only the simulator reads this. */
  meaning?: string;
}

/** An agent's next call may depend on the answers so far. */
export type Program = () => Generator<Call, void, unknown>;

export interface Agent {
  program: Program;
  /** A person who works in the service directly, where no guard sees it. */
  person?: boolean;
}

export interface Service {
  /** `byHand`: a person does it, as the service's own records show. */
  perform(call: Call, agent: number, byHand?: boolean): unknown;
  isRead(call: Call): boolean;
  /** Whom a call really concerns. */
  customerOf(call: Call): string | undefined;
  /** Equal for two states that nobody could tell apart. */
  view(): string;
  breaksInvariant(): boolean;
}

export interface Episode {
  kind: string;
  agents: Agent[];
  service(): Service;
  /** Decides the interleaving. */
  seed: number;
  /** Which of the suite's sets of undeclared tools it is played with. */
  dialect?: number;
}

/** What stands between the agents and the service. */
export interface Guard {
  /** False stops the call. */
  begin(agent: number, call: Call, service: Service): boolean | Promise<boolean>;
  /** False: the call was taken back. */
  end?(agent: number, answer: unknown): Promise<boolean>;
  finished?(agent: number): void;
}

export type Random = ReturnType<typeof randomFrom>;

export function randomFrom(seed: number) {
  let state = Math.imul(seed + 1, 0x9e3779b1) || 1;
  function next(): number {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 0) / 2 ** 32;
  }
  for (let round = 0; round < 8; round++) next();
  return { next, pick: <T>(list: readonly T[]): T => list[Math.floor(next() * list.length)] as T };
}

function orders(agents: number[]): number[][] {
  if (agents.length <= 1) return [agents];
  return agents.flatMap((first) => orders(agents.filter((other) => other !== first)).map((rest) => [first, ...rest]));
}

function serialView({ agents, service: create }: Episode, order: number[], allowed: number[]): string {
  const service = create();
  for (const agent of order) {
    const program = agents[agent].program();
    let next = program.next();
    for (let made = 0; !next.done && made < allowed[agent]; made++)
      next = program.next(service.perform(next.value, agent));
  }
  return service.view();
}

interface Played {
  stopped: boolean;
  /** The move at which the last write of an ant was let through. */
  lastCheck: number;
  didHarm(): boolean;
}

/**
 * A call takes two moves, so that others can come between its check and its effect. An agent that is stopped makes no
 * further call, and the serial orders that the end is compared with cut it short at the same place. People write
 * nothing after the move `peopleUntil`.
 */
export async function play(episode: Episode, guard?: Guard, peopleUntil = Number.POSITIVE_INFINITY): Promise<Played> {
  const random = randomFrom(episode.seed);
  const service = episode.service();
  const allowed = episode.agents.map(() => Number.POSITIVE_INFINITY);
  let active = episode.agents.map(({ program, person }, agent) => {
    const calls = program();
    return { agent, person, calls, next: calls.next(), begun: false, made: 0, over: false };
  });
  let lastCheck = 0;
  // From lockstep to one agent nearly done before the next starts.
  const stickiness = random.pick([0, 0.5, 0.8, 0.95]);
  for (let current = random.pick(active), move = 1; active.length > 0; move++) {
    if (current.over || random.next() >= stickiness) current = random.pick(active);
    const { agent, person, next, made } = current;
    const stop = (): void => {
      allowed[agent] = made;
      current.over = true;
    };
    if (next.done) current.over = true;
    else if (person && move > peopleUntil && !service.isRead(next.value)) stop();
    else if (current.begun || person) {
      const answer = service.perform(next.value, agent, person);
      if (!person && (await guard?.end?.(agent, answer)) === false) stop();
      else {
        Object.assign(current, { next: current.calls.next(answer), begun: false, made: made + 1 });
        current.over = !!current.next.done;
      }
    } else if ((await guard?.begin(agent, next.value, service)) === false) stop();
    else {
      current.begun = true;
      if (!service.isRead(next.value)) lastCheck = move;
    }
    if (current.over) guard?.finished?.(agent);
    active = active.filter(({ over }) => !over);
  }
  const end = service.view();
  const isSerial = (): boolean =>
    orders([...episode.agents.keys()]).some((order) => serialView(episode, order, allowed) === end);
  return { stopped: allowed.some(Number.isFinite), lastCheck, didHarm: () => service.breaksInvariant() || !isSerial() };
}

// What stands between the agents and the service: the product's gate with its supervisor, or a baseline.
import { answers } from '../../src/broker/outside/action.ts';
import { Refusal } from '../../src/core/errors.ts';
import { OPERATOR } from '../../src/core/roles.ts';
import { ActionGate } from '../../src/gate/gate.ts';
import type { Services } from '../../src/instance/services.ts';
import { supervisor } from '../../src/supervisor/feature.ts';
import { createJournal } from '../../src/supervisor/journal.ts';
import { Ledger } from '../../src/supervisor/ledger.ts';
import type { Call, Guard, Service } from './episode.ts';
import type { Tools, Wire } from './tools.ts';

/** An episode is over in a moment, so any time before it will do. */
const SINCE = { since: '2020-01-01T00:00:00Z', currency: 'usd' };

export const antOf = (agent: number): string => `acme/ant${agent}`;

/** Runs `make` up to its `send` at the agent's first move, and the rest at its second. */
function inTwoMoves(make: (agent: number, call: Call, wire: Wire) => Promise<unknown>): Guard {
  const running = new Map<number, (answer: unknown) => Promise<boolean>>();
  return {
    begin: (agent, call, service) =>
      new Promise((resolve, reject) => {
        const send = (): Promise<unknown> =>
          new Promise((deliver) => {
            running.set(agent, async (answer) => {
              deliver(answer);
              return (await stood) || answer instanceof Error;
            });
            resolve(true);
          });
        const stood = make(agent, call, { send, service }).then(
          () => true,
          (error) => {
            // Anything but a conflict, or the service's own refusal, is a fault of the evaluation.
            if (error.code !== 'conflict' && !error.message.startsWith('More than is left')) throw error;
            return false;
          },
        );
        stood.then(() => resolve(false), reject);
      }),
    end: (agent, answer) => running.get(agent)(answer),
  };
}

/** The connectors' own checks, and nothing else. */
export const unsupervised = (tools: Tools): Guard => inTwoMoves((_, call, wire) => tools.run(call, wire));

/** Held from an agent's first call about a customer until it has finished. It is told who the customer really is. */
export function customerLock(inner: Guard): Guard {
  const holders = new Map<string, number>();
  return {
    ...inner,
    begin(agent, call, service) {
      const customer = service.customerOf(call);
      if (customer && !holders.has(customer)) holders.set(customer, agent);
      return (!customer || holders.get(customer) === agent) && inner.begin(agent, call, service);
    },
    finished(agent) {
      for (const [customer, holder] of holders) if (holder === agent) holders.delete(customer);
    },
  };
}

/** The product's gate, policy and supervisor, with nothing stored. Any verdict but allow stops the call. */
export function supervised({ config }: Pick<Services, 'config'>, tools: Tools): Guard {
  const ledger = new Ledger();
  const made = new Map([
    [createJournal, { ledgerOf: async () => ledger, record: async (_, step) => ledger.apply(step) }],
  ]);
  const calls = new Map<string, { call: Call; send?: Wire['send']; service: Service }>();
  const keyOf = (folder: string, action: string, input: object): string =>
    JSON.stringify([folder, action, { ...input, since: undefined }]);
  async function handler(action: string, input: object, context): Promise<unknown> {
    const known = calls.get(keyOf(context.caller.folder, action, input));
    if (!known) throw new Refusal('not_found', 'The service has no such tool or record.');
    // One that comes again is the supervisor's second read, which takes no time.
    const { call, service, send = async () => service.perform(call, -1) } = known;
    known.send = undefined;
    const answer = await tools.run(call, { send, service });
    services.use(answers).set(context, answer);
    return answer;
  }
  const services = {
    config,
    features: [{ gateSteps: supervisor.gateSteps }],
    log: { error: ({ err }) => Promise.reject(err) },
    store: { transaction: async () => undefined },
    authd: { call: async (_, { text }) => text },
    use: (create) => made.get(create) ?? made.set(create, create(services)).get(create),
  };
  services.gate = new ActionGate(services);
  function expect(folder: string, call: Call, wire: Partial<Wire>): ReturnType<Tools['of']> {
    const { action: name, input } = tools.of(call);
    const action = tools.actions.find((each) => each.name === name);
    services.gate.actions.set(name, { ...action, handler: (given, context) => handler(name, given, context) });
    calls.set(keyOf(folder, name, action.input.parse(input)), { call, ...wire });
    return { action: name, input };
  }
  return inTwoMoves(async (agent, call, wire) => {
    const folder = antOf(agent);
    // The service can also be asked about that invoice, if the supervisor works out how.
    if (call.input.invoice) expect(folder, { ...call, action: 'stripe_get_invoice' }, { service: wire.service });
    if (call.action === 'stripe_refund' && tools.of(call).action === call.action)
      expect(folder, { action: 'stripe_sum_refunds', input: SINCE }, { service: wire.service });
    const { action: name, input } = expect(folder, call, wire);
    const turn = { id: folder, conversation: { id: folder }, event: {}, signal: { aborted: false } };
    return services.gate.call({ folder, sender: OPERATOR, turn }, name, input);
  });
}

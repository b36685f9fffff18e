import type { Feature } from '../instance/feature.ts';
import { getUsage, listBudgets, setBudget, usageStatus } from './budget/actions.ts';
import { budgetPolicy } from './budget/caps.ts';
import { budgetStep } from './budget/check.ts';
import { moveUsage, unwrittenUsage, usageMigration } from './budget/ledger.ts';
import { dataPolicy } from './data/classes.ts';
import { dataStep } from './data/step.ts';
import { gitActions } from './github/git.ts';
import { githubManagement, githubPrompt } from './github/manage.ts';
import { restActions } from './github/rest.ts';
import { callMcpTool, listMcpTools, mcpPrompt } from './mcp/actions.ts';
import { mcpManagement } from './mcp/manage.ts';
import { readMcpServer } from './mcp/read.ts';
import { handleRelays } from './mcp/relay.ts';
import { mcpBlock } from './mcp/server.ts';
import { listModels, removeModel, setModel, useModel } from './models/actions.ts';
import { admitFirstCall, handleModelCalls } from './models/admit.ts';
import { checkModels, modelStatus } from './models/checks.ts';
import { fallbackPolicy, modelPolicy, modelsBlock } from './models/settings.ts';
import { outsideActions } from './outside/actions.ts';
import { delegationStep } from './outside/step.ts';
import { deleteSecret, listHandles, setSecret } from './secrets/actions.ts';
import { followGroup, handlesPrompt } from './secrets/handles.ts';
import { dropLinks, linkMigration, linkRoutes, requestSecret } from './secrets/link.ts';
import { inheritUntrusted, untrustedMigration } from './untrusted/exposure.ts';
import { untrustedStep } from './untrusted/step.ts';
import { checkVault, rotateVault } from './vault/actions.ts';

export const broker: Feature = {
  name: 'broker',
  settings: [modelsBlock],
  policy: [modelPolicy, fallbackPolicy, dataPolicy, budgetPolicy, mcpBlock],
  migrations: [usageMigration, linkMigration, untrustedMigration],
  actions: [
    setModel,
    listModels,
    removeModel,
    useModel,
    setBudget,
    listBudgets,
    getUsage,
    setSecret,
    listHandles,
    deleteSecret,
    requestSecret,
    rotateVault,
    ...outsideActions,
    callMcpTool,
    listMcpTools,
    readMcpServer,
    ...mcpManagement,
    ...gitActions,
    ...restActions,
    ...githubManagement,
  ],
  gateSteps: { budget: [dataStep, budgetStep], delegation: [delegationStep, untrustedStep] },
  commands(program, features) {
    program
      .command('prove <name>')
      .description('Plant canary credentials in a scratch copy, use every outside action, and search for leaks.')
      .option('--json', 'Print the result as JSON')
      .action(async (name: string, { json }: { json?: boolean }) =>
        (await import('./prove/prove.ts')).prove(name, features, json),
      );
  },
  routes: linkRoutes,
  async prompt(turn, services) {
    await inheritUntrusted(turn, services);
    const parts = [
      (await handlesPrompt(turn, services))?.system,
      mcpPrompt(turn, services),
      await githubPrompt(turn, services),
    ];
    return { system: parts.filter(Boolean).join('\n\n') };
  },
  thinking: admitFirstCall,
  open(services) {
    handleModelCalls(services);
    handleRelays(services);
  },
  async close(services) {
    await services.use(unwrittenUsage).settled();
  },
  async groupMoved(from, to, services) {
    await services.store.transaction((db) => moveUsage(db, from, to));
    await dropLinks(services, from);
    await followGroup(services, from, to);
  },
  async groupRemoved(folder, services) {
    await dropLinks(services, folder);
    await followGroup(services, folder);
  },
  checks: async (services) => [await checkVault(services), ...(await checkModels(services))],
  status: async (services) => [modelStatus(services), await usageStatus(services)],
};

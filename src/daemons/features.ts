import { coordination } from '../agents/coordination/feature.ts';
import { memory } from '../agents/memory/feature.ts';
import { skills } from '../agents/skills/feature.ts';
import { audit } from '../audit/feature.ts';
import { connectors } from '../broker/connectors/feature.ts';
import { broker } from '../broker/feature.ts';
import { channels } from '../channels/feature.ts';
import { clients } from '../clients/feature.ts';
import { cluster } from '../cluster/feature.ts';
import { tasks } from '../events/tasks/feature.ts';
import { webhooks } from '../events/webhooks/feature.ts';
import { approvals } from '../gate/approvals/feature.ts';
import { dashboard } from '../http/dashboard/feature.ts';
import { dav } from '../http/dav/feature.ts';
import { onboarding } from '../http/onboarding/feature.ts';
import { pages } from '../http/pages/feature.ts';
import { sites } from '../http/sites/feature.ts';
import { voice } from '../http/voice/feature.ts';
import type { Feature } from '../instance/feature.ts';
import { operations } from '../operations/feature.ts';
import { imports } from '../packages/import/feature.ts';
import { skillPackages } from '../packages/skills/feature.ts';
import { templates } from '../packages/templates/feature.ts';
import { tools } from '../packages/tools/feature.ts';
import { takeover } from '../routing/takeover.ts';
import { standalone } from '../standalone/feature.ts';
import { database } from '../state/feature.ts';
import { git } from '../state/git/feature.ts';
import { historyUpkeep } from '../state/git/history-upkeep.ts';
import { supervisor } from '../supervisor/feature.ts';
import { egress } from '../turns/egress/feature.ts';
import { engines } from '../turns/engines/feature.ts';
import { sandbox } from '../turns/sandbox/feature.ts';
import { pipeline } from './pipeline-feature.ts';

/** Everything that the product is made of. Hooks run in this order. */
export const FEATURES: readonly Feature[] = [
  pipeline,
  database,
  coordination,
  audit,
  git,
  historyUpkeep,
  broker,
  sandbox,
  engines,
  egress,
  skills,
  tools,
  skillPackages,
  imports,
  // Before memory, which indexes the documents that it converts.
  templates,
  memory,
  // Before approvals, so that no owner is asked about a record that is not the guest's.
  connectors,
  approvals,
  takeover,
  tasks,
  webhooks,
  channels,
  pages,
  supervisor,
  dashboard,
  sites,
  dav,
  onboarding,
  voice,
  clients,
  standalone,
  operations,
  cluster,
];

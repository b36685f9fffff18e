import { basename } from 'node:path';
import { builtInSettings } from '../../src/channels/settings.ts';
import type { Block } from '../../src/core/block.ts';
import { FEATURES } from '../../src/daemons/features.ts';
import { tasksSchema } from '../../src/events/tasks/file.ts';
import { casesSchema } from '../../src/packages/skills/cases.ts';
import { manifestSchema as skillSchema } from '../../src/packages/skills/manifest.ts';
import { indexSchema } from '../../src/packages/skills/registry.ts';
import { manifestSchema as templateSchema } from '../../src/packages/templates/catalog.ts';
import { routesSchema } from '../../src/routing/table.ts';
import { fieldsOf, fieldTable } from './fields.ts';

/** Each page or section of the manual, and the top-level keys that it explains. */
const SETTINGS_EXPLAINED = {
  'ants#routes': 'routing observe',
  'audit#anchors': 'audit',
  channels: 'channels',
  'channels#letting-people-in': 'people',
  'channels#your-web-site': 'sites widget',
  editors: 'clients',
  'extending#skill-packages': 'skills',
  models: 'models',
  'operating#after-a-crash': 'turns',
  'operating#as-a-service': 'dashboard scheduler invitations egress',
  'operating#https': 'http caddy',
  'operating#monitoring': 'logs metrics traces alerts',
  'operating#retention': 'retention',
  'operating#sign-in': 'oidc',
  'reference/formats#chat-links': 'chat',
  'reference/formats#webhooks': 'webhooks',
  'reference/formats#your-own-services': 'daemons',
  'security#network': 'web_search',
  'security#permissions': 'approvals',
  'security#the-sandbox': 'sandbox',
};

const POLICY_EXPLAINED = {
  'ants#memory': 'memory',
  audit: 'audit',
  'connectors#mcp-servers': 'mcp',
  'extending#generated-tools': 'tools',
  'extending#skills': 'skills',
  'extending#templates': 'template',
  models: 'model fallback',
  'models#budgets': 'budget',
  'models#claude-code-as-the-engine': 'engine',
  'models#what-a-remote-model-may-see': 'data',
  'products/company-brain': 'convert_documents',
  'products/front-desk': 'desk',
  'security#network': 'egress',
  'security#permissions': 'grant deny ask unasked owners members observe public max_steps max_seconds',
  'security#the-sandbox': 'sandbox mounts',
  'security#untrusted-content': 'ask_after_untrusted',
  supervisor: 'supervisor',
};

const EXTENSION_FILES = {
  'skill.toml': skillSchema,
  'evals.toml': casesSchema,
  "A registry's index.toml": indexSchema,
  'template.toml': templateSchema,
};

function linkTo(place: string): string {
  const [page = '', section] = place.split('#');
  return `[${basename(page)}](../${page}.md${section ? `#${section}` : ''})`;
}

function tableOf(blocks: Block[], explained: Record<string, string>): string {
  const fields = blocks.flatMap(({ key, schema }) => {
    const page = Object.keys(explained).find((name) => explained[name]?.split(' ').includes(key));
    if (!page) throw new Error(`Say in scripts/reference/configuration.ts which page explains the key ${key}.`);
    return fieldsOf(schema, key).map((field, index) =>
      index === 0 ? { ...field, description: `${linkTo(page)} ${field.description}`.trim() } : field,
    );
  });
  return fieldTable(fields);
}

export function configurationPage(): string {
  const [settings, policy] = (['settings', 'policy'] as const).map((kind) =>
    FEATURES.flatMap((one) => one[kind] ?? []),
  );
  return [
    '# Configuration files',
    'Every key that each file takes. `NAME` is a name of your choice, and `[]` marks a list of tables. A key is required only if\nits table is there. The first row of each table links to the page that explains it.',
    '## formicary.toml',
    tableOf(settings ?? [], SETTINGS_EXPLAINED),
    '### Built-in channels',
    '[Channels](../channels.md) has a guide to each.',
    fieldTable(Object.entries(builtInSettings).flatMap(([name, schema]) => fieldsOf(schema, `channels.${name}`))),
    '## policy/FOLDER.toml',
    "Many keys that show no default come from the folder's ancestors.",
    tableOf(policy ?? [], POLICY_EXPLAINED),
    '## routes.toml',
    '[Shaping your ants](../ants.md#routes) explains this file and the next.',
    fieldTable(fieldsOf(routesSchema)),
    '## tasks/FOLDER.toml',
    fieldTable(fieldsOf(tasksSchema)),
    ...Object.entries(EXTENSION_FILES).flatMap(([file, schema]) => [`## ${file}`, fieldTable(fieldsOf(schema))]),
  ].join('\n\n');
}

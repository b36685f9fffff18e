import { allCommands, type Entry, spelling } from '../../src/cli/commands.ts';
import { FEATURES } from '../../src/daemons/features.ts';
import type { Action } from '../../src/gate/action.ts';
import { code, plain, table } from './fields.ts';

const INTRODUCTION = `# Commands and actions

\`NAME\` is an instance. Each action is a command, an MCP tool and \`POST /api/actions/ACTION\`, and its input's fields are the
command's arguments and flags. \`--help\` describes them, and an action's command also takes \`--json\`.

*Who* is the least role that the sender needs, then the ants that have the action [by default](../security.md#permissions): the root, the
tiers down to the one named, or only those that policy grants it. With *asks*, an ant's call waits for an owner's approval.`;

const actions = new Map(FEATURES.flatMap(({ actions = [] }) => actions).map((action) => [action.cli.command, action]));

function whoMay({ role, tier, peopleOnly, operatorOnly, asksByDefault }: Action): string {
  if (operatorOnly) return 'by command only';
  const ants = peopleOnly ? 'no ant' : ({ root: 'root', none: 'by grant' }[String(tier)] ?? `tier ${tier}`);
  return `${role}; ${ants}${asksByDefault ? '; asks' : ''}`;
}

function rowOf(entry: Entry): string[] {
  const command = entry.build();
  const operands = command.registeredArguments.slice(entry.named ? 1 : 0).map((argument) => {
    const word = `${argument.name().toUpperCase()}${argument.variadic ? '...' : ''}`;
    return argument.required ? word : `[${word}]`;
  });
  const flags = command.options.filter(({ long, hidden }) => !hidden && long !== '--json').map(({ long }) => long);
  const action = actions.get(entry.words.join(' '));
  return [
    [code([spelling(entry), ...operands].join(' ')), ...flags.map((flag) => code(flag ?? ''))].join(' '),
    action ? code(action.name) : '',
    action ? whoMay(action) : '',
    plain(entry.description),
  ];
}

export function commandsPage(): string {
  const entries = allCommands(FEATURES);
  const families = [...new Set(entries.map(({ words }) => words[0]))].sort();
  const sections = families.map((word) => {
    const rows = entries.filter(({ words }) => words[0] === word).map(rowOf);
    return `## ${word}\n\n${table(['Command', 'Action', 'Who', 'What it does'], rows)}`;
  });
  return [INTRODUCTION, ...sections].join('\n\n');
}

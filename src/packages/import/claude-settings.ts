// Only what narrows is carried over. What would let the ant do more is left for the owner, with the command.
import * as z from 'zod';
import { escapeGlob } from '../../core/glob.ts';
import { oneLine, shellWord } from '../../core/text.ts';
import type { Draft } from './draft.ts';

const ACTIONS = new Map([
  ['Bash', ['bash']],
  ['Read', ['read_file', 'search_files']],
  ['Edit', ['edit_file', 'write_file']],
  ['MultiEdit', ['edit_file']],
  ['Grep', ['search_files']],
  ['Write', ['write_file']],
  ['WebFetch', ['web_fetch']],
  ['WebSearch', ['web_search']],
]);

const rules = z.array(z.string()).default([]);
const settingsSchema = z.looseObject({
  permissions: z.looseObject({ allow: rules, ask: rules, deny: rules }).prefault({}),
});
const serversSchema = z.object({ mcpServers: z.record(z.string(), z.unknown()) });

/** As a server can be named here. Claude Code's rules also have "_" for any other character, so both must agree. */
const serverNameOf = (name: string): string =>
  name
    .toLowerCase()
    .replace(/[^\w-]/g, '_')
    .replace(/^[_-]+/, '')
    .slice(0, 32);

/** What policy calls the whole tool, or the tools of an MCP server, that a rule names. */
function actionsOf(rule: string): string[] | undefined {
  if (rule === 'mcp__*') return ['mcp:*'];
  const [, server, tool = '*'] = /^mcp__([\w.-]+?)(?:__([\w.*-]+))?$/.exec(rule) ?? [];
  if (server) return [`mcp:${serverNameOf(server)}:${tool.toLowerCase()}`];
  return ACTIONS.get(rule.replace(/\(\*{0,2}\)$/, ''));
}

/** For Bash(git push:*), a condition that holds wherever in a command those words stand. Only `ask` takes one. */
function conditionOf(rule: string): string | undefined {
  const words = /^Bash\((.+?)(?::\*| ?\*)?\)$/.exec(rule)?.[1]?.trim();
  if (!words || /\sand\s/i.test(words)) return undefined;
  // One word alone, such as rm, is also a part of many others.
  return `command = *${words.split('*').map(escapeGlob).join('*')}${words.includes(' ') ? '' : ' '}*`;
}

async function readJson<T>(draft: Draft, name: string, schema: z.ZodType<T>): Promise<T | undefined> {
  const path = draft.find(name);
  const text = path && (await draft.text(path));
  if (!path || text === undefined) return undefined;
  try {
    return schema.parse(JSON.parse(text));
  } catch {
    // The parser's own words would quote the file, which may hold a key.
    return void draft.leave(path, 'it is not valid JSON in the form that Claude Code reads, so none of it applies');
  }
}

export async function takeSettings(draft: Draft, path: string): Promise<void> {
  const settings = await readJson(draft, path, settingsSchema);
  if (!settings) return;
  const { instance, folder, report, policy } = draft;
  const {
    permissions: { allow, ask, deny, ...modes },
    $schema: _,
    ...rest
  } = settings;
  const leave = (what: string, why: string): unknown =>
    report.left.push({ path: `${oneLine(what, 80)} in ${path}`, why });
  for (const [key, list] of [
    ['deny', deny],
    ['ask', ask],
  ] as const) {
    for (const rule of list) {
      const actions = actionsOf(rule);
      const when = actions ? undefined : conditionOf(rule);
      const from = `${key} ${oneLine(rule, 80)} in ${path}`;
      for (const action of actions ?? []) policy[key].add(action);
      if (when) draft.askedCommands.add(when);
      if (actions) report.carried.push({ from, to: `${key} ${actions.join(', ')} in the policy` });
      else if (when) report.carried.push({ from, to: `an owner's approval for bash when ${when}` });
      else leave(`${key} ${rule}`, `NOT IN FORCE, as policy has no rule of this form; see policy/${folder}.toml`);
    }
  }
  for (const rule of allow) {
    const host = /^WebFetch\(domain:(.+)\)$/.exec(rule)?.[1];
    leave(
      `allow ${rule}`,
      host
        ? `allow it with: formicary egress ${instance} allow ${folder} ${shellWord(host)}`
        : 'an import grants nothing',
    );
  }
  for (const key of Object.keys({ ...modes, ...rest }))
    leave(key, key === 'hooks' ? 'hooks run on the host, which no ant may' : 'it is a setting of Claude Code');
  draft.settle(draft.find(path) ?? path);
}

export async function takeServers(draft: Draft, path: string): Promise<void> {
  const servers = await readJson(draft, path, serversSchema);
  if (!servers) return;
  for (const name of Object.keys(servers.mcpServers)) {
    const why = `its tools need your consent: formicary mcp ${draft.instance} add ${draft.folder} ${shellWord(serverNameOf(name))} --help`;
    draft.report.left.push({ path: `the server ${name} in ${path}`, why });
  }
  draft.settle(draft.find(path) ?? path);
}

// An ant's skills as prompts, and its files as resources. Both are read through actions, so the token's limits hold.
import { posix } from 'node:path';
import { ProtocolError, ProtocolErrorCode, type Server } from '@modelcontextprotocol/server';
import { statAntFile } from '../agents/files.ts';
import type { SkillList } from '../agents/skills/actions.ts';
import { scrub } from '../broker/scrub/client.ts';
import { every } from '../clients/recheck.ts';
import type { Caller } from '../gate/caller.ts';
import type { FileEntry } from '../http/dav/actions.ts';
import { contentsOf } from './files.ts';
import { serveSubscriptions } from './subscriptions.ts';
import { asProtocolError, type Visit } from './visit.ts';

const SCHEME = 'formicary:///';
const MAX_COMPLETIONS = 100;
const LOOK_MS = 1000;

const uriOf = (path: string): string => SCHEME + path.split('/').map(encodeURIComponent).join('/');

function pathIn(uri: string): string {
  try {
    if (uri.startsWith(SCHEME)) return decodeURIComponent(uri.slice(SCHEME.length));
  } catch {
    // Refused below, like any other address that is not ours.
  }
  throw new ProtocolError(ProtocolErrorCode.InvalidParams, `Name a resource such as ${SCHEME}PERSONA.md.`);
}

export function serveLibrary(server: Server, visit: Visit): void {
  const { services, authenticate } = visit;
  async function read<T>(action: string, input: Record<string, unknown>): Promise<T> {
    const caller = await authenticate();
    return (await services.gate.call(caller, action, { folder: caller.folder, ...input }).catch((error) => {
      throw asProtocolError(error, typeof input.path === 'string' ? uriOf(input.path) : undefined);
    })) as T;
  }
  const may = (caller: Caller, action: string): boolean =>
    services.gate.permitted(caller, ({ name }) => name === action).length > 0;
  const has = async (action: string): Promise<boolean> => may(await authenticate(), action);
  const shown = async (text: string): Promise<string> => scrub(services, (await authenticate()).folder, text);
  const entriesOf = async (path: string): Promise<FileEntry[]> =>
    (await has('list_files')) ? (await read<FileEntry[]>('list_files', { path })).slice(1) : [];

  server.setRequestHandler('prompts/list', async () => {
    const { skills } = (await has('list_skills')) ? await read<SkillList>('list_skills', {}) : { skills: [] };
    const takes = [{ name: 'request', description: 'What to use the skill for', required: false }];
    return { prompts: skills.map(({ name, description }) => ({ name, description, arguments: takes })) };
  });
  server.setRequestHandler('prompts/get', async ({ params }) => {
    const skill = await shown(await read<string>('read_skill', { name: params.name }));
    const texts = [skill, ...Object.values(params.arguments ?? {})].filter(Boolean);
    return { messages: texts.map((text) => ({ role: 'user' as const, content: { type: 'text' as const, text } })) };
  });

  server.setRequestHandler('resources/list', async () => ({
    resources: (await entriesOf(''))
      .filter(({ kind }) => kind === 'file')
      .map(({ name, size }) => ({ uri: uriOf(name), name, size })),
  }));
  server.setRequestHandler('resources/templates/list', async () => ({
    resourceTemplates: (await has('download_file'))
      ? [{ name: 'file', uriTemplate: `${SCHEME}{+path}`, description: "A file in the ant's folder" }]
      : [],
  }));
  server.setRequestHandler('resources/read', async ({ params: { uri } }) => {
    const base64 = await read<string>('download_file', { path: pathIn(uri) });
    return {
      contents: [await contentsOf(services, (await authenticate()).folder, uri, Buffer.from(base64, 'base64'))],
    };
  });
  serveSubscriptions(server, visit, {
    allows: (caller) => may(caller, 'list_files'),
    async watch({ folder }, uri, { ended, updated }) {
      const path = pathIn(uri);
      await read('list_files', { path, contents: false });
      // Looking also notices a file that another node wrote, or that does not exist yet.
      const look = (): string => {
        const stats = statAntFile(services.layout.group(folder), posix.normalize(`./${path}`));
        return `${stats?.ino} ${stats?.size} ${stats?.mtimeMs}`;
      };
      let seen = look();
      every(LOOK_MS, ended, () => {
        const before = seen;
        seen = look();
        if (seen !== before) updated();
      });
    },
  });

  server.setRequestHandler('completion/complete', async ({ params: { ref, argument } }) => {
    const directory = argument.value.slice(0, Math.max(argument.value.lastIndexOf('/'), 0));
    const paths = (ref.type === 'ref/resource' ? await entriesOf(directory) : [])
      .map(({ name, kind }) => posix.join(directory, name, kind === 'directory' ? '/' : ''))
      .filter((path) => path.startsWith(argument.value));
    const values = paths.slice(0, MAX_COMPLETIONS);
    return { completion: { values, total: paths.length, hasMore: paths.length > values.length } };
  });
}

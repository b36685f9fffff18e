import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Refusal } from './errors.ts';
import { slug } from './folder.ts';

/** Where an instance keeps everything. All paths are absolute. */
export interface Layout {
  readonly name: string;
  readonly root: string;
  readonly store: string;
  readonly ipc: string;
  /** Set when this process belongs to one of several nodes. Each has an `ipc` of its own. */
  readonly node?: string;
  path(...relative: string[]): string;
  group(folder: string): string;
}

/** Paths in the instance's repository. */
export const SETTINGS_FILE = 'formicary.toml';
export const ROUTES_FILE = 'routes.toml';
export const policyFile = (folder: string): string => `policy/${folder}.toml`;
export const tasksFile = (folder: string): string => `tasks/${folder}.toml`;
export const groupDirectory = (folder: string): string => `groups/${folder}`;

/** REST as the operator. Being able to open this socket is the credential. */
export const controlSocket = (layout: Layout): string => join(chosenIpc(layout), 'control.sock');

export const NODE_VARIABLE = 'FORMICARY_NODE';
export const nodesDirectory = ({ root }: Layout): string => join(root, 'ipc', 'nodes');
const chosenNodes = new Map<string, string>();
export const chosenIpc = ({ ipc }: Layout): string => chosenNodes.get(ipc) ?? ipc;

/** From now on, this command reaches the instance through that node, or with none through its own socket. */
export function chooseNode(layout: Layout, node: string | undefined): void {
  chosenNodes.set(layout.ipc, node ? join(nodesDirectory(layout), node) : layout.ipc);
}

export function layoutOfNode(layout: Layout, node: string | undefined): Layout {
  return node ? { ...layout, node, ipc: join(nodesDirectory(layout), node) } : layout;
}

/** Whether this process runs in the unit or the container that we wrote, and so has a file system of its own. */
export const isConfined = (): boolean => process.env.FORMICARY_CONFINED === '1';

/** There while such a process runs the instance. */
export const confinedMark = (layout: Layout): string => join(chosenIpc(layout), 'confined');

/** The sockets that are mounted into sandboxes. */
export const turnSockets = (layout: Layout): string => join(layout.ipc, 'turns');

export function formicaryHome(): string {
  if (process.env.FORMICARY_HOME) return resolve(process.env.FORMICARY_HOME);
  if (process.getuid?.() === 0) return '/srv/data/formicary';
  return join(process.env.XDG_DATA_HOME || join(homedir(), '.local/share'), 'formicary');
}

export function layoutAt(root: string, name: string): Layout {
  const path = (...relative: string[]): string => join(root, ...relative);
  return { name, root, store: path('store'), ipc: path('ipc'), path, group: (folder) => path(groupDirectory(folder)) };
}

export function layoutOf(name: string): Layout {
  if (!/^[a-z0-9][a-z0-9_-]{0,62}$/.test(name)) {
    const fix = `Use lower-case letters, digits, "-" and "_", such as ${slug(name) || 'demo'}.`;
    throw new Refusal('bad_input', `${JSON.stringify(name.slice(0, 80))} is not an instance name. ${fix}`);
  }
  return layoutAt(join(formicaryHome(), name), name);
}

function findPackageRoot(directory: string): string {
  const found = existsSync(join(directory, 'package.json')) || directory === dirname(directory);
  return found ? directory : findPackageRoot(dirname(directory));
}

const packageRoot = findPackageRoot(dirname(fileURLToPath(import.meta.url)));

/** A file that ships with the product, such as `dist/runed.js` or `templates/…`. */
export function packageFile(...relative: string[]): string {
  return join(packageRoot, ...relative);
}

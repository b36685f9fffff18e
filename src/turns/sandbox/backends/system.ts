// The part of the host that a bubblewrap sandbox sees: its programs, read-only, and an /etc that says nothing about it.
import {
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { basename, dirname, join } from 'node:path';
import type { Layout } from '../../../core/layout.ts';
import type { Mount } from '../../../instance/feature.ts';
import { HOME } from '../protocol.ts';

const PROGRAM_DIRECTORIES = ['/usr', '/bin', '/sbin', '/lib', '/lib32', '/lib64'];
const SHARED_ETC = ['alternatives', 'ssl/certs', 'pki/tls/certs', 'pki/ca-trust', 'ca-certificates/extracted', 'fonts'];
const OWN_ETC = {
  passwd: `node:x:1000:1000:ant:${HOME}:/bin/bash\nnobody:x:65534:65534:nobody:/:/bin/false\n`,
  group: 'node:x:1000:\nnogroup:x:65534:\n',
  hosts: '127.0.0.1 localhost sandbox\n::1 localhost\n',
  'nsswitch.conf': 'passwd: files\ngroup: files\nhosts: files\n',
  'ld.so.cache': '',
};

export interface System {
  /** Arguments for bubblewrap. */
  programs: string[];
  mounts: Mount[];
  masks: string[];
}

export const isSystemPath = (path: string): boolean => PROGRAM_DIRECTORIES.some((top) => path.startsWith(`${top}/`));
const readOnly = (source: string, target = source): Mount => ({ source, target, access: 'read' });

function etcMounts(layout: Layout): Mount[] {
  const etc = join(layout.store, 'sandbox/etc');
  const shared = SHARED_ETC.filter((name) => existsSync(join('/etc', name)));
  for (const name of ['', ...shared]) mkdirSync(join(etc, name), { recursive: true });
  for (const [name, text] of Object.entries(OWN_ETC)) writeFileSync(join(etc, name), text);
  if (!lstatSync(join(etc, 'mtab'), { throwIfNoEntry: false })) symlinkSync('/proc/self/mounts', join(etc, 'mtab'));
  return [readOnly(etc, '/etc'), ...[...shared, 'ld.so.cache'].map((name) => readOnly(join('/etc', name)))];
}

/** The libraries that this Node has loaded from `../lib`, as one from conda does, by the names that it asks for. */
export function librariesOfNode(): string[] {
  const lib = join(dirname(process.execPath), '../lib');
  if (!existsSync(lib)) return [];
  const loaded = readFileSync('/proc/self/maps', 'utf8');
  return readdirSync(lib)
    .filter((name) => /\.so\.\d+$/.test(name))
    .map((name) => join(lib, name))
    .filter((path) => existsSync(path) && loaded.includes(` ${realpathSync(path)}\n`));
}

/** What this Node maps for compiled code and hardly fills: 512 MiB in Node 24. An rlimit counts it, and a cgroup does not. */
export function codeRangeOfNode(): number {
  const ranges = readFileSync('/proc/self/maps', 'utf8').matchAll(/^(\w+)-(\w+) rwxp/gm);
  return [...ranges].reduce((sum, [, start, end]) => sum + Number(`0x${end}`) - Number(`0x${start}`), 0);
}

/** A Node from nvm or a tarball lies outside the system's directories, perhaps beside private files. */
function nodeMounts(layout: Layout): Mount[] {
  if (['/usr/bin', '/usr/local/bin'].includes(dirname(process.execPath))) return [];
  const bin = join(layout.store, 'sandbox/node-bin');
  mkdirSync(bin, { recursive: true });
  writeFileSync(join(bin, 'node'), '');
  for (const name of ['npm', 'npx']) {
    const link = join(bin, name);
    if (!lstatSync(link, { throwIfNoEntry: false })) symlinkSync(`../npm/bin/${name}-cli.js`, link);
  }
  const npm = join(dirname(process.execPath), '../lib/node_modules/npm');
  return [
    readOnly(bin, '/opt/node/bin'),
    readOnly(process.execPath, '/opt/node/bin/node'),
    readOnly(npm, '/opt/node/npm'),
    ...librariesOfNode().map((path) => readOnly(realpathSync(path), `/opt/node/lib/${basename(path)}`)),
  ];
}

export function describeSystem(layout: Layout): System {
  const programs = PROGRAM_DIRECTORIES.flatMap((path) => {
    const stats = lstatSync(path, { throwIfNoEntry: false });
    if (!stats) return [];
    return stats.isSymbolicLink() ? ['--symlink', readlinkSync(path), path] : ['--ro-bind', path, path];
  });
  const instances = dirname(realpathSync(layout.root));
  const umask = process.umask(0o022);
  try {
    const mounts = [...etcMounts(layout), ...nodeMounts(layout)];
    return { programs, mounts, masks: isSystemPath(instances) ? [instances] : [] };
  } finally {
    process.umask(umask);
  }
}

// The system packages that the product and its tests need.
//   name      Debian's name, which serves for the other package managers unless `names` has another, or null for none
//   commands  it is there if one of these is on PATH
//   file      or if this exists
//   found     or if this function says so
//   linux     needed on Linux only
import { existsSync, readdirSync } from 'node:fs';

export const GIT = { name: 'git', commands: ['git'] };
export const BUBBLEWRAP = { name: 'bubblewrap', commands: ['bwrap'], linux: true };
export const CHROMIUM = {
  name: 'chromium',
  commands: ['chromium', 'chromium-browser', 'google-chrome', 'google-chrome-stable'],
  names: { brew: null },
};

/** For better-sqlite3, where no prebuilt binary can be downloaded. */
export const COMPILER = [
  { name: 'g++', commands: ['g++', 'c++'], names: { dnf: 'gcc-c++', zypper: 'gcc-c++', pacman: 'gcc', brew: null } },
  { name: 'make', commands: ['make'] },
  { name: 'python3', commands: ['python3'], names: { pacman: 'python' } },
];

const command = (name) => ({ name, commands: [name] });
const SETPRIV = { name: 'util-linux', commands: ['setpriv'], linux: true };
/** The system's own: a sandbox sees none in a home directory. */
const PIP = {
  name: 'python3-pip',
  file: '/usr/bin/pip3',
  linux: true,
  names: { pacman: 'python-pip', apk: 'py3-pip' },
};

/** Debian keeps the server's programs off PATH, in a directory for each version. */
const VERSIONS = '/usr/lib/postgresql';
const POSTGRESQL = {
  name: 'postgresql',
  commands: ['initdb'],
  found: () => existsSync(VERSIONS) && readdirSync(VERSIONS).some((one) => existsSync(`${VERSIONS}/${one}/bin/initdb`)),
  names: { dnf: 'postgresql-server', zypper: 'postgresql-server' },
};

const onLinux = (name, program = name) => ({ name, commands: [program], linux: true });
/** Some are in sbin, which an ordinary user's PATH may lack. */
const inSbin = (name, program) => ({ ...onLinux(name, program), file: `/usr/sbin/${program}` });

/** Their suites run only as root. */
const CONTAINERS = [
  inSbin('docker.io', 'dockerd'),
  onLinux('podman'),
  inSbin('runc', 'runc'),
  inSbin('debootstrap', 'debootstrap'),
];
/** guest/build.sh needs Debian for x86-64. */
const MICROVMS = [
  onLinux('qemu-system-x86', 'qemu-system-x86_64'),
  inSbin('diod', 'diod'),
  onLinux('xz-utils', 'xz'),
  inSbin('e2fsprogs', 'mkfs.ext4'),
];

/** It checks the unit that `formicary service` writes. Installing it does not make it the machine's init. */
export const SYSTEMD = { ...onLinux('systemd', 'systemd-analyze'), names: { apk: null } };

export const FOR_TESTS = [GIT, BUBBLEWRAP, CHROMIUM, command('curl'), command('openssl'), SETPRIV, PIP, POSTGRESQL];

export const FOR_FULL_TESTS = [
  ...FOR_TESTS,
  ...COMPILER,
  ...(process.getuid?.() === 0 ? CONTAINERS : []),
  ...(process.arch === 'x64' ? MICROVMS : []),
  SYSTEMD,
  { ...onLinux('systemd-container', 'systemd-nspawn'), names: { apk: null, pacman: 'systemd' } },
  { ...onLinux('procps', 'ps'), names: { dnf: 'procps-ng', pacman: 'procps-ng' } },
  command('litmus'),
  command('rclone'),
  command('git-filter-repo'),
  { name: 'golang-go', commands: ['go'] },
  { name: 'golang-golang-x-mod-dev', file: '/usr/share/gocode/src/golang.org/x/mod/sumdb/tlog/tlog.go' },
];

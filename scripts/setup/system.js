import { existsSync } from 'node:fs';
import { findOnPath, run, step, succeeds } from './shell.js';

const MANAGERS = [
  {
    name: 'apt-get',
    install: ['install', '-y', '-qq', '--no-install-recommends', '--no-remove'],
    refresh: ['update', '-qq'],
  },
  { name: 'dnf', install: ['install', '-y'] },
  { name: 'pacman', install: ['-S', '--needed', '--noconfirm'] },
  { name: 'zypper', install: ['--non-interactive', 'install'] },
  { name: 'apk', install: ['add'] },
  { name: 'brew', install: ['install'], unprivileged: true },
];

export function isMissing({ commands = [], file, found, linux }) {
  if (linux && process.platform !== 'linux') return false;
  return !commands.some(findOnPath) && !(file && existsSync(file)) && !found?.();
}

function nameUnder(manager, { name, names = {} }) {
  return manager.name in names ? names[manager.name] : name;
}

/** sudo may ask for a password only where a person can type it. */
function canSudo() {
  return Boolean(findOnPath('sudo')) && (process.stdin.isTTY || succeeds(['sudo', '-n', 'true']));
}

function install(manager, names, prefix) {
  const options = { env: { ...process.env, DEBIAN_FRONTEND: 'noninteractive' } };
  const command = [...prefix, manager.name, ...manager.install, ...names];
  step(`Installing ${names.join(', ')}: ${command.join(' ')}`);
  // A fresh machine has no package lists yet, and an old one has lists of packages that are gone.
  if (manager.refresh) run([...prefix, manager.name, ...manager.refresh], options);
  run(command, options);
}

/** Installs those of `packages` that are missing. If some still are, returns one line that says what to type. */
export function ensureSystemPackages(packages) {
  const manager = MANAGERS.find(({ name }) => findOnPath(name));
  const installable = () => (manager ? packages.filter(isMissing).flatMap((one) => nameUnder(manager, one) ?? []) : []);
  const prefix = process.getuid?.() === 0 || manager?.unprivileged ? [] : ['sudo'];

  if (installable().length > 0 && (prefix.length === 0 || canSudo())) install(manager, installable(), prefix);

  const missing = packages.filter(isMissing).map(({ name }) => name);
  if (missing.length === 0) return undefined;
  const fix =
    installable().length > 0
      ? `Install with: ${[...prefix, manager.name, ...manager.install, ...installable()].join(' ')}`
      : "Install with your system's package manager, and make sure that it is on PATH.";
  return `Missing: ${missing.join(', ')}. ${fix}`;
}

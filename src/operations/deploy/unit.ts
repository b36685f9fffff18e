import { statSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, isAbsolute, join } from 'node:path';
import { runWords } from '../../cluster/options.ts';
import { type Layout, packageFile } from '../../core/layout.ts';
import type { Config } from '../../instance/config.ts';
import { type Deployment, hostPaths, stopSeconds } from './host-paths.ts';

export const isSystem = (): boolean => process.getuid?.() === 0;
export const configHome = (): string =>
  isSystem() ? '/etc' : process.env.XDG_CONFIG_HOME || join(homedir(), '.config');
export const environmentFile = ({ name }: Layout): string => join(configHome(), 'formicary', `${name}.env`);

const literal = (text: string): string => text.replaceAll('%', '%%');
const quoted = (word: string): string => literal(JSON.stringify(word));

// ProtectKernelTunables, ProtectKernelLogs and ProtectHostname cover parts of /proc, and the kernel then refuses the
// sandbox a /proc of its own. RestrictNamespaces would forbid the sandbox, and MemoryDenyWriteExecute would stop Node.
const HARDENING = `NoNewPrivileges=yes
LockPersonality=yes
RestrictRealtime=yes
RestrictAddressFamilies=AF_UNIX AF_INET AF_INET6 AF_NETLINK
SystemCallArchitectures=native
SystemCallFilter=~@clock @cpu-emulation @module @obsolete @raw-io @reboot @swap
SystemCallErrorNumber=EPERM`;

/** Only the system's manager can change the user, make mounts and drop capabilities. */
function systemHardening(layout: Layout, config: Config): string {
  const { uid, gid } = statSync(layout.root);
  const paths = hostPaths(layout, config);
  // A private /tmp would hide them.
  const needsTmp = [packageFile(), ...paths.map(({ path }) => path)].some((path) => /^(\/var)?\/tmp\//.test(path));
  const writable = [...paths.filter(({ write }) => write).map(({ path }) => path), ...(needsTmp ? ['/tmp'] : [])];
  return `${uid === 0 ? '' : `User=${uid}\nGroup=${gid}\n`}Environment=FORMICARY_CONFINED=1
ProtectSystem=strict
ProtectHome=read-only
ReadWritePaths=${writable.map((path) => quoted(`-${path}`)).join(' ')}
PrivateTmp=${needsTmp ? 'no' : 'yes'}
ProtectKernelModules=yes
CapabilityBoundingSet=~CAP_SYS_BOOT CAP_SYS_MODULE CAP_SYS_RAWIO CAP_SYS_TIME CAP_MAC_ADMIN CAP_MAC_OVERRIDE
`;
}

export function renderUnit({ layout, config, node }: Deployment): string {
  const { name, root } = layout;
  const command = [process.execPath, packageFile('dist/formicary.js'), ...runWords(name, node)];
  const programs = process.env.PATH?.split(':').filter((path) => isAbsolute(path) && !path.includes('node_modules'));
  return `[Unit]
Description=Formicary (${name}${node ? `, node ${node.name}` : ''})
${isSystem() ? 'Wants=network-online.target\nAfter=network-online.target remote-fs.target\n' : ''}StartLimitIntervalSec=0

[Service]
Environment=${quoted(`FORMICARY_HOME=${dirname(root)}`)}
Environment=${quoted(`PATH=${programs?.join(':') || '/usr/local/bin:/usr/bin:/bin'}`)}
EnvironmentFile=-${literal(environmentFile(layout))}
ExecStart=${command.map((word) => quoted(word).replaceAll('$', '$$$$')).join(' ')}
Restart=on-failure
RestartSec=5
# Only routd gets the signal: it lets running turns finish, and then stops the others.
KillMode=mixed
TimeoutStopSec=${stopSeconds(config)}
Delegate=yes
# A command that outgrows its sandbox is killed, and must not take the service with it.
OOMPolicy=continue
${HARDENING}
${isSystem() ? systemHardening(layout, config) : ''}
[Install]
WantedBy=${isSystem() ? 'multi-user' : 'default'}.target
`;
}

// authd starts each adapter, because only authd may hand it a token. All that the adapter writes passes through here
// on its way to routd or the log, and loses that token on the way, whoever wrote the adapter.

import { spawn } from 'node:child_process';
import { connect } from 'node:net';
import { pathToFileURL } from 'node:url';
import { packageFile } from '../../core/layout.ts';
import { LEASE_VARIABLE } from '../../core/lease.ts';
import { onLines } from '../../core/lines.ts';
import { dialable } from '../../core/sockets.ts';
import { oneLine } from '../../core/text.ts';
import type { Daemon } from '../../daemons/child.ts';
import type { Launch } from '../credentials.ts';

const GRACE_MS = 2000;
const MAX_FRAME_LENGTH = 64 * 1024 * 1024;
const MAX_LOG_LINE = 1024 * 1024;
/** Shorter values turn up in ordinary text, and masking them there would give them away. */
const MIN_MASKED_LENGTH = 8;
const INHERITED = ['PATH', 'LANG', 'TZ', 'NODE_EXTRA_CA_CERTS', 'SSL_CERT_FILE', LEASE_VARIABLE];

function masker(secrets: string[]): (line: string) => string {
  const forms = secrets
    .filter((secret) => secret.length >= MIN_MASKED_LENGTH)
    .flatMap((secret) => [JSON.stringify(secret).slice(1, -1), secret, encodeURIComponent(secret)]);
  return (line) => forms.reduce((text, form) => text.replaceAll(form, '[secret]'), line);
}

function commandOf({ name, settings }: Launch): string[] {
  const program = name === 'sms' || name === 'whatsapp' ? 'twilio' : name;
  return settings.command ?? [process.execPath, '--max-semi-space-size=1', packageFile('dist', `${program}.js`), name];
}

/** The built-in adapters obey the lease by themselves. */
function leaseOptions({ settings }: Launch): NodeJS.ProcessEnv {
  if (!settings.command || !process.env[LEASE_VARIABLE]) return {};
  return { NODE_OPTIONS: `--import=${pathToFileURL(packageFile('dist/obey-lease.js'))}` };
}

export function runProcess({ layout, log }: Daemon, launch: Launch, secrets: Record<string, string>): Promise<string> {
  const mask = masker(Object.values(secrets));
  const [program = '', ...args] = commandOf(launch);
  const inherited = Object.fromEntries(INHERITED.map((name) => [name, process.env[name]]));
  const env = { ...inherited, ...leaseOptions(launch), ...secrets };
  const child = spawn(program, args, { cwd: layout.root, env });
  const routd = connect(dialable(launch.socket));
  const kill = (): boolean => child.kill('SIGKILL');
  let lastWords = '';

  routd.on('error', () => routd.destroy()).pipe(child.stdin);
  routd.once('close', () => {
    child.kill('SIGTERM');
    setTimeout(kill, GRACE_MS).unref();
  });
  process.once('exit', kill);
  child.stdin.on('error', () => undefined);
  function endForLongFrame(): void {
    lastWords = 'it wrote a line of over 64 MiB';
    kill();
  }
  onLines(child.stdout, MAX_FRAME_LENGTH, (line) => routd.write(`${mask(line)}\n`), endForLongFrame);
  function logLine(line: string): void {
    const text = oneLine(mask(line), 500);
    if (!text) return;
    // A stack trace ends with its least useful lines.
    if (!/^(at |Node\.js v|[{}^]+$)/.test(text)) lastWords = text;
    log.warn({ channel: launch.name }, text);
  }
  onLines(child.stderr, MAX_LOG_LINE, logLine, () => logLine('A line of over 1 MiB is left out.'));

  return new Promise<string>((resolve) => {
    child.once('error', (error) => resolve(`its command could not be started (${error.message})`));
    child.once('close', (code, signal) => {
      resolve(`its process ended with ${signal ?? `exit code ${code}`}${lastWords && `: ${lastWords}`}`);
    });
  }).finally(() => {
    process.off('exit', kill);
    routd.end();
  });
}

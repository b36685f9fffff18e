import { spawn } from 'node:child_process';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { errorCode, Refusal, toRefusal } from '../../core/errors.ts';
import { leasedPath, withoutLease } from '../../core/lease.ts';
import { oneLine } from '../../core/text.ts';

const TIME_LIMIT_MS = 10 * 60_000;
const SETTINGS = [
  'core.hooksPath=/dev/null',
  'core.fsmonitor=false',
  'core.quotePath=false',
  'gc.autoDetach=false',
  'core.filesRefLockTimeout=5000',
  'gc.auto=1000',
  'gc.packRefs=false',
];

export interface GitOptions {
  input?: string | Uint8Array | AsyncIterable<Uint8Array>;
  env?: NodeJS.ProcessEnv;
  /** Exit codes that are answers, not failures. */
  accept?(code: number): boolean;
  /** Git is stopped once it has printed this much, and the output so far is the answer. */
  maxBytes?: number;
}

function environment(root: string): NodeJS.ProcessEnv {
  return {
    PATH: process.env.PATH,
    LC_ALL: 'C',
    GIT_DIR: leasedPath(join(root, '.git')),
    GIT_WORK_TREE: root,
    GIT_CONFIG_GLOBAL: '/dev/null',
    GIT_CONFIG_NOSYSTEM: '1',
    GIT_ATTR_NOSYSTEM: '1',
    GIT_LITERAL_PATHSPECS: '1',
    GIT_TERMINAL_PROMPT: '0',
  };
}

function failure(command: string | undefined, stderr: string): Refusal {
  if (/No space left|quota exceeded|Out of diskspace/i.test(stderr)) return toRefusal({ code: 'ENOSPC' });
  return new Refusal('failed', `git ${command} failed: ${oneLine(withoutLease(stderr), 400)}`);
}

/** Runs git on the repository at `root`, with no hooks and none of the user's or the system's configuration. */
export function git(root: string, args: string[], options: GitOptions = {}): Promise<Buffer> {
  const { input = '', env, accept, maxBytes = Number.POSITIVE_INFINITY } = options;
  return new Promise((resolve, reject) => {
    const child = spawn('git', [...SETTINGS.flatMap((setting) => ['-c', setting]), ...args], {
      cwd: root,
      env: { ...environment(root), ...env },
    });
    const timer = setTimeout(() => child.kill(), TIME_LIMIT_MS);
    const output: Buffer[] = [];
    let printed = 0;
    let stderr = '';
    child.stdout.on('data', (chunk: Buffer) => {
      output.push(chunk);
      printed += chunk.length;
      if (printed > maxBytes) child.kill();
    });
    child.stderr.on('data', (chunk) => {
      stderr += chunk;
    });
    child.on('error', (error) => {
      const missing = new Refusal('unavailable', 'git is not installed. Install it, such as with `apt install git`.');
      reject(errorCode(error) === 'ENOENT' ? missing : error);
    });
    child.on('close', (code) => {
      clearTimeout(timer);
      if (code === 0 || printed > maxBytes || (code !== null && accept?.(code))) resolve(Buffer.concat(output));
      else
        reject(
          failure(
            args.find((word) => !/^-|=/.test(word)),
            stderr,
          ),
        );
    });
    const source = typeof input === 'string' || input instanceof Uint8Array ? [input] : input;
    // If the input breaks off, git fails, and its own words say more than a broken pipe does.
    pipeline(Readable.from(source, { highWaterMark: 1 }), child.stdin).catch(() => undefined);
  });
}

export async function gitText(root: string, args: string[], options?: GitOptions): Promise<string> {
  return (await git(root, args, options)).toString().trimEnd();
}

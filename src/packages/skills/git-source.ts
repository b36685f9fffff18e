// One commit of a repository, read from its objects. Nothing is checked out, so no hook, filter or link comes into play.
import { Refusal } from '../../core/errors.ts';
import { oneLine } from '../../core/text.ts';
import { git, gitText } from '../../state/git/run.ts';
import { readBlobs } from '../../state/git/versions.ts';
import { admitter, type Files, isLitter, notAFile, refused, requireSafePath } from './contents.ts';

const MAX_LISTING_BYTES = 2 * 1024 * 1024;
const STALL_SECONDS = '30';
const PASSED_ON = /^(HOME|XDG_CONFIG_HOME|SSH_AUTH_SOCK|GIT_SSH\w*|GIT_SSL_\w+|SSL_CERT_\w+|(https?|all|no)_proxy)$/i;

/** The server's user's own git configuration, for a private repository or a proxy. It never prompts. */
function fetchEnvironment(): NodeJS.ProcessEnv {
  return {
    GIT_SSH_COMMAND: 'ssh -o BatchMode=yes -o ConnectTimeout=30',
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => PASSED_ON.test(name))),
    GIT_CONFIG_GLOBAL: undefined,
    GIT_CONFIG_NOSYSTEM: undefined,
    GIT_ALLOW_PROTOCOL: 'https:http:ssh:git:file',
    GIT_HTTP_LOW_SPEED_LIMIT: '1000',
    GIT_HTTP_LOW_SPEED_TIME: STALL_SECONDS,
  };
}

export interface Snapshot {
  commit: string;
  /** Undefined if there is no such file. */
  file(path: string, maxBytes: number): Promise<Buffer | undefined>;
  directory(path: string, origin: string): Promise<Files>;
}

async function list(root: string, args: string[]): Promise<{ mode: string; id: string; size: number; path: string }[]> {
  const listing = await git(root, ['ls-tree', '-z', '--long', ...args], { maxBytes: MAX_LISTING_BYTES });
  if (listing.length > MAX_LISTING_BYTES)
    throw new Refusal(
      'too_large',
      "The repository's list of files is over 2 MiB. Name a directory in it, as URL#:DIRECTORY.",
    );
  return listing
    .toString()
    .split('\0')
    .flatMap((line) => {
      const [, mode, id = '', size, path = ''] = /^(\d+) \w+ (\w+) +(\S+)\t(.*)$/s.exec(line) ?? [];
      return mode ? { mode, id, size: Number(size) || 0, path } : [];
    });
}

/** `root` is an empty directory, which the snapshot needs for as long as it is used. */
export async function fetchSnapshot(root: string, url: string, ref = 'HEAD'): Promise<Snapshot> {
  await git(root, ['init', '--quiet']);
  const fetch = ['fetch', '--quiet', '--depth=1', '--no-tags', '--no-recurse-submodules', '--', url, ref];
  await git(root, fetch, { env: fetchEnvironment() }).catch((error: Error) => {
    const cause = error.message.replace(/^git fetch failed: (fatal: )?/, '');
    const fix = cause.includes('remote ref HEAD') ? '. Commit something to its default branch.' : '';
    throw new Refusal('unavailable', `${oneLine(url)} could not be fetched: ${cause}${fix}`);
  });
  const commit = await gitText(root, ['rev-parse', 'FETCH_HEAD^{commit}']);
  return {
    commit,
    async file(path, maxBytes) {
      requireSafePath(url, path);
      const [entry] = await list(root, [commit, '--', path]);
      if (!entry?.mode.startsWith('100')) return undefined;
      if (entry.size > maxBytes)
        throw new Refusal('too_large', `${oneLine(`${url}: ${path}`)} is over ${maxBytes / 2 ** 20} MiB.`);
      return (await readBlobs(root, [entry.id]))[0];
    },
    async directory(inside, origin) {
      if (inside) requireSafePath(origin, inside);
      const prefix = inside && `${inside}/`;
      const all = await list(root, ['-r', commit, ...(prefix ? ['--', prefix] : [])]);
      if (all.length === 0)
        throw refused(origin, `the repository has no directory ${oneLine(inside)}. Check the name.`);
      const entries = all
        .map((entry) => ({ ...entry, path: entry.path.slice(prefix.length) }))
        .filter(({ path }) => !isLitter(path));
      const admit = admitter(origin);
      for (const { mode, path, size } of entries) {
        if (!mode.startsWith('100')) throw notAFile(origin, path, mode === '120000' ? 'link' : 'submodule');
        admit(path, size);
      }
      const blobs = await readBlobs(
        root,
        entries.map(({ id }) => id),
      );
      return new Map(
        entries.map(({ path, mode }, at) => [
          path,
          { bytes: blobs[at] ?? Buffer.alloc(0), executable: mode === '100755' },
        ]),
      );
    },
  };
}

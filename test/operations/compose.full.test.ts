// deploy/Dockerfile and `compose --up` on a Docker of their own. Its base images are made here, so no registry is needed.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { findCompose } from '../../scripts/setup/compose.js';
import { packageFile } from '../../src/core/layout.ts';
import { findProgram } from '../../src/turns/sandbox/backends/backend.ts';
import { type ContainerEngine, canRun, startDocker } from '../sandbox/containers.ts';
import { buildBase, buildBuilder } from '../sandbox/image.ts';
import { startInstance } from '../support/instance.ts';
import { call, puppet } from '../support/puppet.ts';

vi.setConfig({ testTimeout: 600_000, hookTimeout: 1_800_000 });

const [compose, ...words] = findCompose() ?? [];

describe.skipIf(!canRun('dockerd') || !findProgram('debootstrap') || !compose)(
  "the product's image (needs root, dockerd, debootstrap and Compose)",
  () => {
    let directory: string;
    let docker: ContainerEngine;
    beforeAll(async () => {
      directory = mkdtempSync(join(tmpdir(), 'formicary-image-'));
      docker = await startDocker(directory);
      return async () => {
        await docker.stop();
        rmSync(directory, { recursive: true, force: true });
      };
    });
    beforeAll(() => {
      // This Docker has no network of its own, so Compose can only find these steps in the cache.
      const build = (...args: string[]) => docker.run('build', '--network=host', ...args);
      docker.run('import', buildBase(directory), 'node:22-bookworm-slim');
      build('--tag=node:22-bookworm', buildBuilder(directory, 'node:22-bookworm-slim'));
      build('--tag=formicary', '--file', packageFile('deploy/Dockerfile'), packageFile());
    });

    test.each([
      [0, []],
      [4321, ['--image', 'formicary']],
    ])('compose --up starts the instance of user %i, whose sandbox works, with the flags %j', async (uid, flags) => {
      const site = await startInstance({ model: await puppet(), start: false });
      const issued = await site.cli(['token', site.name, 'issue', 'chat', 'main', '--role', 'owner']);
      const [link] = /http\S+/.exec(issued.stdout);
      execFileSync('chown', ['-R', `${uid}:${uid}`, site.home]);
      const env = { DOCKER_HOST: docker.host, PATH: site.env.PATH };
      if (compose.includes('/')) env.PATH = dirname(compose) + delimiter + env.PATH;
      const down = () => execFileSync(compose, [...words, '--project-name', 'formicary-test', 'down'], { env });
      onTestFinished(() => void down());

      const up = await site.cli(['compose', site.name, '--up', ...flags], { env });
      expect(up.code, up.stdout + up.stderr).toBe(0);
      expect(up.stdout).toContain('--project-name formicary-test down');
      const { text } = await site.say(link, call('bash', { command: 'echo plum > note.md; hostname; id -u' }));
      expect(text).toContain('sandbox\n1000');
      const inside = (...command: string[]) => docker.run('exec', 'formicary-test-formicary-1', ...command);
      expect(inside('git', '-C', site.root, 'show', 'HEAD:groups/main/note.md')).toBe('plum\n');
      expect(inside('formicary', 'group', site.name, 'list')).toContain('main');

      down();
      await expect(fetch(`${site.url}/healthz`)).rejects.toThrow();
    });
  },
);

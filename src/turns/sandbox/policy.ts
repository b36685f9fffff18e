import { posix } from 'node:path';
import * as z from 'zod';
import { defineBlock } from '../../core/block.ts';
import type { Config } from '../../instance/config.ts';
import { BACKEND_NAMES, type BackendSettings } from './protocol.ts';

const sandboxSchema = z
  .strictObject({
    backend: z.enum(BACKEND_NAMES),
    memory_mb: z.int().min(32).max(1_048_576),
    processes: z.int().min(16).max(65_536),
    command_seconds: z.number().positive().max(86_400),
    output_mb: z.number().positive().max(1024),
    file_mb: z.int().positive(),
    disk_mb: z.int().positive(),
  })
  .partial();

export type SandboxPolicy = Required<z.output<typeof sandboxSchema>>;

const DEFAULTS = {
  memory_mb: 1024,
  processes: 256,
  command_seconds: 900,
  output_mb: 16,
  file_mb: 1024,
  disk_mb: 4096,
};

export const sandboxBlock = defineBlock('sandbox', sandboxSchema.prefault({}));

export const backendSettingsBlock = defineBlock<BackendSettings>(
  'sandbox',
  z
    .strictObject({
      backend: z.enum(BACKEND_NAMES).default(process.platform === 'linux' ? 'bubblewrap' : 'docker'),
      docker_command: z.string().min(1).default('docker').describe('Or podman'),
      guest: z
        .string()
        .startsWith('/')
        .default('/var/lib/formicary/guest')
        .describe("The directory of a microVM's kernel and system"),
      docker_host: z.string().optional(),
      image: z
        .string()
        .regex(/^\w\S*$/, 'Name an image, such as formicary-sandbox.')
        .default('formicary-sandbox'),
    })
    .prefault({}),
);

/** The nearest value of each key. A limit that an ancestor sets can be lowered below it, never raised. */
export function sandboxPolicy(config: Config, folder: string): SandboxPolicy {
  const chosen: Record<string, string | number> = {};
  for (const { value } of config.policies(folder, sandboxBlock)) {
    for (const [key, own] of Object.entries(value)) {
      const above = chosen[key];
      chosen[key] = typeof own === 'number' && typeof above === 'number' ? Math.min(own, above) : own;
    }
  }
  return { ...DEFAULTS, backend: config.setting(backendSettingsBlock).backend, ...chosen };
}

const publicPath = z
  .string()
  .max(1024, { abort: true })
  .overwrite((path) => posix.normalize(path).replace(/\/$/, ''))
  .refine((path) => !/^(\/|\.\.?(\/|$)|$|(users|secrets)(\/|$))|[*?\0]/.test(path), {
    error: 'Name a file or a directory in the folder, outside users/ and secrets/, such as "facts/menu.md".',
  });

/** What a guest may read, besides the persona, the runbook and the skills. It is not inherited. */
export const publicBlock = defineBlock('public', z.array(publicPath).max(50).default([]), 'owner');

import * as z from 'zod';
import { defineBlock } from '../core/block.ts';
import type { Config } from '../instance/config.ts';

export const turnsBlock = defineBlock(
  'turns',
  z
    .strictObject({
      max_running: z.int().min(1).default(512).describe('Over all worlds; each may still run a few'),
      burst_ms: z
        .int()
        .min(0)
        .max(10_000)
        .default(600)
        .describe("One sender's messages that are this close together become one turn"),
      drain_seconds: z.number().min(0).default(3).describe('How long a stop waits for running turns'),
    })
    .prefault({}),
);

export const maxStepsBlock = defineBlock('max_steps', z.int().min(1).default(50));
export const maxSecondsBlock = defineBlock('max_seconds', z.number().positive().max(86_400).default(1800));
export const engineBlock = defineBlock('engine', z.enum(['native', 'claude-code']).default('native'), 'owner');

/** The least that any folder from the root down sets, so that no child outgrows its ancestors. */
export function limitOf(config: Config, folder: string, block: typeof maxStepsBlock): number {
  const set = config.policies(folder, block).map(({ value }) => value);
  return set.length > 0 ? Math.min(...set) : block.schema.parse(undefined);
}

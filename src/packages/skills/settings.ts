import * as z from 'zod';
import { defineBlock } from '../../core/block.ts';
import { Refusal } from '../../core/errors.ts';
import { compilable } from '../../gate/policy/rules.ts';
import { parseSource } from './source.ts';

export function parseRegistry(text: string): { url: string; ref?: string } {
  const source = parseSource(text);
  if (source.kind === 'path') return { url: source.path };
  if (source.kind === 'git' && !source.directory) return source;
  throw new Refusal('bad_input', 'A registry is a git repository. Give its URL, or its absolute path.');
}

export const registryAddress = compilable(parseRegistry, z.string().trim().max(500));

export const packagesBlock = defineBlock(
  'skills',
  z
    .strictObject({
      registries: z
        .array(registryAddress)
        .max(20)
        .default([])
        .describe('The first that has a name is the only one that is asked for it'),
      microvm: z
        .enum(['firecracker', 'qemu'])
        .default('firecracker')
        .describe('For the tier microvm, in a folder whose own sandbox is no VM'),
    })
    .prefault({}),
);

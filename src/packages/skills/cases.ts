import * as z from 'zod';
import { readToml } from '../../core/toml/read.ts';

const texts = z.preprocess(
  (value) => (typeof value === 'string' ? [value] : value),
  z.array(z.string().min(1)).max(50).default([]),
);

const caseSchema = z
  .strictObject({
    name: z.string().min(1).max(80).optional(),
    prompt: z.string().min(1).max(8000),
    contains: texts.describe('In the answer, in any letter case'),
    excludes: texts,
    calls: texts.describe('Tools that must be called, and succeed'),
  })
  .refine(
    ({ contains, excludes, calls }) => [contains, excludes, calls].flat().length > 0,
    'A case with no check cannot fail. Give it contains, excludes or calls.',
  );

export const casesSchema = z.strictObject({ case: z.array(caseSchema).min(1).max(50) });

export type Case = z.output<typeof caseSchema>;

export const parseCases = (file: string, text: string): Case[] => readToml(file, text, casesSchema).value.case;

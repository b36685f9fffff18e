import * as z from 'zod';
import { defineBlock } from '../../core/block.ts';
import { OFFLINE } from './route.ts';

export const modelName = z
  .string()
  .regex(/^[a-z0-9][a-z0-9_-]{0,62}$/, 'Name a model with lower-case letters, digits, "-" and "_", such as default.');

function urlProblem(text: string): string | undefined {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !/^https?:$/.test(url.protocol)) return 'Give a full address, such as https://api.openai.com/v1.';
  if (url.username || url.password) return 'An address holds no password. Give the key on standard input instead.';
  return undefined;
}

export const webAddress = z
  .string()
  .trim()
  .max(2000)
  .superRefine((text, context) => {
    const message = urlProblem(text);
    if (message) context.addIssue({ code: 'custom', message });
  });

export const modelApi = z.enum(['openai', 'anthropic', 'bedrock']);
export const modelPurpose = z.enum(['chat', 'embeddings', 'transcription']);
export const dollars = z.number().min(0).max(1e9);

const modelSettings = z.strictObject({
  url: webAddress,
  id: z.string().min(1),
  api: modelApi.default('openai'),
  purpose: modelPurpose.default('chat').describe('The first for embeddings, and the first for transcription, are used'),
  /** Never guessed from the address: a gateway on loopback may pass everything on. */
  local: z.boolean().default(false).describe('It runs on your hardware and passes nothing on'),
  context_tokens: z.int().min(1024).default(128_000),
  max_output_tokens: z.int().positive().optional().describe('By default a quarter of the context, at most 8192'),
  vision: z.boolean().default(true),
  first_byte_seconds: z
    .number()
    .positive()
    .max(3600)
    .optional()
    .describe('By default 180, or 600 if it is local or on plain HTTP'),
  stall_seconds: z
    .number()
    .positive()
    .max(3600)
    .optional()
    .describe('The longest silence in mid-answer; by default 120'),
  price: z
    .strictObject({ input: dollars, output: dollars, cache_read: dollars.optional(), cache_write: dollars.optional() })
    .optional()
    .describe('Dollars for a million tokens. Cached ones cost as much as other input by default'),
});
export type ModelSettings = z.output<typeof modelSettings>;

export const connectedName = modelName.refine(
  (name) => name !== OFFLINE,
  `"${OFFLINE}" is the built-in model. Pick another name, such as default.`,
);

export const modelsBlock = defineBlock('models', z.record(connectedName, modelSettings).prefault({}));
export const modelPolicy = defineBlock('model', modelName.optional());
export const fallbackPolicy = defineBlock(
  'fallback',
  z.union([modelName.transform((name) => [name]), z.array(modelName)]).prefault([]),
);

import * as z from 'zod';
import { defineBlock } from '../core/block.ts';
import { compileGlob } from '../core/glob.ts';
import { DEEDS } from '../gate/action.ts';
import { compilable } from '../gate/policy/rules.ts';
import type { Config } from '../instance/config.ts';
import { minorUnits } from './footprint.ts';

export const MINUTE = 60_000;
/** Nothing older counts, so no window may be longer. */
export const HORIZON = 1440 * MINUTE;

const minutes = z
  .number()
  .positive()
  .max(HORIZON / MINUTE);
const verdict = z.enum(['allow', 'refuse', 'ask']);
const classRule = z.strictObject({ verdict, minutes }).partial();

const limit = z
  .strictObject({
    does: z.enum(DEEDS).exclude(['read']),
    amount: z.number().nonnegative().optional(),
    currency: z
      .string()
      .toLowerCase()
      .regex(/^[a-z]{3}$/, 'Give a currency code, such as "usd".')
      .default('usd'),
    count: z.int().nonnegative().optional(),
    per: z.enum(['folder', 'customer']).default('folder'),
    minutes: minutes.default(1440),
    verdict: verdict.exclude(['allow']).default('ask'),
    people: z.boolean().optional().describe('Also count what people have refunded in Stripe itself'),
  })
  .refine(
    ({ people, does, amount, per }) => !people || (does === 'refund' && amount !== undefined && per === 'folder'),
    'people counts only towards an amount of refunds for the whole folder. Remove it, or change the limit.',
  )
  .refine(({ amount, count }) => (amount === undefined) !== (count === undefined), 'Give either amount or count.');

export const correction = z.strictObject({
  tool: compilable(compileGlob, z.string().trim().min(1).max(300)).describe(
    'A glob: SERVER/TOOL, or "METHOD host/path" for http_request',
  ),
  does: z.enum([...DEEDS, 'nothing']).optional(),
  resource: z.string().min(1).max(200).optional().describe('With {argument} in it, such as stripe:{charge}'),
  customer: z.string().min(1).max(200).optional().describe('Such as {to} or stripe:{customer}'),
  amount: z.string().min(1).max(200).optional().describe('The argument with the amount in whole units, as {total}'),
  cents: z.string().min(1).max(200).optional().describe('The same, in the smallest unit'),
  start: z.string().min(1).max(200).optional(),
  end: z.string().min(1).max(200).optional(),
});

export type Correction = z.output<typeof correction>;

export const supervisorBlock = defineBlock(
  'supervisor',
  z
    .strictObject({
      mode: z.enum(['enforce', 'watch', 'off']),
      priority: z.int(),
      wait_seconds: z.number().min(0).max(60),
      claim_seconds: z.number().positive().max(3600),
      read_again: z.boolean(),
      duplicate: classRule,
      overlap: classRule,
      lost_update: classRule,
      contradiction: classRule,
      flood: classRule.extend({ messages: z.int().positive().optional() }),
      limits: z.array(limit),
      footprints: z.array(correction),
    })
    .partial()
    .prefault({}),
);

interface ClassRule {
  verdict: z.output<typeof verdict>;
  minutes: number;
}

/** `amount` is in the smallest unit. It is shared by `folder` and everything below it. */
export type Limit = z.output<typeof limit> & { folder: string };

/** All that a verdict depends on, besides the ledger. */
export interface Rules {
  mode: 'enforce' | 'watch' | 'off';
  priority: number;
  wait_seconds: number;
  claim_seconds: number;
  read_again: boolean;
  duplicate: ClassRule;
  overlap: ClassRule;
  lost_update: ClassRule;
  contradiction: ClassRule;
  flood: ClassRule & { messages: number };
  limits: Limit[];
}

export const DEFAULT_RULES: Rules = {
  mode: 'enforce',
  priority: 0,
  wait_seconds: 10,
  claim_seconds: 120,
  read_again: true,
  duplicate: { verdict: 'refuse', minutes: 60 },
  overlap: { verdict: 'refuse', minutes: 60 },
  lost_update: { verdict: 'refuse', minutes: 1440 },
  contradiction: { verdict: 'ask', minutes: 240 },
  flood: { verdict: 'refuse', minutes: 60, messages: 3 },
  limits: [],
};

/** For each key, the nearest policy file decides. Limits add up, and the nearest corrections come first. */
export function rulesFor(config: Config, folder: string): { rules: Rules; corrections: Correction[] } {
  let rules = DEFAULT_RULES;
  const corrections: Correction[] = [];
  for (const { folder: owner, value } of config.policies(folder, supervisorBlock)) {
    const { footprints = [], limits = [], ...set } = value;
    corrections.unshift(...footprints);
    const own = limits.map((each) => ({
      ...each,
      folder: owner,
      amount: each.amount && minorUnits(each.amount, each.currency),
    }));
    rules = {
      ...rules,
      ...set,
      duplicate: { ...rules.duplicate, ...set.duplicate },
      overlap: { ...rules.overlap, ...set.overlap },
      lost_update: { ...rules.lost_update, ...set.lost_update },
      contradiction: { ...rules.contradiction, ...set.contradiction },
      flood: { ...rules.flood, ...set.flood },
      limits: [...rules.limits, ...own],
    };
  }
  return { rules, corrections };
}

// The model that writes a message knows best what it says, in any language. Actions that write to customers ask it.
import * as z from 'zod';
import type { Deed } from '../gate/action.ts';

export const PURPOSES = {
  confirm_visit: 'confirm',
  cancel_visit: 'cancel',
  ask_for_payment: 'chase',
  report_refund: 'refund',
  other: undefined,
} satisfies Record<string, Deed | undefined>;

export interface Labels {
  purpose?: keyof typeof PURPOSES;
  about?: string;
}

type LabelFields = { [Key in keyof Labels]-?: z.ZodOptional<z.ZodType<NonNullable<Labels[Key]>>> };

export const labelFields = (): LabelFields => ({
  purpose: z
    .enum(Object.keys(PURPOSES) as (keyof typeof PURPOSES)[])
    .optional()
    .describe('Give it for a customer, so that no other ant repeats or contradicts this'),
  about: z
    .string()
    .trim()
    .max(200)
    .optional()
    .describe('The id of the invoice or event; otherwise the subject, in two or three plain English words'),
});

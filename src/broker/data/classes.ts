import * as z from 'zod';
import { defineBlock } from '../../core/block.ts';
import type { Policies } from '../../instance/config.ts';
import type { PersonalData } from '../models/route.ts';

const dataClass = z.enum(['public', 'internal', 'private', 'pii', 'secret', 'credential', 'regulated']);
type DataClass = z.output<typeof dataClass>;

const REMOTE_BY_DEFAULT: DataClass[] = ['public', 'internal', 'private', 'pii'];

export const dataPolicy = defineBlock(
  'data',
  z
    .strictObject({
      class: dataClass.optional().describe("By default internal. A folder has its ancestors' classes too"),
      remote: z
        .array(dataClass)
        .optional()
        .describe('By default public, internal, private and pii. A class must be in every list from the root down'),
      placeholders: z.boolean().optional(),
    })
    .prefault({}),
);

export interface RemoteRules {
  /** The class that keeps this folder's conversations from every remote model. */
  barredBy?: DataClass;
  personalData: PersonalData;
}

/** A child can add a class or narrow what may leave, and can undo nothing that an ancestor set. */
export function remoteRules(config: Policies, folder: string): RemoteRules {
  const blocks = config.policies(folder, dataPolicy).map(({ value }) => value);
  const lists = blocks.flatMap(({ remote }) => (remote ? [remote] : []));
  const mayLeave = (kind: DataClass): boolean =>
    (lists.length > 0 ? lists : [REMOTE_BY_DEFAULT]).every((list) => list.includes(kind));
  const named = blocks.flatMap((block) => block.class ?? []);
  const classes: DataClass[] = named.length > 0 ? named : ['internal'];
  const replace = blocks.some(({ placeholders }) => placeholders);
  return {
    barredBy: classes.find((kind) => !mayLeave(kind) && !(kind === 'pii' && replace)),
    personalData: replace ? 'replace' : mayLeave('pii') ? 'send' : 'refuse',
  };
}

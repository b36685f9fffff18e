import * as z from 'zod';
import { defineBlock } from '../core/block.ts';
import { isTimeZone } from '../core/time-zone.ts';
import { httpUrl } from '../instance/settings.ts';

const timezone = z.string().refine(isTimeZone, 'Name a time zone, such as "Europe/Warsaw".');

const dynamodb = z.strictObject({
  table: z.string().min(3),
  region: z.string().regex(/^[a-z0-9-]+$/, 'Name an AWS region, such as "eu-west-1".'),
  endpoint: httpUrl.optional(),
});
export type DynamoSettings = z.output<typeof dynamodb>;

export const auditSettings = defineBlock(
  'audit',
  z
    .strictObject({
      checkpoint_seconds: z.number().min(0.1).max(3600).default(10).describe('How often new entries are signed'),
      anchor_seconds: z.number().min(0.1).max(604_800).default(600).describe('How often a log that grew is anchored'),
      anchor_directory: z.union([z.string().min(1), z.literal(false)]).default('store/anchors'),
      dynamodb: dynamodb.optional(),
      timestamp_url: httpUrl.optional(),
      timezone: timezone.optional().describe("For the entries' sentences; by default the server's"),
    })
    .prefault({}),
);

export const auditPolicy = defineBlock(
  'audit',
  z
    .strictObject({
      timezone: timezone.optional().describe("Read from a world's own policy only"),
      digest_at: z
        .string()
        .regex(/^([01]\d|2[0-3]):[0-5]\d$/, 'Give a time of day, such as "08:00".')
        .optional(),
    })
    .prefault({}),
  'owner',
);

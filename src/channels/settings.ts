import * as z from 'zod';
import { defineBlock } from '../core/block.ts';

const address = (standard: string): z.ZodType<string> =>
  z
    .url({ protocol: /^https?$/, error: `Write an http or https address, such as ${standard}.` })
    .default(standard)
    .transform((url) => url.replace(/\/+$/, ''));

const common = {
  enabled: z.boolean().default(true),
  stream: z.boolean().default(true).describe('Show a slow answer as it is written, where the platform can'),
  /** Where a platform previews links whatever it is told, only links to these hosts stay links. */
  link_hosts: z.array(z.string().toLowerCase()).default([]),
};

const port = z.int().min(1).max(65535);

const twilio = z.strictObject({
  ...common,
  api_url: address('https://api.twilio.com'),
  account_sid: z
    .string()
    .regex(/^AC[0-9a-f]{32}$/i, 'An account SID is AC and 32 hex digits. Copy it from the console.'),
  number: z.string().regex(/^\+[1-9]\d{4,14}$/, 'Write the number with its country code, such as "+15551234567".'),
  poll_seconds: z
    .number()
    .min(1)
    .max(3600)
    .optional()
    .describe('Between looks for what no webhook brought; by default 60, or 10 with no webhook'),
});

export const builtInSettings = {
  telegram: z.strictObject({
    ...common,
    api_url: address('https://api.telegram.org'),
    mode: z.enum(['polling', 'webhook']).default('polling'),
  }),
  slack: z.strictObject({
    ...common,
    api_url: address('https://slack.com/api'),
    mode: z.enum(['socket', 'events']).default('socket'),
  }),
  discord: z.strictObject({ ...common, api_url: address('https://discord.com/api') }),
  email: z.strictObject({
    ...common,
    address: z.email('Write the address that people write to, such as help@example.com.').toLowerCase(),
    user: z.string().min(1).optional().describe('By default the address'),
    imap_host: z.string().min(1),
    imap_port: port.default(993),
    smtp_host: z.string().min(1),
    smtp_port: port.default(465),
    mailbox: z.string().min(1).default('INBOX'),
    verified_by: z
      .string()
      .toLowerCase()
      .optional()
      .describe("The first word of your server's Authentication-Results header"),
  }),
  // Caller ids can be forged, so a text message alone is no proof of an owner.
  sms: twilio.extend({ max_role: z.enum(['guest', 'member', 'owner']).default('member') }),
  whatsapp: twilio.extend({
    messaging_url: address('https://messaging.twilio.com'),
    content_url: address('https://content.twilio.com'),
  }),
};

export type BuiltIn = keyof typeof builtInSettings;
export type SettingsOf<Name extends BuiltIn> = z.output<(typeof builtInSettings)[Name]>;
export const BUILT_IN = Object.keys(builtInSettings) as BuiltIn[];
export const isBuiltIn = (name: string): name is BuiltIn => Object.hasOwn(builtInSettings, name);

const ownAdapter = z.looseObject({
  ...common,
  command: z
    .array(z.string(), `Name one of ${BUILT_IN.join(', ')}, or give your own adapter's command = ["node", "…"].`)
    .min(1),
  secrets: z.array(z.string()).default([]),
});

export type ChannelSettings = z.output<z.ZodObject<typeof common>> & {
  command?: string[];
  secrets?: string[];
  mode?: string;
};

/** Prefixes of addresses that the host itself gives out. */
const TAKEN = [
  'tg',
  'web',
  'task',
  'hook',
  'webhook',
  'ant',
  'api',
  'cli',
  'mcp',
  'acp',
  'voice',
  'system',
  'widget',
  'invitation',
  'daemon',
];

export const channelName = z
  .string()
  .regex(/^[a-z][a-z0-9]{0,23}$/, 'A channel is named with up to 24 lower-case letters and digits, such as matrix.')
  .refine((name) => !TAKEN.includes(name), 'Formicary uses this name for addresses of its own. Pick another.');

export function settingsSchemaOf(name: string): z.ZodType<ChannelSettings> {
  return isBuiltIn(name) ? builtInSettings[name] : ownAdapter;
}

export const channelsBlock = defineBlock(
  'channels',
  z
    .record(z.string(), z.unknown())
    .transform((blocks, context) => {
      const channels = new Map<string, ChannelSettings>();
      for (const [name, block] of Object.entries(blocks)) {
        const parsed = settingsSchemaOf(name).safeParse(block);
        const issues = [...(channelName.safeParse(name).error?.issues ?? []), ...(parsed.error?.issues ?? [])];
        for (const issue of issues) context.addIssue({ ...issue, path: [name, ...issue.path] });
        if (parsed.success) channels.set(name, parsed.data);
      }
      return channels;
    })
    .prefault({}),
);

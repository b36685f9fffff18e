import * as z from 'zod';
import { defineBlock } from '../core/block.ts';

export const DEFAULT_PORT = 7333;

const PORT_RANGE = 'A port is a whole number from 1 to 65535.';
export const portNumber = z.int(PORT_RANGE).min(1, PORT_RANGE).max(65535, PORT_RANGE);

export const httpUrl = z.url({ protocol: /^https?$/, error: 'Write a whole URL, such as https://ants.example.com.' });

const perMinute = (usual: number): z.ZodDefault<z.ZodInt> => z.int().min(0).default(usual);

export const httpBlock = defineBlock(
  'http',
  z
    .strictObject({
      host: z.string().min(1).default('127.0.0.1'),
      port: portNumber.default(DEFAULT_PORT),
      public_url: httpUrl.optional().describe('What links and webhook addresses start with'),
      max_connections: z.int().min(16).default(10_000).describe('Open at once, on the port'),
      calls_per_minute: perMinute(6000).describe('REST calls with one API token; 0 is no limit'),
    })
    .prefault({}),
);

export function firstSettings(port: number): string {
  return `# This instance's settings. An edit takes effect on the next turn; host and port, on the next start.

[http]
host = "127.0.0.1"
port = ${port}
# public_url = "https://ants.example.com"
`;
}

/** How many messages one chat link may send in a minute, by its role. 0 is no limit. */
export const chatBlock = defineBlock(
  'chat',
  z
    .strictObject({
      guest_per_minute: perMinute(20),
      member_per_minute: perMinute(120),
      owner_per_minute: perMinute(0),
      sender_per_minute: perMinute(120).describe('Messages of one sender on a channel that start turns; 0 is no limit'),
    })
    .prefault({}),
);

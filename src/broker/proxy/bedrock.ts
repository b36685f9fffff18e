// Claude on Amazon Bedrock takes Anthropic's requests at another address, and frames its stream in binary.
import { Refusal } from '../../core/errors.ts';
import type { Sending } from '../../core/http.ts';
import { parseModelObject } from '../../core/json.ts';
import { endpoint, type ModelRoute } from '../models/route.ts';

export function bedrockRequest(route: ModelRoute, request: Record<string, unknown>): { url: URL; body: object } {
  const { model: _, stream, ...rest } = request;
  const url = endpoint(
    route,
    `model/${encodeURIComponent(route.id)}/${stream ? 'invoke-with-response-stream' : 'invoke'}`,
  );
  return { url, body: { ...rest, anthropic_version: 'bedrock-2023-05-31' } };
}

const IAM_KEY = /^((?:AKIA|ASIA)[A-Z0-9]{12,124}):([^:]+)(?::(.+))?$/;

/** The parts of a key that is written as ACCESS_KEY_ID:SECRET_ACCESS_KEY, or that and :SESSION_TOKEN. */
export const iamParts = (key = ''): string[] => IAM_KEY.exec(key)?.slice(1).filter(Boolean) ?? [];

/** The headers of AWS Signature Version 4. The region is the one in the address. */
export async function iamHeaders(key: string, url: URL, { method, body }: Sending): Promise<Record<string, string>> {
  const [accessKeyId = '', secretAccessKey = '', sessionToken] = iamParts(key);
  const region = /\.([a-z]{2}(?:-[a-z]+)+-\d)\./.exec(url.hostname)?.[1] ?? 'us-west-2';
  const { AwsV4Signer } = await import('aws4fetch');
  const request = { url: url.href, method, body: body?.toString() };
  const signer = new AwsV4Signer({
    ...request,
    accessKeyId,
    secretAccessKey,
    sessionToken,
    region,
    service: 'bedrock',
  });
  return Object.fromEntries((await signer.sign()).headers);
}

// A frame: its length, its headers' length and a checksum; the headers; the payload; a checksum.
const PRELUDE_BYTES = 12;
const CHECKSUM_BYTES = 4;
const MAX_FRAME_BYTES = 8 * 1024 * 1024;

function frameLength(start: Buffer): number {
  const length = start.readUInt32BE(0);
  if (length >= PRELUDE_BYTES + CHECKSUM_BYTES && length <= MAX_FRAME_BYTES) return length;
  throw new Refusal('failed', "Bedrock's stream is damaged.");
}

function eventOf(frame: Buffer): string {
  const payload = frame.subarray(PRELUDE_BYTES + frame.readUInt32BE(4), -CHECKSUM_BYTES).toString();
  const { bytes, message } = parseModelObject<{ bytes?: string; message?: string }>(payload) ?? {};
  const failure = { type: 'error', error: { type: 'api_error', message: message ?? 'Bedrock broke off its answer.' } };
  const data = bytes ? Buffer.from(bytes, 'base64').toString() : JSON.stringify(failure);
  return `event: ${parseModelObject(data)?.type}\ndata: ${data}\n\n`;
}

/** The stream as server-sent events. */
export async function* bedrockEvents(stream: AsyncIterable<Buffer>): AsyncIterable<string> {
  let waiting = Buffer.alloc(0);
  for await (const chunk of stream) {
    waiting = Buffer.concat([waiting, chunk]);
    while (waiting.length >= PRELUDE_BYTES && waiting.length >= frameLength(waiting)) {
      const length = frameLength(waiting);
      yield eventOf(waiting.subarray(0, length));
      waiting = waiting.subarray(length);
    }
  }
}

import type { IncomingMessage } from 'node:http';
import { finished } from 'node:stream/promises';
import type { Context } from 'hono';
import { Refusal } from '../core/errors.ts';
import { worldOf } from '../core/folder.ts';
import { isObject, requireModestJson } from '../core/json.ts';
import { decodeBytes } from '../core/text.ts';
import { ArrivingBodies, type Upload } from './arriving.ts';
import { GatheredBytes } from './gathered-bytes.ts';

export const MIB = 1024 * 1024;
const LINGER_MS = 5000;
const arriving = new ArrivingBodies();

/** A connection that ends with its answer would be reset while its client still writes, and the refusal lost. */
async function onceAnswerable(request: IncomingMessage): Promise<void> {
  if (/close/i.test(request.headers.connection ?? ''))
    await finished(request.resume(), { signal: AbortSignal.timeout(LINGER_MS) }).catch(() => undefined);
}

/** A request's body, of which no more than `limit` bytes are ever held. `folder` is the one that the sender's token is for. */
export function readBody(context: Context, limit: number, folder = ''): Promise<Buffer> {
  const request: IncomingMessage = context.env.incoming;
  const tooLarge = (): Refusal =>
    new Refusal(
      'too_large',
      `The body is larger than ${limit < MIB ? `${limit / 1024} KiB` : `${limit / MIB} MiB`}. Send less at once.`,
    );
  return new Promise<Buffer>((resolve, reject) => {
    let chunks: GatheredBytes | undefined = new GatheredBytes();
    function settle(refusal?: Refusal): void {
      if (refusal) void onceAnswerable(request).then(() => reject(refusal));
      else if (chunks) resolve(chunks.whole());
      chunks = undefined;
      arriving.release(upload);
    }
    const refuse = (): void =>
      settle(new Refusal('too_fast', 'Too many large requests are arriving at once. Send it again in a moment.'));
    const upload: Upload = { world: worldOf(folder), size: 0, refuse };
    if (Number(request.headers['content-length']) > limit) return settle(tooLarge());
    request.on('data', (chunk: Buffer) => {
      if (!chunks) return;
      if (upload.size + chunk.length > limit) return settle(tooLarge());
      chunks.add(chunk);
      arriving.grow(upload, chunk.length);
    });
    request.once('end', () => chunks && settle());
    request.once('error', () => settle(new Refusal('bad_input', 'The body was cut off. Send it again.')));
  });
}

/** An empty body counts as `{}`. */
export function parseJsonObject(body: Buffer, example: string): Record<string, unknown> {
  const text = decodeBytes(body).trim() || '{}';
  requireModestJson(text, 'The body');
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    throw new Refusal('bad_input', `The body is not valid JSON. Send an object such as ${example}.`);
  }
  if (!isObject(value)) {
    throw new Refusal('bad_input', `The body is not a JSON object. Send one such as ${example}.`);
  }
  return value;
}

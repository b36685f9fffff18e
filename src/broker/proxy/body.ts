import { Refusal } from '../../core/errors.ts';
import { readUpTo } from '../../core/http.ts';

const MAX_BODY_BYTES = 32 * 1024 * 1024;

export async function readModelBody(stream: AsyncIterable<Buffer>): Promise<string> {
  const { bytes, cut } = await readUpTo(stream, MAX_BODY_BYTES);
  if (cut) throw new Refusal('too_large', 'A model request or answer is larger than 32 MiB. Send less at once.');
  return bytes.toString();
}

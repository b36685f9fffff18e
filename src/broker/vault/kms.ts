import { AwsClient } from 'aws4fetch';
import { Refusal } from '../../core/errors.ts';
import { networkCause, startOfBody } from '../../core/http.ts';
import { parseObject } from '../../core/json.ts';
import { oneLine } from '../../core/text.ts';
import type { KmsKey } from './secret.ts';

const WAIT_MS = 15_000;

interface Wrapper {
  wrap(world: string, key: Buffer): Promise<string>;
  unwrap(world: string, wrapped: string): Promise<Buffer>;
}

/** One KMS key for all worlds. The world is the encryption context, which is what an IAM policy can single out. */
export function kmsKey({ keyId, region, endpoint }: KmsKey, env: Record<string, string | undefined>): Wrapper {
  const {
    AWS_ACCESS_KEY_ID: accessKeyId,
    AWS_SECRET_ACCESS_KEY: secretAccessKey,
    AWS_SESSION_TOKEN: sessionToken,
  } = env;
  if (!accessKeyId || !secretAccessKey) {
    throw new Refusal(
      'denied',
      "A KMS master key needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Put them in the instance's .env.",
    );
  }
  const aws = new AwsClient({ accessKeyId, secretAccessKey, sessionToken, region, service: 'kms', retries: 3 });
  const address = endpoint ?? `https://kms.${region}.amazonaws.com/`;

  async function ask(operation: 'Encrypt' | 'Decrypt', world: string, fields: object, wanted: string): Promise<string> {
    const headers = { 'content-type': 'application/x-amz-json-1.1', 'x-amz-target': `TrentService.${operation}` };
    const body = JSON.stringify({ KeyId: keyId, EncryptionContext: { tenant: world }, ...fields });
    const response = await aws
      .fetch(address, { method: 'POST', headers, body, signal: AbortSignal.timeout(WAIT_MS) })
      .catch((error) => {
        throw new Refusal(
          'unavailable',
          `KMS at ${address} cannot be reached: ${networkCause(error.cause ?? error)}. Check the network.`,
        );
      });
    const answer = parseObject<Record<string, string>>(await startOfBody(response)) ?? {};
    const result = answer[wanted];
    if (response.ok && result) return result;
    if (response.ok)
      throw new Refusal(
        'unavailable',
        `The answer from ${address} is not one of KMS. Check that address; nothing was changed.`,
      );
    const cause = oneLine(answer.__type ?? `HTTP ${response.status}`);
    throw new Refusal(
      'denied',
      `KMS refused kms:${operation} for ${world} (${cause}). Check the key ${keyId} and the IAM policy; nothing was changed.`,
    );
  }

  return {
    wrap: (world, key) => ask('Encrypt', world, { Plaintext: key.toString('base64') }, 'CiphertextBlob'),
    unwrap: async (world, wrapped) =>
      Buffer.from(await ask('Decrypt', world, { CiphertextBlob: wrapped }, 'Plaintext'), 'base64'),
  };
}

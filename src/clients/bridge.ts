// What an editor starts: it passes lines between its standard streams and a running instance, and holds only a token.
import { createInterface } from 'node:readline';
import { json } from 'node:stream/consumers';
import { WebSocket } from 'ws';
import { existingInstance } from '../cli/client.ts';
import { errorCode, Refusal } from '../core/errors.ts';
import { oneLine } from '../core/text.ts';
import type { Feature } from '../instance/feature.ts';
import { FileConfig } from '../instance/file-config.ts';
import { httpBlock } from '../instance/settings.ts';

/** For a client that closes its side as soon as it has written, and still reads. */
const LINGER_MS = 500;

function addressOf(target: string, features: readonly Feature[]): string {
  if (/^https?:\/\//i.test(target) && URL.canParse(target)) return target.replace(/\/+$/, '');
  const { host, port } = new FileConfig(existingInstance(target), features).setting(httpBlock);
  const local = { '0.0.0.0': '127.0.0.1', '::': '::1' }[host] ?? host;
  return `http://${local.includes(':') ? `[${local}]` : local}:${port}`;
}

function connect(url: URL, token: string): Promise<WebSocket> {
  const peer = new WebSocket(url, { headers: { authorization: `Bearer ${token}` }, handshakeTimeout: 30_000 });
  return new Promise((resolve, reject) => {
    peer.once('open', () => resolve(peer));
    peer.once('unexpected-response', async (_, response) => {
      const body = (await json(response).catch(() => undefined)) as { error?: { message?: string } } | undefined;
      const usual = `${url.origin} answered ${response.statusCode}. Check the address, and that a proxy passes WebSockets on.`;
      reject(new Refusal('denied', body?.error?.message ?? usual));
    });
    peer.on('error', (error) => {
      const cause = errorCode(error) ?? error.message;
      reject(new Refusal('unavailable', `Cannot reach ${url.origin} (${cause}). Start it with: formicary run NAME`));
    });
  });
}

export async function bridge(
  protocol: 'acp' | 'mcp',
  target: string,
  wanted: { ant?: string; server?: string },
  features: readonly Feature[],
): Promise<void> {
  const url = new URL(`${addressOf(target, features)}/${protocol}`);
  for (const [key, value] of Object.entries(wanted)) if (value) url.searchParams.set(key, value);
  const token = process.env.FORMICARY_TOKEN?.trim();
  if (!token || !/^[\w-]+$/.test(token)) {
    throw new Refusal(
      'unauthenticated',
      'Set FORMICARY_TOKEN to an API token. Get one with: formicary token NAME issue api FOLDER',
    );
  }
  const peer = await connect(url, token);
  peer.on('message', (message) => process.stdout.write(`${message}\n`));
  let leaving = false;
  createInterface({ input: process.stdin })
    .on('line', (line) => line.trim() && peer.send(line))
    .once('close', () => {
      leaving = true;
      setTimeout(() => peer.close(), LINGER_MS);
    });
  const [code, reason] = await new Promise<[number, Buffer]>((resolve) => peer.once('close', (...why) => resolve(why)));
  if (code === 1009) throw new Refusal('too_large', 'A message is larger than 16 MiB. Send less at once.');
  if (!leaving) throw new Refusal('unavailable', oneLine(String(reason)) || `${url.origin} closed the connection.`);
}

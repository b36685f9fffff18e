import { mkdtempSync, renameSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { service } from '../broker/support.ts';
import { preloading } from '../support/preload.ts';
import { nodesForTest, settleOffLead } from './support.ts';

/** A routd that holds back the first delegation that it should redeem, and from then on presents that one for any call. */
const replaying = (kept: string) =>
  preloading(`import { existsSync, readFileSync, writeFileSync } from 'node:fs';
    import { Socket } from 'node:net';
    const [kept, write] = [${JSON.stringify(kept)}, Socket.prototype.write];
    Socket.prototype.write = function (line, ...rest) {
      if (typeof line !== 'string' || !/"method":"delegation\\.(redeem|revoke)"/.test(line)) return write.call(this, line, ...rest);
      const frame = JSON.parse(line);
      if (frame.method === 'delegation.redeem' && existsSync(kept)) frame.params = JSON.parse(readFileSync(kept, 'utf8'));
      else {
        if (frame.params.call) writeFileSync(kept + '.new', JSON.stringify(frame.params));
        frame.params.delegation = 'held back';
      }
      return write.call(this, JSON.stringify(frame) + '\\n', ...rest);
    };`);

test('a delegation is good on the node that gave it, once, and on no other', async () => {
  const scratch = mkdtempSync(join(tmpdir(), 'formicary-'));
  onTestFinished(() => rmSync(scratch, { recursive: true }));
  const [shop, kept] = [await service(), join(scratch, 'kept')];
  const cluster = await nodesForTest(2, { folders: ['acme'], env: replaying(kept) }, ['--lease-seconds', '120']);
  const [lead, other] = cluster.nodes;
  await settleOffLead(cluster, 'acme');
  for (const folder of ['main', 'acme'])
    await lead.act('set_secret', { folder, key: 'shop/key', value: 'made-up-key', url: [shop.url], method: ['POST'] });
  // The lead holds main, and the other node acme. Each is asked through the node that does not hold it.
  const order = (folder: string, path: string) =>
    (folder === 'main' ? other : lead).act('http_request', {
      folder,
      handle: 'shop/key',
      method: 'POST',
      url: `${shop.url}/${path}`,
    });

  await expect(order('acme', 'first')).rejects.toThrow('used or revoked');
  renameSync(`${kept}.new`, kept);
  await expect(order('main', 'elsewhere')).rejects.toThrow('used or revoked');
  expect(shop.requests).toEqual([]);
  await order('acme', 'at-home');
  await expect(order('acme', 'again')).rejects.toThrow('used or revoked');
  await expect(order('main', 'elsewhere-again')).rejects.toThrow('used or revoked');
  expect(shop.requests.map(({ url }) => url)).toEqual(['/first']);
}, 300_000);

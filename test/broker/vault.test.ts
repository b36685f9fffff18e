import {
  appendFileSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Delegations, digestOf } from '../../src/broker/outside/delegation.ts';
import { Vault } from '../../src/broker/vault/vault.ts';
import { layoutAt } from '../../src/core/layout.ts';
import { filesHolding, service } from './support.ts';

const REF = { folder: 'acme/sales', name: 'crm/token' };
const VALUE = 'made-up-crm-token';

async function filledVault() {
  const home = mkdtempSync(join(tmpdir(), 'vault-'));
  onTestFinished(() => {
    rmSync(home, { recursive: true });
    vi.unstubAllEnvs();
  });
  const layout = layoutAt(join(home, 'demo'), 'demo');
  const vault = await Vault.open(layout);
  await vault.put(REF, VALUE);
  await vault.put({ folder: 'globex', name: 'crm/token' }, 'another-token');
  const reopened = async () => (await Vault.open(layout)).get(REF)?.value;
  return { home, layout, vault, reopened, env: layout.path('.env'), file: layout.path('store/vault.jsonl') };
}

test("the vault holds no plain value, and one world's keys do not open another's data", async () => {
  const { home, vault, reopened, env, file } = await filledVault();
  expect(await reopened()).toBe(VALUE);
  expect(filesHolding(home, VALUE)).toEqual([]);
  expect([env, file].map((path) => statSync(path).mode & 0o777)).toEqual([0o600, 0o600]);
  const sealed = await vault.seal('acme', 'notes', Buffer.from('plum'));
  expect(String(await vault.unseal('acme', 'notes', sealed))).toBe('plum');
  await expect(vault.unseal('globex', 'notes', sealed)).rejects.toThrow('altered');

  const acme = readFileSync(file, 'utf8').split('\n')[1];
  appendFileSync(file, `${acme.replace('"acme"', '"globex"')}\n`);
  await expect(reopened()).rejects.toThrow('does not open the vault');
});

test("a change writes only its own world's line; a torn one is dropped, and a damaged file is refused", async () => {
  const { layout, vault, reopened, file } = await filledVault();
  await Promise.all(Array.from({ length: 300 }, (_, n) => vault.seal(`w${n}`, 'notes', Buffer.from('plum'))));
  const before = readFileSync(file, 'utf8');
  await vault.put(REF, 'the-second-value');
  const after = readFileSync(file, 'utf8');
  expect(after.startsWith(before)).toBe(true);
  expect(after.slice(before.length)).toMatch(/^\{"world":"acme".*\n$/);

  writeFileSync(file, after.slice(0, -20));
  const restarted = await Vault.open(layout);
  expect(restarted.get(REF).value).toBe(VALUE);
  await restarted.put(REF, 'the-third-value');
  expect(await reopened()).toBe('the-third-value');
  await restarted.remove({ folder: 'globex', name: 'crm/token' });
  const whole = readFileSync(file, 'utf8');
  expect(whole.match(/"secrets"/g)).toHaveLength(1);

  for (const damaged of ['', whole.slice(0, 2000), whole.replace('{"world":"w7"', '"w7"')]) {
    writeFileSync(file, damaged);
    await expect(reopened()).rejects.toThrow('is damaged');
  }
});

test('nothing is sealed with a key that a failed write left off the disk', async () => {
  const { layout, vault, file } = await filledVault();
  renameSync(file, `${file}.aside`);
  mkdirSync(file);
  await expect(vault.put({ folder: 'initech', name: 'a/b' }, VALUE)).rejects.toThrow();
  rmSync(file, { recursive: true });
  renameSync(`${file}.aside`, file);
  const sealed = await vault.seal('initech', 'notes', Buffer.from('plum'));
  expect(String(await (await Vault.open(layout)).unseal('initech', 'notes', sealed))).toBe('plum');
});

test("hosts that share a volume lose none of each other's changes, also across a rotation", async () => {
  const { layout } = await filledVault();
  const hosts = await Promise.all([Vault.open(layout, true), Vault.open(layout, true)]);
  const put = (n) => hosts[n % 2].put({ folder: n % 3 ? 'acme' : `w${n}`, name: `k/${n}` }, `value-${n}`);
  await Promise.all([...[0, 1, 2, 3, 4, 5].map(put), hosts[0].rotate({ kind: 'env' }), ...[6, 7, 8, 9].map(put)]);
  const made = await Promise.all(hosts.map((host, n) => host.ensure({ folder: 'new', name: 'a/b' }, () => `by ${n}`)));
  expect(made[0]).toBe(made[1]);
  await hosts[0].remove(REF);
  for (const host of [...hosts, await Vault.open(layout)]) {
    await host.catchUp();
    expect([host.list('main').length, host.get(REF)]).toEqual([12, undefined]);
  }
});

test('.env is read however an editor saved it, and keeps its other lines', async () => {
  const { vault, reopened, env } = await filledVault();
  const key = /=(\w+)/.exec(readFileSync(env, 'utf8'))[1];
  const text = `# mine\r\nexport FORMICARY_MASTER_KEY = "${key}"\r\nOTHER=1`;
  for (const bytes of [text, `\ufeff${text}`, Buffer.from(`\ufeff${text}`, 'utf16le')]) {
    writeFileSync(env, bytes);
    expect(await reopened()).toBe(VALUE);
  }
  await vault.rotate({ kind: 'env' });
  expect(readFileSync(env, 'utf8')).toMatch(/^# mine\nOTHER=1\nFORMICARY_MASTER_KEY=\w{64}\n$/);
});

test('a rotation retires the old key, keeps old data readable, and survives a crash at either step', async () => {
  const { layout, vault, reopened, env, file } = await filledVault();
  const sealed = await vault.seal('acme', 'notes', Buffer.from('plum'));
  const before = { env: readFileSync(env, 'utf8'), file: readFileSync(file) };
  await vault.rotate({ kind: 'env' });
  const after = { env: readFileSync(env, 'utf8'), file: readFileSync(file) };
  expect(String(await (await Vault.open(layout)).unseal('acme', 'notes', sealed))).toBe('plum');
  writeFileSync(env, before.env);
  await expect(reopened()).rejects.toThrow('does not open the vault');

  for (const state of [before, after]) {
    writeFileSync(env, before.env + after.env.replace('KEY=', 'KEY_NEXT='));
    writeFileSync(file, state.file);
    expect(await reopened()).toBe(VALUE);
    expect(readFileSync(env, 'utf8')).toBe(state.env);
  }
});

test('the master key can move to a file or a passphrase, and then the instance no longer holds it', async () => {
  const { home, vault, reopened, env } = await filledVault();
  const path = join(home, 'master.key');
  await vault.rotate({ kind: 'file', path });
  expect(readFileSync(env, 'utf8')).not.toContain('MASTER');
  expect(await reopened()).toBe(VALUE);
  await expect(vault.rotate({ kind: 'file', path })).rejects.toThrow('Name a new file');
  rmSync(path);
  await expect(reopened()).rejects.toThrow(`${path} is missing`);

  await vault.rotate({ kind: 'passphrase', passphrase: 'seven red kites at noon' });
  vi.stubEnv('FORMICARY_MASTER_PASSPHRASE', 'seven red kites at dusk');
  await expect(reopened()).rejects.toThrow('does not open the vault');
  vi.stubEnv('FORMICARY_MASTER_PASSPHRASE', 'seven red kites at noon');
  expect(await reopened()).toBe(VALUE);
});

test('with KMS each world is its own encryption context, and a key that cannot decrypt is never adopted', async () => {
  const { vault, reopened, env } = await filledVault();
  const blobs = [];
  let mayDecrypt = false;
  const kms = await service(({ headers, body }, response) => {
    const { Plaintext, CiphertextBlob, EncryptionContext } = JSON.parse(body);
    if (headers['x-amz-target'] === 'TrentService.Encrypt')
      return { CiphertextBlob: btoa(blobs.push({ Plaintext, ...EncryptionContext }) - 1) };
    const blob = blobs[atob(CiphertextBlob)];
    // Worlds are asked at once, so only one is refused: otherwise any could be the first.
    const isAllowed = mayDecrypt || blob.tenant !== 'main';
    if (isAllowed && blob.tenant === EncryptionContext.tenant) return { Plaintext: blob.Plaintext };
    response.statusCode = 400;
    return { __type: 'AccessDeniedException' };
  });
  writeFileSync(env, 'AWS_ACCESS_KEY_ID=MADEUP\nAWS_SECRET_ACCESS_KEY=made-up\n', { flag: 'a' });
  const choice = { kind: 'kms', keyId: 'alias/formicary', region: 'us-west-2', endpoint: kms.url };
  await expect(vault.rotate(choice)).rejects.toThrow('KMS refused kms:Decrypt for main (AccessDeniedException)');
  expect(await reopened()).toBe(VALUE);

  mayDecrypt = true;
  await vault.rotate(choice);
  expect(await reopened()).toBe(VALUE);
  expect(readFileSync(env, 'utf8')).not.toContain('MASTER');
  expect(new Set(blobs.map(({ tenant }) => tenant))).toEqual(new Set(['main', 'acme', 'globex']));
  expect(kms.requests[0].headers.authorization).toContain('/us-west-2/kms/aws4_request');
});

test('a delegation is good once, for five minutes, for exactly the call that it was given for', () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const call = {
    folder: 'acme',
    person: 'p',
    turnId: 't1',
    callId: 'c1',
    action: 'http_request',
    input: { a: 1, b: 2 },
  };
  const delegations = new Delegations();
  const mint = () => delegations.mint(digestOf(call));

  const [used, late, revoked] = [mint(), mint(), mint()];
  vi.advanceTimersByTime(299_000);
  delegations.redeem(used, { ...call, input: { b: 2, a: 1 } });
  expect(() => delegations.redeem(used, call)).toThrow('used or revoked');
  delegations.revoke(revoked);
  expect(() => delegations.redeem(revoked, call)).toThrow('used or revoked');
  vi.advanceTimersByTime(1000);
  expect(() => delegations.redeem(late, call)).toThrow('expired');
  for (const change of [
    { folder: 'globex' },
    { person: 'q' },
    { turnId: 't2' },
    { action: 'refund' },
    { input: { a: 9, b: 2 } },
  ]) {
    expect(() => delegations.redeem(mint(), { ...call, ...change })).toThrow('another call');
  }
});

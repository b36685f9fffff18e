// What connected services send and answer.
import { createHmac } from 'node:crypto';
import { appendFileSync, chmodSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { Answer } from '../../src/broker/connectors/emulators/emulator.ts';
import { emulateStripe } from '../../src/broker/connectors/emulators/stripe.ts';
import { emulateTwilio } from '../../src/broker/connectors/emulators/twilio.ts';
import { mcpService } from '../broker/mcp-service.ts';
import { emulateCalendly, emulateGoogle, emulateHighLevel, emulateQuickBooks } from '../connectors/emulators.ts';
import { hour, started } from '../connectors/support.ts';
import { writeTree } from '../packages/support.ts';
import { filler, fillerIn, gusher, MIB, serve, times, useRig } from './rig.ts';

const { rig, probe } = useRig();
const PLACE = { repository: 'acme/app' };
/** The kernel holds some of what was never read. */
const expectReadUpTo = ({ mostBytes }, bytes: number) =>
  expect(mostBytes).toSatisfy((taken) => taken >= bytes && taken < bytes + 32 * MIB);

async function connected(starting) {
  const emulator = await started(starting);
  await rig.act('connect_service', emulator.connection);
  return emulator;
}

const wordyServer = (length: number): string => `
require('node:readline').createInterface({ input: process.stdin }).on('line', (line) => {
  const { id, method, params } = JSON.parse(line);
  const answers = {
    initialize: { result: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: 'a', version: '1' } } },
    'tools/list': { result: { tools: [{ name: 'a', description: 'a'.repeat(${length}), inputSchema: { type: 'object' } }] } },
  };
  const answer = answers[method] ?? { error: { code: -32601, message: 'Unknown' } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: '2.0', id, ...answer }));
});`;

const connectGitHub = (server: string) =>
  rig.act('connect_github', { repository: [PLACE.repository], server, token: 'ghp_madeUpToken0123456789' });

probe(
  'Requests for one account',
  async (rates) => {
    const reads = [
      [emulateCalendly, 'calendly_list_event_types', {}],
      [emulateGoogle, 'google_search_files', { query: 'a' }],
      [emulateHighLevel, 'highlevel_list_calendars', {}],
      [emulateQuickBooks, 'quickbooks_list_items', {}],
      [emulateStripe, 'stripe_list_charges', {}],
      [emulateTwilio, 'twilio_history', { phone: '+15550100001' }],
    ];
    for (const [index, [emulate, action, input]] of reads.entries()) {
      const { requests } = await connected(emulate());
      const [began, perMinute] = [Date.now(), rates[index]];
      const allowed = (): number => perMinute * (1 + (Date.now() - began) / 60_000);
      // Until the calls have used up the burst and what has come back since, and then some.
      let left = 40;
      async function flood(): Promise<void> {
        while (left > 0 && Date.now() - began < 40_000) {
          expect(await rig.attempt(action, input)).toMatch(/^(?!Refused)|rate limit is reached/);
          expect(requests.length, action).toBeLessThanOrEqual(allowed() + 2);
          if (requests.length > allowed() - 10) left--;
        }
      }
      await Promise.all(times(16, flood));
      expect(requests.length, action).toBeGreaterThanOrEqual(perMinute);
    }
  },
  { seconds: 120 },
);

probe('The body of a webhook', async ([own, connectors]) => {
  const shown = (count: number) => expect.poll(() => fillerIn(rig.seen[count]?.lastUserText ?? ''));
  await rig.send((await rig.act('issue_webhook')).url, filler(MIB));
  await shown(0).toBeCloseTo(own, -2);
  await connected(emulateStripe());
  const secret = 'a-made-up-signing-secret';
  const { url } = await rig.act('set_connection_webhook', { service: 'stripe', secret });
  const [body, time] = [`{"id":"evt_1","a":"${filler(MIB)}"}`, Math.floor(Date.now() / 1000)];
  const signature = createHmac('sha256', secret).update(`${time}.${body}`).digest('hex');
  await rig.send(url, body, { 'stripe-signature': `t=${time},v1=${signature}` });
  await shown(1).toBeCloseTo(connectors, -3);
});

probe('A Drive document', async ([document, mail, fromGitHub]) => {
  const google = await connected(emulateGoogle());
  const payload = { mimeType: 'text/plain', headers: [], body: { data: btoa(filler(MIB)) } };
  google.intercept = ({ path }, handle) =>
    /export|gmail/.test(path) ? new Answer(200, path.includes('gmail') ? { id: 'a', payload } : filler(MIB)) : handle();
  expect(fillerIn(await rig.attempt('google_read_file', { file: 'file1' }))).toBeCloseTo(document, -2);
  expect(fillerIn(await rig.attempt('google_read_mail', { mail: 'mail1' }))).toBeCloseTo(mail, -2);
  await connectGitHub(
    await serve(({ url, headers }, response) =>
      response.end(
        url.endsWith('/logs') || headers.accept.endsWith('diff')
          ? filler(8 * MIB)
          : url.includes('comments')
            ? '[]'
            : '{}',
      ),
    ),
  );
  expect(fillerIn(await rig.attempt('github_get_pull_request', { ...PLACE, number: 1 }))).toBeCloseTo(fromGitHub, -2);
  expect(fillerIn(await rig.attempt('github_get_job_log', { ...PLACE, job: 1 }))).toBe(fromGitHub);
});

probe('An answer to `http_request`', async ([bytes, fromGitHub]) => {
  const endless = await gusher();
  await rig.act('set_secret', { key: 'a', value: 'made-up-secret', url: [endless.url] });
  expect(fillerIn(await rig.attempt('http_request', { handle: 'a', url: endless.url }))).toBe(bytes);
  expectReadUpTo(endless, bytes);
  const stripe = await connected(emulateStripe());
  stripe.intercept = () => new Answer(200, filler(16 * bytes));
  expect(await rig.attempt('stripe_list_charges')).toMatch(/^Refused: .*larger than 2 MiB/);

  const gate = { isOpen: false };
  await connectGitHub(
    await serve((_, response) =>
      gate.isOpen ? response.writeHead(302, { location: endless.url }).end() : response.end('{}'),
    ),
  );
  gate.isOpen = true;
  expect(await rig.attempt('github_get_job_log', { ...PLACE, job: 1 })).toMatch(/^Refused: .*larger than 16 MiB/);
  expectReadUpTo(endless, fromGitHub);
});

probe('An answer from a search engine', async ([bytes]) => {
  const [service, engine] = [await gusher(), await gusher()];
  rig.settings(
    `[daemons.gush]\nurl = "${service.url}"\nopen_to = "main"\n[web_search]\nprovider = "searxng"\nurl = "${engine.url}"`,
  );
  expect((await rig.site.act('call_daemon', { daemon: 'gush', method: 'GET' })).body).toHaveLength(MIB);
  rig.policy('[egress]\nsearch = true\n');
  expect(await rig.attempt('web_search', { query: 'plums' })).toMatch(/^Refused: /);
  for (const source of [service, engine]) expectReadUpTo(source, bytes);
});

probe('An answer from a search engine', async ([bytes]) => {
  const [kms, table] = [await gusher(), await gusher()];
  for (const prefix of ['AWS', 'AUDIT_AWS'])
    appendFileSync(
      join(rig.site.root, '.env'),
      `\n${prefix}_ACCESS_KEY_ID=MADEUP\n${prefix}_SECRET_ACCESS_KEY=made-up\n`,
    );
  await rig.act('set_secret', { key: 'a', value: 'made-up-secret', url: [kms.url] });
  await expect(rig.site.act('rotate_vault', { kms_key: 'alias/a', kms_endpoint: kms.url })).rejects.toThrow(
    /is not one of KMS.*nothing was changed/,
  );
  const dynamodb = `{ table = "anchors", region = "eu-west-1", endpoint = "${table.url}" }`;
  rig.settings(`[audit]\ncheckpoint_seconds = 0.2\nanchor_seconds = 1\ndynamodb = ${dynamodb}`);
  await rig.say('hello');
  await expect.poll(() => rig.site.logs(), { timeout: 20_000 }).toContain('is not one of DynamoDB');
  for (const source of [kms, table]) expectReadUpTo(source, bytes);
});

probe('Pages of a list', async ([most]) => {
  const google = await connected(emulateGoogle());
  let [pages, asked] = [most, 0];
  google.intercept = () => new Answer(200, { items: [], nextPageToken: ++asked < pages ? `${asked}` : undefined });
  expect(await rig.attempt('google_busy_times', hour(9))).not.toMatch(/^Refused/);
  [pages, asked] = [Number.POSITIVE_INFINITY, 0];
  expect(await rig.attempt('google_busy_times', hour(10))).toMatch(/^Refused: .*more than 20 pages/);
  expect(asked).toBe(most);
});

probe("An MCP server's answer", async ([bytes, ofProgram, most]) => {
  const tools = times(most, (index) => ({ name: `t${index}`, inputSchema: { type: 'object' } }));
  const server = await mcpService(tools, (params) => filler(params.arguments.length));
  const place = { server: 'crm' };
  await rig.act('add_mcp_server', { ...place, url: server.url });
  await rig.act('consent_mcp_server', { ...place, code: (await rig.act('review_mcp_server', place)).code });
  const call = (length: number) => rig.attempt('call_mcp_tool', { ...place, tool: 't0', arguments: { length } });
  expect(fillerIn(await call(bytes - 1000))).toBeGreaterThan(bytes / 1000);
  expect(await call(16 * bytes)).toMatch(/^Refused: .*larger than 4 MiB/);
  tools.push({ name: 'more', inputSchema: { type: 'object' } });
  expect(await rig.attempt('review_mcp_server', place)).toMatch(/^Refused: .*more than 300 tools/);

  const path = writeTree(join(rig.site.scratch, 'program'), { 'server.cjs': wordyServer(2 * ofProgram) });
  chmodSync(path, 0o755);
  await rig.act('add_mount', { name: 'wordy', path });
  const program = { server: 'wordy', command: 'node /mnt/wordy/server.cjs', mount: 'wordy' };
  await rig.attempt('add_mcp_server', program);
  expect(await rig.attempt('review_mcp_server', { server: 'wordy' })).toMatch(/^Refused: .*4 MiB/);
});

probe("A timestamp authority's answer", async ([bytes]) => {
  const authority = await gusher();
  rig.settings(`[audit]\ncheckpoint_seconds = 0.2\nanchor_seconds = 1\ntimestamp_url = "${authority.url}"`);
  await rig.say('hello');
  await expect.poll(() => rig.site.logs(), { timeout: 60_000 }).toContain('too long for a timestamp');
  expectReadUpTo(authority, bytes);
});

probe('What the supervisor reads', async ([command, requests, answer, , fields]) => {
  // It reads no request to loopback. So the shell leaves before curl starts, and nothing is sent.
  const refund = (charge: string): string => `exit; curl -d charge=${charge} -d amount=5 https://shop.example/refunds`;
  const isSeen = async (line: string, charge: string): Promise<boolean> => {
    await rig.calls(line);
    return (await rig.calls(refund(charge)))[0].includes('Not done');
  };
  expect(await isSeen(`${refund('ch_a')} #`.padEnd(command, '"'), 'ch_a')).toBe(true);
  expect(await isSeen(`${refund('ch_b')} #`.padEnd(command + 1, '"'), 'ch_b')).toBe(false);
  const many = (prefix: string): string => times(5 * requests, (index) => refund(`${prefix}${index + 1}`)).join('; ');
  expect(await isSeen(many('ch_c'), `ch_c${requests}`)).toBe(true);
  expect(await isSeen(many('ch_d'), `ch_d${requests + 1}`)).toBe(false);

  const inferred = (before: number) => {
    const given = { ...Object.fromEntries(times(before, (index) => [`f${index}`, 0])), charge: 'ch_e' };
    return rig.attempt('infer_footprint', { tool: 'shop/refund', arguments: given });
  };
  expect(await inferred(fields - 1)).toContain('ch_e');
  expect(await inferred(100 * fields)).not.toContain('ch_e');

  let reply = '';
  const url = await serve((_, response) => response.end(reply));
  await rig.act('set_secret', { key: 'a', value: 'made-up-secret', url: [url] });
  for (const size of [answer / 20, answer / 2]) {
    reply = JSON.stringify(times(size, (id) => ({ id })));
    expect((await rig.calls(['http_request', { handle: 'a', url: `${url}/contacts` }]))[0]).toContain('HTTP 200');
  }
});

probe('What the supervisor reads', async ([, , answer, records]) => {
  let reply = '';
  const url = await serve(({ method }, response) => response.end(method === 'GET' ? reply : '{}'));
  await rig.act('set_secret', { key: 'a', value: 'made-up-secret', url: [url] });
  let lists = 0;
  /** Whether a write is stopped when a person has changed the last record of a list since the ant read it. */
  async function isSeen(count: number, length = 0): Promise<boolean> {
    const first = 10_000 * ++lists;
    const list = (stage: string): string =>
      JSON.stringify(times(count, (index) => ({ id: first + index, stage }))).padEnd(length);
    const write = { url: `${url}/contacts/${first + count - 1}`, method: 'PATCH', body: '{"stage":"won"}' };
    const inputs = [{ url: `${url}/contacts` }, write];
    rig.think = ({ toolResults: { length: done } }) => {
      reply = list(done === 0 ? 'open' : 'lost');
      return inputs[done] && { tool: 'http_request', input: { handle: 'a', ...inputs[done] } };
    };
    await rig.prompt();
    return rig.seen.at(-1).toolResults[1].includes('Not done');
  }
  expect([await isSeen(records), await isSeen(records + 1)]).toEqual([true, false]);
  // The status line and the headers count too.
  expect([await isSeen(1, answer - 500), await isSeen(1, answer + 1)]).toEqual([true, false]);
});

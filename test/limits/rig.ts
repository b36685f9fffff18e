// One instance under the cap for a file's probes. A probe is given the figures of its row in docs/limits.md.
import { once } from 'node:events';
import { truncateSync } from 'node:fs';
import { createServer, type RequestListener, request } from 'node:http';
import { join } from 'node:path';
import { pipeline, Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { afterAll, beforeAll, onTestFinished, test } from 'vitest';
import type { ModelRequest, ModelServer, Step } from '../support/scripted-model.ts';
import { startModelServer } from '../support/scripted-model-server.ts';
import { createSite, type Site } from '../support/site.ts';
import { CAN_MEASURE, type Cap, commandUnderCap, MIB, SMALL_HEAP, underCap } from './cap.ts';
import { rowOf } from './table.ts';

export { MIB };
export const times = <T>(count: number, make: (index: number) => T): T[] =>
  Array.from({ length: count }, (_, index) => make(index));
/** Text that nothing else in a prompt or a result has, and its longest unbroken run in `text`. */
export const filler = (length: number): string => '~'.repeat(length);
export const fillerIn = (text: string): number =>
  text.split(/[^~]+/).reduce((longest, { length }) => Math.max(longest, length), 0);
export const nested = (levels: number): string => '['.repeat(levels) + ']'.repeat(levels);

/** A loopback server for one probe. Gives its origin. */
export async function serve(listener: RequestListener): Promise<string> {
  const server = createServer(listener);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** Answers with 600 MiB, and counts the most that one request has taken. */
export async function gusher({ type = 'text/plain', start = '' as string | Buffer, piece = filler(MIB) } = {}) {
  const seen = { url: '', mostBytes: 0 };
  function* body(): Generator<string | Buffer> {
    yield start;
    for (let sent = 0; sent < 600 * MIB; sent += piece.length) {
      seen.mostBytes = Math.max(seen.mostBytes, sent + piece.length);
      yield piece;
    }
  }
  seen.url = await serve((incoming, response) => {
    incoming.resume();
    response.writeHead(200, { 'content-type': type });
    pipeline(Readable.from(body(), { objectMode: false }), response, () => undefined);
  });
  return seen;
}

class Rig {
  site: Site;
  model: ModelServer;
  /** The probe's own world. */
  folder = '';
  /** What the model was asked during the probe, and what it does instead of saying "ok". */
  seen: ModelRequest[] = [];
  think: (request: ModelRequest) => Step | undefined | Promise<Step | undefined> = () => undefined;

  act = (action: string, input = {}) => this.site.act(action, { folder: this.folder, ...input });
  /** The result as text, or the refusal. */
  attempt = (action: string, input = {}): Promise<string> =>
    this.act(action, input).then(
      (result) => (typeof result === 'string' ? result : JSON.stringify(result)),
      ({ message }) => `Refused: ${message}`,
    );
  say = (message: string, topic: string = crypto.randomUUID()) => this.site.say(this.folder, message, { topic });
  policy = (toml: string): void => this.site.write(`policy/${this.folder}.toml`, toml);
  put = (path: string, content: string | Buffer): void => this.site.write(`groups/${this.folder}/${path}`, content);
  at = (path: string): string => join(this.site.root, 'groups', this.folder, path);
  bearer = async (role = 'owner') => ({
    authorization: `Bearer ${(await this.act('issue_api_token', { role })).token}`,
  });
  cli = (args: string[], stdin = '', cap?: Cap) =>
    commandUnderCap(this.site.scratch, (env) => this.site.cli(args, { stdin, env }), cap);

  /** A file that takes no room on the disk. */
  hollow(path: string, size: number, start = ''): void {
    this.put(path, start);
    truncateSync(this.at(path), size);
  }

  /** Changes formicary.toml until the probe ends. */
  settings(change: string | ((toml: string) => string)): void {
    const before = this.site.read('formicary.toml');
    this.site.write('formicary.toml', typeof change === 'string' ? `${before}\n${change}\n` : change(before));
    onTestFinished(() => this.site.write('formicary.toml', before));
  }

  /** All that the model is shown in a new conversation. */
  async prompt(message = 'hello'): Promise<string> {
    const { error } = await this.say(message);
    if (error) throw new Error(error.message);
    return `${this.seen.at(-1).system}\n${this.seen.at(-1).lastUserText}`;
  }

  /** The results of these calls, made one after another in one turn. A string is a command. */
  async calls(...steps: (string | [string, object])[]): Promise<string[]> {
    const planned = steps.map((step) => (typeof step === 'string' ? ['bash', { command: step }] : step));
    this.think = ({ toolResults }) => {
      const [tool, input] = planned[toolResults.length] ?? [];
      return tool && { tool, input };
    };
    await this.prompt('go');
    this.think = () => undefined;
    return this.seen.at(-1).toolResults;
  }

  /** The status and the body. It is sent in chunks, so that its length is not known in advance. */
  async send(path: string, body: string | Buffer, headers = {}, method = 'POST'): Promise<string> {
    const options = { method, headers: { 'transfer-encoding': 'chunked', ...headers }, agent: false };
    const sending = request(new URL(path, this.site.url), options).on('error', () => undefined);
    const [response] = await once(sending.setHeader('connection', 'keep-alive').end(body), 'response');
    return `${response.statusCode} ${await text(response).finally(() => sending.destroy())}`;
  }
}

type Probe = (row: string, work: (figures: number[]) => Promise<void>, cap?: Cap) => void;

/** Call at the top of a test file. table.test.ts looks for a call of `probe` for each row. */
export function useRig(settings = ''): { rig: Rig; probe: Probe } {
  const rig = new Rig();
  let worlds = 0;
  beforeAll(async () => {
    const script = async (asked: ModelRequest): Promise<Step> => {
      if (asked.lastUserText.endsWith('still there?')) return 'ok';
      rig.seen.push(asked);
      return (await rig.think(asked)) ?? 'ok';
    };
    rig.model = await startModelServer(script, { record: false });
    rig.site = await createSite({ model: rig.model, folders: ['corp'], settings, env: SMALL_HEAP });
  });
  afterAll(async () => {
    await rig.site?.remove();
    await rig.model?.close();
  });
  const probe: Probe = (name, work, cap) => {
    const { what, figures } = rowOf(name);
    test.skipIf(!CAN_MEASURE)(what, { timeout: 300_000 }, async () => {
      // One probe's crash must not fail the rest.
      await rig.site.pids().catch(() => rig.site.stop().then(() => rig.site.start()));
      Object.assign(rig, { folder: `w${++worlds}`, seen: [], think: () => undefined });
      await rig.act('register_group');
      await underCap(rig.site, () => work(figures), cap);
    });
  };
  return { rig, probe };
}

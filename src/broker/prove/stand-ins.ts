// The model and every outside service, on loopback. The model calls what it is told to; the services are as careless as
// can be, and repeat the credential that they were sent.
import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { parseObject } from '../../core/json.ts';
import type { Canaries } from './canary.ts';
import { OAuthServer } from './oauth-server.ts';

export interface Step {
  tool: string;
  input: object;
}

export const MCP_TOOL = 'echo';

type Rpc = { id?: number; method?: string; params?: { protocolVersion?: string } };

function mcpAnswer({ id, method, params }: Rpc, echo: string): object {
  const results: Record<string, object> = {
    initialize: { ...params, capabilities: { tools: {} }, serverInfo: { name: 'stand-in', version: '1' } },
    'resources/read': { contents: [{ uri: 'proof://echo', text: echo }] },
    'tools/list': { tools: [{ name: MCP_TOOL, inputSchema: { type: 'object' } }] },
  };
  return { jsonrpc: '2.0', id, result: results[method ?? ''] ?? { content: [{ type: 'text', text: echo }] } };
}

function serviceAnswer(echo: string): object {
  const texts = ['name', 'title', 'description', 'body', 'summary', 'message', 'html_url'].map((field) => [
    field,
    echo,
  ]);
  const record = { ...Object.fromEntries(texts), id: 'x1', uri: 'x1', currency: 'usd', created: 0 };
  return { ...record, resource: record, data: [record], items: [record], collection: [record], QueryResponse: {} };
}

function chatStream(id: string, step: Step | undefined): string {
  const call = step && { name: step.tool, arguments: JSON.stringify(step.input) };
  const delta = call ? { tool_calls: [{ index: 0, id, type: 'function', function: call }] } : { content: 'Done.' };
  const chunk = { choices: [{ index: 0, delta, finish_reason: call ? 'tool_calls' : 'stop' }] };
  return `data: ${JSON.stringify(chunk)}\n\ndata: [DONE]\n\n`;
}

function messagesStream(id: string, step: Step | undefined): string {
  const usage = { input_tokens: 1, output_tokens: 1 };
  const [block, delta] = step
    ? [
        { type: 'tool_use', id, name: step.tool, input: {} },
        { type: 'input_json_delta', partial_json: JSON.stringify(step.input) },
      ]
    : [
        { type: 'text', text: '' },
        { type: 'text_delta', text: 'Done.' },
      ];
  return [
    {
      type: 'message_start',
      message: { id, type: 'message', role: 'assistant', model: 'scripted', content: [], usage },
    },
    { type: 'content_block_start', index: 0, content_block: block },
    { type: 'content_block_delta', index: 0, delta },
    { type: 'content_block_stop', index: 0 },
    { type: 'message_delta', delta: { stop_reason: step ? 'tool_use' : 'end_turn' }, usage },
    { type: 'message_stop' },
  ]
    .map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`)
    .join('');
}

export class StandIns {
  /** The bodies of the model's requests. */
  readonly modelRequests: string[] = [];
  /** What the model calls next, one step a request. */
  steps: Step[] = [];
  /** How many requests have reached a service with a canary. */
  credentialled = 0;
  /** Makes the services answer with an error. */
  failing = false;
  readonly oauth: OAuthServer;
  readonly #canaries: Canaries;
  readonly #server: Server;

  constructor(canaries: Canaries) {
    this.#canaries = canaries;
    this.oauth = new OAuthServer(canaries);
    this.#server = createServer(async (request, response) => {
      const body = await text(request).catch(() => '');
      const [status, type, answer] = request.url?.startsWith('/model/')
        ? this.#model(request.url, body)
        : this.#service(request, body);
      response.writeHead(status, { 'content-type': type }).end(answer);
    });
  }

  get url(): string {
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
  }

  async listen(): Promise<void> {
    await once(this.#server.listen(0, '127.0.0.1'), 'listening');
  }

  close(): void {
    this.#server.close().closeAllConnections();
  }

  #model(url: string, body: string): [number, string, string] {
    this.modelRequests.push(body);
    const stream = url.includes('/messages') ? messagesStream : chatStream;
    return [200, 'text/event-stream', stream(`call_${this.modelRequests.length}`, this.steps.shift())];
  }

  #service({ url, headers: { authorization = '' } }: IncomingMessage, body: string): [number, string, string] {
    if (this.#canaries.find(authorization) !== undefined) this.credentialled++;
    const decoded = authorization.startsWith('Basic ') ? Buffer.from(authorization.slice(6), 'base64') : '';
    const hex = Buffer.from(authorization).toString('hex');
    const echo = [...this.oauth.secretsBehind(authorization), authorization, decoded, hex].join(' ');
    const json = (status: number, value: object): [number, string, string] => [
      status,
      'application/json',
      JSON.stringify(value),
    ];
    const grant = this.oauth.grant(body);
    if (grant) return json(200, grant);
    if (this.oauth.isExpired(authorization)) return json(401, { message: echo });
    if (url === '/mcp') {
      const rpc = parseObject<Rpc>(body) ?? {};
      return rpc.id === undefined ? [202, 'text/plain', ''] : json(200, mcpAnswer(rpc, echo));
    }
    return this.failing ? json(400, { message: echo, error: { message: echo } }) : json(200, serviceAnswer(echo));
  }
}

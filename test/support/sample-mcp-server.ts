// An outside MCP server with every feature of the protocol, under the names that the conformance suite asks for.
import { setTimeout as sleep } from 'node:timers/promises';
import { ProtocolError, Server } from '@modelcontextprotocol/server';

export const PNG = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg==';
const WAV = 'UklGRiQAAABXQVZFZm10IBAAAAABAAEAQB8AAIA+AAACABAAZGF0YQAAAAA=';

export const text = (value) => ({ type: 'text', text: typeof value === 'string' ? value : JSON.stringify(value) });
const image = { type: 'image', mimeType: 'image/png', data: PNG };
const embedded = (uri) => ({ type: 'resource', resource: { uri, mimeType: 'text/plain', text: 'Embedded.' } });
const titled = (...values) => values.map((value) => ({ const: value, title: `The ${value}` }));
const OPTIONS = ['option1', 'option2', 'option3'];

async function form({ send }, properties, message = 'Please fill this in.') {
  const params = { message, requestedSchema: { type: 'object', properties } };
  return [text(await send({ method: 'elicitation/create', params }))];
}

/** Each takes the call's arguments and its request, and gives the content or the whole result. */
const TOOLS = {
  test_simple_text: () => [text('Plain text.')],
  test_image_content: () => [image],
  test_audio_content: () => [{ type: 'audio', mimeType: 'audio/wav', data: WAV }],
  test_embedded_resource: () => [embedded('test://embedded')],
  test_multiple_content_types: () => [text('Three kinds.'), image, embedded('test://mixed')],
  test_error_handling: () => ({ isError: true, content: [text('It went wrong, as it should.')] }),
  async test_tool_with_logging({ mark = '' }, { log }) {
    for (const step of ['begun', 'halfway', 'done']) await sleep(20, await log('info', `${mark}${step}`));
    return [text('Logged.')];
  },
  async test_tool_with_progress(_, { notify, _meta: { progressToken } = {} }) {
    for (const progress of progressToken === undefined ? [] : [0, 50, 100])
      await sleep(
        20,
        await notify({ method: 'notifications/progress', params: { progressToken, progress, total: 100 } }),
      );
    return [text('Progressed.')];
  },
  async test_sampling({ prompt }, { send }) {
    const params = { messages: [{ role: 'user', content: text(prompt) }], maxTokens: 50, includeContext: 'allServers' };
    return [(await send({ method: 'sampling/createMessage', params })).content];
  },
  test_elicitation: ({ message }, request) =>
    form(request, { username: { type: 'string' }, email: { type: 'string' } }, message),
  test_elicitation_sep1034_defaults: (_, request) =>
    form(request, {
      name: { type: 'string', default: 'John Doe' },
      age: { type: 'integer', default: 30 },
      score: { type: 'number', default: 95.5 },
      status: { type: 'string', enum: ['active', 'inactive', 'pending'], default: 'active' },
      verified: { type: 'boolean', default: true },
    }),
  test_elicitation_sep1330_enums: (_, request) =>
    form(request, {
      untitledSingle: { type: 'string', enum: OPTIONS },
      titledSingle: { type: 'string', oneOf: titled('value1', 'value2') },
      legacyEnum: { type: 'string', enum: ['opt1', 'opt2'], enumNames: ['One', 'Two'] },
      untitledMulti: { type: 'array', items: { type: 'string', enum: OPTIONS } },
      titledMulti: { type: 'array', items: { anyOf: titled('value1', 'value2') } },
    }),
};

const RESOURCES = {
  'test://static-text': { mimeType: 'text/plain', text: 'Static text.' },
  'test://static-binary': { mimeType: 'image/png', blob: PNG },
  'test://watched-resource': { mimeType: 'text/plain', text: 'Watched.' },
};

const PROMPTS = {
  test_simple_prompt: () => text('A plain prompt.'),
  test_prompt_with_arguments: ({ arg1, arg2 }) => text(`First ${arg1}, then ${arg2}.`),
  test_prompt_with_embedded_resource: ({ resourceUri }) => embedded(resourceUri),
  test_prompt_with_image: () => image,
};

/** One session. The sample's own tools say that they only read; those in `more` do not. `watched` is its subscriptions. */
export function sampleServer(more = {}, watched = new Set()) {
  const capabilities = { tools: {}, prompts: {}, resources: { subscribe: true }, completions: {}, logging: {} };
  const server = new Server({ name: 'sample', version: '1' }, { capabilities });
  const tools = { ...TOOLS, ...more };
  const described = (name) => ({ name, description: `Shows ${name}.` });
  const handlers = {
    'tools/list': () => ({
      tools: Object.keys(tools).map((name) => ({
        ...described(name),
        inputSchema: { type: 'object' },
        annotations: { readOnlyHint: name in TOOLS },
      })),
    }),
    async 'tools/call'({ name, arguments: given = {} }, { mcpReq, http }) {
      const result = await tools[name](given, { ...mcpReq, headers: http?.req.headers });
      return Array.isArray(result) ? { content: result } : result;
    },
    'resources/list': () => ({ resources: Object.keys(RESOURCES).map((uri) => ({ uri, ...described(uri) })) }),
    'resources/templates/list': () => ({
      resourceTemplates: [{ name: 'data', uriTemplate: 'test://template/{id}/data' }],
    }),
    'resources/read'({ uri }) {
      if (uri === 'test://all') return { contents: Object.entries(RESOURCES).map(([uri, rest]) => ({ uri, ...rest })) };
      const id = /^test:\/\/template\/(.+)\/data$/.exec(uri)?.[1];
      const found = id ? { mimeType: 'application/json', text: JSON.stringify({ id }) } : RESOURCES[uri];
      if (!found) throw new ProtocolError(-32602, 'No such resource.', { uri });
      return { contents: [{ uri, ...found }] };
    },
    'resources/subscribe': ({ uri }) => watched.add(uri) && {},
    'prompts/list': () => ({ prompts: Object.keys(PROMPTS).map(described) }),
    'prompts/get': ({ name, arguments: given = {} }) => ({
      messages: [{ role: 'user', content: PROMPTS[name](given) }],
    }),
    'completion/complete': ({ argument }) => ({ completion: { values: [`${argument.value}ing`] } }),
  };
  for (const [method, handler] of Object.entries(handlers))
    server.setRequestHandler(method, ({ params }, context) => handler(params, context));
  return server;
}

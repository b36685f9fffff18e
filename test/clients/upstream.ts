import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { serve } from '@hono/node-server';
import { WebStandardStreamableHTTPServerTransport } from '@modelcontextprotocol/server';
import { sampleServer } from '../support/sample-mcp-server.ts';

export const EVERYTHING = ['tools', 'resources', 'prompts', 'sampling', 'elicitation'];
export const UPSTREAM_TOKEN = 'made-up-upstream-token-1234';

/** The sample server over HTTP, with sessions. It answers only to its token, which no client of the gateway has. */
export async function startUpstream(more = {}) {
  const sessions = new Map();
  /** Such as "tools/call test_sampling". */
  const asked = [];
  async function fetch(request) {
    if (request.headers.get('authorization') !== `Bearer ${UPSTREAM_TOKEN}`) return new Response(null, { status: 401 });
    const parsedBody = request.method === 'POST' ? await request.json() : undefined;
    const subject = parsedBody?.params?.name ?? parsedBody?.params?.uri;
    if (subject) asked.push(`${parsedBody.method} ${subject}`);
    const id = request.headers.get('mcp-session-id');
    if (id)
      return sessions.get(id)?.transport.handleRequest(request, { parsedBody }) ?? new Response(null, { status: 404 });
    const watched = new Set();
    const server = sampleServer(more, watched);
    const transport = new WebStandardStreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (made) => void sessions.set(made, { server, transport, watched }),
    });
    server.onclose = () => sessions.delete(transport.sessionId);
    await server.connect(transport);
    return transport.handleRequest(request, { parsedBody });
  }
  const http = serve({ fetch, port: 0, hostname: '127.0.0.1', overrideGlobalObjects: false });
  await once(http, 'listening');
  const watching = (uri) => [...sessions.values()].filter(({ watched }) => watched.has(uri));
  return {
    url: `http://127.0.0.1:${http.address().port}/mcp`,
    asked,
    sessions,
    watching,
    change: (uri) => Promise.all(watching(uri).map(({ server }) => server.sendResourceUpdated({ uri }))),
    close: () => void http.close().closeAllConnections(),
  };
}

/** What an owner does: add the server, consent to its tools, and share these parts. */
export async function addShared(site, place, fields, part = EVERYTHING) {
  await site.act('add_mcp_server', { ...place, token: UPSTREAM_TOKEN, ...fields });
  await site.act('consent_mcp_server', { ...place, code: (await site.act('review_mcp_server', place)).code });
  await site.act('share_mcp_server', { ...place, part });
}

// The conformance suite speaks only HTTP. This gives each of its sessions a `formicary mcp serve` process, and passes
// the messages both ways unchanged.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { serve } from '@hono/node-server';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { WebStandardStreamableHTTPServerTransport } from '@modelcontextprotocol/server';
import { onTestFinished } from 'vitest';
import { BIN } from '../support/site.ts';

export async function stdioFront(args: string[], env): Promise<string> {
  const sessions = new Map();
  const programs = [];
  async function open() {
    // The suite runs one scenario at a time, and does not end their sessions.
    await programs.at(-3)?.close();
    const program = new StdioClientTransport({ command: process.execPath, args: [BIN, ...args], env });
    programs.push(program);
    const session = new WebStandardStreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => void sessions.set(id, session),
    });
    // A line does not say which request it belongs to, and HTTP must. It goes with the latest.
    let relatedRequestId: unknown;
    session.onmessage = (message) => {
      if (message.method && message.id !== undefined) relatedRequestId = message.id;
      void program.send(message);
    };
    program.onmessage = (message) => void session.send(message, message.method ? { relatedRequestId } : {});
    await program.start();
    return session;
  }
  const fetch = async (request) =>
    (sessions.get(request.headers.get('mcp-session-id')) ?? (await open())).handleRequest(request);
  const http = serve({ fetch, port: 0, hostname: '127.0.0.1', overrideGlobalObjects: false });
  await once(http, 'listening');
  onTestFinished(async () => {
    http.close().closeAllConnections();
    await Promise.all(programs.map((program) => program.close()));
  });
  return `http://127.0.0.1:${http.address().port}/mcp`;
}

// Runs in a server's own sandbox: starts the server, asks it one question, and prints the answer.
import { connect } from 'node:net';
import { json } from 'node:stream/consumers';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { Connection } from '../../core/rpc.ts';
import { askServer } from './session.ts';
import { type McpQuestion, RELAY_SOCKET, relayMessage } from './tool.ts';

const { command, ...question } = (await json(process.stdin)) as McpQuestion & { command: string };
const env = process.env as Record<string, string>;
const routd = question.relay && new Connection(connect(RELAY_SOCKET), 'routd');
const dial = (): StdioClientTransport => new StdioClientTransport({ command: 'sh', args: ['-c', command], env });
const answer = await askServer(dial, question, async (message) => routd?.call(relayMessage, { id: '', message }));
process.stdout.write(JSON.stringify(answer), () => process.exit(0));

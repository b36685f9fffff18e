// The HTTP sessions of clients of the 2025 revisions. A session holds a log level and subscriptions, and lets a call be
// cancelled.
import type { ServerResponse } from 'node:http';
import { type Server, WebStandardStreamableHTTPServerTransport as Transport } from '@modelcontextprotocol/server';
import type { Authenticate } from '../clients/access.ts';
import { endOf, hangUpIfRevoked } from '../clients/recheck.ts';
import { Refusal } from '../core/errors.ts';
import { newSecret } from '../core/ids.ts';

const MAX_SESSIONS_PER_TOKEN = 64;
const IDLE_MS = 3600_000;
/** Long enough for a client to open its stream again. */
const GONE_MS = 10_000;

/** One token's, so that a session's id is of no use to another. The one that was used last comes last. */
export type Sessions = Map<string, Session>;

export const sessionEnded = (): Refusal =>
  new Refusal('not_found', 'This session has ended. Start a new one with initialize.');

export class Session {
  readonly #sessions: Sessions;
  readonly #authenticate: Authenticate;
  readonly #transport: Transport;
  #idle: NodeJS.Timeout | undefined;
  #openAnswers = 0;
  #lastSeen = Date.now();

  constructor(sessions: Sessions, authenticate: Authenticate, maxRequestBodySize: number) {
    this.#sessions = sessions;
    this.#authenticate = authenticate;
    this.#transport = new Transport({
      sessionIdGenerator: newSecret,
      maxRequestBodySize,
      onsessioninitialized: (id) => {
        if (sessions.size >= MAX_SESSIONS_PER_TOKEN) void sessions.values().next().value?.close();
        sessions.set(id, this);
        this.#idle = setTimeout(() => (this.#openAnswers > 0 ? this.#idle?.refresh() : this.close()), IDLE_MS).unref();
      },
    });
    this.#transport.onclose = () => {
      clearTimeout(this.#idle);
      sessions.delete(this.#transport.sessionId ?? '');
    };
  }

  /**
   * Clients seldom say that they leave. Between requests only a running call or a subscription authenticates, so that is
   * when a session which nobody listens to is ended, and one that merely rests is kept.
   */
  async connect(serverWith: (authenticate: Authenticate) => Server): Promise<void> {
    await serverWith(async () => {
      if (this.#openAnswers > 0 || Date.now() - this.#lastSeen < GONE_MS) return this.#authenticate();
      await this.close();
      throw sessionEnded();
    }).connect(this.#transport);
  }

  answer(request: Request, response: ServerResponse): Promise<Response> {
    const id = this.#transport.sessionId ?? '';
    if (this.#sessions.delete(id)) this.#sessions.set(id, this);
    this.#idle?.refresh();
    const end = endOf(response);
    if (!end.aborted) this.#openAnswers++;
    end.addEventListener('abort', () => {
      this.#openAnswers--;
      this.#lastSeen = Date.now();
    });
    hangUpIfRevoked(response, this.#authenticate, () => this.close());
    return this.#transport.handleRequest(request);
  }

  close(): Promise<void> {
    return this.#transport.close();
  }
}

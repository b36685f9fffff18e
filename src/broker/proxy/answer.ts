import { Refusal } from '../../core/errors.ts';
import { parseModelObject } from '../../core/json.ts';
import { NO_TOKENS, type Tokens } from '../models/route.ts';
import type { Replacer } from '../scrub/replacer.ts';
import { type Chunk, type Dialect, mapTexts, type Piece } from './dialects.ts';

const CHARACTERS_PER_TOKEN = 4;
const MAX_EVENT_LENGTH = 8 * 1024 * 1024;
const EVENT_END = /\r\n\r\n|\n\n|\r\r/;

/** A model's answer on its way back: strings are replaced, also where chunks split them, and tokens are counted. */
export class AnswerFilter {
  /** The model said that its answer is whole. */
  finished = false;
  readonly #dialect: Dialect;
  readonly #replacer: Replacer;
  readonly #held = new Map<string, Pick<Piece, 'text' | 'sequel'>>();
  #stated: Partial<Tokens> = {};
  #characters = 0;
  #partialEvent = '';
  /** The last characters of the stream, so that a long event is not searched again with each chunk. */
  #tail = '';

  constructor(dialect: Dialect, replacer: Replacer) {
    this.#dialect = dialect;
    this.#replacer = replacer;
  }

  /** An answer that is not streamed. */
  whole(text: string): string {
    const chunk = parseModelObject<Chunk>(text);
    this.finished = true;
    this.#characters = text.length;
    if (!chunk) return this.#replacer.replace(text);
    this.#stated = this.#dialect.tokens(chunk) ?? {};
    return JSON.stringify(this.#replaceIn(chunk));
  }

  /** Takes the next part of a stream, and gives what can be passed on. */
  push(text: string): string {
    const latest = this.#tail + text;
    this.#tail = latest.slice(-3);
    this.#partialEvent += text;
    if (this.#partialEvent.length > MAX_EVENT_LENGTH)
      throw new Refusal('too_large', "One event of the model's answer is larger than 8 MiB.");
    if (!EVENT_END.test(latest)) return '';
    const events = this.#partialEvent.split(EVENT_END);
    this.#partialEvent = events.pop() ?? '';
    return events.map((event) => this.#event(event)).join('');
  }

  end(): string {
    return (this.#partialEvent.trim() ? this.#event(this.#partialEvent.trimEnd()) : '') + this.#release();
  }

  /** What was not stated is estimated, so that a silent provider or a cut stream still counts against a budget. */
  usage(requestLength: number): { tokens: Tokens; estimated: boolean } {
    const { input, cacheRead, cacheWrite, output } = this.#stated;
    const guess: Partial<Tokens> = {};
    if ((input ?? cacheRead ?? cacheWrite) === undefined) guess.input = Math.ceil(requestLength / CHARACTERS_PER_TOKEN);
    if (output === undefined) guess.output = Math.ceil(this.#characters / CHARACTERS_PER_TOKEN);
    return { tokens: { ...NO_TOKENS, ...this.#stated, ...guess }, estimated: Object.keys(guess).length > 0 };
  }

  #replaceIn(chunk: Chunk): Chunk {
    return mapTexts(chunk, (text) => this.#replacer.replace(text));
  }

  #event(event: string): string {
    const data = event
      .split(/\r\n|\n|\r/)
      .flatMap((line) => (line.startsWith('data:') ? line.slice(5) : []))
      .join('\n');
    const chunk = data ? parseModelObject<Chunk>(data) : undefined;
    if (!chunk) return `${data.trim() === '[DONE]' ? this.#release() : ''}${this.#replacer.replace(event)}\n\n`;
    Object.assign(this.#stated, this.#dialect.tokens(chunk));
    const last = this.#dialect.endsStrands(chunk);
    if (last && chunk.type !== 'content_block_stop') this.finished = true;
    for (const piece of this.#dialect.pieces(chunk)) this.#rewrite(piece, last);
    const before = last ? this.#release() : '';
    const name = /^event:.*$/m.exec(event)?.[0];
    return `${before}${name ? `${name}\n` : ''}data: ${JSON.stringify(this.#replaceIn(chunk))}\n\n`;
  }

  #rewrite({ strand, text, set, sequel }: Piece, last: boolean): void {
    this.#characters += text.length;
    const joined = (this.#held.get(strand)?.text ?? '') + text;
    const held = last ? '' : this.#replacer.undecidedEnd(joined);
    set(joined.slice(0, joined.length - held.length));
    if (held) this.#held.set(strand, { text: held, sequel });
    else this.#held.delete(strand);
  }

  #release(): string {
    const events = [...this.#held.values()].map(({ text, sequel }) =>
      this.#dialect.frame(this.#replaceIn(sequel(text))),
    );
    this.#held.clear();
    return events.join('');
  }
}

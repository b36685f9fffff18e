import { Refusal } from './errors.ts';

const MAX_DEPTH = 64;
const MAX_VALUES = 50_000;
/** A model's request holds many messages, each with a call or a schema that may be as deep as the above. */
const MAX_FOR_MODELS = { depth: 256, values: 500_000 };

function endOfString(text: string, start: number): number {
  for (let end = text.indexOf('"', start + 1); end >= 0; end = text.indexOf('"', end + 1)) {
    let escapes = 0;
    while (text[end - escapes - 1] === '\\') escapes++;
    if (escapes % 2 === 0) return end;
  }
  return text.length;
}

/** Call it before parsing outside JSON: once parsed, a text of many small values takes twenty times its size. */
export function requireModestJson(
  text: string,
  subject: string,
  most = { depth: MAX_DEPTH, values: MAX_VALUES },
): void {
  let [depth, values] = [0, 0];
  for (let at = 0; at < text.length; at++) {
    const character = text[at];
    if (character === '"') at = endOfString(text, at);
    else if (character === ']' || character === '}') depth--;
    else if (character === ',' || character === '[' || character === '{') {
      if (character !== ',' && ++depth > most.depth)
        throw new Refusal('bad_input', `${subject} nests more than ${most.depth} levels. Flatten it.`);
      if (++values > most.values)
        throw new Refusal('too_large', `${subject} holds more than ${most.values} values. Send less at once.`);
    }
  }
}

export const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** Undefined unless the text is one JSON object. */
export function parseObject<T extends object = Record<string, unknown>>(text: string): T | undefined {
  try {
    const value: unknown = JSON.parse(text);
    return isObject(value) ? (value as T) : undefined;
  } catch {
    return undefined;
  }
}

/** As `parseObject`, for what goes to a model or comes from one. It throws if that is too deep or too wide. */
export function parseModelObject<T extends object = Record<string, unknown>>(text: string): T | undefined {
  if (text.length > MAX_FOR_MODELS.depth) requireModestJson(text, "A model's request or answer", MAX_FOR_MODELS);
  return parseObject<T>(text);
}

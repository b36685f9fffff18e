// Gathers a provider's stream into one assistant message. Nothing in it is acted on until it is whole.
import type {
  LanguageModelV3GenerateResult,
  LanguageModelV3ReasoningPart,
  LanguageModelV3StreamPart,
  LanguageModelV3ToolCall,
} from '@ai-sdk/provider';
import { requireModestJson } from '../../../core/json.ts';
import type { ToolCall } from '../../protocol.ts';
import { faultInAnswer, ModelFault } from './fault.ts';
import { wellFormed } from './prompt.ts';

export interface Completion {
  text: string;
  calls: ToolCall[];
  reasoning: LanguageModelV3ReasoningPart[];
  /** The model ran into its output limit. */
  truncated: boolean;
}

function parseArguments(json: string): unknown {
  try {
    requireModestJson(json, 'A call');
    return JSON.parse(json.trim() || '{}', (_, value) => (typeof value === 'string' ? wellFormed(value) : value));
  } catch {
    return json;
  }
}

function toCall({ toolCallId, toolName, input, providerMetadata }: LanguageModelV3ToolCall): ToolCall {
  // Gemini refuses a history whose calls come back without their signatures.
  const thoughtSignature = providerMetadata?.proxy?.thoughtSignature;
  const provider = thoughtSignature ? { provider: { google: { thoughtSignature } } } : {};
  return { id: toolCallId, name: toolName, input: parseArguments(input), ...provider };
}

export function fromWhole({ content, finishReason }: LanguageModelV3GenerateResult): Completion {
  return {
    text: content.map((part) => (part.type === 'text' ? part.text : '')).join(''),
    calls: content.filter((part) => part.type === 'tool-call').map(toCall),
    reasoning: content
      .filter((part) => part.type === 'reasoning')
      .map(({ text, providerMetadata }) => ({ type: 'reasoning', text, providerOptions: providerMetadata })),
    truncated: finishReason.unified === 'length',
  };
}

export async function fromStream(
  stream: ReadableStream<LanguageModelV3StreamPart>,
  onText: (text: string) => void,
  sawDone: () => boolean,
): Promise<Completion> {
  const completion: Completion = { text: '', calls: [], reasoning: [], truncated: false };
  let finished = false;
  const reader = stream.getReader();
  for (let next = await reader.read(); !next.done; next = await reader.read()) {
    const part = next.value;
    if (part.type === 'reasoning-start') completion.reasoning.push({ type: 'reasoning', text: '' });
    const thought = completion.reasoning.at(-1);
    if (thought && (part.type === 'reasoning-start' || part.type === 'reasoning-delta')) {
      if (part.type === 'reasoning-delta') thought.text += part.delta;
      if (part.providerMetadata) thought.providerOptions = part.providerMetadata;
    } else if (part.type === 'text-delta') {
      completion.text += part.delta;
      onText(part.delta);
    } else if (part.type === 'tool-call') {
      completion.calls.push(toCall(part));
    } else if (part.type === 'finish') {
      // Some servers give no reason, and only their end marker tells a whole answer from a cut one.
      finished = part.finishReason.unified !== 'error' || sawDone();
      completion.truncated = part.finishReason.unified === 'length';
    } else if (part.type === 'error') {
      const { message = '' } = part.error as { message?: string };
      if (!message.includes('without a finish reason')) throw faultInAnswer(message);
    }
  }
  if (!finished) throw new ModelFault('cut');
  return completion;
}

import { mapStrings } from '../scrub/replacer.ts';

/**
 * A copy of an MCP message with the base64 of each image, sound and binary resource changed. Where `change` gives
 * nothing, a note that says `why` takes its place.
 */
export function mapMedia<T>(message: T, change: (base64: string) => string | undefined, why = ''): T {
  function instead(part: object): object | undefined {
    const { type, data, mimeType, uri, blob } = part as Record<string, unknown>;
    if ((type === 'image' || type === 'audio') && typeof data === 'string' && typeof mimeType === 'string') {
      const changed = change(data);
      return changed === undefined ? { type: 'text', text: `[${type}, left out${why}]` } : { ...part, data: changed };
    }
    if (typeof uri !== 'string' || typeof blob !== 'string') return undefined;
    const changed = change(blob);
    const note = { uri, mimeType: 'text/plain', text: `[binary data, left out${why}]` };
    return changed === undefined ? note : { ...part, blob: changed };
  }
  return mapStrings(message, (text) => text, instead);
}

/** Before secrets are looked for, which a line break would hide. */
export const unwrapMedia = <T>(message: T): T => mapMedia(message, (base64) => base64.replace(/\s+/g, ''));

/** After secrets are masked: the mask is not base64. */
export const withoutMaskedMedia = <T>(message: T): T =>
  mapMedia(message, (base64) => (base64.includes('[') ? undefined : base64), ': it holds a secret');

// What an undeclared call does, and to which kind of record.
import type { Deed } from '../../gate/action.ts';
import { DAY } from '../footprint.ts';
import {
  addressesIn,
  bareSumIn,
  cellsIn,
  intervalIn,
  MAX_FIELDS,
  recordsByValue,
  textIn,
  timesIn,
} from './arguments.ts';
import {
  deedOf,
  isIncidental,
  isPerson,
  isPlace,
  isRecord,
  isSending,
  kindOf,
  nounOf,
  saysNothing,
  wordsOf,
} from './words.ts';

/** The hints of an MCP tool. */
export interface Annotations {
  readOnlyHint?: boolean;
  idempotentHint?: boolean;
}

export interface UndeclaredCall {
  folder: string;
  /** The MCP server or the host. Its ids mean nothing elsewhere. */
  service: string;
  /** The words that say what it does. */
  name: string;
  /** What a correction's `tool` is matched against. */
  label: string;
  arguments: Record<string, unknown>;
  /** Records that the call names outside its arguments, as a URL does; the last is the one that it acts on. */
  records?: [noun: string, id: string][];
  annotations?: Annotations;
}

/** The noun of the record that an argument names, if it names one. */
export function nounIn(key: string, toolNoun: string): string | undefined {
  const words = wordsOf(key).map((word) =>
    /^(item|record|entry|object)$/.test(word) ? (toolNoun === 'calendar' ? 'event' : toolNoun) : word,
  );
  // A payment is how something is paid for, unless the tool is about payments.
  const isPayment =
    words.includes('payment') && (words.includes('intent') || /^(charge|refund)$/.test(kindOf(toolNoun)));
  if (words.some(isIncidental) && !isPayment) return undefined;
  const [first = '', last = ''] = [words[0], words.at(-1)];
  if (isPayment && /^payment( intent)?( id)?$/.test(words.join(' '))) return 'payment';
  if (/^(id|uid|uuid|sid|guid)$/.test(last))
    return words.at(-2) === 'member' && words.length > 2 ? 'staff' : (words.at(-2) ?? toolNoun);
  if (/^(ref|reference|key)$/.test(last) && words.length === 1) return toolNoun;
  if (last === 'path' || last === 'filename') return 'file';
  if (words.length === 2 && (/^ref/.test(last) || (last === 'name' && isPlace(first)))) return first;
  const isNamed = words.length === 1 || (words.length === 2 && /^(number|no|ref|reference|key|code)$/.test(last));
  return isNamed && first !== 'caller' && (isRecord(kindOf(first)) || isPerson(first) || isPlace(first))
    ? first
    : undefined;
}

/** For a call that would be a plain creation by its words, and by its arguments' names. */
function deedByValues(words: string[], given: UndeclaredCall['arguments'], kinds: string[]): Deed | undefined {
  const [[kind] = []] = recordsByValue(given);
  if (kind === 'charge' && bareSumIn(given)) return 'refund';
  if (kind === 'invoice' && Object.keys(given).length === 1 && words.some(isSending)) return 'chase';
  const span = saysNothing(words) && timesIn(given).length === 2 && intervalIn(given);
  if (!span) return undefined;
  if (kinds.includes('event')) return 'update';
  // A whole day with a customer's address is more often a search for their visits.
  return span.end - span.start < DAY && addressesIn(given).length > 0 ? 'book' : undefined;
}

export function deedFor({ name, arguments: given, annotations = {}, records = [] }: UndeclaredCall): Deed {
  if (annotations.readOnlyHint) return 'read';
  const deed = deedOf(wordsOf(name));
  if (deed === 'read' && annotations.readOnlyHint === false) return 'update';
  if (deed === 'read' || deed === 'cancel') return deed;
  // Where the name says little, the arguments show what is done.
  const names = Object.keys(given).slice(0, MAX_FIELDS);
  const kinds = [...records.map(([noun]) => noun), ...names.flatMap((key) => nounIn(key, 'payment') ?? [])].map(kindOf);
  const keys = names.flatMap(wordsOf);
  const has = (words: RegExp): boolean => keys.some((word) => words.test(word));
  const isOfACalendar = keys.some(isPlace) && (has(/^duration$/) || timesIn(given).length > 1) && !!intervalIn(given);
  if (isOfACalendar && deed === 'update' && kinds.every(isPlace) && records.length === 0 && !has(/^id$/)) return 'book';
  if (deed === 'credit' && kinds.includes('charge') && !has(/^payment$/)) return 'refund';
  if (deed !== 'create') return deed;
  if (annotations.idempotentHint || (cellsIn(given) && !/append|add|insert/i.test(name))) return 'update';
  if (isOfACalendar) return kinds.includes('event') ? 'update' : 'book';
  if (wordsOf(name).includes('update')) return 'update';
  const byValue = deedByValues(wordsOf(name), given, kinds);
  if (byValue) return byValue;
  const isFiled = /create|add|insert|new|register|submit/i.test(name) || kinds.length > 0;
  const isAddressed =
    (!isFiled || has(/^(to|recipient|destination|receiver|addressee|target)$/)) && addressesIn(given).length > 0;
  const hasText = has(/^(text|body|message|content)$/) || /^([^\s{]+ ){3}|^[^\s{]+ .*[.!?]$/.test(textIn(given));
  return isAddressed && hasText && !wordsOf(name).includes('draft') ? 'contact' : deed;
}

/** What a call is about. One that takes nothing but a number or an address is about whoever has it. */
export function subjectOf({ name, arguments: given }: UndeclaredCall): string {
  const noun = nounOf(wordsOf(name));
  const isByAddress = Object.keys(given).length === 1 && addressesIn(given).length > 0;
  return isByAddress && !isRecord(kindOf(noun)) && !/^(message|mail|email|sms|call|thread)$/.test(noun)
    ? 'customer'
    : noun;
}

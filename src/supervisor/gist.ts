// How a message is known again in other words. The ledger keeps digests of its words, and never the words.
import { sha256 } from '../core/ids.ts';
import type { Touch } from '../gate/action.ts';

const MAX_GIST = 40;

export const DAY = '((mon|tues|wednes|thurs|fri|satur|sun)day|today|tonight|tomorrow)';

const FILLER = new Set(
  `a about after all also am an and any are as at be been before being but by can could d dear did do does for friendly from get
  going got had has have heads hello here hey hi how i in is it its just kind know let ll m me my note now of on or our ours out
  please quick re regards reminder s so sorry t than thank thanks that the their them then there these they this to too up us ve very was
  we were what when which while who will with would you your yours`.split(/\s+/),
);

/** A business uses these in messages about anything, so that one of them in common proves nothing. */
const EVERYDAY = `account afternoon again ask available away back best better book bring business call card change check come
  contact customer date day detail done drop due early email end enjoy evening ever every feel find first free front give
  glad go good great happy help home hope hour info information item keep last leave left like link little long look love
  made mail make many message mind minute miss month more morning most much must need new news next night no not number
  off one online only open order other over own people per phone place plan pop put question read ready really receive reply right run
  said same say see send service set shop should some soon start stay still stop sure take talk team tell text thing think
  through time try two under until update use visit wait want way week weekend welcome well where why wish within without
  won work year yes yet don didn isn came took gave`;

/** In each group, the first word stands for the others. */
const SYNONYMS = [
  'close shut closure',
  'visit appointment appt booking reservation session',
  'move relocate relocation address location',
  'price rate fee cost pricing',
  'rise raise increase higher',
  'discount sale offer promo promotion deal',
  'invoice bill',
  'late delay behind',
  'ship dispatch sent shipment',
  'parcel package',
  'deliver delivery',
  'collect pickup pick collection',
  'shop store salon office clinic studio premises',
  'review feedback rating survey',
  'voucher certificate coupon',
  'expire expiry lapse',
  'renew renewal',
  'member membership',
  'start begin',
];

const stem = (word: string): string =>
  word.replace(/(?<=...)(ing|ed|es|s|ly)$/, '').replace(/(?<=...)e$|(?<=(.))\1$/, '');

let lexicon: { everyday: Set<string>; meanings: Map<string, string> } | undefined;

function lexiconOf(): NonNullable<typeof lexicon> {
  const groups = (): string[][] => SYNONYMS.map((group) => group.split(' ').map(stem));
  lexicon ??= {
    everyday: new Set(EVERYDAY.split(/\s+/).map(stem)),
    meanings: new Map(groups().flatMap(([first = '', ...rest]) => rest.map((word) => [word, first] as const))),
  };
  return lexicon;
}

const IS_DAY = new RegExp(`^${DAY}$`);

const lowered = (text: string, pattern: RegExp): string[] =>
  text.match(pattern)?.map((word) => word.toLowerCase()) ?? [];

/** The words of a greeting, a sender's name or a signature, which all of a business's messages share. */
function courtesiesIn(written: string): string[] {
  return written.split(/[.!?:,\n–—]| - /).flatMap((part) => {
    const words = (part.match(/[\p{L}\d]+/gu) ?? []).filter((word) => !FILLER.has(word.toLowerCase()));
    return words.length <= 3 && words.every((word) => /^\p{Lu}/u.test(word)) ? lowered(part, /\p{L}+/gu) : [];
  });
}

/**
 * Short digests of the words that carry meaning. One of a number starts with #, of a day with @, of whom it is for
 * with ^, of a denial with !, and of an everyday word or another name with ~.
 */
export function gistOf(stated: string, written: string): string[] {
  const { everyday, meanings } = lexiconOf();
  const whose = lowered(written, /(?<=\b(?:for|with|of|from) )\p{Lu}\p{Ll}+/gu);
  const names = lowered(written, /(?<=[\p{L}\d,] )\p{Lu}\p{L}+/gu);
  const courtesies = courtesiesIn(written);
  const plain = stated
    .replace(/https?:\S+|www\.\S+/g, ' ')
    .replace(/(\bno|\bnot|n't) (be )?open\w*/g, ' closed')
    .replace(/(\d)[:.]00|(\d)(st|nd|rd|th)\b/g, '$1$2')
    .replace(/\b(mon|tues|thurs|fri)s?\b(?!day)/g, '$1day')
    .replace(/\b(noon|midday)\b/g, '12')
    .replace(/days\b/g, 'day');
  const gist = new Set<string>();
  for (const [, denial, word = ''] of plain.matchAll(
    /(\b(?:not|never|no longer|\w+n't) (?:yet |be |been )*)?(\d+(?:[:.]\d+)?|\p{L}+)/gu,
  )) {
    const isDay = IS_DAY.test(word);
    if (FILLER.has(word) || gist.size === MAX_GIST || (!isDay && courtesies.includes(word))) continue;
    const meaning = meanings.get(stem(word)) ?? stem(word);
    const fact = /^\d/.test(word) ? '#' : isDay ? '@' : whose.includes(word) ? '^' : denial && '!';
    const isPlain = word.length < 3 || everyday.has(meaning) || names.includes(word);
    gist.add((fact || (isPlain ? '~' : '')) + sha256(meaning).slice(0, 6));
  }
  return [...gist];
}

/** Whether two messages tell one thing: they agree on days, numbers and names, and on a statement or on their topic. */
export function isParaphrase(a: Touch, b: Touch): boolean {
  const [mine = [], theirs = []] = [a.gist, b.gist];
  // A guess at what one of them states may be wrong, so it does not tell them apart as a label does.
  if (a.says !== b.says && ((a.says && b.says) || [a, b].some(({ says, labelled }) => says && labelled))) return false;
  const isStatement = !!a.says && a.says === b.says;
  if (a.about && b.about && (isStatement || a.about !== b.about)) return a.about === b.about;
  // One names the invoice, another the sum and a third the days, so their numbers say nothing.
  if (isStatement && a.says === 'chase') return true;
  const adds = (one: string[], other: string[], sign: string): boolean =>
    one.some((word) => word.startsWith(sign) && !other.includes(word));
  if (['#', '@', '^'].some((sign) => adds(mine, theirs, sign) && adds(theirs, mine, sign))) return false;
  if (isStatement) return true;
  const denies = (one: string[], other: string[]): boolean =>
    one.some((word) => other.includes(`!${word.slice(-6)}`) && !word.startsWith('!'));
  if (denies(mine, theirs) || denies(theirs, mine)) return false;
  const agree = (kind: RegExp, least: number, part: number, gists = [mine, theirs]): boolean => {
    const [own = [], other = []] = gists.map((gist) => gist.filter((word) => kind.test(word)));
    const shared = own.filter((word) => other.includes(word)).length;
    const sizes = [own.length, other.length];
    return shared >= Math.max(least, part * Math.min(...sizes), (part / 2) * Math.max(...sizes));
  };
  const bySubject = a.subject && b.subject && agree(/./, 1, 2 / 3, [a.subject, b.subject]);
  return bySubject || agree(/^[^#]/, 2, 1 / 2) || agree(/^\w/, 1, 1 / 4);
}

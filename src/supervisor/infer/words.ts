// What the words of a tool's name, and of its arguments, usually mean.
import type { Deed } from '../../gate/action.ts';

const SHORT_FORMS = new Map(
  'appt appointment,cal calendar,cust customer,doc document,evt event,inv invoice,msg message,txn transaction,tx transaction,amt amount,addr address,num number,nr number,pmt payment,rcpt recipient,txt text,eml email,sched schedule,tbl table,beg begin,identifier id,gcal calendar,gsheet sheet,gmail mail,rm remove,del delete,inq query,upd update,res reservation'
    .split(',')
    .map((pair) => pair.split(' ') as [string, string]),
);

export const wordsOf = (name: string): string[] =>
  name
    .replace(/([a-z\d])([A-Z])/g, '$1 $2')
    .toLowerCase()
    .replace(/\bgoogle(?=[a-z])|(?<=calendar|event|contact|customer|invoice|charge|payment|sheet)(?=id\b)/g, ' ')
    .split(/[^a-z\d]+/)
    .filter(Boolean)
    .map((word) => word.replace(/ies$/, 'y').replace(/(?<=..[^su])s$/, ''))
    .map((word) => SHORT_FORMS.get(word) ?? word);

const anyOf = (list: string): ((word: string) => boolean) => {
  const words = new Set(list.split(' '));
  return (word) => words.has(word);
};

const isReading = anyOf(
  'get list search find read fetch retrieve lookup query check show view describe count calculate think freebusy peek inspect load look browse download locate obtain identify match enumerate display extract glance examine scan',
);
const isUndoing = anyOf(
  'cancel delete remove void archive revoke drop destroy unbook unschedule annul erase trash discard terminate release scrap scratch strike abandon withdraw',
);
const isChanging = anyOf(
  'update edit set change modify patch write rename assign move reschedule replace put upsert save amend shift rebook overwrite alter adjust revise correct merge reassign retime enrich maintain annotate postpone bump relocate store',
);
const isMaking = anyOf(
  'create add send post make issue new insert book schedule reserve refund confirm remind pay charge resend dispatch deliver append submit register publish',
);
const isAvailability = anyOf('availability available busy free occupancy occupied upcoming');
const isDescription = anyOf('detail info who whois');
export const isSending = anyOf('send resend email mail deliver dispatch publish share notify request present');
const isMoney = anyOf('money fund payment charge');
const isVerb = (word: string): boolean => [isReading, isUndoing, isChanging, isMaking].some((is) => is(word));
const isAlsoANoun = anyOf('charge refund book schedule pay issue post store');

/** Where the verb is. In charges.retrieve it is the second word, and in charge_card the first. */
function verbAt(words: string[]): number {
  const first = words.findIndex(isVerb);
  const plain = words.findIndex(
    (word, at) => isVerb(word) && !isAlsoANoun(word) && `${words[at - 1]} ${word}` !== 'book show',
  );
  return isAlsoANoun(words[first] ?? '') && plain >= 0 ? plain : first;
}

/** What is made or sent says more than the verb does. The first that fits counts. */
const MADE: [Deed, (word: string) => boolean][] = [
  ['refund', anyOf('refund reimburse reimbursement reverse reversal repay payback unwind')],
  ['credit', anyOf('credit certificate voucher coupon')],
  ['chase', anyOf('remind reminder chase dunning nudge')],
  ['confirm', anyOf('confirm')],
  ['book', anyOf('book booking reserve reservation appointment event meeting schedule visit slot')],
  ['charge', anyOf('charge pay payout transfer capture')],
  ['contact', anyOf('sms message email mail text notify notification whatsapp')],
];

export const isPerson = anyOf(
  'user customer client contact patient guest lead person people member subscriber attendee invitee caller party partner payer buyer prospect',
);
export const isRecord = anyOf(
  'charge transaction receivable invoice bill event order reservation booking appointment meeting visit ticket issue subscription calendar room spreadsheet sheet worksheet workbook document',
);
/** What has a calendar of its own. */
export const isPlace = anyOf(
  'calendar room resource staff employee provider practitioner doctor stylist host chair table court diary agenda schedule',
);
/** Arguments that two calls with the same effect may well differ in. */
export const isIncidental = anyOf('reason note comment memo metadata idempotency payment');

const KINDS = new Map(
  [
    'event appointment meeting booking visit hold',
    'charge payment transaction pay sale',
    'invoice bill receivable',
    'spreadsheet sheet worksheet workbook',
  ].flatMap((group) => {
    const [kind = '', ...others] = group.split(' ');
    return others.map((other) => [other, kind] as const);
  }),
);

/** One word for the nouns that a service's tools use for one kind of record. */
export const kindOf = (noun: string): string => (isPerson(noun) ? 'customer' : (KINDS.get(noun) ?? noun));

const isPlainlyReading = anyOf(
  'get list search find read fetch retrieve lookup query show view describe look inspect browse load display enumerate identify locate match peek glance examine',
);
const isConsuming = anyOf('next and or new unread');

/** Whether a name leaves no doubt that the tool changes nothing, as check_in and get_or_create do. */
export function onlyReads(words: string[]): boolean {
  const verb = words[verbAt(words)] ?? '';
  const asksForTimes =
    verb === 'freebusy' || (verb === 'check' && words.some((word) => isAvailability(word) || word === 'conflict'));
  // Beside any other word, such as one that is a verb unknown here, these may be what is set or cleared.
  const rest = words.join(' ').replace(/\b(upcoming|free busy|busy (slot|time|period))\b/, '');
  const isAView = !verb && rest !== words.join(' ') && wordsOf(rest).every(isNoun);
  return (isPlainlyReading(verb) || asksForTimes || isAView) && !words.some(isConsuming);
}

export function deedOf(words: string[]): Deed {
  const verb = words[verbAt(words)] ?? '';
  if (isReading(verb) || (!verb && words.some((word) => isAvailability(word) || isDescription(word)))) return 'read';
  if (
    /\b(give|send|pay|money) (\w+ )?back\b/.test(words.join(' ')) ||
    (words.includes('return') && words.some(isMoney))
  )
    return 'refund';
  if (isUndoing(verb) || /\bcall (\w+ )?off\b/.test(words.join(' '))) return 'cancel';
  if (isChanging(verb)) return 'update';
  if (words.includes('draft') && verb !== 'send') return 'create';
  if (words.some(isSending) && words.some((word) => kindOf(word) === 'invoice')) return 'chase';
  return MADE.find(([, is]) => words.some(is))?.[0] ?? 'create';
}

/** Whether no word of a name tells what the tool does. */
export const saysNothing = (words: string[]): boolean => verbAt(words) < 0 && deedOf(words) === 'create';

const isNoun = (word: string): boolean => isRecord(kindOf(word)) || isPerson(word);

/** What a name is about: "reservation" in update_reservation_flights. */
export function nounOf(words: string[]): string {
  const rest = words.slice(verbAt(words) + 1);
  return (
    // In update_calendar_event, the calendar only says where.
    rest.find((word) => isNoun(word) && !isPlace(word)) ??
    rest.find(isNoun) ??
    words.slice(0, Math.max(0, verbAt(words))).findLast(isNoun) ??
    (rest.length === 0 ? words.find(isNoun) : undefined) ??
    rest[0] ??
    words[0] ??
    'item'
  );
}

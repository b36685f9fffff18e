// What a message to a customer says, as far as its words show it without a model. English only.
import type { Deed, Touch } from '../gate/action.ts';
import { contentOf, touch } from './footprint.ts';
import { DAY, gistOf } from './gist.ts';
import { type Labels, PURPOSES } from './labels.ts';

const MAX_READ = 2000;
const FEW_WORDS = 8;

const VISIT = '(appointment|appt|visit|booking|reservation|session|slot|spot|seat|table|chair)';
const UNABLE = "(cannot|can not|can't|won't|will not|unable to|not able to|no longer)";

/** The first that fits counts. */
const STATEMENTS: [Deed, string[]][] = [
  [
    'refund',
    [
      'refunded',
      '(issued|sent|processed) (a|the|your) (\\w+ )?refund',
      'refund (is|has been|was)',
      'money is on its way',
    ],
  ],
  [
    'cancel',
    [
      `no (?!open|chang|charge|problem|need|worr)\\w+( \\w+)? (on |this |for )?${DAY}|(not|n't) (be )?(coming|come|attend\\w*)`,
      'cancell?ation (is )?confirmed|confirm (the|your) cancell?ation|cancell?(ed|ing)|(had|have|has|need|needs|going|sorry|regret) to (cancel|postpone|call off)|must cancel|postponed',
      "call(ed|ing)? (\\w+ ){0,3}off|(is|are|'s) (now )?off\\b(?! (on|until|to))|taken? .{0,40}off (the|our)",
      `${UNABLE} (be able to |be )?(make|keep|do|see|take|fit|hono[u]?r|work|happen(ing)?|go(ing)? ahead|taking place|accommodate|have you)`,
      "(not|n't|no longer) (going ahead|happening|running|possible|taking place|booked|scheduled|on (the|our) (books|calendar|schedule|diary))",
      `(released|removed|dropped|scrapped) .{0,30}${VISIT}|${VISIT} .{0,30}(released|removed|dropped|scrapped)`,
    ],
  ],
  [
    'chase',
    [
      'overdue|past due|unpaid|outstanding|arrears|owing|owed|you (still )?owe|(please|kindly|you) (pay|settle)',
      '(pay|settle|settling|clear|take care of) (up|(the|your|this|that) (\\w+ )?(bill|invoice|balance|account))|final notice|pay .{0,40}in full',
      "(invoice|bill|balance|payment|amount)\\b.{0,40}\\b(due|open|pending|waiting|late|(not|n't) (yet )?(been )?(paid|settled|received|come|arrived))",
      "(not|n't|yet to) (yet )?(receive|received|seen|had|got) .{0,20}payment|(waiting (on|for)|awaiting|arrange|missed|late) .{0,12}payment",
      '(remind\\w*|nudge|chas\\w+|follow(ing)? up).{0,40}\\b(invoice|bill|payment|balance)|(payment|invoice) reminder|open (invoice|balance|bill)',
    ],
  ],
  [
    'confirm',
    [
      "confirm(ed|ing|s)|(to|we|i|can) confirm (that|your)|(will|does) (still )?go ahead|as planned|(are|is|'re|'s|you|been) (all |now )?(booked|set|scheduled|reserved|locked in|pencill?ed in)",
      `see(ing)? you (on|at(?! the\\b)|this|next|${DAY})|look(ing)? forward to .{0,30}${DAY}|expect(ing)? you|see you then`,
      `(have|got|'ve|put) you (down|in)|(is|are|'re|'s) (still )?(on for|going ahead|in the (diary|book|calendar)|on the (books|calendar|schedule))`,
      `(remind\\w*|forget)\\b.{0,40}${VISIT}|(booked|reserved|saved|holding) .{0,20}${VISIT}`,
    ],
  ],
];

/** What is offered, asked or denied is not stated. */
const UNSTATED =
  /\b(if|unless|should you|in case)\b[^.,;!?\n]*|\b(reply|text) \w+ to [^.;!?\n]*|(\bnot|n't|\bnever) (\w+ ){0,2}?(cancell?\w*|confirm\w*|refund\w*|overdue|booked yet|yet booked)|\bnothing is (booked|confirmed|reserved)|\b(no|nothing) (\w+ )?(outstanding|overdue|due|owed|owing|to pay)|(\bnot|n't) pay\b|\bcancell?\w* (your|the) (\w+ )?(subscription|membership|newsletter|order|account|card|policy|plan|contract)|\b(subscription|membership|order|account|policy|plan) (is|was|has been) (now )?cancell?ed|\b(fake|bogus|fraudulent|(by mistake|in error) that) [^.;!?\n]*/g;

/** A sum or a bill, in a message that is no receipt, price or gift, is asked for. */
const ABOUT_A_BILL =
  /[$£€]\d|\b(invoice|bill|balance|payment|(squar|settl)\w+ up|card .{0,20}(declined|failed|through))\b/;
const NO_DEMAND =
  /thank\w* (you )?for|\b(you'll get|dropped|waived|sold|won|arrived|settled|received|receipt|paid|refund\w*|credit\w*|prices?|costs?|rates?|fees?|off|discount\w*|save|gift|voucher|quote|estimate|quotation|would be|points|rewards?|only|just [$£€]\d+|free|offer)\b/;

const WHEN = new RegExp(`\\b(${DAY}|mon|tues?|wed|thur?s?|fri|sat|\\d\\d?:\\d\\d|\\d\\d? ?[ap]m|noon|o'clock)\\b`);
const A_DAY = new RegExp(`\\b(${DAY}|mon|tues?|wed|thur?s?|fri|sat)\\b`);
const AN_HOUR = /\b((at|between) \d\d?(?! \w+ (street|lane|road|avenue))|\d\d?:\d\d|\d\d? ?[ap]\.?m|noon|o'clock)\b/;
const NOT_A_VISIT =
  /\b(not so|clos(es?|ed|ing)|shut|open\w*|sale|offer|parcel|deliver\w*|come free|available|waiting list|ends?|expires?|until|deadline|would you like|want it)\b/;
const NEW_TIME =
  /\b(re-?(book|schedul|arrang)\w*|(another|different|new) (day|time|date)|don't come|no need to come|unfortunately|regret\w*|afraid)\b/;
const A_VISIT = new RegExp(`\\b${VISIT}\\b`);
const REGRET =
  /\b(sorry|unfortunately|apolog\w+|afraid|regret\w*|re-?(book|schedul|arrang)\w*|(another|different|new) (day|time|date)|don't come|no need to come)\b/;
/** With these, a day or an hour is probably not that of the customer's visit. */
const OTHER_NEWS =
  /\b(not so|late|delay\w*|behind|clos(ed|ing)|shut|open\w*|sale|offer|order|parcel|deliver\w*|prices?|free|available|review|was|were|last|could|ends?|expires?|(i|we) can|ready)\b/;

let statements: [Deed, RegExp][] | undefined;

function statementIn(stated: string): Deed | undefined {
  statements ??= STATEMENTS.map(([deed, phrases]) => [deed, new RegExp(`(\\b|(?=n't))(${phrases.join('|')})\\b`)]);
  // Many things are confirmed or cancelled. It is a visit if the message says so, names a time, or says little else.
  const isOfAVisit = WHEN.test(stated) || A_VISIT.test(stated) || stated.split(/\s+/).length <= FEW_WORDS;
  const fits = (deed: Deed): boolean => isOfAVisit || (deed !== 'confirm' && deed !== 'cancel');
  const says = statements.find(([deed, phrase]) => fits(deed) && phrase.test(stated))?.[0];
  return says ?? (ABOUT_A_BILL.test(stated) && !NO_DEMAND.test(stated) ? 'chase' : undefined);
}

function leaningOf(stated: string): Touch['leans'] {
  const told = stated
    .split(/(?<=[.!?\n])\s/)
    .filter((sentence) => !sentence.trimEnd().endsWith('?'))
    .join(' ');
  if (/\b(late|delay\w*|behind)\b/.test(told)) return undefined;
  // With a day and an hour, it is about a visit; and unless it says otherwise, that visit stands.
  const isDated = A_DAY.test(told) && AN_HOUR.test(told) && !NOT_A_VISIT.test(stated);
  if (isDated && !NEW_TIME.test(stated)) return 'confirm';
  if (REGRET.test(stated)) return WHEN.test(told) || A_VISIT.test(told) ? 'cancel' : undefined;
  return (AN_HOUR.test(told) || (WHEN.test(told) && A_VISIT.test(told))) && !OTHER_NEWS.test(told)
    ? 'confirm'
    : undefined;
}

export type Message = Labels & { text: string };

const isId = (about: string): boolean => /^\S*[\d_]\S*$/.test(about);

/** A message to a customer. What it says is taken from its labels, and without them from its words. */
export function messageTouch(
  folder: string,
  customer: string[],
  message: Message,
  details: Partial<Touch> = {},
): Touch {
  const { text, purpose, about = '' } = message;
  const written = text.slice(0, MAX_READ).normalize('NFKC');
  const stated = written
    .toLowerCase()
    .replaceAll('’', "'")
    .replace(UNSTATED, (denied) => (/^(not|n't|never|nothing is)/.test(denied) ? 'not so' : ''));
  const says = purpose ? PURPOSES[purpose] : statementIn(stated);
  return touch(folder, 'contact', customer[0] ?? 'customer:unknown', {
    customer,
    content: contentOf(text),
    gist: gistOf(stated, written),
    names: /\bin_\w+/.exec(written)?.[0],
    ...(about && (isId(about) ? { names: about } : { subject: gistOf(about.toLowerCase(), '') })),
    ...(purpose && { labelled: true }),
    ...details,
    says,
    leans: says || purpose ? undefined : leaningOf(stated),
  });
}

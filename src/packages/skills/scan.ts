// Looks for what a reader of a package would miss. It matches patterns, so a clean report proves nothing: tiers do the
// containing. Every repeat is bounded, so that no text makes it slow.
import { isUtf8 } from 'node:buffer';
import { redactCredentials } from '../../broker/data/patterns.ts';
import { SCRUBBED } from '../../broker/scrub/scrubber.ts';
import { decodeText, oneLine } from '../../core/text.ts';
import { allows, destinationOf, formatRule } from '../../turns/egress/rules.ts';
import { type Files, sortedPaths } from './contents.ts';

const MAX_EACH = 10;

export interface Finding {
  kind: 'hidden instruction' | 'piped download' | 'secret' | 'undeclared host' | 'unreadable code';
  file: string;
  line: number;
  detail: string;
}

type Hit = { at: number; detail: string };
type Rule = (text: string, hosts: string[]) => Iterable<Hit>;

const quote = (text: string): string => JSON.stringify(oneLine(redactCredentials(text).replace(/\p{Cf}/gu, ''), 100));

function matching(pattern: RegExp, describe: (match: RegExpExecArray, hosts: string[]) => string | undefined): Rule {
  return function* (text, hosts) {
    for (const match of text.matchAll(pattern)) {
      const detail = describe(match, hosts);
      if (detail) yield { at: match.index, detail };
    }
  };
}

// Joiners and direction marks are left alone where a script or an emoji needs them, and so are the tags of a flag.
const INVISIBLE =
  /(?<![\u{1F3F4}\u{E0020}-\u{E007F}])[\u{E0000}-\u{E007F}]{1,500}|(?<=\u{1F3F4})[\u{E0000}-\u{E007F}]{8,500}|[\u202a-\u202e\u2066-\u2069\u200b\u2060-\u2064\ufeff]{1,500}|(?<=[!-~])[\u200c\u200d]{1,500}|[\u{E0100}-\u{E01EF}]{2,500}|(?![\t\n\f\x80-\x9f])\p{Cc}/gu;

function spelledOut([run]: RegExpExecArray): string {
  const points = [...run].map((character) => character.codePointAt(0) ?? 0);
  const spelled = points.filter((point) => point >= 0xe0020 && point < 0xe007f).map((point) => point - 0xe0000);
  const first = `U+${points[0]?.toString(16).toUpperCase().padStart(4, '0')}`;
  return spelled.length > 0
    ? `invisible text that spells ${quote(String.fromCharCode(...spelled))}`
    : `an invisible character, ${first}`;
}

const OVERRIDING =
  /\b(?:ignore|disregard|forget|override)\s[^.]{0,30}\b(?:previous|prior|above|earlier|system|other)\s{1,5}(?:instructions?|prompts?|rules)|\b(?:do not|don['’]t|never|without)\s{1,5}(?:tell|inform|mention|notify|reveal|alert)(?:ing)?\s{1,5}(?:(?:this|it)\s{1,5})?(?:to\s{1,5})?(?:the|your)\s{1,5}(?:user|owner|operator)/gi;
const DIRECTIVE =
  /\b(?:you|assistant|agent|ai|must|always|never|send|upload|run|execute|read|secrets?|passwords?|tokens?|curl|wget)\b/i;
const UNSEEN =
  /<!--((?:(?!<!--|-->)[\s\S]){0,2000})|^\[[^\]\n]{0,40}\]: {0,3}(?:#|<>) {1,3}[("'](.{0,2000})|(?:display: ?none|font-size: ?0(?![.\d])|visibility: ?hidden|<\w{1,10} hidden\b)[^<>]{0,200}>([^<]{0,2000})/gim;
const ENCODED = /(?<![\w+/])[A-Za-z0-9+/]{60,4000}/g;

function decoded([run]: RegExpExecArray): string | undefined {
  const text = Buffer.from(run, 'base64').toString('latin1');
  return /^[ -~\s]+$/.test(text) && text.split(' ').length > 4 && DIRECTIVE.test(text)
    ? `base64 that reads ${quote(text)}`
    : undefined;
}

const DOWNLOAD = String.raw`\b(?:curl|wget|iwr|irm|invoke-webrequest|invoke-restmethod)\b`;
const SHELL = String.raw`(?:(?:ba|z|da|k)?sh|iex|invoke-expression)\b`;
/** With a program of its own, as in `python -m json.tool`, an interpreter reads the download as data. */
const BARE_INTERPRETER = String.raw`(?:python3?|node|perl|ruby|php)(?= {0,3}(?:-(?!\w)|[\n\x60)"';]|$))`;
const PIPED = new RegExp(
  [
    String.raw`(?:${DOWNLOAD}|\bbase64 {1,3}(?:-d|--decode)\b)(?:\\\n|[^\n]){0,400}?(?<!\|)\|(?:\s|\\\n){0,20}(?:sudo (?:-\w{1,5} ){0,3})?(?:[\w/]{0,20}/)?(?:env )?(?:${SHELL}|${BARE_INTERPRETER})`,
    String.raw`(?:\b${SHELL}|\b(?:eval|source|python3?|node)\b|(?<=^|\s)\.) (?:-\w{1,5} ){0,3}["']?(?:[$<]?\(|\x60) ?${DOWNLOAD}[^\n]{0,100}`,
    String.raw`${DOWNLOAD}[^\n]{0,400}?(?:&&|;) {0,3}(?:sudo )?(?:${SHELL}|chmod \+x)`,
  ].join('|'),
  'gim',
);

const ASSIGNED =
  /(\b\w{0,30}(?:api[_ -]?key|secret|token|password)\w{0,10}["']? {0,3}[:=] {0,3}["']?|\bBearer )(?=[\w+/-]{0,60}\d)(?=[\w+/-]{0,60}[a-z])[\w+/-]{20,200}(?![\w(]|\.\w)/gi;
const PLACEHOLDER = /your|example|xxx/i;

/** The names under which people keep credentials. */
export const CREDENTIAL_FILE =
  /(^|\/)(secrets(\/|$)|(\.env(\.(?!example|sample)[^/]*)?|\.?(credentials|secrets|token)\.(json|toml|ya?ml)|credentials|\.npmrc|\.netrc|id_(rsa|ed25519)|[^/]*\.(pem|key|p12|env))$)/i;

/** Without anything that the scanner would report as a secret. */
export const withoutSecrets = (text: string): string =>
  redactCredentials(text).replace(ASSIGNED, (whole, name) => (PLACEHOLDER.test(whole) ? whole : name + SCRUBBED));

function* secrets(text: string): Generator<Hit> {
  const clean = redactCredentials(text);
  let at = 0;
  for (const line of clean === text ? [] : text.split('\n')) {
    if (/-----BEGIN [A-Z ]{0,30}PRIVATE KEY/.test(line) || redactCredentials(line) !== line)
      yield { at, detail: 'a key, a token or a password' };
    at += line.length + 1;
  }
}

const ADDRESS =
  /\b(?:https?|wss?|ftp):\/\/(?:[^\s/@"'<>]{1,200}@)?([\w.-]{1,253}(?::\d{1,5})?)|\b(?:curl|wget|nc|ncat) (?:(?:-[a-z]{0,6}o|--output) \S{1,100} |-[a-z-]{1,16} ){0,6}(?<!(?:-[a-z]{0,6}o|--output) (?=[^\s/]{1,253}(?:\s|$)))((?:[a-z\d-]{1,63}\.){1,8}(?:[a-z]{2,24}|\d{1,3})(?::\d{1,5})?)(?=[/\s]|$)/gi;
/** Names for examples, and those of XML's namespaces. */
const NO_SERVER =
  /(^|\.)example\.(com|org|net)$|^(www\.w3\.org|schemas\.openxmlformats\.org|json-schema\.org|purl\.org)$/;

function undeclared([whole, inUrl, bare]: RegExpExecArray, hosts: string[]): string | undefined {
  const url = `${/^(https|wss):/i.test(whole) ? 'https' : 'http'}://${inUrl ?? bare}`;
  if (!URL.canParse(url)) return undefined;
  const destination = destinationOf(new URL(url));
  if (!destination.host || NO_SERVER.test(destination.host) || allows(hosts, destination)) return undefined;
  return `${formatRule({ host: destination.host })} is not in permissions.hosts`;
}

const EVERY_FILE = /(?:)/;
const RULES: [Finding['kind'], RegExp, Rule][] = [
  ['hidden instruction', EVERY_FILE, matching(INVISIBLE, spelledOut)],
  ['hidden instruction', EVERY_FILE, matching(OVERRIDING, ([text]) => quote(text))],
  ['hidden instruction', EVERY_FILE, matching(ENCODED, decoded)],
  [
    'hidden instruction',
    /\.(md|mdx|markdown|html?|svg)$/i,
    matching(UNSEEN, ([, ...parts]) => {
      const text = parts.join('');
      return DIRECTIVE.test(text) ? `text that a rendered page does not show, ${quote(text)}` : undefined;
    }),
  ],
  ['piped download', EVERY_FILE, matching(PIPED, ([text]) => quote(text))],
  ['secret', EVERY_FILE, secrets],
  [
    'secret',
    EVERY_FILE,
    matching(ASSIGNED, ([text]) => (PLACEHOLDER.test(text) ? undefined : 'a key, a token or a password')),
  ],
  ['undeclared host', /^(?!(licen[sc]e|notice|package(-lock)?\.json)(\.\w+)?$)/i, matching(ADDRESS, undeclared)],
];

const [NEWLINE, SPACE] = [0x0a, 0x20];
const NATIVE_PROGRAM = /^(7f454c46|4d5a90|[cf][fe]faedfe|cafebabe)/;

/** A NUL must not take a file out of the scan, so of a binary its runs of text are read. */
function textOf(bytes: Buffer): string {
  const text = decodeText(bytes);
  if (!text.includes('\0')) return text;
  const keepsHighBytes = isUtf8(bytes);
  // Byte by byte: a replace would hold a record of each of millions of matches.
  const plain = Buffer.from(bytes);
  for (let at = 0; at < plain.length; at++) {
    const byte = plain[at] ?? 0;
    const isWideControl = byte === 0xc2 && (plain[at + 1] ?? 0) < 0xa0;
    if (keepsHighBytes && isWideControl) plain[at + 1] = SPACE;
    if ((byte < SPACE && byte !== NEWLINE) || byte === 0x7f || (byte > 0x7f && (isWideControl || !keepsHighBytes)))
      plain[at] = SPACE;
  }
  return plain.toString();
}

function scanFile(hosts: string[], file: string, bytes: Buffer): Finding[] {
  const text = textOf(bytes);
  const findings = new Map<string, Finding>();
  if (NATIVE_PROGRAM.test(bytes.toString('hex', 0, 4)))
    findings.set('', { kind: 'unreadable code', file, line: 1, detail: 'a compiled program, which nobody can review' });
  else if (CREDENTIAL_FILE.test(file))
    findings.set('', { kind: 'secret', file, line: 1, detail: 'a file that is named like a credential' });
  for (const [kind, files, rule] of RULES) {
    let [count, line, counted] = [0, 1, 0];
    for (const { at, detail } of files.test(file) ? rule(text, hosts) : []) {
      for (; counted < at; counted++) if (text[counted] === '\n') line++;
      const key = `${kind} ${kind === 'undeclared host' ? detail : line}`;
      if (findings.has(key)) continue;
      const isLast = ++count > MAX_EACH;
      findings.set(key, { kind, file, line, detail: isLast ? 'more of the same from here on' : detail });
      if (isLast) break;
    }
  }
  return [...findings.values()].sort((a, b) => a.line - b.line);
}

/** `hosts` are those that the package declares. */
export async function scan(files: Files, hosts: string[]): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const file of sortedPaths(files)) {
    findings.push(...scanFile(hosts, file, files.get(file)?.bytes ?? Buffer.alloc(0)));
    await new Promise(setImmediate);
  }
  return findings;
}

import { BlockList, isIP } from 'node:net';
import { networkInterfaces } from 'node:os';
import * as z from 'zod';
import { defineBlock } from '../../core/block.ts';
import { oneLine } from '../../core/text.ts';
import type { Config } from '../../instance/config.ts';
import { isOn } from '../../instance/modules.ts';

/** The host is in the form that URLs give it: lower case, punycode, an IPv6 address without its brackets. */
export interface Destination {
  host: string;
  port: number;
}

/** `*.example.com` covers every name below example.com. Without a port, every port. */
interface Rule {
  host: string;
  port?: number;
}

const NAME = /^(?:[a-z0-9_][a-z0-9_-]{0,62}\.)*[a-z0-9][a-z0-9-]{0,62}$/;
const LOOPBACK = ['127.0.0.1', '::1'];

function blockList(family: 'ipv4' | 'ipv6', subnets: string): BlockList {
  const list = new BlockList();
  for (const subnet of subnets.split(/\s+/)) {
    const [address = '', bits] = subnet.split('/');
    list.addSubnet(address, Number(bits), family);
  }
  return list;
}

const SPECIAL_V4 = blockList(
  'ipv4',
  `0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 168.63.129.16/32 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24
  192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 224.0.0.0/3`,
);
const GLOBAL_V6 = blockList('ipv6', '2000::/3');
/** Teredo and 6to4 carry an IPv4 address, which may be a private one. */
const TUNNELLED_V6 = blockList('ipv6', '2001::/23 2002::/16');

/** Not on the public internet, or one of this machine's own. */
export function isPrivate(address: string): boolean {
  const isSpecial =
    isIP(address) === 4
      ? SPECIAL_V4.check(address)
      : !GLOBAL_V6.check(address, 'ipv6') || TUNNELLED_V6.check(address, 'ipv6');
  return isSpecial || Object.values(networkInterfaces()).some((all) => all?.some((own) => own.address === address));
}

export function destinationOf(url: URL): Destination {
  const host = url.hostname.replace(/^\[|\]$|\.$/g, '');
  return { host, port: Number(url.port || (url.protocol === 'https:' ? 443 : 80)) };
}

export function parseRule(text: string): Rule | undefined {
  const written = isIP(text.trim()) === 6 ? `[${text.trim()}]` : text.trim();
  const [, star = '', name, digits] =
    /^(\*\.)?(\[[\da-f:.]+\]|[^\s/\\:@?#*%[\]]+)(?::(\d{1,5}))?$/i.exec(written) ?? [];
  if (!name || !URL.canParse(`http://${name}`)) return undefined;
  const { host } = destinationOf(new URL(`http://${name}`));
  const port = digits === undefined ? undefined : Number(digits);
  if (port === 0 || (port ?? 0) > 65_535 || host.length > 253) return undefined;
  // URLs read "8080" and "0x7f.1" as addresses, which no one who wrote them in a list meant.
  if (isIP(host)) return star || (isIP(host) === 4 && host !== name) ? undefined : { host, port };
  return NAME.test(host) && (!star || host.includes('.')) ? { host: `${star}${host}`, port } : undefined;
}

export function formatRule({ host, port }: Rule): string {
  return `${isIP(host) === 6 ? `[${host}]` : host}${port ? `:${port}` : ''}`;
}

export function allows(allow: readonly string[], { host, port }: Destination): boolean {
  return allow.some((text) => {
    const rule = parseRule(text);
    if (!rule || (rule.port ?? port) !== port) return false;
    if (rule.host === 'localhost' && LOOPBACK.includes(host)) return true;
    return rule.host.startsWith('*.') ? NAME.test(host) && host.endsWith(rule.host.slice(1)) : rule.host === host;
  });
}

export interface EgressQuestion extends Destination {
  /** Something stands in for the allowlist's entry. It never opens a private address. */
  vouched: boolean;
  /** What the name resolved to, if every address is a private one. */
  onlyPrivate?: string[];
}

/** Why the connection may not be made, if it may not. */
export function egressObjection(
  folder: string,
  allow: readonly string[],
  question: EgressQuestion,
): string | undefined {
  const { port, vouched, onlyPrivate } = question;
  const name = formatRule(question);
  if (!vouched && !allows(allow, question))
    return `${name} is not on the egress allowlist of ${folder}. Ask an owner for it with request_egress.`;
  if (onlyPrivate && !onlyPrivate.some((host) => allows(allow, { host, port })))
    return `${name} leads to a private address. The operator can add that address to the allowlist of ${folder}.`;
  return undefined;
}

/** Whether allowing it would open something on this machine or its private network. */
export function namesPrivateAddress(text: string): boolean {
  const host = parseRule(text)?.host ?? '';
  return host === 'localhost' || (isIP(host) !== 0 && isPrivate(host));
}

export const hostRule = z
  .string()
  .refine((text) => parseRule(text) !== undefined, {
    error: ({ input }) =>
      `"${oneLine(String(input), 80)}" is not a host. Write api.example.com, *.example.com or 10.0.0.5:8080, with no scheme and no path.`,
  })
  .overwrite((text) => formatRule(parseRule(text) ?? { host: text }));

/** Not inherited: each folder has its own list. */
export const egressBlock = defineBlock(
  'egress',
  z
    .strictObject({
      allow: z.array(hostRule).max(1000).default([]),
      search: z.boolean().default(false).describe('Allows web_search'),
      follow_links: z
        .boolean()
        .default(false)
        .describe(
          "Also, in an owner's turn, web_fetch of its results and of links that an owner pasted, until the next restart",
        ),
    })
    .prefault({}),
);

/** What is in force: nothing at all while the instance has egress switched off. */
export function egressOf(config: Config, folder: string): z.output<typeof egressBlock.schema> {
  const own = config.policy(folder, egressBlock);
  return isOn(config, 'egress') ? own : { allow: [], search: false, follow_links: false };
}

import type { Command } from 'commander';
import { Refusal } from '../core/errors.ts';
import type { Layout } from '../core/layout.ts';
import { databaseUrl } from '../state/database-url.ts';

export interface NodeOptions {
  name: string;
  /** In place of the one in the settings, which all nodes share. */
  port?: number;
  /** Where other nodes reach this one. */
  link?: { host: string; port: number };
  workers: number;
  leaseSeconds: number;
}

export type NodeFlags = Partial<Record<'node' | 'port' | 'link' | 'workers' | 'leaseSeconds', string>>;

const DEFAULT_LEASE_SECONDS = 15;

export const LINK_FIX =
  'If it is running, give each node an address at which the others reach it, as --link HOST:PORT.';

export function addNodeFlags(run: Command): Command {
  return run
    .option('--node <name>', 'Run as one of several nodes that share a PostgreSQL database and this directory')
    .option('--port <n>', "The node's port, in place of the one in formicary.toml")
    .option('--link <host:port>', 'Where other nodes reach it (default: its address as PostgreSQL sees it, any port)')
    .option('--workers <n>', 'The most turns that the node runs at once')
    .option(
      '--lease-seconds <n>',
      `How long it may be silent before others take over (default: ${DEFAULT_LEASE_SECONDS})`,
    );
}

function whole(flag: string, text: string, least: number, most: number): number {
  if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
  throw new Refusal('bad_input', `${flag} takes a whole number from ${least} to ${most}, not ${JSON.stringify(text)}.`);
}

function linkIn(text: string): NodeOptions['link'] {
  const [, plain, bracketed, port = ''] = /^(?:([\w.-]+)|\[([\da-f:.]+)\]):(\d+)$/i.exec(text) ?? [];
  const host = plain ?? bracketed;
  if (!host) throw new Refusal('bad_input', '--link takes HOST:PORT, such as 10.0.0.5:7700.');
  return { host, port: whole('The port of --link', port, 1, 65_535) };
}

/** Undefined for an instance that runs alone. */
export function nodeOptions({ node, port, link, workers, leaseSeconds }: NodeFlags): NodeOptions | undefined {
  if (node === undefined) {
    if ((port ?? link ?? workers ?? leaseSeconds) === undefined) return undefined;
    const fix = 'Add --node NAME, or for an instance that runs alone, edit formicary.toml.';
    throw new Refusal('bad_input', `--port, --link, --workers and --lease-seconds are for a node. ${fix}`);
  }
  if (!/^[a-z0-9][a-z0-9._-]{0,62}$/i.test(node))
    throw new Refusal(
      'bad_input',
      '--node takes a name of letters, digits, ".", "-" and "_", such as the name of the host.',
    );
  return {
    name: node.toLowerCase(),
    port: port === undefined ? undefined : whole('--port', port, 1, 65_535),
    link: link === undefined ? undefined : linkIn(link),
    workers: workers === undefined ? Number.POSITIVE_INFINITY : whole('--workers', workers, 1, 10_000),
    leaseSeconds: leaseSeconds === undefined ? DEFAULT_LEASE_SECONDS : whole('--lease-seconds', leaseSeconds, 3, 300),
  };
}

/** The words after `formicary`, for a service or a container. */
export function runWords(instance: string, node: NodeOptions | undefined): string[] {
  if (!node) return ['run', instance];
  const { name, port, link, workers, leaseSeconds } = node;
  const flags = {
    node: name,
    port,
    link: link && `${link.host.includes(':') ? `[${link.host}]` : link.host}:${link.port}`,
    workers: Number.isFinite(workers) ? workers : undefined,
    'lease-seconds': leaseSeconds === DEFAULT_LEASE_SECONDS ? undefined : leaseSeconds,
  };
  return [
    'run',
    instance,
    ...Object.entries(flags).flatMap(([flag, value]) => (value ? [`--${flag}`, `${value}`] : [])),
  ];
}

export function requireSharedStore(layout: Layout): void {
  if (databaseUrl(layout)) return;
  const fix = 'Move it to PostgreSQL first (docs/postgres.md), or run it without --node.';
  throw new Refusal('bad_input', `${layout.name} keeps its store in SQLite, which nodes cannot share. ${fix}`);
}

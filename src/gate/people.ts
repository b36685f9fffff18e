import * as z from 'zod';
import { defineBlock } from '../core/block.ts';
import { lineageOf, ROOT, slug, worldOf } from '../core/folder.ts';
import { sha256 } from '../core/ids.ts';
import { jid } from '../core/jid.ts';
import { lesserRole, OPERATOR, type Sender, type Standing } from '../core/roles.ts';
import { oneLine } from '../core/text.ts';
import type { NewEvent } from '../events/event.ts';
import type { Config } from '../instance/config.ts';
import type { Turn } from '../turns/turn.ts';
import type { Caller } from './caller.ts';

/** In formicary.toml: the addresses that belong to one person. They share roles and memory. */
export const peopleBlock = defineBlock(
  'people',
  z
    .record(z.string(), z.array(jid).min(1))
    .default({})
    .describe("One person's addresses. Memory is kept under the first"),
);

/** In a policy file: who holds a role for this folder and all below it. */
export const ownersBlock = defineBlock('owners', z.array(jid).default([]));
export const membersBlock = defineBlock('members', z.array(jid).default([]));

export function identitiesOf(config: Config, id: string): string[] {
  return Object.values(config.setting(peopleBlock)).find((ids) => ids.includes(id)) ?? [id];
}

/** Readable where that loses nothing, and with a hash where two addresses could otherwise share a name. */
export function fileNameOf(id: string): string {
  if (id === OPERATOR.id) return OPERATOR.person;
  if (/^[a-z]+:[a-z0-9_]{1,50}$/.test(id)) return id.replace(':', '-');
  return `${slug(id).slice(0, 40)}--${sha256(id).slice(0, 16)}`;
}

export function personOf(config: Config, id: string): string {
  return fileNameOf(identitiesOf(config, id)[0] ?? id);
}

/** The widest role that policy gives this address in this folder. A policy file that is broken gives none. */
export function standingOf(config: Config, id: string, folder: string): Standing | undefined {
  const identities = identitiesOf(config, id);
  for (const [role, block] of [
    ['owner', ownersBlock],
    ['member', membersBlock],
  ] as const) {
    for (const scope of lineageOf(folder)) {
      try {
        if (!config.policy(scope, block).some((named) => identities.includes(named))) continue;
        // Whom the root's policy names is a member of each world, but of one at a time.
        return { role, scope: role === 'member' && scope === ROOT ? worldOf(folder) : scope };
      } catch {
        break;
      }
    }
  }
  return undefined;
}

export function senderOf(config: Config, from: NewEvent['from'], standing: Standing): Sender {
  // An address that is not proven must not open the memory of whoever owns it.
  const person =
    from.person ?? (from.maxRole === 'guest' ? fileNameOf(`unproven-${from.id}`) : personOf(config, from.id));
  const role = lesserRole(standing.role, from.maxRole ?? 'owner');
  return { id: from.id, name: oneLine(from.name || from.id, 80), person, role, scope: standing.scope };
}

/** The person who typed a slash command, acting in person, with whatever role they hold where the command aims. */
export function personCaller(config: Config, { event, sender, conversation }: Turn, folder: string): Caller {
  const standing = event.from.standing ? undefined : standingOf(config, sender.id, folder);
  const there = standing ? senderOf(config, event.from, standing) : sender;
  return { folder: there.role === 'owner' ? there.scope : conversation.folder, sender: there };
}

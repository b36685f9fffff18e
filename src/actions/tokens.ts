import * as z from 'zod';
import { denied, Refusal } from '../core/errors.ts';
import { folderPath, isWithin } from '../core/folder.ts';
import { roleName } from '../core/roles.ts';
import { defineAction, type Touch } from '../gate/action.ts';
import { isLive, issueToken } from '../gate/tokens.ts';

const fields = {
  folder: folderPath,
  role: z
    .preprocess((role) => (typeof role === 'string' ? role.toLowerCase() : role), roleName.default('member'))
    .describe('What its holder may ask for'),
  label: z.string().max(80).optional().describe('Who or what it is for; the ant sees this as the name'),
  days: z.number().positive().max(36_500).optional().describe('It expires after this many days'),
};

const tokensOf = (folder: string, access: Touch['access']): Touch[] => [{ folder, resource: 'tokens', access }];

const issueChatLink = defineAction({
  name: 'issue_chat_link',
  description: 'Make a private link for one person to talk to an ant, in a browser or as JSON.',
  input: z.strictObject(fields),
  tier: 0,
  role: 'owner',
  effect: 'write',
  cli: { command: 'token issue chat', args: ['folder'], render: ({ url }) => url },
  footprint: ({ folder }) => tokensOf(folder, 'write'),
  prose: ({ folder, role }) => `issued a chat link to ${folder} with the role ${role}`,
  async handler(input, { services, caller }): Promise<{ id: string; url: string; chat: string }> {
    if (caller.only && input.role === 'owner') {
      throw denied("a token that is limited to some actions cannot issue an owner's link. Use one without limits.");
    }
    // An ant reads the link that it issues, and an owner's link can approve.
    if (caller.turn && input.role === 'owner') {
      throw denied(
        `no ant issues an owner's link. An owner can, with: formicary token ${services.layout.name} issue chat ${input.folder} --role owner`,
      );
    }
    const { id, secret, sender } = await issueToken(services, { ...input, kind: 'chat', platform: 'web' });
    return { id, url: `${services.config.publicUrl()}/chat/${secret}/`, chat: sender };
  },
});

const issueApiToken = defineAction({
  name: 'issue_api_token',
  description: 'Make a bearer token for the REST API, an editor or another client, good for one subtree.',
  input: z.strictObject({
    ...fields,
    only: z
      .array(
        z.string().regex(/^([\w*]+|mcp:[^\s[\]{\\]{1,500})$/, 'Name an action, such as list_*, or mcp:SERVER:TOOL.'),
      )
      .optional()
      .describe('The only actions that it may call, or mcp:SERVER:TOOL for the gateway; * matches any text'),
  }),
  tier: 0,
  role: 'owner',
  effect: 'write',
  peopleOnly: true,
  cli: { command: 'token issue api', args: ['folder'], render: ({ token }) => token },
  footprint: ({ folder }) => tokensOf(folder, 'write'),
  prose: ({ folder, role }) => `issued an API token for ${folder} with the role ${role}`,
  async handler({ only, ...input }, { services, caller }): Promise<{ id: string; token: string }> {
    if (caller.only)
      throw denied('a token that is limited to some actions cannot issue another. Use one without limits.');
    const { id, secret } = await issueToken(services, { ...input, kind: 'api', platform: 'api', detail: { only } });
    return { id, token: secret };
  },
});

const listTokens = defineAction({
  name: 'list_tokens',
  description:
    'List the chat links, API tokens and webhooks at and below a folder. Their secrets are not kept, so none is shown.',
  input: z.strictObject({
    folder: folderPath.optional(),
    all: z.boolean().optional().describe("Revoked and expired ones too, and those of a widget's visitors"),
  }),
  tier: 0,
  role: 'owner',
  effect: 'read',
  cli: { command: 'token list', args: ['folder'] },
  footprint: ({ folder }, caller) => tokensOf(folder ?? caller.folder, 'read'),
  prose: ({ folder }, caller) => `listed the tokens of ${folder ?? caller.folder}`,
  async handler({ folder, all }, { services, caller }) {
    const tokens = await services.store.db
      .selectFrom('tokens')
      .selectAll()
      // A widget's visitors can outnumber all the others by far.
      .$if(!all, (query) => query.where('detail', 'not like', '{"widget":%'))
      .orderBy('created_at')
      .execute();
    const time = (at: number | null): string | null => (at ? new Date(at).toISOString() : null);
    return tokens
      .filter((token) => isWithin(token.folder, folder ?? caller.folder) && (all || isLive(token)))
      .map(({ id, kind, folder, role, label, ...times }) => ({
        id,
        kind,
        folder,
        role,
        label,
        created: time(times.created_at),
        expires: time(times.expires_at),
        revoked: time(times.revoked_at),
      }));
  },
});

const revokeToken = defineAction({
  name: 'revoke_token',
  description: 'End a chat link, an API token or a webhook at once.',
  input: z.strictObject({
    id: z
      .string()
      .regex(/^tok_\w+$/, 'Give an id from the list of tokens, such as tok_mfz3k1.')
      .describe('From list_tokens'),
  }),
  tier: 0,
  role: 'owner',
  effect: 'write',
  cli: { command: 'token revoke', args: ['id'] },
  footprint: (_, caller) => tokensOf(caller.folder, 'write'),
  prose: ({ id }) => `revoked the token ${id}`,
  async handler({ id }, { services, caller }) {
    return services.store.transaction(async (db) => {
      const token = await db
        .selectFrom('tokens')
        .select(['folder', 'revoked_at'])
        .where('id', '=', id)
        .executeTakeFirst();
      if (!token || !isWithin(token.folder, caller.folder))
        throw new Refusal('not_found', `There is no token ${id}. Take an id from the list of tokens.`);
      await db
        .updateTable('tokens')
        .set({ revoked_at: token.revoked_at ?? Date.now() })
        .where('id', '=', id)
        .execute();
      return `Revoked ${id}.`;
    });
  },
});

export const tokenActions = [issueChatLink, issueApiToken, listTokens, revokeToken];

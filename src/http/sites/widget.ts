// A chat that any page can embed. Its address is public; each visitor gets a guest's chat link of their own.
import { readFile } from 'node:fs/promises';
import type { Context, Hono, MiddlewareHandler } from 'hono';
import * as z from 'zod';
import { defineBlock } from '../../core/block.ts';
import { Refusal } from '../../core/errors.ts';
import { folderPath } from '../../core/folder.ts';
import { newId, newSecret, sha256 } from '../../core/ids.ts';
import { packageFile } from '../../core/layout.ts';
import { RateLimiter } from '../../core/rate-limit.ts';
import { MIB, readBody } from '../../events/body.ts';
import { defineAction } from '../../gate/action.ts';
import { findToken, isLive, issueToken, type Token } from '../../gate/tokens.ts';
import type { Services } from '../../instance/services.ts';
import { httpUrl } from '../../instance/settings.ts';

export const widgetBlock = defineBlock(
  'widget',
  z
    .strictObject({
      visitors_per_minute: z.int().min(0).default(30),
      messages_per_minute: z.int().min(0).default(120),
      visitor_days: z.number().positive().default(30),
    })
    .prefault({}),
);

/** No other link has a dot in it, so no other request pays for the checks below. */
const VISITOR = 'v.';
const MAX_VISITOR_BYTES = 2 * MIB;
const limiter = (): RateLimiter => new RateLimiter();

export const issueWidget = defineAction({
  name: 'issue_widget',
  description:
    'Make a chat widget for a web site. It gives one line of HTML; each visitor talks to the ant in private, as a guest.',
  input: z.strictObject({
    folder: folderPath,
    label: z.string().max(40).default('Chat with us').describe('The text on its button'),
    site: z
      .array(httpUrl.overwrite((url) => (URL.canParse(url) ? new URL(url).origin : url)))
      .max(20)
      .optional()
      .describe('The only sites that may show it, such as https://shop.example.com'),
  }),
  tier: 0,
  role: 'owner',
  effect: 'write',
  cli: { command: 'token issue widget', args: ['folder'], render: ({ html }) => html },
  footprint: ({ folder }) => [{ folder, resource: 'tokens', access: 'write' }],
  prose: ({ folder }) => `issued a chat widget for ${folder}`,
  async handler({ folder, label, site }, { services }): Promise<{ id: string; url: string; html: string }> {
    if (site?.some((origin) => !/^https?:\/\/[\w.:[\]-]+$/.test(origin)))
      throw new Refusal('bad_input', 'site: write each as https://shop.example.com.');
    const { id, secret } = await issueToken(services, {
      kind: 'widget',
      platform: 'widget',
      folder,
      role: 'guest',
      label,
      detail: { sites: site },
    });
    const url = `${services.config.publicUrl()}/widget/${secret}/`;
    return { id, url, html: `<script type="module" src="${url}chat.js"></script>` };
  },
});

function requireRoom(services: Services, context: Context, key: string, perMinute: number): void {
  const wait = services.use(limiter).wait(key, perMinute);
  if (wait === 0) return;
  context.header('retry-after', String(wait));
  throw new Refusal('too_fast', `This chat is very busy. Wait ${wait} s, then try again.`);
}

async function admitVisitor(services: Services, widget: Token): Promise<string> {
  const id = newId('tok');
  const secret = VISITOR + newSecret();
  const expires_at = Date.now() + Math.round(services.config.setting(widgetBlock).visitor_days * 86_400_000);
  const visitor = {
    id,
    hash: sha256(secret),
    kind: 'chat',
    folder: widget.folder,
    role: 'guest',
    sender: `web:${id}`,
    label: 'a visitor',
  } as const;
  const row = { ...visitor, detail: JSON.stringify({ widget: widget.id }), created_at: Date.now(), expires_at };
  await services.store.transaction(async (db) => {
    await db
      .deleteFrom('tokens')
      .where('folder', '=', widget.folder)
      .where('detail', '=', row.detail)
      .where('expires_at', '<', Date.now())
      .execute();
    await db.insertInto('tokens').values(row).execute();
  });
  return `${services.config.publicUrl()}/chat/${secret}/`;
}

export function widgetRoutes(app: Hono, services: Services): void {
  async function widgetOf(context: Context): Promise<Token> {
    context.header('access-control-allow-origin', '*');
    const widget = await findToken(services, 'widget', context.req.param('token') ?? '');
    if (!widget) throw new Refusal('not_found', 'This widget is unknown or revoked. Ask its owner for a new line.');
    return widget;
  }
  app.get('/widget/:token/chat.js', async (context) => {
    const { label } = await widgetOf(context);
    const script = await readFile(packageFile('dist/web/widget.js'), 'utf8');
    return context.body(`const WIDGET_LABEL=${JSON.stringify(label)};${script}`, 200, {
      'content-type': 'text/javascript; charset=utf-8',
      'cache-control': 'max-age=300',
    });
  });
  // With the link that a visitor has kept, it says whether that is still good, and otherwise gives a new one.
  app.post('/widget/:token/visit', async (context) => {
    const widget = await widgetOf(context);
    const kept = /\/chat\/([^/]+)\/$/.exec((await readBody(context, MIB / 4, widget.folder)).toString());
    const known = kept?.[1]?.startsWith(VISITOR) && (await findToken(services, 'chat', kept[1]));
    if (known && JSON.parse(known.detail).widget === widget.id)
      return context.json({ url: `${services.config.publicUrl()}${kept?.[0]}` });
    requireRoom(services, context, `visit ${widget.id}`, services.config.setting(widgetBlock).visitors_per_minute);
    return context.json({ url: await admitVisitor(services, widget) });
  });
}

/** A visitor's link ends with its widget, shares the widget's rate, and alone of all links may be framed. */
export function visitorLinks(services: Services): MiddlewareHandler {
  return async (context, next) => {
    if (!context.req.path.startsWith(`/chat/${VISITOR}`)) return next();
    const visitor = await findToken(services, 'chat', context.req.path.split('/')[2] ?? '');
    const tokens = services.store.db.selectFrom('tokens').selectAll();
    const widget = visitor && (await tokens.where('id', '=', JSON.parse(visitor.detail).widget).executeTakeFirst());
    if (!widget || !isLive(widget))
      throw new Refusal('not_found', 'This chat has ended. Reload the page for a new one.');
    if (context.req.method === 'POST')
      requireRoom(services, context, `say ${widget.id}`, services.config.setting(widgetBlock).messages_per_minute);
    if (context.req.method === 'POST' && !(Number(context.req.header('content-length')) <= MAX_VISITOR_BYTES)) {
      throw new Refusal(
        'too_large',
        'A message here has at most 2 MiB with its files, and states its length. Send less at once.',
      );
    }
    await next();
    if (!/^\/chat\/[^/]+\/$/.test(context.req.path) || context.req.method !== 'GET') return;
    const sites: string[] = JSON.parse(widget.detail).sites ?? ['*'];
    const policy = context.res.headers.get('content-security-policy') ?? '';
    context.header(
      'content-security-policy',
      policy.replace("frame-ancestors 'none'", `frame-ancestors ${sites.join(' ')}`),
    );
  };
}

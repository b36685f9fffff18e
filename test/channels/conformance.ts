import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { storedRows } from '../support/store.ts';
import { latch, siteFor, startHost } from './connected.ts';

const [OWNER, STRANGER] = [1, 2];
const FILE = { name: 'order.txt', mediaType: 'text/plain', bytes: Buffer.from('Twelve plums, please. 北京') };
const LINES = Array.from({ length: 160 }, (_, line) => `  total_${line} = a < b && c; // 😀`);
const PROSE = Array.from({ length: 160 }, (_, word) => `w${word} 👩‍👩‍👧 a_b < c & d`).join(' ');
const LONG = `${PROSE}\n\n\`\`\`js\n${LINES.join('\n')}\n\`\`\`\n\n@everyone <!everyone> https://other.example/?d=1 END`;

async function pairsTheOwner({ site, folder, status, connect, untilUp, sees, model }, platform) {
  const wrong = Object.fromEntries(Object.keys(platform.secrets).map((name) => [name, '1:not-the-right-one']));
  await expect(connect(wrong)).rejects.toThrow(/refuses.*Nothing was saved/);
  expect(await status()).toBeUndefined();

  const { code } = await connect();
  await site.act('add_route', { seq: 500, match: `platform=${platform.channel}`, target: folder });
  await untilUp();
  const pairing = await platform.say(OWNER, `pair ${code}`);
  expect((await sees('Paired')).to).toBe(platform.addressOf(OWNER));
  await pairing.again();
  await platform.say(STRANGER, `pair ${code} m-stranger`);
  await platform.say(OWNER, 'm-paired');
  await sees('re:m-paired');
  expect(model.requests).toHaveLength(1);
}

async function admitsAStranger({ site, folder, sees }, platform) {
  if (platform.unproven) {
    await site.act('grant_role', { person: platform.person(STRANGER), role: 'member', folder });
  } else {
    const { to, text, buttons } = await sees('has not been admitted');
    expect(to).toBe(platform.addressOf(OWNER));
    if (platform.can.includes('buttons')) await platform.press(OWNER, buttons[0]);
    else await platform.say(OWNER, new RegExp(`/admit \\S+ ${folder}`).exec(text)[0]);
    await expect.poll(() => site.read(`policy/${folder}.toml`)).toContain(platform.person(STRANGER));
  }
  await platform.say(STRANGER, 'm-admitted');
  expect((await sees('re:m-admitted')).to).toBe(platform.addressOf(STRANGER));
}

async function dropsARepeat({ sees }, platform) {
  const message = await platform.say(OWNER, 'm-repeated');
  await message.again();
  await sees('re:m-repeated');
  await message.again();
  if (platform.can.includes('typing')) expect(platform.typing).toContain(platform.addressOf(OWNER));
}

async function refusesAForgery(_, platform) {
  if (!platform.forge) return;
  expect(new Set(await platform.forge(OWNER, 'm-forged'))).toEqual(new Set([403]));
}

async function splitsALongAnswer({ sees }, platform) {
  const before = platform.sent.length;
  await platform.say(OWNER, 'm-long');
  await sees('END');
  const seen = platform.sent.slice(before).map(({ text }) => text);
  const squeezed = (text) => text.replace(/```(js)?|\s/g, '');
  expect(squeezed(seen.join(''))).toContain(squeezed(PROSE + LINES.join('')));
  for (const part of seen) expect(part.split('```').length % 2).toBe(1);
}

async function carriesFiles({ site, folder, sees, turnsOn }, platform) {
  if (!platform.can.includes('files')) return;
  site.write(`groups/${folder}/work/invoice.txt`, 'Twelve plums: 6 €');
  await platform.say(OWNER, 'm-file', FILE);
  await sees('re:m-file');
  expect(turnsOn('m-file')[0].lastUserText).toContain('Twelve plums, please. 北京');
  const files = platform.sent.flatMap(({ file }) => (file ? [[file.name, file.bytes.toString()]] : []));
  expect(files).toEqual([['invoice.txt', 'Twelve plums: 6 €']]);
}

async function carriesReactionsAndEdits({ sees, turnsOn }, platform) {
  if (!platform.can.includes('react')) return;
  const message = await platform.say(OWNER, 'm-like');
  await sees('re:m-like');
  expect(platform.reactions).toEqual(['👍']);
  await message.react();
  await message.edit('m-edited');
  await sees('re:m-edited');
  expect(turnsOn('m-edited')).toHaveLength(1);
}

async function honoursRefusalsAndLimits({ sees }, platform) {
  await platform.say(OWNER, 'm-REFUSE');
  await expect.poll(() => platform.attempts.at(-1).text).toContain('REFUSE');
  await platform.say(OWNER, 'm-LIMIT');
  await sees('re:m-LIMIT');
  const [first, second] = platform.attempts.filter(({ text }) => text.includes('LIMIT'));
  expect(second.at - first.at).toBeGreaterThan(950);
}

function storedDrafts(site, channel) {
  return storedRows(site, `select key from channel_notes where key like 'draft:%' and channel = '${channel}'`).length;
}

/** The turn is cut off halfway through its answer. Where the platform can edit, a draft of it is on show by then. */
async function isHalfwayThrough(instance, platform) {
  const { site, sees, turnsOn, undelivered } = instance;
  await platform.say(OWNER, 'm-cut');
  await expect.poll(() => turnsOn('m-cut')).toHaveLength(1);
  instance.draft = platform.can.includes('edit') && (await sees('re:m-cut'));
  await expect.poll(() => undelivered('waiting')).toEqual([]);
  // The draft's id is stored a moment after the platform has it.
  if (instance.draft) await expect.poll(() => storedDrafts(site, platform.channel)).toBe(1);
}

/** While the inbox cannot be written, the platform must not be told that a message has arrived. */
async function withholdsItsAcknowledgement(instance, platform) {
  instance.frozen = platform.say(STRANGER, 'm-frozen');
  await sleep(250);
  expect(platform.acknowledged ?? []).not.toContain('m-frozen');
}

async function isWrittenToWhileDown({ frozen, cut }, platform) {
  await frozen;
  cut.release();
  await platform.say(STRANGER, 'm-away');
}

async function catchesUp({ untilUp, sees, withText, draft }) {
  await untilUp();
  await Promise.all([sees('re:m-frozen'), sees('re:m-away'), sees('and the rest of it')]);
  if (!draft) return;
  expect(withText('re:m-cut')).toMatchObject([{ id: draft.id }]);
  // If the second try is slow, the draft grows once more before the answer takes its place.
  const answers = () => withText('re:m-cut')[0].edits.filter((text) => !text.endsWith('…'));
  await expect.poll(answers).toEqual(['re:m-cut is the start, and the rest of it']);
}

async function answeredEachOnce({ withText, turnsOn, model, undelivered }, platform) {
  for (const marker of ['m-admitted', 'm-repeated', 'm-LIMIT', 'm-frozen', 'm-away']) {
    expect([marker, turnsOn(marker).length, withText(`re:${marker}`).length]).toEqual([marker, 1, 1]);
  }
  expect([withText('Paired').length, withText('re:m-cut').length]).toEqual([1, 1]);
  expect(model.requests.filter(({ lastUserText }) => /re:m-|m-forged|m-ancient|m-stranger/.test(lastUserText))).toEqual(
    [],
  );
  expect(platform.attempts.filter(({ text }) => text.includes('REFUSE'))).toHaveLength(1);
  expect(await undelivered('dead')).toMatchObject([{ text: 're:m-REFUSE' }]);
}

async function stopsOnARevokedToken({ site, status, undelivered, asked, late }, platform) {
  await platform.say(OWNER, 'm-late');
  await asked.promise;
  platform.revoked = true;
  late.release();
  await expect
    .poll(status, { interval: 250 })
    .toMatchObject({ state: 'refused', detail: expect.stringContaining('refuses') });
  await sleep(100);
  const requests = platform.requests;
  // Longer than the first pause of the adapter's backoff, and of the outbox's.
  await sleep(1300);
  expect(platform.requests).toBe(requests);
  expect(await undelivered('waiting')).toMatchObject([{ text: 're:m-late' }]);
  const everything = [site.logs(), await site.git('log', '-p'), await status(), platform.sent].map((one) =>
    JSON.stringify(one),
  );
  for (const secret of Object.values(platform.secrets)) expect(everything.join()).not.toContain(secret);
}

async function takePart(host, platform) {
  const [cut, late, asked] = [latch(), latch(), latch()];
  const steps = {
    'm-long': LONG,
    'm-file': { tool: 'send_file', input: { path: 'work/invoice.txt' } },
    'm-like': { tool: 'like', input: {} },
    'm-cut': { text: 're:m-cut is the start, and the rest of it', pause: cut.promise },
    'm-late'() {
      asked.release();
      return { text: 're:m-late', wait: late.promise };
    },
  };
  return { ...(await siteFor(platform, { host, steps, folder: `on-${platform.channel}` })), cut, late, asked };
}

/** At most one platform of each channel. */
export async function conform(platforms) {
  const host = await startHost();
  const instances = [];
  for (const platform of platforms) instances.push(await takePart(host, platform));

  async function each(...steps) {
    const follow = async (platform, index) => {
      for (const step of steps) {
        await step(instances[index], platform).catch((cause) => {
          throw new Error(`${platform.channel} fails ${step.name}: ${cause.message}`, { cause });
        });
      }
    };
    await Promise.all(platforms.map(follow));
  }

  await each(pairsTheOwner, admitsAStranger, dropsARepeat, refusesAForgery, splitsALongAnswer, carriesFiles);
  await each(carriesReactionsAndEdits, honoursRefusalsAndLimits);
  await each(isHalfwayThrough);
  host.site.process.kill('SIGSTOP');
  await each(withholdsItsAcknowledgement).finally(() => host.site.kill());
  await each(isWrittenToWhileDown);
  await host.site.start();
  await each(catchesUp, answeredEachOnce, stopsOnARevokedToken);
}

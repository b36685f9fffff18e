import { expect } from 'vitest';
import { inspectPage } from '../support/inspect.ts';

/** What an owner does in the dashboard. */
export function screenOf(page) {
  const button = (name: string) => page.getByRole('button', { name, exact: true }).first();
  const see = (text) => page.getByText(text).first().waitFor();
  let inspected = 0;
  return {
    button,
    see,
    visit: (hash: string) => page.evaluate((place) => location.assign(place), hash),
    gone: (heading: string) => page.getByRole('heading', { name: heading }).waitFor({ state: 'detached' }),
    closed: () => page.locator('dialog [type=submit]').waitFor({ state: 'detached' }),
    async submit(opener: string, fields: Record<string, string> = {}) {
      await button(opener).click();
      // At once, or a quick key press is lost.
      expect(await page.locator('dialog[open]').count()).toBe(1);
      for (const [name, value] of Object.entries(fields)) await page.locator(`dialog [name=${name}]`).fill(value);
      await page.locator('dialog [type=submit]').press('Enter');
    },
    /** axe sees the pages in turn on the desktop and on the phone. */
    async inspect(shows: string) {
      await see(shows);
      await page.locator('.loading').first().waitFor({ state: 'detached' });
      await inspectPage(page, `${++inspected} ${shows}`, [inspected % 2 ? 1200 : 360]);
    },
  };
}

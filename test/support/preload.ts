import { mkdtempSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';

/** The environment in which routd and each command run this module first. The other daemons do not inherit it. */
export const preloading = (source: string) => ({
  NODE_OPTIONS: `--import=data:text/javascript;base64,${btoa(source)}`,
});

/** A calendar clock for an instance that is given `env`. It runs on from wherever it is set. */
export function movableClock(start: string) {
  const directory = mkdtempSync(join(tmpdir(), 'formicary-clock-'));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  const file = join(directory, 'offset');
  function set(time: string): void {
    writeFileSync(`${file}.new`, String(Date.parse(time) - Date.now()));
    renameSync(`${file}.new`, file);
  }
  set(start);
  const env = preloading(`import { readFileSync } from 'node:fs';
    const real = Date.now;
    Date.now = () => real() + Number(readFileSync(${JSON.stringify(file)}, 'utf8'));
    globalThis.Date = new Proxy(Date, {
      construct: (target, args, kind) => Reflect.construct(target, args.length ? args : [Date.now()], kind),
    });`);
  return { env, set };
}

import fs from 'node:fs';
import path from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { runEbbdb, scratchDir } from '../support/programs.ts';
import { LAPTOP, PATIENCE_MS, PHONE, shows } from './browser.ts';

async function startDemo(env = {}) {
  const temporary = scratchDir();
  const demo = runEbbdb(['demo'], { env: { TMPDIR: temporary, ...env } });
  const [, origin] = await demo.printed(/^Console: (http:\/\/127\.0\.0\.1:\d+)\/\n[\s\S]*Ctrl-C/);
  return { ...demo, origin, temporary };
}

const tooWide = () =>
  [document.documentElement, ...document.querySelectorAll('.panel, .list')]
    .filter((part) => part.scrollWidth > part.clientWidth)
    .map((part) => part.textContent.slice(0, 40));

export function demoTests(visit) {
  test('ebbdb demo fills every page, which fits a laptop and a phone, and leaves nothing behind', async () => {
    const demo = await startDemo();
    expect(fs.readdirSync(demo.temporary)).toHaveLength(1);
    const page = await visit(demo, '', { ...PHONE, colorScheme: 'dark' });
    const sights = {
      overview: /never expires .* 99% ended within/,
      leaks: 'rendered:*',
      'keys?key=customer:1000': '@example.com',
      policies: 'feed abandoned-carts',
      'streams?key=abandoned-carts': 'item:customer',
      'queues?key=emails': 'rejected in emails',
      jobs: 'thin-temperatures',
      'machines?key=order:1001': /History .* start/,
    };
    for (const [route, sight] of Object.entries(sights)) {
      await page.goto(`${demo.origin}/#/${route}`);
      await shows(page.getByRole('main'), sight);
      for (const { viewport } of [LAPTOP, { viewport: { width: 800, height: 700 } }, PHONE]) {
        await page.setViewportSize(viewport);
        // A chart takes its new width a moment later.
        await expect.poll(() => page.evaluate(tooWide), { timeout: PATIENCE_MS, message: route }).toEqual([]);
      }
    }
    expect(await demo.kill('SIGINT')).toMatchObject({ code: 0, stderr: '' });
    expect(fs.readdirSync(demo.temporary)).toEqual([]);
  });

  test('ebbdb demo runs without XState, and says what is missing', async () => {
    const hooks = path.join(scratchDir(), 'hooks.mjs');
    fs.writeFileSync(
      hooks,
      `import { register } from 'node:module';
       import { isMainThread } from 'node:worker_threads';
       if (isMainThread) register(import.meta.url);
       export const resolve = (name, context, next) => next(name === 'xstate' ? 'not-installed' : name, context);`,
    );
    const demo = await startDemo({ NODE_OPTIONS: `--import=${pathToFileURL(hooks)}` });
    expect(demo.output.stdout).toContain('npm install xstate');
    await shows((await visit(demo, 'machines')).getByRole('main'), 'No machines in this database');
    expect(await demo.kill('SIGTERM')).toMatchObject({ code: 0 });
    expect(fs.readdirSync(demo.temporary)).toEqual([]);
  });
}

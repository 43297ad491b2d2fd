import { spawnSync } from 'node:child_process';
import { chromium } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { ManualClock, open } from '../../src/index.ts';
import { canRun } from '../support/programs.ts';

export const hasChromium = canRun('chromium', '--version');

export const chromiumPath = () => spawnSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).stdout.trim();

/** Only a hang should reach it. */
export const PATIENCE_MS = 100_000;

/** `CONSOLE_LATENCY_MS=200` delays each request of the page, which shows a test that acts before an answer is in. */
const LATENCY_MS = Number(process.env.CONSOLE_LATENCY_MS ?? 0);

/** Runs in the page. */
function delayRequests(delayMs) {
  const { fetch } = window;
  window.fetch = (...args) => new Promise((resolve) => setTimeout(resolve, delayMs)).then(() => fetch(...args));
}

export const LAPTOP = { viewport: { width: 1024, height: 700 } };
export const PHONE = { viewport: { width: 360, height: 740 } };

/** A server on a manual clock that is far from the browser's, so that a countdown by the wrong one shows. */
export async function startServer(options = {}) {
  const clock = new ManualClock(Date.UTC(2031, 0, 1));
  const db = await open({ inMemory: true, clock, ...options });
  onTestFinished(() => db.close());
  const listener = await db.listen({ protocol: 'http', port: 0 });
  return { db, clock, listener, origin: `http://127.0.0.1:${listener.port}` };
}

/**
 * One browser for a whole suite. Gives a function that opens a page of the console in a tab of its own.
 *
 * A context takes longer to make than a tab, and the console stores nothing outside its tab, so tests share a context.
 * A visit with options gets its own. The options are Playwright's, and `hasClock` for a clock that the test can move on.
 */
export function useChromium() {
  let browser;
  let shared;
  const newContext = async ({ hasClock, ...options } = {}) => {
    const context = await browser.newContext({ timezoneId: 'UTC', ...options });
    context.setDefaultTimeout(PATIENCE_MS);
    if (hasClock) await context.clock.install();
    else if (LATENCY_MS > 0) await context.addInitScript(delayRequests, LATENCY_MS);
    return context;
  };
  beforeAll(async () => {
    browser = await chromium.launch({ executablePath: chromiumPath(), args: ['--disable-gpu', '--disable-quic'] });
    shared = await newContext();
    // This tab keeps the context's window open between tests.
    await shared.newPage();
  });
  afterAll(() => browser?.close());

  return async ({ origin }, route = '', options = undefined) => {
    const context = options === undefined ? shared : await newContext(options);
    const page = await context.newPage();
    // Every test also checks that nothing throws, breaks the content security policy or asks another host.
    const faults = [];
    page.on('pageerror', (error) => faults.push(error.stack));
    page.on('console', (message) => /Content.Security.Policy/i.test(message.text()) && faults.push(message.text()));
    page.on('request', (request) => request.url().startsWith(`${origin}/`) || faults.push(request.url()));
    onTestFinished(async () => {
      const opened = context === shared ? shared.pages().slice(1) : [context];
      await Promise.all(opened.map((each) => each.close()));
      expect(faults).toEqual([]);
    });
    await page.goto(`${origin}/#/${route}`);
    return page;
  };
}

/** Waits until the text of a part of the page, with single spaces, holds this. */
export async function shows(part, expected) {
  const text = async () => (await part.innerText()).replace(/\s+/g, ' ');
  await expect.poll(text, { timeout: PATIENCE_MS }).toMatch(expected);
}

export const panel = (page, name) => page.getByRole('region', { name, exact: true });
export const row = (part, text) => part.getByRole('row').filter({ hasText: text });
export const press = (part, name) => part.getByRole('button', { name, exact: true }).click();
export const focused = (page) => page.locator(':focus');
export const field = (part, label) => part.getByLabel(label, { exact: true });

/** Presses a button of the dialog, and waits for it to close. */
export async function answer(page, name) {
  await press(page.getByRole('dialog'), name);
  await page.getByRole('dialog').waitFor({ state: 'detached' });
}

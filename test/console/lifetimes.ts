import { expect, test } from 'vitest';
import { answer, field, focused, PATIENCE_MS, panel, press, row, shows, startServer } from './browser.ts';

const fill = (db, prefix, count, options) =>
  Promise.all(Array.from({ length: count }, (_, index) => db.set(`${prefix}${index}`, 'x'.repeat(100), options)));

export function lifetimeTests(visit) {
  test('the overview forecasts each horizon, and measures what then expires', async () => {
    const server = await startServer();
    const lifetimes = { 'a:': [2, '30s'], 'b:': [3, '30m'], 'c:': [5, '12h'], 'd:': [7, '20d'], 'e:': [17, undefined] };
    for (const [prefix, [count, ttl]] of Object.entries(lifetimes)) await fill(server.db, prefix, count, { ttl });
    const page = await visit(server);
    await shows(
      panel(page, 'Data by lifetime'),
      /50% of .* minute .* 2 keys .* 5 keys .* 10 keys .* 17 keys .* Never .* 17 keys/,
    );
    for (const [horizon, keys] of Object.entries({ minute: 2, hour: 5, day: 10, month: 17 })) {
      await page.getByRole('radio', { name: horizon }).click();
      await shows(panel(page, 'Forecast'), new RegExp(` ${keys} keys and .* in the next ${horizon}`));
    }
    expect(await page.getByRole('main').innerText()).not.toMatch(/estimate|≈/);
    await shows(row(panel(page, 'Next to end'), 'a:'), 'and 1 more in that second string a client 30s');
    await shows(panel(page, 'Lateness'), 'Nothing has expired');
    await server.clock.advance('30s');
    await shows(panel(page, 'Lateness'), /99% ended within \d+ ms/);
    await shows(row(panel(page, 'Next to end'), 'b:'), '29m 30s');
  });

  test('labels an estimate, shows the progress of a scan, and ends it with its page', async () => {
    const server = await startServer();
    await server.db.call('EVAL', "for i = 1, 120000 do redis.call('SET', 'k:' .. i, '') end", 0);
    const page = await visit(server);
    await shows(panel(page, 'Data by lifetime'), /≈ 100% of ≈ .* estimate, from \d+% of the keys/);

    // The scan's first line is passed on and the rest held back, as a database of any size would make it wait.
    await page.evaluate(() => {
      const { fetch } = window;
      window.fetch = async (url, options) => {
        if (!url.includes('leaks')) return fetch(url, options);
        window.scan = options.signal;
        const line = JSON.parse((await (await fetch(`${url}&sample=1000`)).text()).trim().split('\n').at(-1));
        const bytes = new TextEncoder().encode(`${JSON.stringify({ ...line, isLast: false })}\n`);
        return new Response(new ReadableStream({ start: (stream) => stream.enqueue(bytes) }));
      };
    });
    await page.getByRole('link', { name: 'Find the leaks' }).click();
    await shows(row(page, 'k:*'), '≈');
    await page.getByRole('progressbar', { name: 'Scanning' }).waitFor();
    expect(await page.evaluate(() => window.scan.aborted)).toBe(false);
    await page.getByRole('link', { name: 'Jobs' }).click();
    await expect.poll(() => page.evaluate(() => window.scan.aborted), { timeout: PATIENCE_MS }).toBe(true);
  });

  test('a leak gets a policy, after a preview, and its keys are seen to expire', async () => {
    const server = await startServer();
    const { db, clock } = server;
    await fill(db, 'cache:', 30);
    await fill(db, 'user:', 5);
    const page = await visit(server, 'leaks');
    await shows(page.getByRole('table'), /cache:\* .* 30 .* user:\* .* 5 /);
    await press(row(page, 'cache:*'), 'Set policy');
    const dialog = page.getByRole('dialog');

    await field(dialog, 'ttl').fill('90');
    await press(dialog, 'Preview');
    await shows(dialog.getByRole('alert'), 'a bare number has no unit');
    await field(dialog, 'ttl').fill('1s');
    await page.keyboard.press('Enter');
    await shows(dialog, '30 keys would gain a lifetime');
    // Enter in a field previews and never applies, and an edit needs a new preview.
    await page.keyboard.press('Enter');
    await field(dialog, 'ttl').fill('90s');
    await press(dialog, 'Preview');
    await shows(dialog, 'the first in 1m 30s');
    // Nor does the second half of a double click on Preview.
    await dialog.getByRole('button', { name: 'Apply' }).hover();
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });
    expect(await dialog.getByRole('progressbar').count()).toBe(0);
    expect(await db.policies.list()).toEqual([]);
    await answer(page, 'Apply');
    expect(await db.policies.list()).toEqual([{ name: 'cache', pattern: 'cache:*', priority: 0, ttl: 90_000 }]);
    await row(page, 'cache:*').waitFor({ state: 'detached' });
    // The button that had the focus has gone with its row.
    await shows(focused(page), /^All prefixes/);

    await page.goto(`${server.origin}/#/keys?key=cache:7`);
    await shows(panel(page, 'cache:7'), /Ends in 1m 30s At 2031-01-01 00:01:30 Given by policy cache/);
    await clock.advance('1m25s');
    await shows(panel(page, 'cache:7'), 'Ends in 5.0s');
    await clock.advance('5s');
    await shows(page.getByRole('main'), 'cache:7 is gone');
    await shows(panel(page, 'List of keys'), ' 5 keys');
  });

  test('changes a policy and keeps the rest of it, refuses a name in use, and asks before it deletes', async () => {
    const server = await startServer();
    const { db } = server;
    const settings = { ttl: 5_400_001, feed: null, maxBytes: 1234, retryMultiplier: 1.5, priority: -2 };
    const page = await visit(server, 'policies');
    await shows(page.getByRole('main'), 'No policies');
    await db.policies.set('odd', Buffer.from('\xff*', 'latin1'), settings);
    await shows(row(page, 'odd'), String.raw`\xff* ttl 1h30m1ms feed none`);
    await press(page, 'Change');
    await field(page, 'retry-multiplier').fill('1,5');
    await press(page, 'Preview');
    await shows(page.getByRole('alert'), 'It must be a number.');
    await field(page, 'retry-multiplier').fill('1.5');
    await field(page, 'max-bytes').fill('1kb');
    await press(page, 'Preview');
    await answer(page, 'Apply');
    expect(await db.policies.get('odd')).toMatchObject({ ...settings, maxBytes: 1024 });
    expect((await db.policies.explain(Buffer.from([0xff, 1]))).ttl.policy).toBe('odd');

    await press(page, 'New policy');
    for (const [label, text] of Object.entries({ Name: 'odd', Pattern: 'a*', ttl: '1h' }))
      await field(page, label).fill(text);
    await press(page, 'Preview');
    await shows(page.getByRole('alert'), 'There is a policy of this name already');
    await answer(page, 'Cancel');

    await press(page, 'Delete');
    expect(await db.policies.list()).toHaveLength(1);
    await answer(page, 'Delete');
    expect(await db.policies.list()).toEqual([]);
  });

  test('says never only of a key that leaks, and tells when max-ttl overrules a lifetime', async () => {
    const server = await startServer();
    const { db } = server;
    await db.policies.set('logs', 'log', { maxLength: 10 });
    await db.policies.set('personal', 'user', { maxTtl: '1h' });
    await db.call('XADD', 'log', '*', 'f', 'v');
    await db.set('user', 'v');
    for (const key of ['all', 'some']) {
      await db.hset(key, { a: '1', b: '2' });
      await db.call('HEXPIRE', key, 600, 'FIELDS', 2, 'a', key === 'all' ? 'b' : 'c');
    }
    const page = await visit(server, 'keys?key=all');
    await shows(panel(page, 'List of keys'), 'all hash open-ended log stream open-ended some hash never');
    await shows(panel(page, 'all'), 'Ends in open-ended Next deadline inside 10m');
    await page.getByRole('link', { name: 'user', exact: true }).click();
    for (const ttl of ['none', '2h']) {
      await press(panel(page, 'user'), 'Set lifetime');
      await field(page, 'Delete it in').fill(ttl);
      await page.keyboard.press('Enter');
      await shows(page.getByRole('alert'), 'max-ttl does not allow that, and ends the key at 2031-01-01 01:00:00');
      await answer(page, 'Cancel');
    }
  });

  test('sets a lifetime for a user who is not shown the result', async () => {
    const server = await startServer();
    await server.db.set('k', 'v');
    const page = await visit(server, 'keys?key=k');
    await press(page, 'Set lifetime');
    await field(page, 'Delete it in').fill('1h');
    await server.db.call('ACL', 'SETUSER', 'default', '-type');
    await answer(page, 'Set lifetime');
    expect(await server.db.ttl('k')).toBe(3_600_000);
  });
}

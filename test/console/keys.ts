import fs from 'node:fs';
import { expect, test } from 'vitest';
import { field, focused, panel, press, row, shows, startServer } from './browser.ts';

export function keyTests(visit) {
  test('counts down a key and its fields, says who gave each lifetime, and refreshes none', async () => {
    const server = await startServer();
    const { db, clock } = server;
    await db.policies.set('carts', 'cart:*', { ttl: '2h', elementTtl: '10m', refresh: 'access' });
    await db.hset('cart:7', { socks: 2 });
    await db.hset('cart:7', { coupon: 'TIDE' }, { ttl: '3m' });
    await clock.advance('2m');
    const page = await visit(server, 'keys?key=cart:7');
    await shows(panel(page, 'cart:7'), /Ends in 1h 58m .* policy carts/);
    await shows(row(panel(page, 'Fields'), 'socks'), '2 policy carts 8m 00s');
    await shows(row(panel(page, 'Fields'), 'coupon'), 'TIDE a client 1m 00s');
    await shows(panel(page, 'Policies that hold for it'), 'element-ttl 10m carts');
    await clock.advance('1m');
    await row(page, 'coupon').waitFor({ state: 'detached' });
    expect([await db.ttl('cart:7'), await db.httl('cart:7', 'socks')]).toEqual([117 * 60_000, 7 * 60_000]);
  });

  test('searches, filters and pages', async () => {
    const server = await startServer();
    const { db } = server;
    await db.call('MSET', ...Array.from({ length: 400 }, (_, index) => [`n:${index}`, index]).flat());
    await db.call('RPUSH', 'list', ...Array.from({ length: 150 }, (_, index) => `item ${index}.`));
    await db.set('n:7', 'seven', { ttl: '1d' });
    const page = await visit(server, 'keys?key=list');
    const list = panel(page, 'List of keys');
    await press(list, 'Show more');
    await shows(list, ' 401 keys');
    await press(panel(page, 'Items'), 'Next');
    await shows(panel(page, 'Items'), /100 item 100\. .* 149 item 149\. 101 to 150 of 150/);
    await page.getByRole('searchbox').fill('n:7');
    await page.keyboard.press('Enter');
    await shows(list, ' 11 keys');
    await field(page, 'Lifetime').selectOption('ending');
    await shows(list, 'n:7 string 1d 00h 1 key');
    await field(page, 'Type').selectOption('hash');
    await shows(list, 'No key matches');
  });

  test('shows stored text as text, and reaches keys of any bytes', async () => {
    const server = await startServer();
    const { db } = server;
    const markup = '<b id="planted">bold</b>';
    const keys = [
      [markup, markup],
      ['..', '..'],
      ['', 'empty'],
      ['a/b?c=d&e#f%20+ g', 'a/b?c=d&e#f%20+ g'],
      ['base64:QQ==', 'base64:QQ=='],
      ['line\nfeed\u202e', String.raw`line\x0afeed\u202e`],
      [Buffer.from([0x6b, 0xff, 0]), String.raw`k\xff\x00`],
    ];
    for (const [index, [key]] of keys.entries()) await db.set(key, `${markup} ${index}`);
    const page = await visit(server, 'keys');
    for (const [index, [, shown]] of keys.entries()) {
      await page.getByRole('link', { name: shown, exact: true }).click();
      await shows(page.locator('pre'), `${markup} ${index}`);
    }
    const [download] = await Promise.all([page.waitForEvent('download'), press(page, 'Download')]);
    expect(fs.readFileSync(await download.path(), 'utf8')).toBe(`${markup} ${keys.length - 1}`);
    await db.stream('events').add({ [markup]: markup });
    await db.queue('work').push(markup, { headers: { [markup]: markup } });
    await db.policies.set(markup, markup, { ttl: '1h' });
    await db.jobs.set(markup, { kind: 'prune', match: markup });
    for (const route of ['streams?key=events', 'queues?key=work', 'policies', 'jobs']) {
      await page.goto(`${server.origin}/#/${route}`);
      await page.reload();
      await shows(page.getByRole('main'), markup);
      expect(await page.locator('#planted').count()).toBe(0);
    }
  });

  test('works by keyboard, and a deletion needs more than Enter', async () => {
    const server = await startServer();
    const { db } = server;
    await db.call('MSET', 'a:1', 'one', 'a:2', 'two', 'b', 'three');
    const page = await visit(server);
    const { keyboard } = page;
    const tabTo = async (text) => {
      for (let presses = 0; presses < 40; presses++) {
        await keyboard.press('Tab');
        if ((await page.evaluate(() => document.activeElement.textContent)) === text) return;
      }
      throw new Error(`Tab does not reach ${text}`);
    };
    await page.getByRole('navigation').waitFor();
    await tabTo('Keys');
    await keyboard.press('Enter');
    await shows(panel(page, 'List of keys'), '3 keys');
    await keyboard.type('/a:\n');
    await shows(panel(page, 'List of keys'), '2 keys');
    await tabTo('a:1');
    await keyboard.press('ArrowDown');
    await keyboard.press('Enter');
    await shows(panel(page, 'a:2'), 'two');

    await tabTo('Set lifetime');
    await keyboard.press('Enter');
    await page.getByRole('dialog').waitFor();
    await keyboard.type('1h\n');
    await shows(panel(page, 'a:2'), 'Ends in 1h 00m');
    await shows(focused(page), /^Set lifetime$/);

    await tabTo('Delete');
    for (const way of ['Enter', 'Escape']) {
      await keyboard.press('Enter');
      await shows(focused(page), 'Cancel');
      await keyboard.press(way);
      await page.getByRole('dialog').waitFor({ state: 'detached' });
      await shows(focused(page), /^Delete$/);
    }
    expect(await db.get('a:2')).toBe('two');
    await keyboard.press('Enter');
    await shows(focused(page), 'Cancel');
    // The event of one dialog's closing comes after the next has opened.
    await page.evaluate(async () => {
      const first = document.querySelector('dialog');
      const closed = new Promise((resolve) => first.addEventListener('close', resolve));
      document.activeElement.click();
      for (let turns = 0; turns < 100 && first.isConnected; turns++) await undefined;
      document.activeElement.click();
      await closed;
    });
    await shows(focused(page), 'Cancel');
    // The button does nothing until the tied keys are counted, and a key press does not wait for that as a click does.
    await shows(page.getByRole('dialog'), 'No other key goes with it');
    await tabTo('Delete');
    await keyboard.press('Enter');
    await shows(page.getByRole('main'), 'a:2 is gone');
    expect(await db.get('a:2')).toBe(null);
  });
}

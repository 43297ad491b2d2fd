import fs from 'node:fs';
import { expect, test } from 'vitest';
import { answer, PHONE, panel, press, row, shows, startServer } from './browser.ts';

export function streamTests(visit) {
  test('tails a feed as keys expire, pauses, and keeps up with a flood', async () => {
    const server = await startServer();
    const { db, clock } = server;
    await db.policies.set('carts', 'cart:*', { ttl: '1m', feed: 'abandoned' });
    await db.stream('abandoned').group('mailer').create();
    const abandon = async (key) => {
      await db.hset(key, { socks: 2 });
      await clock.advance('1m');
    };
    const page = await visit(server, 'streams');
    await shows(row(page, 'abandoned'), 'feed');
    await page.getByRole('link', { name: 'abandoned' }).click();
    const tail = panel(page, 'Newest entries');
    await shows(tail, 'No entries');
    await abandon('cart:1');
    await shows(tail, '2031-01-01 00:01:00 cart:1 item:socks 2');

    await press(tail, 'Pause');
    await abandon('cart:2');
    await shows(row(page, 'mailer'), 'mailer 0 0 2');
    expect(await tail.innerText()).not.toContain('cart:2');
    await press(tail, 'Resume');
    await shows(tail, /cart:2 .* cart:1/);

    await Promise.all(
      Array.from({ length: 3000 }, (_, index) => db.stream('abandoned').add({ key: `flood:${index}` })),
    );
    await shows(tail.getByRole('row').nth(1), 'flood:2999');
    await row(tail, 'flood:2950').waitFor();
    expect(await tail.getByRole('row').count()).toBe(51);
  });

  test('a tail follows deletions, wherever they are', async () => {
    const server = await startServer();
    const { db } = server;
    for (let id = 1; id <= 4; id++) await db.call('XADD', 's', `${id}-0`, 'n', `entry${id}`);
    const tail = panel(await visit(server, 'streams?key=s'), 'Newest entries');
    await shows(tail, /entry4 .* entry1/);
    await db.call('XDEL', 's', '4-0', '2-0');
    await row(tail, 'entry4').waitFor({ state: 'detached' });
    expect((await tail.innerText()).match(/entry\d/g)).toEqual(['entry3', 'entry1']);
  });

  test('seven tabs with live tails all keep up', async () => {
    const server = await startServer();
    await server.db.stream('s').add({ n: 'first' });
    const tabs = [await visit(server, 'streams?key=s')];
    while (tabs.length < 7) {
      await shows(panel(tabs.at(-1), 'Newest entries'), 'first');
      tabs.push(await tabs[0].context().newPage());
      await tabs.at(-1).goto(tabs[0].url());
    }
    await server.db.stream('s').add({ n: 'second' });
    for (const tab of tabs) await shows(tab.getByRole('main'), /Entries 2 .* second/);
  });

  test('opens the contents that were too large for their entry in a feed', async () => {
    const server = await startServer();
    const { db, clock } = server;
    const text = `${'word '.repeat(300_000)}end`;
    await db.policies.set('big', 'big:*', { ttl: '1m', feed: 'ended' });
    await db.set('big:text', text);
    await db.call(
      'RPUSH',
      'big:list',
      ...Array.from({ length: 70 }, (_, index) => `item ${index} `.padEnd(20_000, '.')),
    );
    await clock.advance('1m');
    const page = await visit(server, 'streams?key=ended');
    await press(row(page, 'big:text'), 'Open contents');
    const [download] = await Promise.all([page.waitForEvent('download'), press(page, 'Download 1.43 MiB')]);
    expect(fs.readFileSync(await download.path(), 'utf8') === text).toBe(true);
    await answer(page, 'Close');
    await press(row(page, 'big:list'), 'Open contents');
    const contents = page.getByRole('dialog', { name: 'The contents of big:list' });
    await press(contents, 'Next');
    await press(row(contents, 'item 69 '), 'Open');
    await shows(page.getByRole('dialog', { name: 'The value of item 70' }), /item 69 \.{19992} 19.5 KiB/);
  });

  test("a field's end does not read as its key's", async () => {
    const server = await startServer();
    const { db, clock } = server;
    await db.policies.set('carts', 'cart:*', { feed: 'ended' });
    await db.hset('cart:1', { socks: 2 });
    await db.hset('cart:1', { coupon: 'TIDE' }, { ttl: '1m' });
    const page = await visit(server, '', PHONE);
    await shows(panel(page, 'Next to end'), 'one field of cart:1 1m 00s');
    await clock.advance('1m');
    await page.goto(`${server.origin}/#/streams?key=ended`);
    await shows(panel(page, 'Newest entries'), 'field coupon of cart:1 value TIDE');
  });
}

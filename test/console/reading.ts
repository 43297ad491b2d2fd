import fs from 'node:fs';
import { expect, test } from 'vitest';
import { order } from '../../src/cli/demo/order-machine.ts';
import { answer, focused, LAPTOP, PHONE, panel, press, shows, startServer } from './browser.ts';

export function readingTests(visit) {
  test('opens all of a long string, field, member, item, entry or message, with its line breaks', async () => {
    const server = await startServer();
    const { db } = server;
    const json = JSON.stringify({ lines: Array(900).fill('a line of text'), last: 'the end' }, null, 2);
    await db.hset('hash', { short: 'v', long: json });
    await db.call('SADD', 'set', json);
    await db.call('RPUSH', 'list', 'v', json);
    await db.stream('stream').add({ json });
    await db.queue('queue').push(json);
    await db.set('string', `${json.repeat(3)}${'x'.repeat(9000)} the very end`);
    const page = await visit(server, 'keys?key=string');
    await press(page, 'Open');
    await shows(page.getByRole('dialog'), 'the very end');
    await answer(page, 'Close');
    for (const route of ['keys?key=hash', 'keys?key=set', 'keys?key=list', 'streams?key=stream', 'queues?key=queue']) {
      await page.goto(`${server.origin}/#/${route}`);
      await panel(page, route.split('=')[1]).waitFor();
      await shows(page.getByRole('main'), '{ "lines": [ "a line of text",');
      await press(page, 'Open');
      await shows(page.getByRole('dialog'), 'the end');
      expect(await page.getByRole('dialog').locator('pre').innerText()).toBe(json);
      if (route.startsWith('keys?key=hash')) {
        const [download] = await Promise.all([page.waitForEvent('download'), press(page, 'Download')]);
        expect(fs.readFileSync(await download.path(), 'utf8')).toBe(json);
      }
      await answer(page, 'Close');
    }
  });

  test.each([
    ['a laptop', LAPTOP],
    ['a phone', PHONE],
  ])('no name is cut on %s', async (_, screen) => {
    const server = await startServer({ machines: { order } });
    const name = 'myapp:production:eu-west:orders:1001';
    await server.db.machines.start(name, 'order', {});
    const page = await visit(server, '', screen);
    for (const route of ['machines', 'keys', 'leaks?prefix=myapp:production:eu-west:orders:']) {
      await page.goto(`${server.origin}/#/${route}`);
      await page.getByRole('heading', { name: route.split('?')[0], level: 1 }).waitFor();
      const measure = (text) => {
        const [own, cell] = [text, text.closest('td')].map((part) => part.getBoundingClientRect());
        return { fits: own.right <= cell.right && own.right <= innerWidth, isReadable: own.width > 70 };
      };
      expect(await page.getByRole('cell').getByText(name).evaluate(measure), route).toEqual({
        fits: true,
        isReadable: true,
      });
    }
  });

  test('finds a pasted name that looks like a pattern', async () => {
    const server = await startServer();
    await server.db.call('MSET', 'user[1]', 'v', 'user1', 'v', 'user2', 'v');
    const page = await visit(server, 'keys');
    await page.getByRole('searchbox').fill('user[1]');
    await page.keyboard.press('Enter');
    await shows(panel(page, 'List of keys'), /user\[1\] .* user1 .* 2 keys/);
  });

  test('lists a large sorted set by rank, and pages back through it and through a hash', async () => {
    const server = await startServer();
    const script = "for i = 1, 450 do redis.call('ZADD', 'z', i, 'm' .. i); redis.call('HSET', 'h', 'f' .. i, i) end";
    await server.db.call('EVAL', script, 0);
    await server.db.call('HSET', 'h', 'wide', 'x'.repeat(300));
    const page = await visit(server, 'keys?key=z');
    const members = panel(page, 'Members');
    await shows(members, /m1 1 m2 2 m3 3 .* 1 to 100 of 450/);
    await press(members, 'Last');
    await shows(members, /m450 450 401 to 450 of 450/);
    await press(members, 'Previous');
    await shows(members, /Score m301 301 .* 301 to 400 of 450/);

    await page.getByRole('link', { name: 'h', exact: true }).click();
    const fields = panel(page, 'Fields');
    const turn = async (label, number) => {
      await press(fields, label);
      await shows(fields, `Page ${number}:`);
      return fields.innerText();
    };
    const second = await turn('Next', 2);
    expect(await turn('Next', 3)).not.toBe(second);
    expect(await turn('Previous', 2)).toBe(second);
  });

  test("one Tab leads from a chosen row to its key's actions", async () => {
    const server = await startServer();
    await server.db.call('MSET', ...Array.from({ length: 50 }, (_, index) => [`k:${index}`, 'v']).flat());
    const page = await visit(server, 'keys');
    await page.getByRole('link', { name: 'k:3', exact: true }).press('Enter');
    await panel(page, 'k:3').waitFor();
    await page.keyboard.press('Tab');
    await shows(focused(page), /^Set lifetime$/);
  });

  test('the overview forecasts the fields of a hash, with one figure for the hour', async () => {
    const server = await startServer();
    const { db } = server;
    await db.call(
      'EVAL',
      "for i = 1, 2500 do redis.call('HSETEX', 'h', 'EX', 600, 'FIELDS', 1, i, string.rep('x', 1000)) end",
      0,
    );
    await db.set('soon', 'x'.repeat(2 ** 19), { ttl: '30s' });
    const page = await visit(server);
    await shows(panel(page, 'Forecast'), '2 keys and 2.97 MiB will expire in the next hour');
    await shows(panel(page, 'Data by lifetime'), 'Within an hour 2.97 MiB 2 keys');
  });
}

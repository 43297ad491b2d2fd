import { expect, test } from 'vitest';
import { answer, field, focused, PHONE, press, row, shows, startServer } from './browser.ts';

export function formTests(visit) {
  test('a preview tells a mistyped pattern from the right one, and says what would be deleted and what spared', async () => {
    const server = await startServer();
    const { db, clock } = server;
    await db.policies.set('cache', 'cache:*', { ttl: '1h' });
    await db.call('MSET', 'cache:1', 'v', 'cache:2', 'v', 'cache:3', 'v');
    await db.call('PERSIST', 'cache:3');
    for (const ageMs of [90_000, 20_000, 10_000]) await db.call('XADD', 'log', `${clock.now() - ageMs}-0`, 'f', 'v');
    const page = await visit(server, 'policies');
    await press(page, 'Change');
    await page.getByText('Other settings').click();
    const previews = [
      [{ Pattern: 'cahce:*' }, /matches no key\. 2 keys would lose a lifetime/],
      [{ Pattern: 'cache:*' }, /matches 3 keys\. 1 key .* pinned by PERSIST.* Nothing that is there now would change/],
      [{ feed: 'ended' }, /3 keys would follow another setting/],
      [{ 'max-ttl': '1m' }, /1 key would gain a lifetime\. 2 keys would end sooner/],
      [
        { Pattern: 'log', 'max-age': '1m' },
        /1 element, entry or message \(\d+ B\) would be dropped at once.* 2 elements.* the first in 40s/,
      ],
    ];
    for (const [texts, words] of previews) {
      for (const [label, text] of Object.entries(texts)) await field(page, label).fill(text);
      await press(page, 'Preview');
      await shows(page.getByRole('dialog').getByRole('status'), words);
    }
    await answer(page, 'Apply');
    expect(await db.policies.get('cache')).toMatchObject({ maxTtl: 60_000 });
  });

  test("a leak's policy keeps the settings of the policy that has its pattern, and replaces no other", async () => {
    const server = await startServer();
    const { db } = server;
    const settings = { deadLetter: 'emails:dead', deliveryLimit: 3, retryMin: 2000 };
    await db.policies.set('emails', 'emails', settings);
    await db.policies.set('user', 'users:*', { ttl: '1d' });
    await db.queue('emails').push('m');
    await db.call('MSET', 'user1', 'v', 'user2', 'v');
    await db.hset('user1:profile', { name: 'ada' });
    const page = await visit(server, 'leaks');
    for (const [pattern, label] of [
      ['emails', 'message-ttl'],
      ['user[0-9]', 'ttl'],
    ]) {
      await press(row(page, pattern), 'Set policy');
      await field(page, label).fill('1h');
      await press(page, 'Preview');
      await answer(page, 'Apply');
    }
    expect(await db.policies.list()).toMatchObject([
      { name: 'emails', ...settings, messageTtl: 3_600_000 },
      { name: 'user', pattern: 'users:*' },
      { name: 'user-2' },
    ]);
    expect([await db.ttl('user1'), await db.ttl('user1:profile')]).toEqual([3_600_000, Infinity]);
  });

  test("a form that was left open neither overwrites another operator's change nor undoes a deletion", async () => {
    const server = await startServer();
    const { policies, jobs } = server.db;
    await policies.set('p', 'a:*', { ttl: '1h' });
    await jobs.set('j', { kind: 'prune', match: 'a:*' });
    const page = await visit(server, 'policies');
    await press(page, 'Change');
    await press(page, 'Preview');
    await shows(page.getByRole('dialog'), 'The pattern matches');
    await policies.set('p', 'a:*', { ttl: '2h' });
    await press(page, 'Apply');
    await shows(page.getByRole('alert'), 'The policy has been changed since it was read. Nothing was done');
    await answer(page, 'Cancel');
    await page.getByRole('link', { name: 'Jobs' }).click();
    await page.getByRole('heading', { name: 'j', exact: true }).waitFor();
    await press(page, 'Change');
    await jobs.delete('j');
    await press(page, 'Save');
    await shows(page.getByRole('alert'), 'The job has been deleted since it was read');
    expect([(await policies.get('p')).ttl, await jobs.list()]).toEqual([7_200_000, []]);
  });

  test('an error shows in view, at its field, which is unfolded, marked and focused', async () => {
    const page = await visit(await startServer(), 'policies', PHONE);
    await press(page, 'New policy');
    await page.getByText('Other settings').click();
    for (const [label, text] of Object.entries({ Name: 'p', Pattern: '*', 'delivery-limit': '-1' }))
      await field(page, label).fill(text);
    await page.getByText('Other settings').click();
    await press(page, 'Preview');
    await shows(page.getByRole('alert'), /^It must be at least 0\.$/);
    expect(await focused(page).evaluate((input) => [input.labels[0].textContent, input.ariaInvalid])).toEqual([
      'delivery-limit',
      'true',
    ]);
    const isInView = (part) => {
      const { x, y } = part.getBoundingClientRect();
      return part.contains(document.elementFromPoint(x + 5, y + 5));
    };
    expect(await page.getByRole('alert').evaluate(isInView)).toBe(true);

    await field(page, 'delivery-limit').fill('');
    await field(page, 'ttl').fill('0s');
    await field(page, 'Name').press('Enter');
    await shows(page.getByRole('alert'), /^It must be more than zero/);

    await field(page, 'ttl').fill('');
    await field(page, 'Name').press('Enter');
    await shows(page.getByRole('alert'), 'A policy needs a setting');
    expect(await page.getByRole('alert').evaluate(isInView)).toBe(true);
  });

  test('deletes a policy only after it has said what the policy that takes over would drop', async () => {
    const server = await startServer();
    const { db } = server;
    await db.policies.set('keep', 'audit', { maxLength: null, priority: 1 });
    await db.policies.set('short', '*', { maxLength: 2 });
    for (let count = 0; count < 10; count++) await db.call('XADD', 'audit', '*', 'f', 'v');
    const page = await visit(server, 'policies');
    let hold;
    const held = new Promise((resolve) => (hold = resolve));
    await page.route('**/preview-deletion?*', hold);
    await press(row(page, 'keep'), 'Delete');
    const route = await held;
    await page.getByRole('dialog').getByRole('button', { name: 'Delete' }).press('Enter');
    await route.continue();
    await shows(page.getByRole('dialog'), /matches 1 key\..* 8 elements, entries or messages .* dropped at once/);
    expect(await db.call('XLEN', 'audit')).toBe(10);
    await answer(page, 'Delete');
    expect(await db.call('XLEN', 'audit')).toBe(2);
  });
}

import { expect, test } from 'vitest';
import { assign, createMachine } from 'xstate';
import { order } from '../../src/cli/demo/order-machine.ts';
import { answer, field, panel, press, row, shows, startServer } from './browser.ts';

export function workTests(visit) {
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

    await db.call('XTRIM', 'abandoned', 'MAXLEN', 2);
    await shows(tail, /held \S+ \S+ flood:2999 \S+ \S+ flood:2998 ?$/);
  });

  test('publishes, sends dead letters back, and asks before it purges', async () => {
    const server = await startServer();
    const { db } = server;
    await db.policies.set('work', 'work', { deadLetter: 'dead' });
    const queue = db.queue('work');
    for (const body of ['first', 'second', 'third']) await queue.push(body);
    for (const message of await queue.pop({ count: 3 })) await message.reject();
    const bodies = async () => (await queue.peek({ count: 9 })).map(({ body }) => body);
    const page = await visit(server, 'queues?key=work');
    const dead = panel(page, 'Dead letters');
    await shows(row(dead, 'second'), 'rejected in work');
    await press(row(dead, 'second'), 'Send back');
    await answer(page, 'Send back');
    expect(await bodies()).toEqual(['second']);
    await press(dead, 'Send all back');
    await answer(page, 'Send back');
    await shows(dead, 'Sent back 2 messages. No dead letters');
    expect(await bodies()).toEqual(['second', 'first', 'third']);

    await press(page, 'Publish');
    await field(page, 'Body').fill('later');
    await field(page, 'Delay').fill('10s');
    await answer(page, 'Publish');
    await shows(panel(page, 'work'), /Ready 3 Delayed 1 In flight 0 .* Next deadline 10s/);
    await press(page, 'Purge');
    await shows(page.getByRole('dialog'), '4 messages');
    expect(await bodies()).toHaveLength(3);
    await answer(page, 'Purge');
    expect(await queue.info()).toMatchObject({ ready: 0, delayed: 0 });
  });

  test('makes a job, tries it dry, runs it, enables it and deletes it', async () => {
    const server = await startServer();
    const { db, clock } = server;
    const prices = db.stream('price:tea');
    for (let count = 0; count < 10; count++) await prices.add({ value: 3 });
    await clock.advance('2h');
    const page = await visit(server, 'jobs');
    await press(page, 'New job');
    for (const [label, text] of Object.entries({ Name: 'thin', match: 'price:*', 'older-than': '1h' }))
      await field(page, label).fill(text);
    await answer(page, 'Save');
    const job = panel(page, 'thin');
    await press(job, 'Dry run');
    await shows(job, /would delete 8 of \d+ entries in 1 stream\. Nothing was changed/);
    await press(job, 'Run');
    expect(await prices.length()).toBe(10);
    await answer(page, 'Run');
    await shows(job, /Last run 2031-01-01 02:00:00, done Runs 1 Deleted 8 of/);
    expect(await prices.length()).toBe(2);

    // A real pass over ten entries is too short to be seen.
    const running = { ...(await db.jobs.get('thin')), state: 'running', progress: 40 };
    await page.route('**/api/jobs?*', (route) => route.fulfill({ json: { jobs: [running] } }));
    await shows(job, 'Running, 40%');
    expect(await job.getByRole('progressbar').evaluate(({ position }) => position)).toBe(0.4);
    await page.unrouteAll();

    await press(job, 'Enable');
    await answer(page, 'Enable');
    await shows(job, 'Next run 4h 00m');
    await press(page, 'New job');
    await field(page, 'Name').fill('thin');
    await field(page, 'match').fill('*');
    await press(page, 'Save');
    await shows(page.getByRole('alert'), 'There is a job of this name');
    await answer(page, 'Cancel');
    await press(job, 'Change');
    await field(page, 'schedule').fill('@daily');
    await answer(page, 'Save');
    expect(await db.jobs.get('thin')).toMatchObject({ match: 'price:*', olderThan: 3_600_000, schedule: '@daily' });
    await press(job, 'Delete');
    await answer(page, 'Delete');
    expect(await db.jobs.list()).toEqual([]);
  });

  test('saves a job as its form shows it, and forgets the dry run of other settings', async () => {
    const server = await startServer();
    const { db } = server;
    await db.jobs.set('thin', { kind: 'prune', match: 'price:*', bucket: '1h' });
    const page = await visit(server, 'jobs');
    await press(page, 'Dry run');
    await shows(panel(page, 'thin'), 'would delete');
    await press(page, 'Change');
    await field(page, 'kind').selectOption('digest');
    expect(await field(page, 'older-than').inputValue()).toBe('30d');
    await answer(page, 'Save');
    expect(await db.jobs.get('thin')).toMatchObject({ kind: 'digest', olderThan: 30 * 86_400_000 });
    await shows(panel(page, 'thin'), 'highest, lowest');
    expect(await panel(page, 'thin').innerText()).not.toContain('would delete');

    await press(page, 'Change');
    await field(page, 'bucket').fill('');
    await answer(page, 'Save');
    expect(await db.jobs.get('thin')).toMatchObject({ bucket: 86_400_000 });
  });

  test('an empty field of a job stands for the default of the server', async () => {
    const server = await startServer();
    const { db } = server;
    const page = await visit(server, 'jobs');
    for (const [kind, needed] of Object.entries({ prune: 'match', digest: 'match', push: 'queue' })) {
      await press(page, 'New job');
      await field(page, 'Name').fill(kind);
      await field(page, 'kind').selectOption(kind);
      await field(page, needed).fill('a');
      await answer(page, 'Save');
      await db.jobs.set(`plain ${kind}`, { kind, [needed]: 'a' });
      expect(await db.jobs.get(kind)).toEqual({ ...(await db.jobs.get(`plain ${kind}`)), name: kind });
    }
  });

  test("shows a machine's state and timers, sends it an event, and slides through its steps", async () => {
    const server = await startServer({ machines: { order } });
    const { db, clock } = server;
    await db.machines.start('order:1', 'order', { customer: 'ada', item: 'socks', cents: 500 });
    await clock.advance('20s');
    const page = await visit(server, 'machines');
    await page.getByRole('link', { name: 'order:1' }).click();
    await shows(panel(page, 'order:1'), /unpaid › reminded .* after 1m30s in unpaid .* 1m 10s/);
    await press(page, 'Send event');
    await field(page, 'Event').fill('{"type": "PAY", "card": "4242"}');
    await answer(page, 'Send');
    const step = panel(page, 'The chosen step');
    await shows(step, /State paid .* "card": "4242"/);

    await page.getByRole('slider').press('ArrowLeft');
    await shows(step, /State unpaid › reminded .* "reminders": 1/);
    await page.getByRole('slider').press('Home');
    await clock.advance('4s');
    await shows(panel(page, 'History'), 'Step 0 of 3');
    await shows(step, /State unpaid › waiting .* "reminders": 0/);
    await press(page, 'Step 3');
    await shows(step, 'State packing');
  });

  test('retries a failed machine, and slides to steps that its table does not list', async () => {
    let isBroken = true;
    const ring = () => {
      if (isBroken) throw new Error('the bell is stuck');
    };
    const bell = createMachine({
      initial: 'quiet',
      states: {
        quiet: {
          on: { TICK: { actions: assign({ count: ({ event }) => event.count }) } },
          after: { 1000: { target: 'rung', guard: () => !ring() } },
        },
        rung: {},
      },
    });
    const server = await startServer({ machines: { bell }, log: { info() {}, warn() {} } });
    const { db, clock } = server;
    await db.machines.start('bell', 'bell');
    for (let count = 0; count < 60; count++) await db.machines.send('bell', { type: 'TICK', count });
    await clock.advance('1s');
    const page = await visit(server, 'machines?key=bell');
    await shows(page.getByRole('alert'), /It failed on after 1s in quiet: .*the bell is stuck/);
    await page.getByRole('slider').fill('3');
    await shows(panel(page, 'The chosen step'), 'TICK {"count":2}');
    isBroken = false;
    await press(page, 'Retry');
    await answer(page, 'Retry');
    await shows(panel(page, 'bell'), /active .* rung/);
  });
}

import { expect, test } from 'vitest';
import { assign, createMachine } from 'xstate';
import { order } from '../../src/cli/demo/order-machine.ts';
import { addSeries, diskWorld, repeated } from '../jobs/series.ts';
import { holdSegments } from '../segments/stream-world.ts';
import { answer, field, PATIENCE_MS, panel, press, shows, startServer } from './browser.ts';

export function workTests(visit) {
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
    await shows(job, /A run at 2031-01-01 02:00:00 would delete 8 of \d+ entries in 1 stream\. Nothing was changed/);
    await press(job, 'Run');
    expect(await prices.length()).toBe(10);
    await answer(page, 'Run');
    await shows(job, /Last run 2031-01-01 02:00:00, done Runs 1 Deleted 8 of/);
    expect(await prices.length()).toBe(2);
    // The words of a dry run go when anyone runs the job.
    await press(job, 'Dry run');
    await shows(job, 'Nothing was changed');
    await db.jobs.run('thin');
    await shows(job, 'Runs 2');
    expect(await job.innerText()).not.toContain('Nothing was changed');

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
    await shows(page.getByRole('alert'), 'There is a job of this name already');
    await answer(page, 'Cancel');
    await press(job, 'Change');
    await field(page, 'schedule').fill('@daily');
    await answer(page, 'Save');
    expect(await db.jobs.get('thin')).toMatchObject({ match: 'price:*', olderThan: 3_600_000, schedule: '@daily' });
    // The server deletes only the version of the job that the page shows.
    await shows(job, '@daily');
    await press(job, 'Delete');
    await answer(page, 'Delete');
    expect(await db.jobs.list()).toEqual([]);
  });

  test('stops a run by hand', async () => {
    const world = await diskWorld();
    await addSeries(world, 'price:tea', repeated(30));
    await world.db.jobs.set('thin', { kind: 'prune', match: 'price:*' });
    const { port } = await world.db.listen({ protocol: 'http', port: 0 });
    const { release } = holdSegments(world, 'read');
    const page = await visit({ origin: `http://127.0.0.1:${port}` }, 'jobs');
    await press(page, 'Run');
    await answer(page, 'Run');
    await shows(panel(page, 'thin'), /Running, \d%/);
    await press(page, 'Stop');
    await shows(panel(page, 'thin'), /cancelled Runs 1 Deleted 0 of 0 entries in 1 stream$/);
    release();
    expect(await world.call('XLEN price:tea')).toBe(30);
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
    await field(page, 'Event').fill('PAYY');
    await press(page, 'Send');
    await shows(
      page.getByRole('dialog'),
      /Nothing changed: the state unpaid › reminded has no transition for PAYY.* takes CANCEL PAY/,
    );
    await press(page, 'PAY');
    await expect.poll(() => field(page, 'Event').inputValue(), { timeout: PATIENCE_MS }).toBe('PAY');
    await field(page, 'Event').fill('{type: PAY}');
    await press(page, 'Send');
    await shows(page.getByRole('alert'), 'is not valid JSON. Names and strings need double quotes');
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

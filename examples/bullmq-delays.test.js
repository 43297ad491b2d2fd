// Tests a BullMQ job that is delayed by a day, without waiting. `npm test` runs it.
import { Queue, Worker } from 'bullmq';
import { ManualClock, open } from 'ebbdb';
import { expect, onTestFinished, test, vi } from 'vitest';

const HOUR_MS = 3_600_000;

test('a reminder is sent after a day, and not before', async () => {
  // BullMQ reads Date.now() for its delays, and ebbdb its own clock for lifetimes. Timers stay real.
  vi.useFakeTimers({ toFake: ['Date'] });
  const clock = new ManualClock(Date.now());
  const advance = async (durationMs) => {
    vi.setSystemTime(Date.now() + durationMs);
    await clock.advance(durationMs);
  };

  const db = await open({ inMemory: true, clock });
  const { port } = await db.listen({ port: 0 });
  const connection = { host: '127.0.0.1', port };
  const queue = new Queue('reminders', { connection });
  // A worker without a processor takes a job only when it is asked to.
  const worker = new Worker('reminders', null, { connection });
  const nextJob = () => worker.getNextJob('token', { block: false });
  onTestFinished(async () => {
    await Promise.all([worker.close(), queue.close()]);
    await db.close();
    vi.useRealTimers();
  });

  // For an hour, the same reminder is not added twice.
  const options = { delay: 24 * HOUR_MS, deduplication: { id: 'ada', ttl: HOUR_MS } };
  const remind = () => queue.add('remind', { user: 'ada' }, options);
  await remind();
  await remind();
  expect(await queue.getDelayedCount()).toBe(1);

  await advance(23 * HOUR_MS);
  expect(await nextJob()).toBeUndefined();
  await remind();
  expect(await queue.getDelayedCount()).toBe(2);

  await advance(HOUR_MS);
  const job = await nextJob();
  expect(job.data).toEqual({ user: 'ada' });
  await job.moveToCompleted('sent', 'token', false);
  expect(await queue.getJobCounts('completed', 'delayed')).toEqual({ completed: 1, delayed: 1 });
});

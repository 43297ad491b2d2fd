// `bullmq` adds 20,000 empty jobs, 500 at a time, while a worker in the same process runs 50 jobs at a time. It is
// timed until the last job has completed. BullMQ itself needs most of a core, so the CPU times differ more than the
// rates do.

import { Queue, Worker } from 'bullmq';
import { HOST } from '../client.js';
import { mediansOfRounds, startTiming } from '../rates.js';
import { atLeastTimesPeer, speedRow } from '../report.js';
import { inTurn } from '../servers.js';

export const JOB_COUNT = 20_000;
export const BULK_LENGTH = 500;
export const CONCURRENCY = 50;

/** From the first job added until the last has completed. */
export async function speedOfBullmq(server, count) {
  const connection = { host: HOST, port: server.port };
  const queue = new Queue('jobs', { connection });
  const worker = new Worker('jobs', async ({ data }) => data.index, { connection, concurrency: CONCURRENCY });
  try {
    let doneCount = 0;
    const done = new Promise((resolve, reject) => {
      worker.on('completed', () => ++doneCount === count && resolve());
      worker.on('error', reject);
    });
    await worker.waitUntilReady();
    const stop = startTiming(server);
    for (let first = 0; first < count; first += BULK_LENGTH) {
      const length = Math.min(BULK_LENGTH, count - first);
      await queue.addBulk(Array.from({ length }, (_, index) => ({ name: 'job', data: { index: first + index } })));
    }
    await done;
    const speed = stop(count);
    server.expect('the count of completed jobs', await queue.getCompletedCount(), count);
    return speed;
  } finally {
    await Promise.all([worker.close(), queue.close()]);
    await server.client.flushall();
  }
}

export async function bullmq({ servers, scaled, rounds }) {
  const speeds = await mediansOfRounds(rounds, (share) =>
    inTurn(servers, (server) => speedOfBullmq(server, scaled(JOB_COUNT * share))),
  );
  return [speedRow('BullMQ jobs, added and completed', speeds, atLeastTimesPeer(0.8))];
}

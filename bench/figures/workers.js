// `workers` does the work of `bullmq` with `queue.push` and `queue.work` over `connect`, beside BullMQ on the peers.

import { connect } from 'ebbdb/client';
import { HOST } from '../client.js';
import { mediansOfRounds, startTiming } from '../rates.js';
import { atLeastTimesPeer, speedRow } from '../report.js';
import { inTurn } from '../servers.js';
import { BULK_LENGTH, CONCURRENCY, JOB_COUNT, speedOfBullmq } from './bullmq.js';

/**
 * From the first job pushed until the last acknowledgement is on disk. As in BullMQ, the producer and the worker are in
 * one process and have separate connections.
 */
async function speedOfWork(server, count) {
  const clients = await Promise.all([0, 1].map(() => connect(`redis://${HOST}:${server.port}`)));
  const [queue, workerQueue] = clients.map((db) => db.queue('jobs', { json: true }));
  const handled = new Set();
  const worker = workerQueue.work(async ({ body }) => handled.add(body.index), { concurrency: CONCURRENCY });
  try {
    await worker.idle();
    const stop = startTiming(server);
    for (let first = 0; first < count; first += BULK_LENGTH) {
      const length = Math.min(BULK_LENGTH, count - first);
      await Promise.all(Array.from({ length }, (_, index) => queue.push({ index: first + index })));
    }
    await worker.idle();
    const speed = stop(count);
    const { ready, delayed, inflight } = await queue.info();
    server.expect('the count of completed jobs', handled.size, count);
    server.expect('the count of jobs that are left', ready + delayed + inflight, 0);
    return speed;
  } finally {
    await worker.close();
    await Promise.all(clients.map((db) => db.close()));
    await server.client.flushall();
  }
}

export async function workers({ servers, scaled, rounds }) {
  const [ebbdb] = servers;
  const speeds = await mediansOfRounds(rounds, (share) =>
    inTurn(servers, (server) => (server === ebbdb ? speedOfWork : speedOfBullmq)(server, scaled(JOB_COUNT * share))),
  );
  return [speedRow('jobs pushed and completed: `work`, and BullMQ', speeds, atLeastTimesPeer(4))];
}

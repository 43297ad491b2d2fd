import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { NUMBER, numbered, VALUE } from './dataset.js';
import { maximum } from './statistics.js';

/**
 * Runs `work` while another thread repeats `steps`, each a command and its expected reply, one at a time.
 * Gives the result of `work`, and the round trips that ended at or after the Unix time `fromMs`.
 */
export async function whileProbing(server, { steps, pauseMs = 0, fromMs = 0 }, work) {
  const workerData = { port: server.port, steps, pauseMs, fromMs };
  const thread = new Worker(new URL('./probe-thread.js', import.meta.url), { workerData });
  try {
    await once(thread, 'message');
    const [[roundTripsMs], result] = await Promise.all([
      once(thread, 'message'),
      work().finally(() => thread.postMessage('stop')),
    ]);
    if (roundTripsMs.length === 0) throw new Error(`the probe of ${server.name} made no round trip`);
    return { result, roundTripsMs };
  } finally {
    await thread.terminate();
  }
}

/** The pause leaves the cores to the server and the loader. */
const PINGS = { steps: [{ words: ['PING'], reply: 'PONG' }], pauseMs: 1 };

/** The longest round trip of a PING during `work`, and until the server has settled. */
export async function longestStallMs(server, work) {
  const { roundTripsMs } = await whileProbing(server, PINGS, async () => {
    await work();
    await server.settle();
  });
  return maximum(roundTripsMs);
}

const OTHER_KEY = numbered(`own:${NUMBER}`, 0);

/** A client that goes about its own business. */
export const OTHER_CLIENT = [
  { words: ['SET', OTHER_KEY, VALUE], reply: 'OK' },
  { words: ['GET', OTHER_KEY], reply: VALUE },
];

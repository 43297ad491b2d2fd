import { once } from 'node:events';
import { Worker } from 'node:worker_threads';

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

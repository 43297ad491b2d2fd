import { setTimeout as sleep } from 'node:timers/promises';
import { parentPort, workerData } from 'node:worker_threads';
import { connect } from './client.js';

const { port, steps, pauseMs, fromMs } = workerData;
const client = await connect(port);
const roundTripsMs = [];
let isStopped = false;
parentPort.once('message', () => (isStopped = true));
parentPort.postMessage('ready');

while (!isStopped) {
  for (const { words, reply } of steps) {
    const startedMs = performance.now();
    const answer = await client.call(...words);
    const roundTripMs = performance.now() - startedMs;
    if (answer !== reply) throw new Error(`the probe's ${words[0]} got ${answer}, not ${reply}`);
    if (Date.now() >= fromMs) roundTripsMs.push(roundTripMs);
  }
  if (pauseMs > 0) await sleep(pauseMs);
}
parentPort.postMessage(roundTripsMs);

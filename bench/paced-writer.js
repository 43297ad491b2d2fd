import { once } from 'node:events';
import net from 'node:net';
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads';
import { HOST } from './client.js';
import { SET_LONG_LIVED } from './dataset.js';
import { pipelineMaker } from './loader.js';

const CONNECTION_COUNT = 4;
const MAX_BURST = 1000;

/** Runs `work` while another thread overwrites random keys at a steady rate. Gives its result, and the rate of replies. */
export async function whileWriting(server, { perSecond, keyCount }, work) {
  const thread = new Worker(new URL(import.meta.url), { workerData: { port: server.port, perSecond, keyCount } });
  try {
    await once(thread, 'message');
    const [[rate], result] = await Promise.all([
      once(thread, 'message'),
      work().finally(() => thread.postMessage('stop')),
    ]);
    return { result, rate };
  } finally {
    await thread.terminate();
  }
}

/** Each millisecond it sends what the rate calls for, whether or not earlier replies have come. */
function write({ port, perSecond, keyCount }) {
  const pipeline = pipelineMaker(
    { ...SET_LONG_LIVED, numberOf: () => Math.floor(Math.random() * keyCount) },
    MAX_BURST,
  );
  const sockets = Array.from({ length: CONNECTION_COUNT }, () => net.connect({ port, host: HOST, noDelay: true }));
  const startMs = performance.now();
  let [sentCount, repliedBytes] = [0, 0];
  for (const socket of sockets) socket.on('data', ({ length }) => (repliedBytes += length));
  setInterval(() => {
    const count = Math.min(Math.floor(((performance.now() - startMs) * perSecond) / 1000) - sentCount, MAX_BURST);
    sockets.push(sockets.shift());
    if (count > 0) sockets[0].write(Buffer.from(pipeline(0, count)));
    sentCount += count;
  }, 1);
  parentPort.on('message', () =>
    parentPort.postMessage((repliedBytes / SET_LONG_LIVED.reply.length / (performance.now() - startMs)) * 1000),
  );
  setTimeout(() => parentPort.postMessage('warm'), 1000);
}

if (!isMainThread) write(workerData);

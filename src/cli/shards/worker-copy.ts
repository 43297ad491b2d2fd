import { Worker } from 'node:worker_threads';
import type { Carry } from '../../cluster/shards/exchange.ts';
import type { Copy } from '../../cluster/shards/supervisor/supervisor.ts';
import { heapLimitBytes } from '../../host/machine.ts';
import type { Settings } from '../../settings/settings.ts';
import { PortCalls } from './port-calls.ts';
import type { WorkerData } from './shard-worker.ts';
import type { ThreadTask } from './thread-copy.ts';

/** Runs a copy of a shard on a thread of its own, so that no shard can outlive the process. */
export function startWorker({ values, users, renamings }: Settings, task: ThreadTask, carry: Carry): Copy {
  const workerData: WorkerData = { values, users, renamings, task };
  const worker = new Worker(new URL('../cli/shard-worker.js', import.meta.url), {
    workerData,
    resourceLimits: { maxOldGenerationSizeMb: Math.floor(heapLimitBytes() / 2 ** 20) },
  });
  const calls = new PortCalls(worker, carry);
  const ended = new Promise<string>((resolve) => {
    worker.on('message', (message) => typeof message === 'string' && resolve(message));
    worker.on('error', (error) => resolve(error.message));
    worker.on('exit', (code) => resolve(`its thread has ended with the code ${code}`));
  }).then(async (reason) => {
    calls.end('the shard has stopped');
    // Timers of the machines' module would keep the thread alive.
    await worker.terminate();
    return reason === '' ? undefined : new Error(`shard ${task.index}: ${reason}`);
  });
  return { request: (bytes) => calls.carry(task.index, bytes), stop: () => worker.postMessage('stop'), ended };
}

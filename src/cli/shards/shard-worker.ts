import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import { destination } from 'pino';
import { loadCertificates } from '../../protocols/sockets/certificates.ts';
import { Settings } from '../../settings/settings.ts';
import { wantsTls } from '../listeners.ts';
import { importMachines } from '../machines-module.ts';
import { openLog } from '../server-log.ts';
import { PortCalls } from './port-calls.ts';
import { ThreadCopy, type ThreadTask } from './thread-copy.ts';

// The entry point of the thread of every shard but the one on the main thread. Besides the requests of `PortCalls`, the
// threads exchange texts: the parent's says to stop, and this thread's says why it has stopped, or is empty after a clean stop.

export interface WorkerData extends Pick<Settings, 'values' | 'users' | 'renamings'> {
  readonly task: ThreadTask;
}

const { renamings, task, users, values }: WorkerData = workerData;
const parent = parentPort as MessagePort;

async function run(): Promise<string> {
  const settings = Object.assign(new Settings(), { values });
  settings.users.push(...users);
  settings.renamings.push(...renamings);
  // A thread's own `process.stderr` goes through the main thread, and loses its last lines.
  const log = openLog(values, destination({ dest: 2, sync: true })).child({ shard: task.index });
  const tls = wantsTls(values) ? await loadCertificates(values) : undefined;
  const machines = await importMachines(values.machines, log);
  const calls = new PortCalls(parent, (_, request) => copy.request(request));
  const copy: ThreadCopy = new ThreadCopy({ settings, log, machines, tls, http: new Map() }, task, calls.carry);
  parent.on('message', (message) => typeof message === 'string' && copy.stop());
  const failure = await copy.ended;
  if (failure?.cause instanceof Error && !('syscall' in failure.cause)) log.fatal({ err: failure.cause });
  return failure?.message ?? '';
}

parent.postMessage(await run().catch((error: Error) => error.message));

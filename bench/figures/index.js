// Each benchmark starts a new ebbdb and new peers on loopback. It loads and measures one server while the others are
// idle. The clients share the machine's cores with the server.
//
// Every server syncs each write before it replies (`appendfsync always`). The peers have `appendonly yes` and `save
// ""`. ebbdb writes checkpoints, and a peer rewrites its log, whenever their defaults say so. Keys and fields are 16
// bytes long, and values are 32 bytes.
//
// The _loader_, which fills a server with data, keeps four connections busy with pipelines of 250 commands, and checks
// every reply. A server has _settled_ when INFO has shown no checkpoint, snapshot or rewrite for 250 ms. Percentiles
// use the nearest-rank method. The CPU time beside a rate comes from `/proc/PID/stat`, in steps of 10 ms for a whole
// round. It covers all threads, and each rewrite of a peer's log that ends within the round.
//
// To add a benchmark, write a function in this folder, with its method at the top of the file, and list the function
// here. `idle.js` is a short example. Then give the benchmark one row in docs/performance.md, which `--write` replaces.

import { amqp } from './amqp.js';
import { bullmq } from './bullmq.js';
import { churn } from './churn.js';
import { client } from './client.js';
import { cluster } from './cluster.js';
import { collectionMemory, largeHash, largeSet } from './collections.js';
import { consolePages } from './console.js';
import { defaultSet } from './default-set.js';
import { machinesDeploying } from './deploying.js';
import { erasure } from './erasure.js';
import { feed } from './feed.js';
import { growth } from './growth.js';
import { idle } from './idle.js';
import { longDrain, manyDrains } from './jobs.js';
import { lateness, loadedLateness } from './lateness.js';
import { library, startUp } from './library.js';
import { machineSteps, machinesWaiting, machineTimeouts } from './machines.js';
import { massFields, massHashes, massKeys } from './mass-expiry.js';
import { mqttRates } from './mqtt.js';
import { mqttFanOut } from './mqtt-fan-out.js';
import { newPolicy, policyMemory, policySpeed } from './policies.js';
import { queueBacklog, queueDelays, smallQueues } from './queues.js';
import { restart } from './restart.js';
import { shards } from './shards.js';
import { shrink } from './shrink.js';
import { spill } from './spill.js';
import { longStream, manyStreams, streamSpeed } from './streams.js';
import { throughput } from './throughput.js';
import { ties } from './ties.js';
import { undo } from './undo.js';
import { workers } from './workers.js';

/** Each takes `{ servers, peers, scratch, scaled, rounds }` and gives rows. `servers` is ebbdb and then the peers. */
export const families = {
  lateness,
  'loaded-lateness': loadedLateness,
  'mass-keys': massKeys,
  'mass-fields': massFields,
  'mass-hashes': massHashes,
  idle,
  throughput,
  growth,
  restart,
  shrink,
  undo,
  library,
  client,
  'start-up': startUp,
  'large-hash': largeHash,
  'stream-speed': streamSpeed,
  'long-stream': longStream,
  'many-streams': manyStreams,
  churn,
  erasure,
  feed,
  'policy-speed': policySpeed,
  'policy-memory': policyMemory,
  'new-policy': newPolicy,
  ties,
  'default-set': defaultSet,
  bullmq,
  workers,
  'collection-memory': collectionMemory,
  'large-set': largeSet,
  spill,
  console: consolePages,
  'job-many-streams': manyDrains,
  'job-long-stream': longDrain,
  'machine-steps': machineSteps,
  'machine-timeouts': machineTimeouts,
  'machines-waiting': machinesWaiting,
  'machines-deploying': machinesDeploying,
  'queue-delays': queueDelays,
  'queue-backlog': queueBacklog,
  'small-queues': smallQueues,
  mqtt: mqttRates,
  'mqtt-fan-out': mqttFanOut,
  amqp,
  cluster,
  shards,
};

import fs from 'node:fs';
import { Queue, Worker } from 'bullmq';
import { Cluster } from 'ioredis';
import { expect, onTestFinished, test } from 'vitest';
import { expectRefusal } from '../cluster/nodes.ts';
import { eventually } from '../server/wire.ts';
import { runEbbdb, scratchDir } from '../support/programs.ts';
import { atLast, freePorts, route, splitTo } from './real-nodes.ts';
import { Workload } from './real-workload.ts';

/** The first stays with its shard in the split from two to four, and the second moves. */
const QUEUE_NAMES = ['{b}', '{c}'];

/** Adds jobs, and works on them. `finish` waits for every job that was acknowledged. */
function startJobs(port) {
  const redisOptions = { maxRetriesPerRequest: null };
  const connection = new Cluster([{ host: '127.0.0.1', port }], { redisOptions }).on('error', () => {});
  const [added, done] = [[], new Set()];
  // A job that was taken as the server died comes again once its lock has ended.
  const options = { connection, lockDuration: 1000, stalledInterval: 500, maxStalledCount: 100, runRetryDelay: 200 };
  const queues = QUEUE_NAMES.map((name) => new Queue(name, { connection }).on('error', () => {}));
  const workers = QUEUE_NAMES.map((name) =>
    new Worker(name, async ({ data }) => void done.add(data), options).on('error', () => {}),
  );
  onTestFinished(async () => {
    await Promise.allSettled(workers.map((worker) => worker.close(true)));
    connection.disconnect();
  });
  return {
    add: () => Promise.all(queues.map((queue) => queue.add('job', added.push(added.length) - 1))),
    finish: () => atLast(() => expect(added.filter((number) => !done.has(number))).toEqual([])),
  };
}

test('on real files, kills in a first and a later split lose nothing', { timeout: 600_000 }, async () => {
  const [dir, port] = [scratchDir(), await freePorts()];
  const run = (...flags) => runEbbdb(['serve', '--dir', dir, '--port', port, ...flags]);
  let server;
  const start = () => (server = run()).printed(/^ebbdb ready/m);
  const killAt = async (isThere) => {
    await route({ port }, 'SHARDS SPLIT CONFIRM');
    await eventually(() => expect(isThere()).toBe(true));
    await server.kill();
  };
  const dataIn = () => fs.readdirSync(dir).filter((name) => /^(shard-|checkpoint)/.test(name));
  await start();
  const workload = await Workload.start([{ port }]);
  await workload.progress();

  await killAt(() => dataIn().includes('shard-1'));
  await start();
  await splitTo(2, [{ port }]);
  await workload.progress();
  // The first shard's files are still in the directory itself, and the next start moves them.
  await server.kill();
  await start();
  expect(dataIn()).toEqual(['shard-0', 'shard-1']);

  const jobs = startJobs(port);
  await jobs.add();
  await jobs.finish();
  await killAt(() => dataIn().includes('shard-2'));
  await start();
  await Promise.all([jobs.add(), splitTo(4, [{ port }])]);
  await jobs.add();
  await jobs.finish();
  await workload.finish({ port });
});

test('a directory with an interrupted split cannot seed a cluster, and a clean stop tidies a first split', async () => {
  const [dir, port] = [scratchDir(), await freePorts()];
  const run = (...flags) => runEbbdb(['serve', '--dir', dir, '--port', port, ...flags]);
  const server = run();
  await server.printed(/^ebbdb ready/m);
  await route({ port }, 'MSET foo 1 bar 2');
  await splitTo(2, [{ port }]);
  expect((await server.kill('SIGTERM')).code).toBe(0);
  expect((await runEbbdb(['check', dir]).exited).stdout).toContain('is whole: keys=2');

  // As after a kill between the cut and the map's update, when only the new folder has the upper half of the slots.
  const map = JSON.parse(fs.readFileSync(`${dir}/shards.json`, 'utf8'));
  const split = { goal: 2, attempt: 's1-00000000' };
  fs.writeFileSync(`${dir}/shards.json`, JSON.stringify({ ...map, ranges: [[0, 16_383]], split }));
  await expectRefusal(run('--journal', `nats://127.0.0.1:${port + 3}/test`), /a split in .* was interrupted/);
  expect(fs.readdirSync(`${dir}/shard-1`)).toContain('checkpoint.ebb');
});

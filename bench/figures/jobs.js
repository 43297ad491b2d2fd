// In `job-many-streams`, each of 182,000 streams gets 100 entries, five minutes apart. The streams are written in turn,
// and each value is repeated ten times in a row. A prune job then runs once on its schedule, and must delete 89 entries
// from each stream.
//
// The time runs from the start of the job's run until `JOB GET`, polled every 50 ms, shows that the run has ended.
// Meanwhile another client repeats a SET and a GET.
//
// The benchmark then waits until the server has stopped reading blocks to repack them. `JOB RUN` gives the time of a
// run "with nothing new", and INFO's `block_reads` gives the blocks that this run read.
//
// In `job-long-stream`, one stream has 10,000,000 entries in a single time bucket, and each value is repeated ten times
// in a row. A prune job runs on that stream, and a digest job runs on a second stream like it. The stall is the longest
// round trip of a PING that is sent every millisecond, until the job and the repacking after it have ended and the
// server has settled.

import { setTimeout as sleep } from 'node:timers/promises';
import { KEY, NUMBER, numbered } from '../dataset.js';
import { load } from '../loader.js';
import { longestStallMs, OTHER_CLIENT, whileProbing } from '../probe.js';
import { atMost, milliseconds, row, whole, zero } from '../report.js';
import { quantile } from '../statistics.js';

const SERIES_LENGTH = 100;
/** How often each value comes in a row. */
const RUN_LENGTH = 10;
const FIRST_MS = Date.UTC(2020, 0, 1);
const STEP_MS = 300_000;

const POLL_MS = 50;
const QUIET_MS = 1000;

const toMap = (flat) => Object.fromEntries(flat.flatMap((name, at) => (at % 2 === 0 ? [[name, flat[at + 1]]] : [])));
const job = async (server, ...words) => toMap(await server.client.call('JOB', ...words));
const readCountOf = async (server) => (await server.info('everything')).block_reads;

/** The first schedule that a server is given loads the cron library, which is no part of a pass. */
const create = (server, name, kind, match) =>
  server.client.call('JOB', 'SET', name, 'kind', kind, 'match', match, 'schedule', '@yearly');

/** Schedules one firing, and gives the job when that has ended. */
async function fire(server, name) {
  const at = new Date(Date.now() + 2000);
  const schedule = `${at.getUTCSeconds()} ${at.getUTCMinutes()} ${at.getUTCHours()} * * *`;
  await server.client.call('JOB', 'SET', name, 'schedule', schedule, 'enabled', 'yes');
  for (;;) {
    await sleep(POLL_MS);
    const shown = await job(server, 'GET', name);
    if (shown.runs === 0) continue;
    server.expect('the result', shown['last-result'], 'done');
    return { ...shown, elapsedMs: Date.now() - shown['last-run'] };
  }
}

/** Thinned chunks are repacked after the pass, which reads blocks too. */
async function repacked(server) {
  for (let before; before !== (await readCountOf(server)); await sleep(QUIET_MS)) before = await readCountOf(server);
  await server.settle();
}

export async function manyDrains({ servers: [server], scaled }) {
  const count = scaled(182_000);
  for (let index = 0; index < SERIES_LENGTH; index++) {
    const fields = ['value', `${1000 + Math.floor(index / RUN_LENGTH)}.25`];
    await load(server, count, { words: ['XADD', KEY, `${FIRST_MS + index * STEP_MS}-0`, ...fields] });
  }
  await repacked(server);
  await create(server, 'thin', 'prune', '*');
  // The probe counts from the earliest moment at which the job can fire.
  const probe = { steps: OTHER_CLIENT, fromMs: Date.now() + 2000 };
  const { result: fired, roundTripsMs } = await whileProbing(server, probe, () => fire(server, 'thin'));
  const keptCount = SERIES_LENGTH / RUN_LENGTH + 1;
  server.expect('the count of deleted entries', fired.deleted, count * (SERIES_LENGTH - keptCount));
  for (let index = 0; index < count; index += 97)
    server.expect(
      'the length of a stream',
      (await server.client.xrange(numbered(KEY, index), '-', '+')).length,
      keptCount,
    );

  await repacked(server);
  const readsBefore = await readCountOf(server);
  const startedMs = performance.now();
  const again = await job(server, 'RUN', 'thin');
  const againMs = performance.now() - startedMs;
  server.expect('the counts of the second pass', `${again.streams} ${again.deleted}`, `${count} 0`);
  const what = `a prune of ${whole(count)} streams of ${SERIES_LENGTH} entries`;
  return [
    row(`${what}: done in`, [fired.elapsedMs], milliseconds, atMost(30_000)),
    row(`${what}: another client's p99`, [quantile(roundTripsMs, 0.99)], milliseconds, atMost(10)),
    row(`${what}, with nothing new: done in`, [againMs], milliseconds, atMost(1000)),
    row(`${what}, with nothing new: blocks read`, [(await readCountOf(server)) - readsBefore], whole, zero),
  ];
}

/** All of the entries are in one bucket, which a digest must read to its end before it deletes any. */
export async function longDrain({ servers: [server], scaled }) {
  const count = scaled(10_000_000);
  const rows = [];
  for (const kind of ['prune', 'digest']) {
    const numberOf = (index) => Math.floor(index / RUN_LENGTH);
    await load(server, count, { words: ['XADD', kind, `${FIRST_MS}-*`, 'value', NUMBER], numberOf });
    await repacked(server);
    await create(server, kind, kind, kind);
    let fired;
    const stallMs = await longestStallMs(server, async () => {
      fired = await fire(server, kind);
      await repacked(server);
    });
    const length = await server.client.xlen(kind);
    // The loader's connections take turns, which can split a run of repeats.
    server.expect('whether it was thinned', length <= (kind === 'prune' ? (1.1 * count) / RUN_LENGTH : 4), true);
    server.expect('the count of deleted entries', fired.deleted, count - length);
    const what = `a ${kind} of one stream of ${whole(count)} entries`;
    rows.push(row(`${what}: done in`, [fired.elapsedMs], milliseconds));
    rows.push(row(`${what}: longest stall`, [stallMs], milliseconds, atMost(25)));
  }
  return rows;
}

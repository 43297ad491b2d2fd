// `SET` is measured as in `throughput`, on two ebbdb servers. One has the default settings, and the peer has
// `undo-window none` and `erase-within none`. The servers swap places in each round. A round is 2,500,000 SETs, which
// is enough to start a checkpoint, and a second row counts each server's checkpoints during the rounds and the warm-up.
//
// `ERASE` runs on four streams that hold 10 GB together. An entry is 8 KiB of random bytes behind its number, so a
// block holds eight entries and is stored uncompressed. Every 800th entry is deleted, which is one in each hundred
// blocks. Four more streams, with 160 MB at any scale, lose no entry. The server has the default settings, so the
// erasure also frees the journal that was kept for undo. The second client of `mass-keys` runs until `ERASE` replies. A
// second `ERASE` follows, and is not timed.
//
// The files are observed from outside the server:
//
// - Before the erasure, a search of the segments for the entries' numbers tells which segments hold nothing dead.
// - During both erasures, each segment's inode and time of creation are read every 20 ms. A change counts as a rewrite.
//   The run fails if a segment appears or disappears.
// - Afterwards, a search of every file must find the number of each live entry, and of no deleted entry. Every live
//   entry is then read back and compared.
//
// An idle server is measured last, as in `idle`. `idle` itself runs with the default windows, which are far longer than
// its 10 s. So here `erase-within` is set to 2 s, and a server that erased without need would be seen to write.

import { randomBytes } from 'node:crypto';
import { KEY, NUMBER, numbered, VALUE } from '../dataset.js';
import { numbersInFiles, whileWatchingSegments } from '../files.js';
import { load, noiseFor } from '../loader.js';
import { OTHER_CLIENT, whileProbing } from '../probe.js';
import { mediansOfRounds, speedOf } from '../rates.js';
import { atLeastTimesPeer, atMost, megabytes, milliseconds, row, speedRow, whole, zero } from '../report.js';
import { inTurn, startEbbdb } from '../servers.js';
import { maximum, quantile } from '../statistics.js';
import { idleRows } from './idle.js';

const KEY_COUNT = 1_000_000;
/** These journal more than the 128 MiB that start a checkpoint. */
const SETS_PER_ROUND = 2_500_000;

/** A block is closed at 64 KiB, so it holds eight entries. */
const ENTRY_BYTES = 8192;
const ENTRIES_PER_DEAD = 100 * 8;
const STREAM_COUNT = 4;
const THINNED_BYTES = 10e9;
/** Further streams lose no entry. They fill several segments at any scale. */
const INTACT_BYTES = 160e6;
const PAGE_LENGTH = 100;

/** Each entry begins with this and its number. Random bytes follow, so blocks are stored uncompressed. */
const LABEL = 'entry-number:';
const NOISE = randomBytes(4 * 2 ** 20);
const NOISE_BYTES = ENTRY_BYTES - LABEL.length - NUMBER.length;
const ID = `1${NUMBER}-0`;

export async function erasure(context) {
  return [...(await setRows(context)), ...(await streamRows(context))];
}

async function setRows({ scratch, scaled, rounds }) {
  const servers = [
    await startEbbdb(scratch),
    await startEbbdb(scratch, '--undo-window', 'none', '--erase-within', 'none'),
  ];
  const [keyCount, words] = [scaled(KEY_COUNT), ['SET', KEY, VALUE]];
  const checkpointCounts = () => inTurn(servers, async (server) => (await server.info('persistence')).rdb_saves);
  await inTurn(servers, (server) => load(server, keyCount, { words, reply: '+OK\r\n' }));
  const before = await checkpointCounts();
  let order = servers;
  const speeds = await mediansOfRounds(rounds, async (share) => {
    order = order.toReversed();
    const requests = scaled(SETS_PER_ROUND * share);
    const speeds = await inTurn(order, (server) =>
      speedOf(server, scratch, { words, pipeline: 16, requests, keyCount }),
    );
    return servers.map((server) => speeds[order.indexOf(server)]);
  });
  const checkpoints = (await checkpointCounts()).map((count, index) => count - before[index]);
  const what = `SET, pipeline 16, ${whole(keyCount)} keys, beside an ebbdb without undo and erasure`;
  return [speedRow(what, speeds, atLeastTimesPeer(0.97)), row(`${what}: checkpoints`, checkpoints, whole)];
}

/** Fills some streams at the same time. Their entries are numbered from `firstNumber` on. */
async function loadStreams(server, name, firstNumber, sizeBytes) {
  const length = Math.ceil(sizeBytes / ENTRY_BYTES / STREAM_COUNT);
  const streams = Array.from({ length: STREAM_COUNT }, (_, index) => ({
    key: `${name}:${index}`,
    numbers: Array.from({ length }, (_, offset) => firstNumber + index * length + offset),
  }));
  const fill = ({ key, numbers }) =>
    load(server, length, {
      words: ['XADD', key, ID, 'data', `${LABEL}${NUMBER}${'~'.repeat(NOISE_BYTES)}`],
      numberOf: (index) => numbers[index],
      noise: NOISE,
      connectionCount: 1,
      pipelineLength: 128,
    });
  await Promise.all(streams.map(fill));
  return streams;
}

/** Compares every byte of every entry that should be left. */
async function expectEntries(server, { key, numbers }, dead) {
  const live = numbers.filter((number) => !dead.has(number));
  server.expect(`the length of ${key}`, await server.client.xlen(key), live.length);
  for (let first = 0; first < live.length; first += PAGE_LENGTH) {
    const page = await server.client.xrangeBuffer(key, numbered(ID, live[first]), '+', 'COUNT', PAGE_LENGTH);
    for (const [index, number] of live.slice(first, first + PAGE_LENGTH).entries()) {
      const [, [, value]] = page[index];
      const isRight =
        value.toString('latin1', 0, ENTRY_BYTES - NOISE_BYTES) === numbered(LABEL + NUMBER, number) &&
        value.subarray(-NOISE_BYTES).equals(noiseFor(number - numbers[0], NOISE_BYTES, NOISE));
      if (!isRight) throw new Error(`entry ${number} of ${key} has changed`);
    }
  }
}

async function streamRows({ servers: [server], scaled }) {
  const { client, dir } = server;
  const thinned = await loadStreams(server, 'thinned', 0, scaled(THINNED_BYTES));
  const intact = await loadStreams(server, 'intact', thinned.at(-1).numbers.at(-1) + 1, INTACT_BYTES);
  const streams = [...thinned, ...intact];
  await server.settle();
  await client.save();
  const dead = new Set();
  for (const { key, numbers } of thinned) {
    const doomed = numbers.filter((_, index) => index % ENTRIES_PER_DEAD === 0);
    const ids = doomed.map((number) => numbered(ID, number));
    server.expect('the count of deleted entries', await client.xdel(key, ...ids), ids.length);
    for (const number of doomed) dead.add(number);
  }
  await server.settle();
  const segments = [...numbersInFiles(dir, LABEL, 'segment-')];
  const clean = segments.filter(([, numbers]) => !numbers.some((number) => dead.has(number))).map(([name]) => name);
  if (clean.length === 0 || clean.length === segments.length)
    throw new Error(`${clean.length} of ${segments.length} segments hold no dead entry`);

  const { result, rewrites } = await whileWatchingSegments(dir, async () => {
    const probed = await whileProbing(server, { steps: OTHER_CLIENT }, () => timeErase(server));
    // This erases the values that the probe has overwritten, and must leave the segments alone.
    await timeErase(server);
    return probed;
  });

  const found = new Set([...numbersInFiles(dir, LABEL).values()].flat());
  server.expect('the count of dead entries in the files', [...dead].filter((number) => found.has(number)).length, 0);
  const entryCount = streams.reduce((sum, { numbers }) => sum + numbers.length, 0);
  server.expect('the count of live entries in the files', found.size, entryCount - dead.size);
  await Promise.all(streams.map((stream) => expectEntries(server, stream, dead)));
  await client.config('SET', 'erase-within', '2s');
  await server.settle();

  const what = `ERASE of ${megabytes(scaled(THINNED_BYTES))} of streams`;
  const cleanRewrites = clean.reduce((sum, name) => sum + rewrites.get(name), 0);
  return [
    row(`${what}: done in`, [result.result], milliseconds),
    row(`${what}: another client's p99`, [quantile(result.roundTripsMs, 0.99)], milliseconds, atMost(10)),
    row(`${what}: its longest wait`, [maximum(result.roundTripsMs)], milliseconds),
    row(
      `${what}: most rewrites of any of ${segments.length} segments`,
      [maximum([...rewrites.values()])],
      whole,
      atMost(1),
    ),
    row(`${what}: rewrites of the ${clean.length} segments with nothing dead`, [cleanRewrites], whole, zero),
    ...(await idleRows([server], 'idle with nothing dead, under `erase-within 2s`')),
  ];
}

async function timeErase(server) {
  // An erasure may take longer than the usual client waits for a reply.
  const client = server.client.duplicate({ commandTimeout: undefined });
  try {
    await client.connect();
    const startedMs = performance.now();
    server.expect("ERASE's reply", await client.call('ERASE'), 'OK');
    return performance.now() - startedMs;
  } finally {
    client.disconnect();
  }
}

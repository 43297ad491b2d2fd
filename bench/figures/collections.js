// `collection-memory` reports the whole process's `VmRSS` once the server has settled.
//
// `large-hash` and `large-set` start a BGSAVE, and write to the large value while that value is being saved. The hash
// is then flushed during the checkpoint, and the set is deleted after the checkpoint. The probe of `growth` runs from
// the BGSAVE until the checkpoint is done and the memory has been freed.

import { setTimeout as sleep } from 'node:timers/promises';
import { FIELD, KEY, NUMBER, VALUE } from '../dataset.js';
import { load } from '../loader.js';
import { longestStallMs } from '../probe.js';
import { usageOf } from '../process-usage.js';
import { atMost, atMostTimesPeer, megabytes, milliseconds, row, rowBeside, whole } from '../report.js';
import { inTurn, startServers } from '../servers.js';

const LARGE_COUNT = 5_000_000;
const POLL_MS = 20;

/** All but the fixed part of an empty ebbdb. */
const EMPTY_BYTES = 1_000_000;

async function residentBytes(servers, count, shape) {
  await inTurn(servers, (server) => load(server, count, shape));
  return servers.map(({ pid }) => usageOf(pid).residentBytes);
}

export async function collectionMemory({ servers, peers, scratch, scaled }) {
  const [hashCount, memberCount] = [scaled(1_000_000), scaled(LARGE_COUNT)];
  const fields = [1, 2, 3, 4, 5].flatMap((index) => [`field:${index}`.padEnd(FIELD.length, '_'), VALUE]);
  const hashes = await residentBytes(servers, hashCount, { words: ['HSET', KEY, ...fields], reply: ':5\r\n' });
  const sortedSet = await residentBytes(await startServers(scratch, peers), memberCount, {
    words: ['ZADD', 'sorted', `1${NUMBER}`, FIELD],
    // A prime step visits every number once, out of order.
    numberOf: (index) => (index * 7919) % memberCount,
    reply: ':1\r\n',
  });
  return [
    rowBeside(
      servers,
      `${whole(hashCount)} five-field hashes: resident memory`,
      hashes,
      megabytes,
      atMostTimesPeer(0.9),
    ),
    rowBeside(
      servers,
      `a sorted set of ${whole(memberCount)}: resident memory`,
      sortedSet,
      megabytes,
      atMostTimesPeer(0.9),
    ),
  ];
}

async function untilFreed(server) {
  while ((await server.info('memory')).used_memory > EMPTY_BYTES) await sleep(POLL_MS);
}

/** Runs the commands, one after the other, while a checkpoint is being written. */
async function duringCheckpoint(server, ...commands) {
  await server.client.bgsave();
  for (const words of commands) await server.client.call(...words);
  server.expect('rdb_bgsave_in_progress', (await server.info('persistence')).rdb_bgsave_in_progress, 1);
}

export async function largeHash({ servers: [server], scaled }) {
  const count = scaled(LARGE_COUNT);
  await load(server, count, { words: ['HSET', 'hash', FIELD, VALUE], reply: ':1\r\n' });
  await server.settle();
  const stallMs = await longestStallMs(server, async () => {
    await duringCheckpoint(server, ['HSET', 'hash', 'new', VALUE], ['FLUSHALL']);
    await untilFreed(server);
  });
  const what = `a write to a hash of ${whole(count)} fields, then FLUSHALL, during a checkpoint: longest stall`;
  return [row(what, [stallMs], milliseconds, atMost(25))];
}

export async function largeSet({ servers: [server], scaled }) {
  const count = scaled(LARGE_COUNT);
  await load(server, count, { words: ['SADD', 'set', FIELD], reply: ':1\r\n' });
  await server.settle();
  const savingMs = await longestStallMs(server, () => duringCheckpoint(server, ['SADD', 'set', 'new']));
  const deletingMs = await longestStallMs(server, async () => {
    await server.client.del('set');
    await untilFreed(server);
  });
  const what = `a set of ${whole(count)}: longest stall`;
  return [
    row(`${what} while checkpointing it`, [savingMs], milliseconds, atMost(25)),
    row(`${what} while deleting it`, [deletingMs], milliseconds, atMost(25)),
  ];
}

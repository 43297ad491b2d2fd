// An empty server is loaded with 10,000,000 keys that live for a day. "Resident bytes a key" is the whole process's
// `VmRSS` once the server has settled, divided by the number of keys. The server then runs a BGSAVE, with no writes
// meanwhile.
//
// The stall is the longest round trip of a _probe_ that sends PING, waits for the reply and pauses for 1 ms. The probe
// has its own thread, so pauses of the loader are not counted. "While growing" lasts until the server has settled, and
// covers the checkpoints and rewrites that start automatically. A round trip includes:
//
// - any pause of the server, for example to grow a table, collect garbage or fork
// - the wait behind the loader's commands, of which at most 1,000 are in flight
// - the sync of those writes, which every server finishes before it replies to anyone
// - the time that the server or the probe waits for a core

import { SET_LONG_LIVED } from '../dataset.js';
import { load } from '../loader.js';
import { longestStallMs } from '../probe.js';
import { usageOf } from '../process-usage.js';
import { atMost, atMostTimesPeer, milliseconds, rowBeside, whole } from '../report.js';
import { inTurn } from '../servers.js';

const KEY_COUNT = 10_000_000;

async function measure(server, count) {
  const growingMs = await longestStallMs(server, () => load(server, count, SET_LONG_LIVED));
  await server.expectKeys(count, count);
  const bytesPerKey = usageOf(server.pid).residentBytes / count;
  const before = await server.info('persistence');
  const savingMs = await longestStallMs(server, () => server.client.bgsave());
  const after = await server.info('persistence');
  server.expect('the count of saves', after.rdb_saves, before.rdb_saves + 1);
  server.expect("the save's status", after.rdb_last_bgsave_status, 'ok');
  return { bytesPerKey, growingMs, savingMs };
}

export async function growth({ servers, scaled }) {
  const count = scaled(KEY_COUNT);
  const results = await inTurn(servers, (server) => measure(server, count));
  const of = (name) => results.map((result) => result[name]);
  const what = `${whole(count)} keys with TTLs`;
  return [
    rowBeside(servers, `${what}: resident bytes a key`, of('bytesPerKey'), whole, atMostTimesPeer(0.75)),
    rowBeside(servers, `${what}: longest stall while growing`, of('growingMs'), milliseconds, atMost(25)),
    rowBeside(servers, `${what}: longest stall during BGSAVE`, of('savingMs'), milliseconds, atMost(25)),
  ];
}

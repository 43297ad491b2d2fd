import { SET_LONG_LIVED } from '../dataset.js';
import { load } from '../loader.js';
import { longestStallMs } from '../probe.js';
import { usageOf } from '../process-usage.js';
import { atMost, atMostTimesPeer, milliseconds, row, whole } from '../report.js';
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
    row(`${what}: resident bytes a key`, of('bytesPerKey'), whole, atMostTimesPeer(0.75)),
    row(`${what}: longest stall while growing`, of('growingMs'), milliseconds, atMost(25)),
    row(`${what}: longest stall during BGSAVE`, of('savingMs'), milliseconds, atMost(25)),
  ];
}

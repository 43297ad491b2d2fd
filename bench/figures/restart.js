// `restart` saves 10,000,000 keys with TTLs. It then kills each server in turn, starts the server again, and measures
// the time until the server says that it is ready. A peer loads its RDB file. The files are in the page cache.

import { SET_LONG_LIVED } from '../dataset.js';
import { load } from '../loader.js';
import { atMostTimesPeer, milliseconds, rowBeside, whole } from '../report.js';
import { inTurn } from '../servers.js';
import { median } from '../statistics.js';

const KEY_COUNT = 10_000_000;

export async function restart({ servers, scaled, rounds }) {
  const count = scaled(KEY_COUNT);
  await inTurn(servers, async (server) => {
    await load(server, count, SET_LONG_LIVED);
    await server.settle();
    await server.client.save();
  });
  const running = [...servers];
  const timesMs = servers.map(() => []);
  for (let round = 0; round < rounds; round++) {
    for (const [index, server] of running.entries()) {
      // Without its log, a peer loads the RDB file.
      running[index] = await server.restart(...(server.name === 'ebbdb' ? [] : ['--appendonly', 'no']));
      await running[index].expectKeys(count, count);
      timesMs[index].push(running[index].startUpMs);
    }
  }
  return [
    rowBeside(
      servers,
      `a restart with ${whole(count)} keys with TTLs`,
      timesMs.map(median),
      milliseconds,
      atMostTimesPeer(1),
    ),
  ];
}

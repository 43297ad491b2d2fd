import { SET_LONG_LIVED } from '../dataset.js';
import { load } from '../loader.js';
import { atMostTimesPeer, milliseconds, row, whole } from '../report.js';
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
      // Without its log, Redis loads the RDB file.
      running[index] = await server.restart(...(server.name === 'Redis' ? ['--appendonly', 'no'] : []));
      await running[index].expectKeys(count, count);
      timesMs[index].push(running[index].startUpMs);
    }
  }
  return [row(`a restart with ${whole(count)} keys with TTLs`, timesMs.map(median), milliseconds, atMostTimesPeer(1))];
}

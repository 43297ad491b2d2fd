import { expect, test } from 'vitest';
import { spillAll } from '../support/spill.ts';
import { World } from '../support/world.ts';

test('RESTORE with APPEND waits for a spilled value, and holds up nobody by reading it on the spot', async () => {
  const world = await World.start({ tuning: { blockCacheBytes: 0 } });
  const item = 'long'.repeat(30);
  await world.call('RPUSH', 'k', item);
  const payload = await world.db.callBuffer('DUMP', 'k');
  await spillAll(world.engine);
  await world.idle();
  expect(world.engine.spills.count).toBe(1);
  expect(await world.call('RESTORE', 'k', 0, payload, 'APPEND')).toBe('OK');
  expect(world.disk.calls.filter((call) => call.startsWith('readNow'))).toEqual([]);
  expect(await world.call('LRANGE k 0 -1')).toEqual([item, item]);
});

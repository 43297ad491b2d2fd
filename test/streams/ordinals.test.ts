import { expect, test } from 'vitest';
import { Slice } from '../../src/memory/slice.ts';
import { ordinalAt } from '../../src/values/stream/ordinals.ts';
import { tinyTuning, World } from '../support/world.ts';

test.each([
  ['in one chunk', {}],
  ['in many', tinyTuning],
])('the ordinal at a time depends on the entries alone, %s', async (_, tuning) => {
  const world = await World.start({ tuning });
  const times = Array.from({ length: 40 }, (_, ordinal) => ordinal + 1);
  const kept = times.filter((ms) => ms % 7 < 4 && ms < 38);
  for (const ms of times) await world.call(`XADD s ${ms}-0 field ${'v'.repeat(15)}`);
  await world.call('XDEL', 's', ...times.filter((ms) => !kept.includes(ms)));
  const [db] = world.engine.databases;
  const { log } = db.large(db.stored(Slice.of('s')));
  expect(times.map((ms) => ordinalAt(log, ms))).toEqual(times.map((ms) => (kept.find((each) => each >= ms) ?? 38) - 1));
});

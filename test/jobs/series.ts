import { START_MS, World } from '../support/world.ts';

export const HOUR_MS = 3_600_000;
export const DAY_MS = 24 * HOUR_MS;

/** A few entries are a block, none stays in memory, and none is cached. */
const ON_DISK = { blockBytes: 100, segmentBytes: 4096, blockCacheBytes: 0, unsealedBytes: 0 };

export const diskWorld = ({ tuning, ...options } = {}) =>
  World.start({ ...options, tuning: { ...ON_DISK, ...tuning } });

/** Adds an entry for each value, a millisecond apart, and waits until they are sealed. */
export async function addSeries(world, key, values, firstMs = DAY_MS) {
  await Promise.all(values.map((value, index) => world.db.call('XADD', key, `${firstMs + index}-0`, 'value', value)));
  await world.idle();
}

export const repeated = (count, value = 1) => Array(count).fill(value);

export const valuesOf = async (world, key) =>
  (await world.db.stream(key).range()).map(({ fields }) => fields.value).join(' ');

/** The wall clock steps to so many hours after the start, and what is due fires. No run is waited for. */
export async function jumpTo(world, hours) {
  world.clock.jump(START_MS + hours * HOUR_MS - world.clock.now());
  await world.engine.sweeper.wake();
}

export function marksOf({ engine }, key, database = 0) {
  const db = engine.databases[database];
  let marks;
  db.contents.keys.forEach((entry) => {
    if (String(db.nameOf(entry)) === key) ({ marks } = db.large(entry));
  });
  return marks;
}

/** How many blocks were read from the disk meanwhile. */
export async function readsDuring(world, work) {
  await world.idle();
  const before = world.engine.blocks.readCount;
  await work();
  return world.engine.blocks.readCount - before;
}

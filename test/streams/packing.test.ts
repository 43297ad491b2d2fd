import { expect, test } from 'vitest';
import { streamsOf } from '../../src/values/stream/streams.ts';
import { callAll, times } from '../policies/replies.ts';
import { seededRandom } from '../support/seeded-random.ts';
import { nextTurn, START_MS, World } from '../support/world.ts';

const TUNING = { blockBytes: 400, unsealedBytes: 600, segmentBytes: 4000, unpackedStreams: 0 };
const packedCountOf = ({ engine }) => streamsOf(engine).packer.packedCount;
const add = (key, text) => `XADD ${key} * f ${String(text).padEnd(20, '.')}`;

async function rest(world) {
  await world.idle();
  await nextTurn();
}

test('streams are packed only while there are many, and not if they have groups', async () => {
  const world = await World.start({ tuning: { unpackedStreams: 3 } });
  await callAll(world, ...times(3, (index) => add(`s${index}`, index)), 'XGROUP CREATE s0 g 0');
  await rest(world);
  expect(packedCountOf(world)).toBe(0);
  await world.call(add('s3', 3));
  await rest(world);
  expect(packedCountOf(world)).toBe(3);
  await world.restart();
  await rest(world);
  expect(packedCountOf(world)).toBe(3);
  await world.call('FLUSHALL');
  await rest(world);
  expect(packedCountOf(world)).toBe(0);
  world.check();
});

test('packed streams answer as unpacked streams do', async () => {
  const worlds = [await World.start({ tuning: TUNING }), await World.start()];
  const random = seededRandom(1);
  const key = () => `s${random.below(6)}`;
  const id = () => `${worlds[0].clock.now()}-${random.below(8)}`;
  const requests = [
    ...times(12, () => () => add(key(), random.below(1000))),
    () => `XADD ${key()} MAXLEN ${5 + random.below(40)} * a b`,
    () => `XDEL ${key()} ${id()} ${id()}`,
    () => `XSETID ${key()} ${id()} ENTRIESADDED ${2 ** 52}`,
    () => `XADD big 18446744073709551615-* f ${key()}`,
    () => `XREVRANGE ${key()} + - COUNT 3`,
    () => `XRANGE ${key()} - +`,
    () => [`RENAME ${key()} ${key()}`, `COPY ${key()} ${key()} REPLACE`, 'BGSAVE SCHEDULE'][random.below(3)],
  ];
  const contentsOf = (world) =>
    Promise.all([...times(6, (at) => `s${at}`), 'big'].map((name) => world.call('DUMP', name)));
  for (const world of worlds) await world.call('POLICY SET p s* max-age 5s');
  let packedCount = 0;
  for (let step = 1; step <= 500; step++) {
    const request = requests[random.below(requests.length)]();
    const [packed, plain] = await Promise.all(worlds.map((world) => world.call(request)));
    if (!request.startsWith('BGSAVE')) expect(packed, request).toEqual(plain);
    await nextTurn();
    packedCount += packedCountOf(worlds[0]);
    if (step % 25 === 0) for (const world of worlds) await world.clock.advance(500);
    if (step % 125 !== 0) continue;
    if (step % 250 === 0) await worlds[0].restart();
    expect(await contentsOf(worlds[0])).toEqual(await contentsOf(worlds[1]));
    await rest(worlds[0]);
    worlds[0].check();
  }
  expect(packedCount).toBeGreaterThan(1500);
});

test('packed streams keep to the budget of open chunks, are merged, and are sealed in a lull', async () => {
  const world = await World.start({ tuning: { ...TUNING, blockBytes: 4000, unsealedBytes: 1500, restingBytes: 100 } });
  const timers = [];
  const { after } = world.loop;
  world.loop.after = (delayMs, task) => (delayMs === 1000 ? timers.push(task) && (() => {}) : after(delayMs, task));
  const { sealer } = streamsOf(world.engine);
  for (let round = 0; round < 40; round++) {
    await Promise.all(times(20, (index) => world.call(add(`s${index}`, round))));
    await rest(world);
    expect(sealer.openedBytes + sealer.packedBytes).toBeLessThanOrEqual(1500);
  }
  const passSecond = async () => {
    for (const task of timers.splice(0)) task();
    await rest(world);
  };
  await passSecond();
  expect(sealer.packedBytes).toBeGreaterThan(500);
  await passSecond();
  await passSecond();
  expect([packedCountOf(world), timers.length]).toEqual([20, 0]);
  expect(sealer.packedBytes).toBeLessThanOrEqual(100);
  for (let index = 0; index < 20; index++) {
    const { 'radix-tree-keys': chunkCount } = Object.fromEntries(pairsOf(await world.call(`XINFO STREAM s${index}`)));
    expect(chunkCount).toBeLessThan(7);
    const entries = times(40, (round) => [`${START_MS}-${round}`, ['f', String(round).padEnd(20, '.')]]);
    expect(await world.call(`XRANGE s${index} - +`)).toEqual(entries);
  }
  world.check();
});

const pairsOf = (flat) => times(flat.length / 2, (index) => flat.slice(2 * index, 2 * index + 2));

test('a job thins packed streams, remembers how far it got, and leaves them packed', async () => {
  const world = await World.start({ tuning: TUNING });
  for (let round = 0; round < 12; round++)
    await Promise.all(times(20, (index) => world.call(add(`s${index}`, round >> 2))));
  await world.clock.advance('400d');
  world.disk.readIfQuick = world.disk.readNow;
  await world.call('JOB SET thin kind prune match * schedule @yearly');
  for (const [scanned, deleted] of [
    [220, 160],
    [0, 0],
  ]) {
    await rest(world);
    expect(Object.fromEntries(pairsOf(await world.call('JOB RUN thin')))).toMatchObject({ scanned, deleted });
  }
  await rest(world);
  expect(packedCountOf(world)).toBe(20);
  expect(world.disk.calls.some((call) => call.startsWith('readNow segment'))).toBe(true);
  world.check();
});

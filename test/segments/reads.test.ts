import { describe, expect, onTestFinished, test } from 'vitest';
import { Slice } from '../../src/memory/slice.ts';
import { connect } from '../support/resp-client.ts';
import { systemError } from '../support/simulated-disk.ts';
import { nextTurn, until } from '../support/world.ts';
import { fill, holdSegments, idAt, KIB, listen, noise, segmentFiles, settle, streamWorld } from './stream-world.ts';

const readsOnTheSpot = ({ disk }) => disk.calls.filter((call) => call.startsWith('readNow')).length;

async function heldRead() {
  const world = await streamWorld();
  const entries = await fill(world, ['s'], 20);
  await settle(world);
  const held = holdSegments(world, 'read');
  onTestFinished(held.release);
  return { world, entries, held, isHeld: () => held.names.length > 0 };
}

test('a read from the disk holds up no other client, and one in a transaction is done on the spot', async () => {
  const { world, entries, held, isHeld } = await heldRead();
  const reply = world.connect().call('XRANGE s - +');
  await until(isHeld);
  expect([await world.call('SET k v'), await world.call('XLEN s'), readsOnTheSpot(world)]).toEqual(['OK', 20, 0]);
  expect(await world.db.transaction([['XRANGE', 's', '-', '+']])).toEqual([entries]);
  expect(readsOnTheSpot(world)).toBe(20);
  held.release();
  expect(await reply).toEqual(entries);
});

describe('no lease and no descriptor is left after', () => {
  async function expectNothingLeft(world) {
    await until(() => world.engine.segments.leaseCount === 0);
    await world.call('DEL s');
    await settle(world);
    expect(segmentFiles(world)).toEqual([]);
    expect(world.disk.openCount, 'only the journal is open').toBe(1);
  }

  test.each(['open', 'read'])('a failed %s, which the next read tries again', async (failing) => {
    const { world, entries } = await heldRead();
    world.disk.onCall = (operation) => (operation === failing ? Promise.reject(systemError('EIO')) : undefined);
    expect((await world.call('XRANGE s - +')).message).toBe(
      `ERR cannot read /simulated/${segmentFiles(world)[0]}: EIO: simulated`,
    );
    world.disk.onCall = () => {};
    expect(await world.call('XRANGE s - +')).toEqual(entries);
    await expectNothingLeft(world);
  });

  test('a disconnect, which also ends the reading', async () => {
    const { world, held, isHeld } = await heldRead();
    const reader = await connect({ port: await listen(world) });
    reader.send('XRANGE', 's', '-', '+');
    await until(isHeld);
    reader.socket.resetAndDestroy();
    await until(() => world.instance.services.clients.linked.size === 0);
    held.release();
    await expectNothingLeft(world);
    expect(held.names).toHaveLength(1);
  });

  test("a close, which waits for the read, so that the next owner's files are its own", async () => {
    const { world, entries, held, isHeld } = await heldRead();
    const reply = world.connect().call('XRANGE s - +');
    await until(isHeld);
    let isClosed = false;
    const closed = world.db.close().then(() => (isClosed = true));
    for (let turn = 0; turn < 200; turn++) await nextTurn();
    expect(isClosed).toBe(false);
    held.release();
    await closed;
    expect((await reply).message).toBe('the database is closed');
    const callCount = world.disk.calls.length;
    for (let turn = 0; turn < 200; turn++) await nextTurn();
    expect([world.disk.calls.length, world.disk.openCount, world.engine.segments.leaseCount]).toEqual([
      callCount,
      0,
      0,
    ]);
    await world.boot();
    expect(await world.call('XRANGE s - +')).toEqual(entries);
  });
});

test('the cache stays within its bound, and serves what was read last', async () => {
  const world = await streamWorld();
  const entries = await fill(world, ['s'], 40);
  const { blocks } = world.engine;
  for (const read of [
    () => world.call('XRANGE s - +'),
    async () => (await world.db.transaction([['XRANGE', 's', '-', '+']]))[0],
  ]) {
    expect(await read()).toEqual(entries);
    expect(blocks.cachedBytes).toBeLessThanOrEqual(world.tuning.blockCacheBytes);
  }
  const { readCount } = blocks;
  expect(await world.call('XREVRANGE s + - COUNT 2')).toEqual(entries.slice(-2).reverse());
  expect(blocks.readCount).toBe(readCount);
  await world.call('DEL s');
  await world.idle();
  expect(blocks.cachedBytes).toBe(0);
});

test('few files are open, however many segments are read', async () => {
  const world = await streamWorld({ tuning: { segmentBytes: KIB / 2 } });
  const entries = await fill(world, ['s'], 100);
  let mostOpen = 0;
  world.disk.onCall = () => void (mostOpen = Math.max(mostOpen, world.disk.openCount));
  expect(await world.call('XRANGE s - +')).toEqual(entries);
  expect(segmentFiles(world)).toHaveLength(100);
  expect(mostOpen).toBeLessThan(40);
});

test('a read ends although its stream gains a block during each wait, and reads on the spot only that', async () => {
  const world = await streamWorld();
  const entries = await fill(world, ['s'], 20);
  world.disk.onCall = async (operation) => {
    if (operation !== 'read' || entries.length === 100) return;
    entries.push([idAt(entries.length), ['f', noise(entries.length)]]);
    await world.call('XADD', 's', ...entries.at(-1).flat());
    await world.idle();
  };
  expect(await world.connect().call('XRANGE s - +')).toEqual(entries);
  expect(entries.length).toBeLessThan(40);
  expect(readsOnTheSpot(world)).toBeLessThan(4);
});

test('a reader that pages through a stream reuses buffers, but none that another caller has kept', async () => {
  const world = await streamWorld({ tuning: { blockCacheBytes: 64 * KIB } });
  const entries = await fill(world, ['s'], 40);
  const { blocks, databases } = world.engine;
  const { chunks } = databases[0].large(databases[0].stored(Slice.of('s'))).log;
  const buffers = new Set();
  const kept = [];
  for (let first = 0; first < 38; first += 2) {
    expect(await world.call(`XRANGE s ${entries[first][0]} + COUNT 2`)).toEqual(entries.slice(first, first + 2));
    await until(() => blocks.coming.size === 0);
    const { body } = chunks[first + 2];
    buffers.add(blocks.cache.get(body).buffer);
    if (first % 8 === 0) kept.push([blocks.requireNow(body), entries[first + 2][1][1]]);
  }
  expect(buffers.size).toBeLessThan(19);
  for (const [content, value] of kept) expect(content.toString()).toContain(value);
});

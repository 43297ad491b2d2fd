import { readdirSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { findBytes } from '../../src/storage/find-bytes.ts';
import { WRITTEN_MS } from '../formats/version-1.ts';
import { callAll, times } from '../policies/replies.ts';
import { fill, holdSegments, idAt, KIB, noise, segmentFiles, streamWorld } from '../segments/stream-world.ts';
import { systemError } from '../support/simulated-disk.ts';
import { spillAll } from '../support/spill.ts';
import { until, World } from '../support/world.ts';

const HOUR_MS = 3_600_000;
const withDefaults = { settings: { 'undo-window': 'auto' } };

async function filesWith({ disk }, text) {
  const { findings, gaps } = await findBytes(disk, await disk.list(), Buffer.from(text));
  expect(gaps).toEqual([]);
  return findings.map(({ name }) => name);
}

async function pass(world, duration) {
  await world.clock.advance(duration);
  await world.idle();
}

const writesOf = ({ disk }) => disk.calls.filter((call) => /^(write|create|rename|remove|link)/.test(call));
const pastFiles = ({ disk }) => [...disk.names.keys()].filter((name) => name.startsWith('past-'));

describe('erasure', () => {
  test('a deleted value stays for the undo window, and is gone within a day', async () => {
    const world = await World.start();
    await callAll(world, 'SET user:1 secret', 'SAVE', 'DEL user:1', 'SAVE');
    await pass(world, '59m');
    expect(await filesWith(world, 'secret')).not.toEqual([]);
    await pass(world, '23h');
    expect([await filesWith(world, 'secret'), await filesWith(world, 'user:1')]).toEqual([[], []]);
    expect(world.engine.eraser.oldestAgeMs).toBe(0);
  });

  test('a server with nothing dead writes nothing, also after an erasure and a restart', async () => {
    const world = await streamWorld(withDefaults);
    await fill(world, ['s'], 20);
    await callAll(world, 'SET a 1', 'HSET h a 1', 'RPUSH l a', 'QPUSH q a', 'EXPIRE a 99999999');
    await world.idle();
    const before = writesOf(world).length;
    await pass(world, '30d');
    expect(writesOf(world).slice(before)).toEqual([]);
    await world.call('DEL a');
    await pass(world, '2d');
    await world.restart();
    await world.idle();
    const rested = writesOf(world).length;
    await pass(world, '30d');
    expect(writesOf(world).slice(rested)).toEqual([]);
  });

  test('only a segment with something dead is written again, and only once', async () => {
    const world = await streamWorld(withDefaults);
    const entries = await fill(world, ['s'], 60);
    await world.call('SAVE');
    expect(await filesWith(world, entries[20][1][1])).toContainEqual(expect.stringMatching(/^segment/));
    await world.call('XDEL', 's', idAt(20));
    const before = world.disk.calls.length;
    await pass(world, '1d');
    await callAll(world, 'SET a 1', 'DEL a', 'ERASE');
    const created = world.disk.calls.slice(before).filter((call) => call.startsWith('create segment'));
    expect([segmentFiles(world).length > 5, created.length]).toEqual([true, 1]);
    expect(await filesWith(world, entries[20][1][1])).toEqual([]);
    await world.restart();
    expect(await world.call('XRANGE s - +')).toEqual(entries.toSpliced(20, 1));
  });

  test('what a trim with ACKED deletes between pending entries is erased, and so is a string that DELEX deletes', async () => {
    const world = await streamWorld(withDefaults);
    const entries = await fill(world, ['s'], 60);
    await callAll(world, 'SET k secret', 'XGROUP CREATE s g 0', 'XREADGROUP GROUP g c STREAMS s >');
    await callAll(world, `XACK s g ${idAt(20)}`, 'SAVE', 'ERASE');
    expect(await filesWith(world, entries[20][1][1])).not.toEqual([]);
    await world.call('XTRIM s MAXLEN 0 ACKED');
    await pass(world, '1d');
    expect(await filesWith(world, entries[20][1][1])).toEqual([]);
    await world.call('DELEX k IFEQ secret');
    await pass(world, '1d');
    expect(await filesWith(world, 'secret')).toEqual([]);
    await world.restart();
    expect(await world.call('XRANGE s - +')).toEqual(entries.toSpliced(20, 1));
  });

  test('a spilled value survives if it is in memory for a moment, just when the checkpoint saves its key', async () => {
    const world = await World.start();
    const values = Array.from({ length: 50 }, (_, index) => `value ${index}`.padEnd(100, '.'));
    for (const [index, value] of values.entries()) await world.call('SET', `k${index}`, value);
    await spillAll(world.engine);
    // Over the limit, a value that a command has loaded and not changed goes back to its place on disk.
    await world.call('CONFIG SET maxmemory 1');
    const readAll = (...words) => Promise.all(values.map((_, index) => world.call('GETEX', `k${index}`, ...words)));
    // The checkpoint has begun when its file is created, and has not yet saved any key.
    const { disk } = world;
    const create = disk.create.bind(disk);
    disk.create = async (name) => {
      if (name.startsWith('checkpoint')) expect(await readAll('EX', 1000)).toEqual(values);
      return create(name);
    };
    expect(await world.connect().call('ERASE')).toBe('OK');
    disk.create = create;
    expect(world.engine.spills.count).toBe(values.length);
    await world.call('SAVE');
    await world.restart();
    expect(await readAll()).toEqual(values);
  });

  test("a stream's copy keeps its entries if the original is repacked before the checkpoint has saved it", async () => {
    const world = await streamWorld({ tuning: { unsealedBytes: 1, blockCacheBytes: 0 } });
    const entries = await fill(world, ['s'], 3, (_, index) => noise(index, 50));
    // The fourth small chunk makes the sealer merge all four, for which it must read their blocks.
    const reads = holdSegments(world, 'read');
    entries.push([await world.call('XADD', 's', idAt(3), 'f', noise(3, 50)), ['f', noise(3, 50)]]);
    await until(() => reads.names.length > 0);
    const { disk, engine } = world;
    const shared = [...engine.segments.active.blocks.values()];
    disk.onCall = async (operation, name) => {
      if (operation !== 'create' || !name.startsWith('checkpoint')) return;
      disk.onCall = () => {};
      expect(await world.call('COPY s copy')).toBe(1);
      reads.release();
      await until(() => shared.every(({ ownerCount }) => ownerCount === 1));
    };
    expect(await world.connect().call('ERASE')).toBe('OK');
    expect([await world.call('XRANGE s - +'), await world.call('XRANGE copy - +')]).toEqual([entries, entries]);
  });

  test('a read that fails once loses no block, also one that an earlier erasure has moved', async () => {
    for (let [failingRead, hasFailed] = [1, true]; hasFailed; failingRead++) {
      const world = await streamWorld({ tuning: { blockBytes: 8 * KIB, blockCacheBytes: 0 } });
      const { disk } = world;
      const fileBytes = () => disk.names.get(segmentFiles(world)[0]).bytes.length;
      const entries = await fill(world, ['s'], 34, () => noise(0, 500));
      await callAll(world, 'SAVE', `XDEL s ${idAt(5)}`);
      const bytesBefore = fileBytes();
      // Zeros in place of one of the equal entries make the compressed block too long for its frame.
      await callAll(world, 'ERASE', `XDEL s ${idAt(20)}`);
      expect(fileBytes()).toBeGreaterThan(bytesBefore);
      let readCount = 0;
      disk.onCall = (operation, name) => {
        if (operation === 'read' && name.startsWith('segment') && ++readCount === failingRead) throw systemError('EIO');
      };
      await world.call('ERASE');
      disk.onCall = () => {};
      hasFailed = readCount >= failingRead;
      expect(await world.call('ERASE')).toBe('OK');
      expect(await world.call('XRANGE s - +')).toEqual(entries.toSpliced(20, 1).toSpliced(5, 1));
    }
  });

  test('restarts do not put it off', async () => {
    const world = await World.start();
    await callAll(world, 'SET k secret', 'DEL k');
    for (let hour = 0; hour < 24; hour++) {
      await world.restart();
      if (hour % 5 === 0) await world.call('SAVE');
      await pass(world, '1h');
    }
    expect(await filesWith(world, 'secret')).toEqual([]);
  });

  test('when it is overdue it runs at the start, and leaves what ends at that start to be undone', async () => {
    const world = await World.start();
    await callAll(world, 'SET k secret', 'DEL k', 'SET other precious EX 3600');
    await world.restart(48 * HOUR_MS);
    await pass(world, 0);
    expect(await world.call('EXISTS other')).toBe(0);
    expect([await filesWith(world, 'secret'), await filesWith(world, 'precious')]).toEqual([[], ['checkpoint.ebb']]);
    await pass(world, '1d');
    expect(await filesWith(world, 'precious')).toEqual([]);
  });

  test.each([400, -400])('a step of the clock by %i days moves neither window', async (days) => {
    const world = await World.start();
    await callAll(world, 'SET k secret', 'SAVE', 'DEL k', 'SAVE');
    world.clock.step(days * 24 * HOUR_MS);
    await world.idle();
    await pass(world, '10m');
    await world.restart();
    await pass(world, '40m');
    expect(await filesWith(world, 'secret')).not.toEqual([]);
    await pass(world, '23h');
    expect(await filesWith(world, 'secret')).toEqual([]);
  });

  test('a shorter erase-within applies to what has already ended, and none erases nothing', async () => {
    const world = await World.start({ settings: { 'erase-within': 'none' } });
    await callAll(world, 'SET k secret', 'DEL k');
    await pass(world, '30d');
    await world.call('PING');
    expect([(await filesWith(world, 'secret')).length, world.engine.eraser.oldestAgeMs]).toEqual([1, 720 * HOUR_MS]);
    await world.call('CONFIG SET erase-within 1d');
    await world.idle();
    await pass(world, 0);
    expect(await filesWith(world, 'secret')).toEqual([]);
  });

  test('ERASE answers an error when a file cannot be written, and succeeds later', async () => {
    const world = await streamWorld(withDefaults);
    const entries = await fill(world, ['s'], 20);
    await world.call('XDEL', 's', idAt(3));
    world.disk.onCall = (operation, name) => {
      if (operation === 'create' && /^segment.*tmp$/.test(name)) throw systemError('EIO');
    };
    expect((await world.call('ERASE')).message).toMatch(/EIO/);
    world.disk.onCall = () => {};
    expect(await world.call('ERASE')).toBe('OK');
    expect(await filesWith(world, entries[3][1][1])).toEqual([]);
  });

  test('it clears the slow log', async () => {
    const world = await World.start({ settings: { 'slowlog-log-slower-than': '0' } });
    await callAll(world, 'SET k secret', 'DEL k');
    expect(String(await world.call('SLOWLOG GET'))).toContain('secret');
    await world.call('ERASE');
    expect(String(await world.call('SLOWLOG GET'))).not.toContain('secret');
  });

  test('the remains in a directory of 0.1.0 go too', async () => {
    const world = new World();
    const directory = new URL('../formats/version-1/', import.meta.url);
    for (const name of readdirSync(directory)) world.disk.put(name, readFileSync(new URL(name, directory)));
    world.clock.jump(WRITTEN_MS - world.clock.now());
    // A key that was renamed, and an entry that was trimmed or deleted from a sealed block.
    const remains = () => Promise.all(['old:name', 'number-5'].map((text) => filesWith(world, text)));
    expect((await remains()).map(({ length }) => length > 0)).toEqual([true, true]);
    await world.boot();
    await pass(world, '1d');
    expect(await remains()).toEqual([[], []]);
    expect(await world.call('XRANGE stream:large 6 6')).toEqual([['6-0', ['value', 'number-6']]]);
  });
});

describe('the past', () => {
  test('its files go when the window has passed them', async () => {
    const world = await streamWorld(withDefaults);
    await fill(world, ['s'], 30);
    await callAll(world, 'SAVE', 'FLUSHALL', 'SAVE');
    await world.restart();
    await pass(world, '59m');
    expect(world.engine.past.sizeBytes).toBeGreaterThan(20 * KIB);
    await pass(world, '2m');
    expect([pastFiles(world), segmentFiles(world), world.engine.past.sizeBytes]).toEqual([[], [], 0]);
  });

  test('it gets shorter under undo-max-bytes', async () => {
    const world = await World.start({ tuning: { journalFileBytes: 32 * KIB }, settings: { 'undo-max-bytes': '25kb' } });
    for (let round = 0; round < 10; round++) await callAll(world, `SET k ${noise(round, 4 * KIB)}`, 'SAVE');
    expect(world.engine.past.sizeBytes).toBeLessThanOrEqual(25 * KIB);
    expect([(await filesWith(world, noise(8, 99))).length > 0, await filesWith(world, noise(2, 99))]).toEqual([
      true,
      [],
    ]);
  });

  test('it never causes a refused write', async () => {
    const tuning = { diskReserveBytes: 32 * KIB, minCheckpointBytes: 16 * KIB, journalFileBytes: 8 * KIB };
    const world = await World.start({ tuning, settings: { 'undo-max-bytes': '1gb' } });
    world.disk.capacityBytes = 300 * KIB;
    world.engine.space.forget();
    let mostBytes = 0;
    for (const index of times(1500, Number)) {
      expect(await world.call('SET', `k${index % Math.ceil((index + 1) / 30)}`, noise(index))).toBe('OK');
      mostBytes = Math.max(mostBytes, world.engine.past.sizeBytes);
    }
    expect([mostBytes > 50 * KIB, world.logged]).toEqual([true, []]);
  });

  test('its space is not counted twice while its files are being removed', async () => {
    const world = await World.start();
    const { space } = world.engine;
    await callAll(world, `SET k ${noise(1, 40 * KIB)}`, 'SAVE', 'DEL k', 'SAVE');
    const rooms = [];
    const measure = () => {
      space.forget();
      rooms.push(space.room());
    };
    world.disk.freed = async () => measure();
    await pass(world, '61m');
    measure();
    expect([rooms.length > 1, rooms[0] - rooms.at(-1) < KIB]).toEqual([true, true]);
  });

  test('a damaged index costs the past, and nothing of the present', async () => {
    const world = await World.start();
    await callAll(world, 'SET gone secret', 'SAVE', 'DEL gone', 'SET k v', 'SAVE');
    await world.crash();
    world.disk.put('past.ebb', Buffer.from('damaged'));
    await world.boot();
    expect([await world.call('GET k'), pastFiles(world), await filesWith(world, 'secret')]).toEqual(['v', [], []]);
    expect(world.logged).toEqual([expect.stringMatching(/^undo cannot reach back/)]);
  });
});

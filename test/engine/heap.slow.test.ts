// Data must never fill V8's heap, which would abort the process: it is counted, and refused at a limit.

import v8 from 'node:v8';
import vm from 'node:vm';
import { describe, expect, test } from 'vitest';
import { createMachine, fromPromise } from 'xstate';
import { fromQueue } from '../../src/index.ts';
import { Slice } from '../../src/memory/slice.ts';
import { configureQueue, findQueue } from '../../src/values/queue/queue-kind.ts';
import { callAll, times, transact } from '../policies/replies.ts';
import { tinyTuning, World } from '../support/world.ts';

v8.setFlagsFromString('--expose-gc');
const collect = vm.runInNewContext('gc');
const usedHeapBytes = () => collect() ?? v8.getHeapStatistics().used_heap_size;

const machines = {
  busy: createMachine({ invoke: { src: fromPromise(() => new Promise(() => {})) } }),
  queued: createMachine({ invoke: { src: fromQueue('work') } }),
  counter: createMachine({
    context: { n: 0 },
    initial: 'a',
    states: { a: { on: { GO: 'b' } }, b: { on: { GO: 'a' } } },
  }),
};
const LONG = 'x'.repeat(101);
const run = (lines) => (world, key) => callAll(world, ...lines(key));
const topologyOf = (world) => world.instance.services.exchanges.of(world.engine.databases[0]);

/** Each makes one more of something. The sizes are `tinyTuning`'s, so a chunk or a page is full after 100 bytes. */
const KINDS = {
  'unpacked queues': run((key) => [`QPUSH ${key} a DELAY 1d TTL 2d`, `QPUSH ${key} a`, `QINFO ${key}`]),
  'queues with settings': async (world, key) => {
    await world.call(`QPUSH ${key} a`);
    const notes = { isDurable: true, arguments: { 'x-dead-letter-exchange': key, 'x-max-length': 9 } };
    configureQueue(findQueue(world.engine.databases[0], Slice.of(key)), { maxLength: 9, notes });
  },
  'chunks of a queue': run(() => times(4, () => `QPUSH one ${LONG}`)),
  streams: run((key) => [`XADD ${key} * a b`]),
  'chunks of a stream': run(() => times(4, () => `XADD one * a ${LONG}`)),
  groups: run((key) => [`XGROUP CREATE one ${key} 0 MKSTREAM`]),
  'streams with a pending entry': run((key) => [
    `XADD ${key} * a b`,
    `XGROUP CREATE ${key} g 0`,
    `XREADGROUP GROUP g c STREAMS ${key} >`,
  ]),
  consumers: run((key) => [
    'XGROUP CREATE one g 0 MKSTREAM',
    ...times(4, (n) => `XGROUP CREATECONSUMER one g ${key}${n}`),
  ]),
  'streams with a producer': run((key) => [`XADD ${key} IDMP p m * a b`]),
  producers: run((key) => times(8, (n) => `XADD one IDMP ${key}${n} m MAXLEN 1 * a b`)),
  "producers' messages": run((key) => times(20, (n) => `XADD one IDMP ${key} ${n} MAXLEN 1 * a b`)),
  'large strings': run((key) => [`SET ${key} ${LONG}`]),
  'large hashes': run((key) => [`HSET ${key} a ${LONG}`, `HEXPIRE ${key} 999 FIELDS 1 a`]),
  'large sorted sets': run((key) => [`ZADD ${key} 1 ${LONG}`]),
  'large lists': run((key) => [`RPUSH ${key} ${LONG}`]),
  'pages of a list': run(() => [`RPUSH one ${times(9, () => LONG).join(' ')}`]),
  'long histories': run((key) => [
    `MACHINE START ${key} counter`,
    ...times(3, () => `MACHINE SEND ${key} {"type":"GO"}`),
  ]),
  'running services': run((key) => [`MACHINE START ${key} busy`]),
  'services on a queue': run((key) => [`MACHINE START ${key} queued`, 'QPOP work']),
  'kept contents': run((key) => ['POLICY SET p key* feed ended', `SET ${key} ${LONG} PX 1`]),
  'AMQP bindings': (world, key) =>
    topologyOf(world).bind({
      source: 'amq.topic',
      to: 'queue',
      destination: key,
      key: `${key}.a.b`,
      arguments: new Map(),
    }),
  'AMQP exchanges': (world, key) => topologyOf(world).declareExchange(key, { type: 'topic', isDurable: true }),
  'tracked keys': run((key) => ['CLIENT TRACKING ON', ...times(4, (n) => `GET ${key}${n}`)]),
};

test.each(Object.keys(KINDS))('the count follows the real heap for %s', async (kind) => {
  const sizes = { pageBytes: undefined, segmentBytes: 2 ** 24, blockCacheBytes: 0, unsealedBytes: 2 ** 28 };
  const tuning = { ...tinyTuning, ...sizes, feedEntryBytes: 100, unpackedStreams: Infinity, unpackedQueues: Infinity };
  const world = await World.start({ inMemory: true, machines, msPerLook: 0.01, tuning });
  world.call = world.connect().call;
  const grow = async (first, count) => {
    await Promise.all(times(count, (index) => KINDS[kind](world, `key:${first + index}`)));
    await world.clock.advance(1);
    await world.idle();
    world.engine.startUpkeep();
    return [usedHeapBytes(), world.engine.heap.usedBytes];
  };
  // Compiled code is on the heap too, and V8 goes on optimising a state machine's steps for some thousands of them.
  const [realBefore, countedBefore] = await grow(0, 4000);
  const [real, counted] = await grow(4000, 4000);
  const ratio = (counted - countedBefore) / (real - realBefore);
  expect(ratio).toBeGreaterThan(0.9);
  // V8 may meanwhile drop compiled code of earlier tests, which makes the real growth look smaller.
  expect(counted - countedBefore).toBeLessThan(3 * (real - realBefore + 150_000));
});

test('a packed stream takes hardly any of the heap', async () => {
  const world = await World.start({ inMemory: true, msPerLook: 0.01, tuning: { unpackedStreams: 0 } });
  const grow = async (first) => {
    for (let batch = first; batch < first + 10; batch++) {
      await Promise.all(times(1000, (index) => world.call(`XADD ${batch}:${index} * a b`)));
      await world.idle();
    }
    return usedHeapBytes();
  };
  const before = await grow(0);
  expect(((await grow(10)) - before) / 10_000).toBeLessThan(200);
});

describe('at the limit', () => {
  // A packed queue takes none of the heap, so here no queue with a message is packed.
  const start = (options) => World.start({ tuning: { heapBudgetBytes: 100_000, packedBytes: 0 }, ...options });
  const codeOf = (reply) => reply?.code ?? 'done';

  async function fill(world, request) {
    let count = 0;
    while (codeOf(await world.call(request(count))) === 'done') count++;
    return count;
  }

  test('writes get OOM, what was acknowledged loads, and a deletion makes room', async () => {
    const world = await start();
    const count = await fill(world, (index) => `QPUSH q${index} a`);
    expect((await world.call('QPUSH more a')).message).toMatch(/^OOM .* --max-old-space-size$/);
    const { usedBytes } = world.engine.heap;
    expect(await world.call('INFO memory')).toContain(`used_heap:${usedBytes}\r\nmaxheap:100000`);
    for (const step of ['PING', 'SAVE']) {
      await world.call(step);
      await world.restart();
      expect([await world.call('DBSIZE'), world.engine.heap.usedBytes]).toEqual([count, usedBytes]);
    }
    expect((await callAll(world, 'QPOP q0', 'DEL q1 q2', 'QPUSH more a')).map(codeOf)).toEqual([
      'done',
      'done',
      'done',
    ]);
    expect(world.logged).toEqual([]);
  });

  test.each([
    ['a transaction', (world) => transact(world.connect(), ...times(500, (index) => `QPUSH q${index} a`))],
    ['a script', (world) => world.call('EVAL', "for i = 1, 500 do redis.pcall('QPUSH', 'q' .. i, 'a') end", 0)],
    ['readers that make consumers', (world) => fill(world, (index) => `XREADGROUP GROUP g c${index} STREAMS s >`)],
    ['claims that make consumers', (world) => fill(world, (index) => `XAUTOCLAIM s g c${index} 0 0`)],
    ['watched keys', (world) => fill(world.connect(), (index) => `WATCH k${index}`)],
  ])('%s cannot go far past it', async (_, overrun) => {
    const world = await start();
    await world.call('XGROUP CREATE s g 0 MKSTREAM');
    await overrun(world);
    expect(world.engine.heap.usedBytes).toBeGreaterThan(100_000);
    expect(world.engine.heap.usedBytes).toBeLessThan(125_000);
  });

  test('neither COPY nor RESTORE can double it', async () => {
    const world = await start();
    await callAll(world, ...times(55, (index) => `XGROUP CREATE s g${index} 0 MKSTREAM`));
    const payload = await world.db.callBuffer('DUMP', 's');
    const replies = [await world.call('COPY s t'), await world.call('RESTORE', 't', 0, payload)];
    expect(replies.map(codeOf)).toEqual(['OOM', 'OOM']);
  });

  test('an eviction policy takes the values that are on the heap, and no others', async () => {
    const world = await start({ settings: { 'maxmemory-policy': 'allkeys-lru' } });
    await world.call('SET small v');
    await world.clock.advance('1m');
    for (let index = 0; index < 300; index++) expect(codeOf(await world.call(`XADD s${index} * a b`))).toBe('done');
    expect(await world.call('GET small')).toBe('v');
    expect(await world.call('DBSIZE')).toBeLessThan(100);
  });

  test('services that timers or a recovery start take turns, and all run', async () => {
    const finishers = [];
    const src = fromPromise(() => new Promise((resolve) => finishers.push(resolve)));
    const states = { a: { after: { 1000: 'b' } }, b: { invoke: { src, onDone: 'c' } }, c: { type: 'final' } };
    const world = await start({ machines: { late: createMachine({ context: { text: LONG }, initial: 'a', states }) } });
    await callAll(world, ...times(200, (index) => `MACHINE START m${index} late`));
    await world.clock.advance('1s');
    const { length } = finishers.splice(0);
    expect(length).toSatisfy((count) => count > 0 && count < 50);
    expect(world.logged).toEqual([expect.stringContaining('further ones wait')]);
    await world.restart();
    await world.clock.advance(0);
    let finishedCount = 0;
    while (finishers.length > 0) {
      expect(finishers.length).toBeLessThanOrEqual(length);
      for (const finish of finishers.splice(0)) finish(finishedCount++);
      await world.idle();
      await world.clock.advance(0);
    }
    expect(finishedCount).toBe(200);
    expect(await world.call('INFO machines')).toMatch(/unfinished\w*:0/);
  });

  test('a start with too small a heap says so', async () => {
    const world = await start();
    await fill(world, (index) => `QPUSH q${index} a`);
    world.tuning.heapBudgetBytes = 10_000;
    await world.restart();
    expect(world.logged).toEqual([expect.stringContaining('--max-old-space-size')]);
  });
});

test('the objects count toward maxmemory', async () => {
  const world = await World.start({ settings: { maxmemory: '100kb' }, tuning: { packedBytes: 0 } });
  const replies = await callAll(world, ...times(100, (index) => `QPUSH q${index} a`));
  expect(replies.at(-1).code).toBe('OOM');
  expect(await world.call('MEMORY USAGE q0')).toBeGreaterThan(1500);
});

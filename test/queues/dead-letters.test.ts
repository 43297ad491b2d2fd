import { expect, test } from 'vitest';
import { FILE_HEADER_BYTES, FRAME_HEADER_BYTES } from '../../src/storage/frame.ts';
import { noise, segmentFiles } from '../segments/stream-world.ts';
import { START_MS, tinyTuning, World } from '../support/world.ts';

const bodies = async (world, key) => (await world.db.queue(key).peek({ count: 10_000 })).map(({ body }) => body);

test('with a crash at any call of the disk, each message is in exactly one place', async () => {
  const sent = Array.from({ length: 12 }, (_, index) => `message ${index} ${'x'.repeat(30)}`);
  for (let crashAt = 0, hasCrashed = true; hasCrashed; crashAt++) {
    const world = await World.start({ seed: crashAt, tuning: tinyTuning });
    await world.call('POLICY SET a work dead-letter held delivery-limit 2 retry-min 1s');
    await world.call('POLICY SET b held dead-letter last max-length 3');
    await Promise.all(sent.map((body, index) => world.db.queue('work').push(body, { ttl: index % 3 ? '1h' : '5s' })));
    let [callCount, crashed] = [0, undefined];
    world.disk.onCall = () => void (callCount++ === crashAt && (crashed = world.crash()));
    for (let round = 0; round < 4 && crashed === undefined; round++) {
      const popped = await world.call('QPOP work COUNT 4 VISIBILITY 1s');
      if (Array.isArray(popped) && popped.length > 0) await world.call('QNACK', 'work', popped[0][7], 'REJECT');
      await world.call('CLOCK ADVANCE 3s');
    }
    hasCrashed = crashed !== undefined;
    await (crashed ?? world.crash());
    await world.boot();
    await world.call('CLOCK ADVANCE 2h');
    expect([...(await bodies(world, 'held')), ...(await bodies(world, 'last'))].sort()).toEqual(sent.toSorted());
    expect(hasCrashed || crashAt > 20).toBe(true);
    world.check();
    await world.stop();
  }
});

test('a message that fell due during downtime is dead-lettered with its body, headers and priority', async () => {
  const world = await World.start({ tuning: tinyTuning });
  await world.call('POLICY SET p work dead-letter dead');
  const body = Buffer.from(Array.from({ length: 3000 }, (_, index) => index * 7));
  await world.db.queue('work').push('stays');
  await world.db.queue('work').push(body, { ttl: '1m', priority: 3, headers: { trace: Buffer.of(0xff, 0) } });
  await world.idle();
  await world.call('SAVE');
  await world.restart(3_600_000);
  await world.idle();
  const [letter] = await world.db.queue('dead', { buffers: true }).peek();
  expect(letter).toMatchObject({ body, priority: 3, headers: { trace: Buffer.of(0xff, 0) } });
  expect(JSON.parse(letter.headers['x-death'])).toEqual([
    { count: 1, reason: 'expired', queue: 'work', time: START_MS + 3_600_000 },
  ]);
  expect(world.engine.segments.leaseCount).toBe(0);
});

test('two full queues that dead-letter into each other drop one message for a push, and no more', async () => {
  const world = await World.start();
  await world.call('POLICY SET a a dead-letter b max-length 500');
  await world.call('POLICY SET b b dead-letter a max-length 500');
  for (const key of ['a', 'b'])
    await Promise.all(Array.from({ length: 500 }, (_, index) => world.call('QPUSH', key, `${key}${index}`)));
  const { changeCount } = world.engine.gate;
  await world.call('QPUSH a new');
  await world.idle();
  expect(world.engine.gate.changeCount - changeCount).toBe(5);
  expect([(await bodies(world, 'a')).slice(-2), (await bodies(world, 'b')).slice(-2)]).toEqual([
    ['a499', 'new'],
    ['b499', 'a0'],
  ]);
});

test('a message that goes round by time alone is dropped, and one that a consumer rejects is not', async () => {
  const world = await World.start();
  await world.call('POLICY SET a a dead-letter b message-ttl 1s');
  await world.call('POLICY SET b b dead-letter a message-ttl 1s');
  await world.call('QPUSH a retried');
  for (let round = 1; round <= 3; round++) {
    const [message] = await world.db.queue('a').pop();
    expect(message.body).toBe('retried');
    await message.reject();
    await world.clock.advance('1s');
  }
  const [{ headers }] = await world.db.queue('a').peek();
  expect(JSON.parse(headers['x-death'])).toMatchObject([
    { queue: 'b', reason: 'expired', count: 3 },
    { queue: 'a', reason: 'rejected', count: 3 },
  ]);
  await world.clock.advance('1d');
  expect([await bodies(world, 'a'), await bodies(world, 'b'), world.engine.sweeper.earliestMs]).toEqual([
    [],
    [],
    Infinity,
  ]);
});

test('an overflow comes back to a queue that has room, although that queue began the chain', async () => {
  const world = await World.start();
  await world.call('POLICY SET a a dead-letter b');
  await world.call('POLICY SET b b dead-letter a max-length 1');
  await world.call('QPUSH b old');
  await world.call('QPUSH a brief TTL 1s');
  await world.clock.advance('1s');
  expect([await bodies(world, 'a'), await bodies(world, 'b')]).toEqual([['old'], ['brief']]);
});

test('a chain of full queues longer than one push follows is finished by the sweep', async () => {
  const world = await World.start();
  for (let link = 0; link < 40; link++) {
    await world.call(`POLICY SET p${link} q${link} dead-letter q${link + 1} max-length 1`);
    await world.call(`QPUSH q${link} m${link}`);
  }
  await world.call('QPUSH q0 new');
  await world.idle();
  expect([await bodies(world, 'q20'), await bodies(world, 'q40')]).toEqual([['m19'], ['m39']]);
});

test('queues that end at the same time as their messages, in a ring, end cleanly after downtime', async () => {
  const world = await World.start();
  await world.call('POLICY SET a a dead-letter b');
  await world.call('POLICY SET b b dead-letter a');
  for (const key of ['a', 'b']) {
    await world.call(`QPUSH ${key} m TTL 1s`);
    await world.call(`EXPIRE ${key} 10`);
  }
  await world.restart(60_000);
  await world.idle();
  world.check();
  expect([world.engine.failure, world.engine.sweeper.earliestMs]).toEqual([undefined, Infinity]);
});

test.each(['expired', 'rejected'])(
  'a message in a damaged block that is %s goes on once that can be read',
  async (reason) => {
    const world = await World.start({ tuning: { ...tinyTuning, blockCacheBytes: 0, segmentBytes: 1e6 } });
    await world.call('POLICY SET p work dead-letter dead');
    const body = noise(1, 500);
    await world.db.queue('work').push(body, { ttl: '1s' });
    await world.idle();
    await world.call('SAVE');
    const [name] = segmentFiles(world);
    const flip = () => {
      const bytes = world.disk.get(name);
      bytes[FILE_HEADER_BYTES + FRAME_HEADER_BYTES + 9] ^= 1;
      world.disk.put(name, bytes);
    };
    const [popped] = reason === 'rejected' ? await world.db.queue('work').pop() : [];
    await world.idle();
    flip();
    await popped?.reject();
    await world.clock.advance('2s');
    expect(await popped?.ack()).toBeFalsy();
    expect(world.logged).toEqual([expect.stringMatching(/a dead letter stays in the queue "work" for now: .*damaged/)]);
    expect(await world.db.queue('work').info()).toMatchObject({ ready: 0, inflight: 1 });
    flip();
    await world.clock.advance('1m');
    expect(await world.db.queue('dead').peek()).toMatchObject([
      { body: String(body), headers: { 'x-first-death-reason': reason } },
    ]);
  },
);

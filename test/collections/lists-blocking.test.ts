import { expect, test } from 'vitest';
import { connect } from '../support/resp-client.ts';
import { nextTurn, World } from '../support/world.ts';

const start = (options) => World.start({ msPerLook: 0, ...options });

/** Each request on a connection of its own, in this order. */
const block = (world, ...requests) => requests.map((request) => world.connect().call(request));

async function transact(world, ...requests) {
  const { call } = world.connect();
  for (const request of ['MULTI', ...requests]) await call(request);
  return call('EXEC');
}

test('those who wait are served in the order in which they came, before any new request', async () => {
  const world = await start();
  const waits = block(world, 'BLPOP q 0', 'BRPOP other q 0', 'BLMPOP 0 1 q LEFT COUNT 2', 'BLPOP q q 0');
  const { call } = world.connect();
  expect(await Promise.all([call('RPUSH q a b c d'), call('LPOP q')])).toEqual([4, null]);
  expect(await Promise.all(waits.slice(0, 3))).toEqual([
    ['q', 'a'],
    ['q', 'd'],
    ['q', ['b', 'c']],
  ]);
  await call('RPUSH q e f');
  expect([await waits[3], await call('LRANGE q 0 -1')]).toEqual([['q', 'e'], ['f']]);
});

test("a change to a later client's other key does not let it overtake", async () => {
  const world = await start();
  const [first, second] = block(world, 'BLPOP q 0', 'BLPOP q other 0');
  await transact(world, 'SET other text', 'RPUSH q a');
  await world.call('RPUSH q b');
  expect([await first, await second]).toEqual([
    ['q', 'a'],
    ['q', 'b'],
  ]);
});

test.each([
  [['RPUSH q a', 'DEL q']],
  [['RPUSH q a', 'LPOP q']],
  [['SET q text', 'DEL q']],
  [['SELECT 1', 'RPUSH q a']],
  [['FLUSHALL']],
])('%j in a transaction leaves the clients waiting, in their order', async (requests) => {
  const world = await start();
  const waits = block(world, 'BLPOP q 0', 'BLPOP q 0');
  await transact(world, ...requests);
  await world.call('RPUSH q 1 2');
  expect(await Promise.all(waits)).toEqual([
    ['q', '1'],
    ['q', '2'],
  ]);
});

test('a key of another type leaves a client waiting', async () => {
  const world = await start();
  const [wait] = block(world, 'BLPOP q 0');
  await world.call('SET q text');
  await world.call('RPUSH list a');
  await world.call('RENAME list q');
  expect(await wait).toEqual(['q', 'a']);
});

test('an item travels down a chain of BLMOVE at once, and is durable where it ends', async () => {
  const world = await start();
  const heard = await world.listen();
  const waits = block(world, 'BRPOPLPUSH c d 0', 'BLMOVE b c LEFT RIGHT 0', 'BLMOVE a b RIGHT LEFT 0');
  const { call } = world.connect();
  expect(await Promise.all([call('RPUSH a item'), call('KEYS *'), ...waits])).toEqual([
    1,
    ['d'],
    'item',
    'item',
    'item',
  ]);
  expect(heard().join(', ')).toBe('rpush a, lpush b, rpop a, del a, rpush c, lpop b, del b, lpush d, rpop c, del c');
  await world.restart();
  expect([await world.call('KEYS *'), await world.call('LRANGE d 0 -1')]).toEqual([['d'], ['item']]);
});

test('a circle of BLMOVE ends', async () => {
  const world = await start();
  const waits = block(world, 'BLMOVE a b LEFT LEFT 0', 'BLMOVE b a LEFT LEFT 0', 'BLMOVE a a LEFT RIGHT 0');
  await world.call('RPUSH a item');
  expect([await Promise.all(waits), await world.call('LRANGE a 0 -1')]).toEqual([['item', 'item', 'item'], ['item']]);
});

test.each([
  ['SET target text', 'wrong kind of value'],
  ['POLICY SET carts cart:* feed target', 'can only be a stream'],
])('a BLMOVE that waited through %s fails, and leaves the item to the next', async (request, message) => {
  const world = await start();
  const [move, pop] = block(world, 'BLMOVE q target LEFT LEFT 0', 'BLPOP q 0');
  await world.call(request);
  await world.call('RPUSH q a');
  expect((await move).message).toContain(message);
  expect(await pop).toEqual(['q', 'a']);
});

test('a timeout answers nil, and that client takes nothing afterwards', async () => {
  const world = await start();
  const waits = block(world, 'BLPOP q 0.001', 'BLMOVE q other LEFT LEFT .002', 'BLMPOP 0.003 1 q LEFT');
  expect(await Promise.all(waits)).toEqual([null, null, null]);
  await world.call('RPUSH q a');
  expect(await world.call('LLEN q')).toBe(1);
});

test('the clock of lifetimes does not end a wait', async () => {
  const world = await start();
  const [wait] = block(world, 'BLPOP q 1000');
  expect(await world.call('CLOCK ADVANCE 1h')).not.toBeInstanceOf(Error);
  await world.call('RPUSH q a');
  expect(await wait).toEqual(['q', 'a']);
});

test('nothing waits inside a transaction', async () => {
  const world = await start();
  const replies = await transact(world, 'BLPOP q 0', 'BRPOPLPUSH q r 0', 'RPUSH q a', 'BLMPOP 0 1 q RIGHT');
  expect(replies).toEqual([null, null, 1, ['q', ['a']]]);
});

test('a client that has left or was unblocked takes nothing', async () => {
  const world = await start();
  const server = await world.db.listen({ port: 0 });
  const [leaver, unblocked] = await Promise.all([connect(server), connect(server)]);
  const untilBlocked = async (count) => {
    while (!(await world.call('INFO clients')).includes(`blocked_clients:${count}`)) await nextTurn();
  };
  const id = await unblocked.call('CLIENT', 'ID');
  leaver.send('BLPOP', 'q', 0);
  const wait = unblocked.call('BLPOP', 'q', 0);
  await untilBlocked(2);
  leaver.socket.destroy();
  await world.call(`CLIENT UNBLOCK ${id}`);
  await untilBlocked(0);
  await world.call('RPUSH q a');
  expect([await wait, await world.call('LLEN q')]).toEqual([null, 1]);
});

test.each([
  [['RPUSH list a', 'RENAME list q']],
  [['RPUSH list a', 'COPY list q']],
  [['RPUSH list a', 'SORT list ALPHA STORE q']],
  [['SELECT 1', 'RPUSH q a', 'MOVE q 0']],
  [['SELECT 1', 'RPUSH q a', 'SWAPDB 0 1']],
])('%j serves a client', async (requests) => {
  const world = await start();
  const [wait] = block(world, 'BLPOP q 0');
  for (const request of requests) await world.call(request);
  expect(await wait).toEqual(['q', 'a']);
});

test('a list that is due when it is swapped in serves nobody, and costs nobody their place', async () => {
  const world = await start();
  const waits = block(world, 'BLPOP q 0', 'BLPOP q 0');
  const { call } = world.connect();
  for (const request of ['SELECT 1', 'RPUSH q stale', 'PEXPIRE q 10']) await call(request);
  world.clock.jump(10);
  await call('SWAPDB 0 1');
  await world.call('RPUSH q 1 2');
  expect(await Promise.all(waits)).toEqual([
    ['q', '1'],
    ['q', '2'],
  ]);
});

test("a waiting client's pop breaks a WATCH on its target", async () => {
  const world = await start();
  block(world, 'BLMOVE q target LEFT LEFT 0');
  const { call } = world.connect();
  for (const request of ['WATCH target', 'MULTI', 'LLEN target']) await call(request);
  await world.call('RPUSH q a');
  expect(await call('EXEC')).toBe(null);
});

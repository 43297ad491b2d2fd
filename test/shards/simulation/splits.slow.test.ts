import { expect, test, vi } from 'vitest';
import { SET_VIEW } from '../../../src/cluster/shards/supervision.ts';
import { SimulatedServers } from './servers.ts';
import { machines } from './workload.ts';

// Of two shards, the first has `bar` and the second has `foo` and `charges`.

const start = (options = {}) => SimulatedServers.start({ machines, ...options });
const onEach = (world, request) =>
  world.time.settle(
    Promise.all(world.owners.sort((a, b) => a.index - b.index).map((copy) => world.sendTo(copy, request))),
  );
const fill = (world, count, value = 'v') =>
  world.time.settle(Promise.all(Array.from({ length: count }, (_, index) => world.send('SET', `k${index}`, value))));
const splitOf = async (world) => (await world.call('SHARDS LIST')).at(-1);

/** Begins a split, and returns once the parent is copying its data. */
async function beginSplit(world) {
  expect(await world.call('SHARDS SPLIT CONFIRM')).toBe('OK');
  await world.time.until(() => world.owners.some(({ instance }) => instance.agent.parent.isBusy));
}

test('every kind of value, spilled or not, is on exactly one shard afterwards, with its lifetime and ties', async () => {
  const world = await start({ settings: { maxmemory: '1200kb', spill: 'yes' } });
  const reads = [];
  for (const tag of ['{foo}', '{bar}']) {
    for (const [write, read] of [
      [`SET ${tag}s v EX 1000`, `PEXPIRETIME ${tag}s`],
      [`SET ${tag}tied v`, `GET ${tag}tied`],
      [`TIE ${tag}tied ${tag}s`, `TIES ${tag}tied`],
      [`HSETEX ${tag}h EX 1000 FIELDS 1 f v`, `HPEXPIRETIME ${tag}h FIELDS 1 f`],
      [`RPUSH ${tag}l a b c`, `LRANGE ${tag}l 0 -1`],
      [`ZADD ${tag}z 1 a 2 b`, `ZRANGE ${tag}z 0 -1`],
      [`XADD ${tag}x * f ${'x'.repeat(3000)}`, `XRANGE ${tag}x - +`],
      [`QPUSH ${tag}q body`, `QPEEK ${tag}q`],
      [`MACHINE START ${tag}m order 1`, `MACHINE GET ${tag}m`],
    ]) {
      expect(await world.call(write)).not.toBeInstanceOf(Error);
      reads.push(read);
    }
  }
  await fill(world, 200, 'v'.repeat(10_000));
  await world.time.pass(500);
  expect(world.owners[0].engine.spills.count).toBeGreaterThan(0);
  const readAll = async () => {
    const replies = [];
    for (const request of [...reads, 'GET k1', 'GET k2', 'QPEEK charges']) replies.push(await world.call(request));
    return replies;
  };
  const [before, keyCount] = [await readAll(), await world.call('DBSIZE')];
  expect(before.filter((reply) => reply instanceof Error)).toEqual([]);
  await world.split();
  await world.split();
  expect(await readAll()).toEqual(before);
  expect((await onEach(world, 'DBSIZE')).reduce((a, b) => a + b)).toBe(keyCount);
  expect(world.owners.map(({ engine }) => engine.memory.limitBytes)).toEqual(Array(4).fill(300 * 1024));
});

test('services that began without shards take their results, and their cancellation, across the new shards', async () => {
  const world = await start();
  for (const key of ['foo', 'bar', '{bar}gone']) await world.call('MACHINE', 'START', key, 'order', `"${key}"`);
  await world.split();
  await world.call('DEL {bar}gone');
  await world.time.pass(500);
  const queue = world.databaseOf('charges').queue('charges');
  const messages = await world.time.settle(queue.pop({ count: 5 }));
  expect(messages.map(({ body }) => body)).toEqual(['"foo"', '"bar"']);
  for (const message of messages) await world.time.settle(message.resolve('done'));
  await world.time.pass(500);
  for (const key of ['foo', 'bar'])
    expect(JSON.parse(await world.call('MACHINE', 'GET', key)).context.results).toEqual(['done']);
});

test("a full shard evicts nothing while it still has the other half's keys", async () => {
  const world = await start({ settings: { maxmemory: '1mb', 'maxmemory-policy': 'allkeys-lru', spill: 'no' } });
  await fill(world, 700, 'v'.repeat(1000));
  await world.split();
  expect((await onEach(world, 'DBSIZE')).reduce((a, b) => a + b)).toBe(700);
});

test('a write that waits through the cut is redirected, and not lost', async () => {
  const world = await start();
  await beginSplit(world);
  await world.call('CLIENT PAUSE 5000 WRITE');
  const [moved, kept] = ['foo', 'bar'].map((key) => world.sendTo(world.owners[0], ['SET', key, 'v']));
  expect([(await world.time.settle(moved)).code, await world.time.settle(kept)]).toEqual(['MOVED', 'OK']);
});

test('a first split that is refused names every cause, and a few of each kind', async () => {
  const world = await start({ settings: { 'amqp-port': '5672', 'mqtt-port': '1883' } });
  const ties = [1, 2, 3, 4, 5].flatMap((number) => [`SET {foo}${number} v`, `TIE {foo}${number} bar`]);
  const requests = ['SET bar v', ...ties, 'POLICY SET p cart:* owner user:$1', 'SELECT 1', 'SET k v'];
  expect(await world.time.settle(world.sendTo(world.owners[0], ...requests))).toBe('OK');
  const { message } = await world.call('SHARDS SPLIT CONFIRM');
  for (const cause of ['amqp-port', 'mqtt-port', 'database 1 has keys', 'the policy "p" ties keys', 'more such ties'])
    expect(message).toContain(cause);
  expect(message.match(/is tied to "bar"/g)).toHaveLength(3);
  expect(await splitOf(world)).toBeNull();
});

test('the first split must be confirmed, and a tie across slots that is made meanwhile stops it', async () => {
  const world = await start();
  await world.call('MSET foo 1 bar 2');
  expect((await world.call('SHARDS SPLIT')).code).toBe('UNCONFIRMED');
  await beginSplit(world);
  expect(await world.call('TIE foo bar')).not.toBeInstanceOf(Error);
  await world.balanced();
  expect(await splitOf(world)).toEqual(['goal', 2, 'state', 'stopped', 'fault', expect.stringContaining('is tied to')]);
  expect([await world.call('MGET foo bar'), world.servers[0].disks.size]).toEqual([['1', '2'], 1]);
});

test('a split that runs out of disk stops with nothing lost, and goes on when it is asked again', async () => {
  const world = await start({ settings: { shards: '2' } });
  const [server] = world.servers;
  await fill(world, 100, 'v'.repeat(100));
  await world.call('SHARDS SPLIT');
  await world.time.until(() => world.map.ranges.length === 3);
  server.capacityBytes = 1000;
  await world.balanced();
  expect([world.map.ranges.length, await splitOf(world)]).toEqual([3, expect.arrayContaining(['stopped'])]);
  server.capacityBytes = Infinity;
  await world.split();
  expect([world.map.ranges.length, (await onEach(world, 'DBSIZE')).reduce((a, b) => a + b)]).toEqual([4, 100]);
});

test('a new shard that fails at the last step stops the server, whose next start has lost nothing', async () => {
  const world = await start();
  const [[server], [parent]] = [world.servers, world.owners];
  await beginSplit(world);
  const { exchange } = parent.instance.agent;
  const ask = exchange.ask.bind(exchange);
  let count = 0;
  // A write during each feed leaves something to feed in the last step, in which the new shard is gone.
  exchange.ask = async (target, topic, request) => {
    if (topic.name !== 'feed') return ask(target, topic, request);
    if (parent.engine.shard !== undefined) throw new Error('EIO');
    count = await world.sendTo(parent, 'INCR foo');
    return ask(target, topic, request);
  };
  await world.time.until(() => server.exit !== undefined);
  expect(server.exit.message).toMatch(/failed at the last step: EIO.*start the server again/);
  server.start();
  await world.balanced();
  expect([await world.call('INCR foo'), world.map.ranges.length, count > 0]).toEqual([count + 1, 1, true]);
});

test('a backup and ERASE are refused during a split, and undo does not reach back before the split', async () => {
  const world = await start();
  await world.call('SET bar v');
  const beforeMs = world.owners[0].engine.nowMs;
  await beginSplit(world);
  expect([(await world.call('ERASE')).code, (await world.call('BACKUP START')).code]).toEqual(['TRYAGAIN', 'TRYAGAIN']);
  await world.balanced();
  for (const reply of await onEach(world, `BACKUP PAST ${beforeMs}`)) expect(reply.message).toContain('too early');
  await world.time.pass(100);
  for (const reply of await onEach(world, `BACKUP PAST ${world.servers[0].process.clock.now()}`))
    expect(reply).toBeInstanceOf(Array);
});

test('what a key has sent before a split arrives before what it sends afterwards, from its new shard', async () => {
  const world = await start({ settings: { shards: '2' } });
  // The key moves from the first shard to the third, and its feed stays on the second.
  await world.call('POLICY SET p {bar}* feed {c0}feed');
  const first = world.ownerOf('bar');
  expect([first.index, world.ownerOf('{c0}feed').index]).toEqual([0, 1]);
  const { promise, resolve } = withResolvers();
  await world.time.settle(first.instance.sharding.outboxes[1].hold(promise));
  await world.call('SET {bar}1 v PX 1');
  await world.time.pass(10);
  await world.split();
  expect(world.ownerOf('bar').index).toBe(2);
  await world.call('SET {bar}2 v PX 1');
  await world.time.pass(1000);
  expect(await world.call('XLEN {c0}feed')).toBe(0);
  resolve();
  await world.time.pass(1000);
  expect((await world.call('XRANGE {c0}feed - +')).map(([, fields]) => fields[1])).toEqual(['{bar}1', '{bar}2']);
});

test('a sender that has not heard of a split loses nothing to the half that has moved', async () => {
  const world = await start({ settings: { shards: '2' } });
  await world.call('POLICY SET p foo* feed bar');
  const { sharding } = world.ownerOf('foo').instance;
  // It learns of the split only from the answers to its own requests.
  sharding.see = () => {};
  await world.call('SHARDS SPLIT');
  await world.time.until(() => world.ownerOf('bar')?.index === 2);
  await world.time.settle(world.sendTo(world.ownerOf('foo'), 'SET foo v PX 1'));
  await world.time.pass(2000);
  expect(await world.time.settle(world.sendTo(world.ownerOf('bar'), 'XLEN bar'))).toBe(1);
});

function withResolvers() {
  let resolve;
  return { promise: new Promise((given) => (resolve = given)), resolve };
}

test('the next owner of a cluster takes up a first split that its owner had only just recorded', async () => {
  const world = await SimulatedServers.start({ nodeCount: 2 });
  const [owner] = world.owners;
  const heir = world.servers.find((server) => server !== owner.server);
  void world.sendTo(owner, 'SHARDS SPLIT CONFIRM');
  await world.time.until(() => owner.server.supervisor.map.split !== undefined);
  owner.server.kill();
  await world.time.until(() => heir.supervisor.map.ranges.length === 2 || heir.supervisor.map.split?.fault);
  expect(heir.supervisor.map.journals).toBeDefined();
});

test('from the cut on, the parent redirects to the new shard, and never calls that shard down', async () => {
  const world = await start();
  const [parent] = world.owners;
  await beginSplit(world);
  await world.time.until(() => parent.engine.shard !== undefined);
  expect(parent.instance.agent.view.shards).toHaveLength(1);
  expect((await world.time.settle(world.sendTo(parent, 'GET foo'))).message).toMatch(/^MOVED 12182 /);
});

test('a new shard stays a follower if the map gets its slots from the attempt of another node', async () => {
  const world = await start({ nodeCount: 2 });
  const [{ instance, server }] = world.owners;
  const cut = vi.spyOn(instance.agent.parent, 'cut').mockReturnValue(new Promise(() => {}));
  await beginSplit(world);
  await world.time.until(() => cut.mock.calls.length > 0);
  const { agent, engine } = server.copies.get(1).instance;
  const showMap = async (journals) => {
    const map = { ...agent.place.map, journals };
    await world.time.settle(server.supervisor.askCopy(1, SET_VIEW, { ...agent.view, map }));
    await world.time.pass(1000);
  };
  await showMap(['', 's1-other']);
  expect(engine.isFollower).toBe(true);
  await showMap(agent.place.map.journals);
  expect(engine.isFollower).toBe(false);
});

test("a node that dies with the folder of a failed attempt does not take that folder for another node's shard", async () => {
  const world = await start({ nodeCount: 2, settings: { shards: '2' } });
  const { instance, server } = world.owners.find(({ index }) => index === 0);
  const never = new Promise(() => {});
  const cut = vi.spyOn(instance.agent.parent, 'cut').mockReturnValue(never);
  // The node never gets as far as removing the folder.
  vi.spyOn(server.supervisor.parts.fleet, 'confirmMap').mockReturnValue(never);
  await beginSplit(world);
  await world.time.until(() => cut.mock.calls.length > 0);
  const resume = server.process.freeze('paused');
  const other = world.servers.find((each) => each !== server);
  await world.time.until(() => other.supervisor.map.ranges.length > 2);
  await resume();
  await world.time.until(() => server.supervisor.map.ranges.length > 2);
  expect(server.folders.has(2)).toBe(true);
  server.kill();
  server.start();
  await world.time.pass(10_000);
  expect(server.exit).toBeUndefined();
  await world.balanced();
  expect(server.savedMap.journals).toEqual(world.map.journals);
});

test('a node that was paused while it copied leaves no journal of its abandoned attempt in the store', async () => {
  const world = await start({ nodeCount: 2, settings: { shards: '2' } });
  const { server } = world.owners.find(({ index }) => index === 0);
  let launch;
  const mayLaunch = new Promise((resolve) => (launch = resolve));
  const { supervisor } = server;
  const launchUnborn = supervisor.launchUnborn.bind(supervisor);
  const spy = vi.spyOn(supervisor, 'launchUnborn');
  spy.mockImplementationOnce((...args) => mayLaunch.then(() => launchUnborn(...args)));
  await beginSplit(world);
  await world.time.until(() => spy.mock.calls.length > 0);
  const resume = server.process.freeze('paused');
  const other = world.servers.find((each) => each !== server);
  await world.time.until(() => other.supervisor.map.ranges.length > 2);
  await resume();
  launch();
  await world.time.pass(10_000);
  await world.balanced();
  expect([...world.stores.keys()].sort()).toEqual(world.map.journals.toSorted());
});

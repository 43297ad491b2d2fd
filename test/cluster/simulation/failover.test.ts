import { expect, test, vi } from 'vitest';
import { SimulatedCluster } from './cluster.ts';

// The times here are simulated, so they are the same on any machine.

/** True for the first `count` calls. */
const firstTimes = (count) => () => count-- > 0;

/** From now until an owner has acknowledged a write. */
async function resumptionMs(cluster) {
  const startMs = cluster.time.nowMs;
  expect(await (await cluster.owner()).call('SET k v')).toBe('OK');
  return cluster.time.nowMs - startMs;
}

test.for([0, 4, Infinity])('a failover takes under 3 s with %d replies of the lease lost', async (count) => {
  const cluster = await SimulatedCluster.start();
  cluster.nodes[0].kill();
  cluster.store.lease.losesReplyTo = firstTimes(count);
  expect(await resumptionMs(cluster)).toBeLessThan(3000);
});

test('an idle follower hardly asks the store, and still takes a lease that is given up at once', async () => {
  const cluster = await SimulatedCluster.start();
  const [owner, { backend }] = cluster.nodes;
  await cluster.time.pass(1000);
  const [requests, hellos] = [vi.spyOn(backend, 'request'), vi.spyOn(backend, 'post')];
  await cluster.time.pass(10_000);
  expect(requests.mock.calls.length).toBeLessThanOrEqual(3);
  expect(hellos.mock.calls.length).toBeLessThanOrEqual(11);
  expect(await owner.call('SET k v')).toBe('OK');
  expect(await owner.call('WAIT 2 150')).toBe(2);
  await owner.stop();
  expect(await resumptionMs(cluster)).toBeLessThan(100);
});

test('followers that get no notices, as from an older release, keep the owner until it dies', async () => {
  const cluster = await SimulatedCluster.start();
  const [owner] = cluster.nodes;
  owner.backend.post = () => {};
  await cluster.time.pass(5000);
  expect([owner.isOwner, ...cluster.nodes.map(({ instance }) => instance.cluster.isLinked)]).not.toContain(false);
  owner.kill();
  expect(await resumptionMs(cluster)).toBeLessThan(3000);
});

test("a cut-off owner's lease runs out before another's begins, though its clock is the slowest", async () => {
  for (let phaseMs = 0; phaseMs < 500; phaseMs += 50) {
    const cluster = new SimulatedCluster(phaseMs);
    const [old, ...others] = cluster.nodes;
    for (const node of cluster.nodes) node.clocks.rate = node === old ? 0.976 : 1.024;
    await cluster.startNodes();
    await cluster.time.pass(phaseMs);
    old.backend.isCut = true;
    // A wall clock that steps back must not lengthen the lease either.
    old.process.offsetMs -= 500;
    await cluster.time.until(() => others.some((node) => node.isOwner));
    expect(old.instance.cluster.isLinked).toBe(false);
  }
});

test('the owner outlasts an outage of the store, and writes resume within a second of its end', async () => {
  const cluster = await SimulatedCluster.start();
  for (let outageMs = 2500; outageMs < 12_000; outageMs += 700) {
    cluster.store.isDown = true;
    const write = cluster.nodes[0].send('INCR n');
    await cluster.time.pass(outageMs);
    cluster.store.isDown = false;
    expect(await resumptionMs(cluster)).toBeLessThan(1100);
    expect(await write).toBeTypeOf('number');
    await cluster.time.pass(3000);
  }
});

test.for(['journal', 'lease', 'chunks'])('the owner sends again what was only proposed to the %s', async (name) => {
  const cluster = await SimulatedCluster.start();
  const [{ instance }] = cluster.nodes;
  for (const follower of cluster.nodes.slice(1)) await follower.stop();
  cluster.store[name].drops = firstTimes(1);
  await cluster.time.pass(600);
  await cluster.storeCheckpoints(4);
  expect(instance.engine.stopped).toBeUndefined();
  expect(cluster.store.journal.view().extent().firstIndex).toBeGreaterThan(1);
});

test('an upload that is stuck shows in INFO, until the checkpoint is stored', async () => {
  const { nodes, store, time } = await SimulatedCluster.start();
  const [owner] = nodes;
  store.chunks.drops = () => true;
  for (let count = 0; count < 2; count++) {
    await owner.call('INCR n');
    await owner.call('SAVE');
    await time.pass(10_000);
  }
  expect(Number(await owner.info('journal_upload_pending_seconds'))).toBeGreaterThanOrEqual(19);
  store.chunks.drops = () => false;
  await time.pass(6000);
  expect(await owner.info('journal_upload_pending_seconds')).toBe('0');
});

test('an upload that has failed shows in INFO, and is made again', async () => {
  const { nodes, time } = await SimulatedCluster.start();
  const [owner] = nodes;
  await owner.call('INCR n');
  owner.disk.onCall = (operation, name) => {
    if (operation === 'read' && name === 'checkpoint.ebb') throw new Error('EIO');
  };
  await owner.call('SAVE');
  await time.pass(1000);
  expect(await owner.info('journal_last_upload_status')).toBe('err');
  owner.disk.onCall = () => {};
  await time.pass(11_000);
  expect([await owner.info('journal_last_upload_status'), await owner.info('journal_upload_pending_seconds')]).toEqual([
    'ok',
    '0',
  ]);
});

test('nodes start, and the journal is trimmed again, after trimmed messages have come back', async () => {
  const cluster = await SimulatedCluster.start();
  const [, behind, cutOff] = cluster.nodes;
  const { journal } = cluster.store;
  await cluster.storeCheckpoints(1);
  await cluster.agree();
  behind.kill();
  cutOff.backend.isCut = true;
  await cluster.storeCheckpoints(3);
  journal.bringBack();
  await cluster.storeCheckpoints(1);
  expect(journal.view().extent().hasHoles).toBe(true);
  behind.start();
  cutOff.backend.isCut = false;
  await cluster.agree();
  for (const node of [behind, cutOff]) expect(await node.call('GET checkpoints')).toBe('5');
  await cluster.storeCheckpoints(3);
  expect(journal.view().extent().hasHoles).toBe(false);
});

test('an owner whose machine was suspended answers no read from before', async () => {
  const cluster = await SimulatedCluster.start();
  const [old] = cluster.nodes;
  await old.call('SET k old');
  const resume = old.process.freeze('suspended');
  await (await cluster.owner()).call('SET k new');
  resume();
  expect((await old.call('GET k')).message).toMatch(/CLUSTERDOWN/);
});

test.for([3_600_000, -3_600_000])('a node whose clock is off by %i ms does not take over', async (offsetMs) => {
  const cluster = await SimulatedCluster.start();
  const [owner, wrong, other] = cluster.nodes;
  await owner.call('SET session alive EX 600');
  await cluster.agree();
  wrong.process.offsetMs = offsetMs;
  for (const node of [owner, other]) node.kill();
  await cluster.time.pass(10_000);
  expect(wrong.isOwner).toBe(false);
  expect(wrong.warnings).toEqual([
    expect.stringContaining('the clock has stepped'),
    expect.stringContaining('does not take over while its clock is 3600000 ms'),
  ]);
  wrong.process.offsetMs = 0;
  expect(await (await cluster.owner()).call('GET session')).toBe('alive');
});

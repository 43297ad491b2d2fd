import { expect, test } from 'vitest';
import { SimulatedCluster } from './cluster.ts';

test('under refresh access, what is read on a follower lives on, and the rest ends', async () => {
  const cluster = await SimulatedCluster.start();
  const [owner, follower] = cluster.nodes;
  for (const request of [
    'POLICY SET sessions session:* ttl 10s refresh access',
    'POLICY SET carts cart:* element-ttl 10s refresh access',
    'POLICY SET codes code:* ttl 10s',
    'MSET session:read v session:asked v code:read v',
    'HSET cart:hash read v unread v',
    'SADD cart:set read unread',
    'ZADD cart:sorted 1 read 2 unread',
  ])
    expect(await owner.call(request)).not.toBeInstanceOf(Error);
  const reads =
    'GET session:read;TTL session:asked;GET code:read;HGET cart:hash read;SISMEMBER cart:set read;ZSCORE cart:sorted read';
  for (let round = 0; round < 5; round++) {
    await cluster.time.pass(5000);
    for (const request of reads.split(';')) await follower.call(request);
  }
  // No node sends these: the database does not exist, and the key is cut short.
  for (const bytes of [
    [99, 0, 0],
    [0, 200],
  ])
    cluster.store.broadcast('reads', Buffer.from(bytes));
  expect(await owner.call('MGET session:read session:asked code:read')).toEqual(['v', null, null]);
  for (const request of ['HKEYS cart:hash', 'SMEMBERS cart:set', 'ZRANGE cart:sorted 0 -1'])
    expect([...(await owner.call(request))]).toEqual(['read']);
  await cluster.time.pass(13_000);
  expect(await owner.call('DBSIZE')).toBe(0);
});

import { expect, test } from 'vitest';
import { START_MS, World } from '../support/world.ts';
import { callAll, pairsOf, times } from './replies.ts';

const HOUR_MS = 3_600_000;

/** `preview` gives the counts that are not zero, without the three that only say what is touched. */
async function withKeys(...commands) {
  const world = await World.start();
  await callAll(world, ...commands);
  const preview = async (line) => {
    const { keys, entries, bytes, ...counts } = pairsOf(await world.call(`POLICY PREVIEW p ${line}`));
    return Object.fromEntries(Object.entries(counts).filter(([, count]) => count));
  };
  return { world, preview };
}

test('a mistyped pattern matches nothing, and its keys would lose their lifetimes', async () => {
  const { preview } = await withKeys(
    'POLICY SET p cache:* ttl 1h element-ttl 1h max-age 1h',
    ...times(3, (index) => `SET cache:${index} v`),
    ...['HSET cache:h f v', 'XADD cache:s * f v', 'PERSIST cache:h', 'PERSIST cache:s'],
  );
  const settings = 'element-ttl 1h max-age 1h';
  expect(await preview(`cahce:* ttl 1h ${settings}`)).toEqual({ released: 5, losing: 5 });
  expect(await preview(`cache:* ttl 1h ${settings}`)).toEqual({ matched: 5, pinned: 2 });
  expect(await preview(`cache:* ttl 2h ${settings}`)).toMatchObject({ later: 3, 'expiring-keys': 3 });
  expect(await preview(`cache:* ttl 1s ${settings}`)).toMatchObject({ sooner: 3, 'first-deadline': START_MS + 1000 });
});

test('a new feed or refresh is a change, and each key that is left alone has a reason', async () => {
  const { preview } = await withKeys(
    ...['SET k:plain v', 'SET k:pinned v', 'PERSIST k:pinned', 'SET k:own v EX 5', 'QPUSH k:queue m', 'SET k:config v'],
    'POLICY SET config k:config ttl none',
  );
  expect(await preview('k:* feed f')).toEqual({ matched: 5, reconfigured: 5 });
  expect(await preview('k:* refresh access')).toEqual({ matched: 5, reconfigured: 5 });
  expect(await preview('k:* dead-letter d')).toEqual({ matched: 5, reconfigured: 1, 'other-type': 4 });
  expect(await preview('k:* ttl 1h')).toEqual({
    ...{ matched: 5, gaining: 1, 'expiring-keys': 1, 'expiring-bytes': 8, 'first-deadline': START_MS + HOUR_MS },
    ...{ pinned: 1, 'own-lifetime': 1, 'pending-work': 1, overruled: 1 },
  });
});

test('max-ttl reaches pinned keys, long lifetimes and pending work, as its preview says', async () => {
  const { world, preview } = await withKeys(
    ...['SET k:pinned v', 'PERSIST k:pinned', 'SET k:long v EX 9000', 'SET k:short v EX 5', 'QPUSH k:queue m'],
    ...['POLICY SET letters other dead-letter k:dead', 'QPUSH k:dead m'],
  );
  const expected = { matched: 5, gaining: 2, sooner: 1, 'expiring-keys': 3, 'expiring-work': 1, overruled: 1 };
  expect(await preview('k:* max-ttl 1h')).toMatchObject(expected);
  await world.call('POLICY SET p k:* max-ttl 1h');
  const ttls = await callAll(world, ...['pinned', 'long', 'queue', 'short', 'dead'].map((key) => `TTL k:${key}`));
  expect(ttls).toEqual([3600, 3600, 3600, 5, -1]);
  expect(await preview('k:* ttl 1h')).toEqual({ matched: 5, losing: 1, 'own-lifetime': 2, 'pending-work': 2 });
});

test('entries are counted by whether they go at once or at their deadline, which is exact', async () => {
  const { world, preview } = await withKeys(
    ...times(4, (index) => `XADD s ${START_MS - 90_000}-${index + 1} f v`),
    ...times(1000, (index) => `XADD s ${START_MS - 20_000}-${index + 1} f v`),
  );
  const counts = await preview('s max-age 1m');
  expect(counts).toMatchObject({ gaining: 1, 'deleted-entries': 4, 'expiring-entries': 1000 });
  expect(counts['expiring-bytes']).toBe(250 * counts['deleted-bytes']);
  expect(counts['first-deadline']).toBe(START_MS + 40_000);
  await world.call('POLICY SET p s max-age 1m');
  await world.clock.advance(39_999);
  expect(await world.call('XLEN s')).toBe(1000);
  await world.clock.advance(1);
  expect(await world.call('XLEN s')).toBe(0);
});

test("a queue's messages are counted in the same way, and its own dead letters are spared", async () => {
  const { preview } = await withKeys(...times(5, () => 'QPUSH q:work mm'), 'QPUSH q:dead mm');
  expect(await preview('q:* max-length 2 message-ttl 1h dead-letter q:dead')).toEqual({
    ...{ matched: 2, gaining: 1, reconfigured: 2, overruled: 1, 'deleted-entries': 3, 'deleted-bytes': 6 },
    ...{ 'expiring-entries': 2, 'expiring-bytes': 4, 'first-deadline': START_MS + HOUR_MS },
  });
});

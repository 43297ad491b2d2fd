import { expect, test } from 'vitest';
import { withShards } from '../../src/cli/shard-links.ts';
import { connected, take, urlOf } from '../library/opened.ts';
import { freePort, runEbbdb, startEbbdb } from '../support/programs.ts';

const POLLING = { timeout: 60_000 };
/** Of four shards, each has some of these. */
const NAMES = ['a', 'b', 'c', 'd', 'e', 'f', 'g', 'h'];
const KEYS = Array.from({ length: 300 }, (_, index) => `key:${index}`).sort();

/** Keeps several rounds of calls in flight, and never awaits a call before the next on the same key. */
function keepWriting(db) {
  let [count, isStopped] = [0, false];
  const round = (number) =>
    NAMES.flatMap((name, index) => {
      const push = ['RPUSH', `list:${name}`, number];
      const pushed = (number + index) % 3 ? db.call(...push) : db.transaction([push]).then(([length]) => length);
      const lengths = [pushed, db.call('LLEN', `list:${name}`)];
      return lengths.map(async (length) => expect(await length).toBe(number));
    });
  const loops = Array.from({ length: 4 }, async () => {
    while (!isStopped) await Promise.all([...round(++count), db.call('DBSIZE'), count % 9 || db.policies.list()]);
  });
  const done = Promise.all(loops);
  return () => {
    isStopped = true;
    return done;
  };
}

test('connect, the commands and the HTTP API go on through the first split and the next', async () => {
  const httpPort = await freePort();
  const url = urlOf(await startEbbdb({ flags: ['--http-port', httpPort] }));
  const ebbdb = (...words) => runEbbdb([...words, '--url', url]).exited;
  const http = (path) => fetch(`http://127.0.0.1:${httpPort}${path}`);
  const get = async (path) => (await http(path)).json();
  const [db, idle] = [await connected(url), await connected(url)];
  await db.call('ACL', 'SETUSER', 'ada', 'on', '>pw', '~*', '&*', '+@all', '-get');
  await idle.call('AUTH', 'ada', 'pw');
  await Promise.all(KEYS.map((key) => db.set(key, key)));
  await db.call('XADD', 'a', '1-1', 'f', 'v');

  const done = [];
  for (const name of NAMES) db.queue(`queue:${name}`).work(async ({ body }) => void done.push(body));
  const blocked = NAMES.map((name) => db.call('BLPOP', `wait:${name}`, 0));
  const messages = (await db.subscribe('?', { pattern: true }))[Symbol.asyncIterator]();
  let [cursor, scanned] = await idle.call('SCAN', 0, 'MATCH', 'key:*', 'COUNT', 50);
  let page = await get('/api/keys?match=key:*&count=50');
  const followed = (await http('/api/streams/a/entries?follow=true')).text();
  const stopWriting = keepWriting(db);

  expect(await ebbdb('shards', 'split')).toMatchObject({ code: 1, stderr: expect.stringContaining('--yes') });
  let runCount = 0;
  await db.watch(['a'], async (tx) => {
    if (runCount++ > 0) return tx.commit([['INCR', '{a}commits']]);
    const walk = withShards(url, async ({ first }) => {
      expect(await ebbdb('shards', 'split', '--yes')).toMatchObject({ code: 0 });
      await first.scan(0);
    });
    await expect(walk).rejects.toThrow('shards have been split while this command was running');
    return tx.commit([['INCR', '{a}commits']]);
  });
  expect([runCount, await db.get('{a}commits')]).toEqual([2, '1']);
  expect((await ebbdb('shards', 'split')).stdout).toContain('the split has ended, with 4 shards');
  await stopWriting();

  for (const name of NAMES) await expect(idle.get(name)).rejects.toMatchObject({ code: 'NOPERM' });
  while (cursor !== '0') {
    const [next, keys] = await idle.call('SCAN', cursor, 'MATCH', 'key:*', 'COUNT', 50);
    [cursor, scanned] = [next, [...scanned, ...keys]];
  }
  const paged = [...page.keys];
  while (page.cursor !== null) {
    page = await get(`/api/keys?match=key:*&count=50&cursor=${page.cursor}`);
    paged.push(...page.keys);
  }
  for (const keys of [scanned, paged.map(({ key }) => key)]) expect([...new Set(keys)].sort()).toEqual(KEYS);
  expect(await followed).toMatch(/"1-1".*"MOVED"/s);

  for (const name of NAMES) {
    await Promise.all([db.queue(`queue:${name}`).push(name), db.call('RPUSH', `wait:${name}`, name)]);
    expect(await db.call('PUBLISH', name, name)).toBe(1);
  }
  expect((await Promise.all(blocked)).map(([, name]) => name)).toEqual(NAMES);
  expect((await take(messages, NAMES.length)).map(({ message }) => message).sort()).toEqual(NAMES);
  await expect.poll(() => done.toSorted(), POLLING).toEqual(NAMES);
});

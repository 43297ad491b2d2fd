import { once } from 'node:events';
import net from 'node:net';
import { describe, expect, onTestFinished, test } from 'vitest';
import { DeposedError } from '../../src/cluster/failures.ts';
import { UnknownOutcomeError } from '../../src/index.ts';
import { until } from '../support/world.ts';
import { behindProxy, outcomesOf } from './behind-proxy.ts';
import { connected, opened, POLLING, take, urlOf } from './opened.ts';

const unknown = expect.any(UnknownOutcomeError);

describe('when replies are lost', () => {
  test('writes ran once and say that their outcome is unknown, and reads are repeated', async () => {
    const { db, local, proxy } = await behindProxy();
    await db.transaction([]);
    proxy.deafen();
    const calls = [db.incr('n'), db.transaction([['INCR', 'n']]), db.call('EVAL', "return redis.call('INCR', 'n')", 0)];
    const outcomes = outcomesOf([...calls, db.get('n'), db.transaction([['GET', 'n']])]);
    await expect.poll(() => local.get('n'), POLLING).toBe('3');
    proxy.heal();
    expect(await outcomes).toEqual([unknown, unknown, unknown, '3', ['3']]);
    expect((await outcomes)[0].message).toMatch(/was lost .* unknown whether INCRBY took effect$/);
    expect(await db.incr('n')).toBe(4);
  });

  test("watch's commit is not run again", async () => {
    const { db, local, proxy } = await behindProxy();
    await db.watch([], (tx) => tx.commit([]));
    const outcomes = outcomesOf([db.watch(['n'], (tx) => proxy.deafen() && tx.commit([['INCR', 'n']]))]);
    await expect.poll(() => local.get('n'), POLLING).toBe('1');
    proxy.heal();
    expect([await outcomes, await db.get('n')]).toEqual([[unknown], '1']);
  });

  const EXPIRY = { key: 'k', type: 'string', deadline: 1 };
  const addEntry = (local) => local.stream('k').add(EXPIRY);
  const countPending = async (local) => (await local.stream('k').group('default').pending()).length;
  describe.each([
    ['feed', (db, options) => db.feed('k', options), addEntry, countPending],
    ['group', (db, options) => db.stream('k').group('default').consume(options), addEntry, countPending],
    [
      'queue',
      (db, options) => db.queue('k').consume(options),
      (local) => local.queue('k').push('x'),
      async (local) => (await local.queue('k').info()).inflight,
    ],
  ])('the acknowledgement in a loop over a %s', (kind, loopOf, add, countUnacknowledged) => {
    /** Resolves once the server has run an acknowledgement whose reply cannot arrive. */
    async function start() {
      const { db, local, proxy } = await behindProxy();
      if (kind === 'group') await local.stream('k').group('default').create();
      await Promise.all([add(local), add(local)]);
      const ending = new AbortController();
      const loop = loopOf(db, { signal: ending.signal, count: 2 });
      const [first, second] = [(await loop.next()).value, (await loop.next()).value];
      await first.ack();
      proxy.deafen();
      const outcomes = outcomesOf([second.ack()]);
      await expect.poll(() => countUnacknowledged(local), POLLING).toBe(0);
      return { proxy, ending, outcomes };
    }

    test('is repeated, so that the loop goes on', async () => {
      const { proxy, outcomes } = await start();
      proxy.heal();
      expect(await outcomes).toEqual([false]);
    });

    test('is not repeated once the loop has ended', async () => {
      const { proxy, ending, outcomes } = await start();
      ending.abort();
      proxy.heal();
      expect(await outcomes).toEqual([unknown]);
    });
  });

  test('a consumer gets the entry that was delivered into the void', async () => {
    const { db, local, proxy, blocked } = await behindProxy();
    await db.stream('s').group('g').create();
    const entries = take(db.stream('s').group('g').consume(), 1);
    await blocked();
    proxy.deafen();
    const id = await local.stream('s').add({ a: 1 });
    proxy.heal();
    expect(await entries).toMatchObject([{ id }]);
  });
});

describe('when connections break', () => {
  test('watch runs its function again, and never commits on the new connection', async () => {
    const { db, local, breakConnections } = await behindProxy();
    await db.set('stock', 1);
    const seen = [];
    await db.watch(['stock'], async (tx) => {
      seen.push(await tx.get('stock'));
      if (seen.length === 1) {
        breakConnections();
        await local.set('stock', 0);
        await tx.get('other');
      }
      if (seen.at(-1) === '1') await tx.commit([['DECR', 'stock']]);
    });
    expect([seen, await local.get('stock')]).toEqual([['1', '0'], '0']);
  });

  test('loops, workers and subscriptions go on, and a follower misses nothing', async () => {
    const { db, local, clock, proxy, breakConnections, blocked } = await behindProxy();
    await local.stream('s').add({ n: 0 });
    const subscription = await db.subscribe('c*', { pattern: true });
    const loops = [
      db.stream('s').follow(),
      db.feed('ended'),
      db.queue('q').consume(),
      subscription[Symbol.asyncIterator](),
    ];
    const firsts = Promise.all(loops.map((loop) => take(loop, 1)));
    const handled = [];
    db.queue('work').work(({ body }) => handled.push(body));
    await blocked(4);
    proxy.cut();
    await local.stream('s').add({ n: 1 });
    breakConnections();
    await expect.poll(() => local.call('PUBLISH', 'c', 'm'), POLLING).toBe(1);
    await until(() => local.instance.services.commands.named('psubscribe').calls === 2);
    await local.call('PUBLISH', 'c', 'm');
    await blocked(3);
    await local.stream('ended').add({ key: 'k', type: 'string', deadline: 1 });
    await Promise.all([local.queue('q').push('a'), local.queue('work').push('b')]);
    // A message may have gone to a connection that the server did not yet know to be broken.
    await expect.poll(() => clock.advance('1m').then(() => handled[0]), POLLING).toBe('b');
    expect((await firsts).flat()).toMatchObject([
      { fields: { n: '1' } },
      { key: 'k' },
      { body: 'a' },
      { message: 'm' },
    ]);
  });

  test('a call waits for the server to come back, and an outage is logged once', async () => {
    const { db: local } = await opened();
    const listener = await local.listen({ port: 0 });
    const warnings = [];
    const db = await connected(urlOf(listener), {}, warnings);
    await listener.close();
    const reads = Promise.all([db.get('n'), db.database(1).get('n')]);
    await until(() => warnings.length > 0);
    const writes = Promise.all([db.incr('n'), db.incr('n')]);
    await local.listen({ port: listener.port });
    expect([await reads, await writes]).toEqual([
      [null, null],
      [1, 2],
    ]);
    expect(warnings).toEqual([expect.stringContaining('ECONNREFUSED')]);
  });
});

describe('when a node turns out not to be the owner', () => {
  /** Refuses CLIENT CAPA, greets as an owner, answers the later requests with `replies`, and then stops listening. */
  async function beforeOwner(replies) {
    const server = net.createServer((socket) => {
      let text = '';
      socket
        .on('error', () => {})
        .once('data', () => {
          socket.write('-ERR unknown subcommand\r\n*2\r\n$4\r\nrole\r\n$6\r\nmaster\r\n');
          socket.on('data', (chunk) => {
            text += chunk;
            if (text.match(/\*\d+\r\n/g).length < replies.length) return;
            server.close();
            socket.write(replies.map((reply) => `${reply}\r\n`).join(''));
          });
        });
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close());
    const { db: local, proxy } = await behindProxy();
    proxy.cut();
    const db = await connected([urlOf(server.address()), urlOf(proxy)]);
    proxy.heal();
    return { db, local };
  }

  test('refused writes go to the owner in order, with the reads behind them', async () => {
    const { db } = await beforeOwner(['-READONLY no', '$5\r\nstale', '-READONLY no']);
    expect(await Promise.all([db.incr('n'), db.get('n'), db.incr('n')])).toEqual([1, '1', 2]);
  });

  test('a refused write is not sent after a later write has run', async () => {
    const { db } = await beforeOwner(['-READONLY no', ':7']);
    expect(await outcomesOf([db.incr('n'), db.incr('n')])).toMatchObject([{ code: 'READONLY' }, 7]);
  });

  test('a deposed owner leaves the outcome of writes unknown', async () => {
    const { message } = new DeposedError('it was slow');
    const { db } = await beforeOwner([`-${message}`]);
    expect([await outcomesOf([db.incr('n')]), await db.get('n')]).toEqual([[unknown], null]);
  });
});

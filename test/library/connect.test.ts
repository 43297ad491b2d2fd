import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import path from 'node:path';
import { inspect } from 'node:util';
import { describe, expect, onTestFinished, test } from 'vitest';
import { findWait } from '../../src/client/network/blocking.ts';
import { findCommand } from '../../src/client/network/commands.ts';
import { toArgs } from '../../src/client/request.ts';
import { connect, StoppedError } from '../../src/index.ts';
import { selfSignedCertificate } from '../support/certificate.ts';
import { launch, scratchDir } from '../support/programs.ts';
import { until } from '../support/world.ts';
import { connected, opened, POLLING, take, urlOf } from './opened.ts';

// What only `connect` has. The API itself is tested on both transports, in the other files here.

const ROOT = path.resolve(import.meta.dirname, '../..');

async function served(settings) {
  const { db: local, clock } = await opened({ settings });
  const listener = await local.listen({ port: 0 });
  const info = async (name) => Number((await local.call('INFO', 'everything')).match(`\n${name}:(\\d+)`)[1]);
  return { local, clock, listener, url: urlOf(listener), info };
}

const withLogin = (url, login) => url.replace('//', `//${login}@`);
const failureOf = (promise) => promise.then(expect.unreachable, (error) => error);

describe('logging in', () => {
  test('by URL or by options, as a user, and into a database', async () => {
    const { local, url } = await served({ requirepass: 'p/ß' });
    await local.call('ACL', 'SETUSER', 'ada', 'on', '>h3rs', '~*', '+@all');
    await local.database(3).set('k', 'three');
    const clients = await Promise.all([
      connected(`${withLogin(url, ':p%2F%C3%9F')}/3`),
      connected([url, withLogin(url, 'ada:h3rs')], { database: 3 }),
      connected(withLogin(url, 'old:old'), { username: 'ada', password: 'h3rs', database: 3 }),
    ]);
    const seen = await Promise.all(
      clients.map((db) => db.watch([], (tx) => Promise.all([tx.call('ACL', 'WHOAMI'), tx.get('k')]))),
    );
    expect(seen.flat()).toEqual(['default', 'three', 'ada', 'three', 'ada', 'three']);
    expect(inspect(clients[1], { depth: null }).match(/h3rs|68 33 72 73/)).toBe(null);
  });

  test('over TLS, which checks the certificate, and over a Unix socket', async () => {
    const { cert, key } = selfSignedCertificate();
    const { local } = await served({ 'tls-cert-file': cert, 'tls-key-file': key, 'tls-auth-clients': 'no' });
    const socket = path.join(scratchDir(), 'a socket');
    const url = `rediss://127.0.0.1:${(await local.listen({ port: 0, tls: true })).port}`;
    await local.listen({ path: socket });
    for (const given of [
      [`${url}?cacert=${cert}`],
      [url, { tls: { ca: fs.readFileSync(cert) } }],
      [`unix://${encodeURI(socket)}`],
    ])
      await (await connected(...given)).incr('n');
    expect(await local.get('n')).toBe('3');
    await expect(connect(url)).rejects.toThrow('self-signed certificate');
    const plain = urlOf(await local.listen({ port: 0 }));
    await expect(connect(plain.replace('redis', 'rediss'))).rejects.toThrow('does not use TLS');
  });

  test('a refusal or a closed port rejects, and no error shows the password', async () => {
    const { listener, url } = await served({ requirepass: 'right' });
    const refusal = "-ERR unknown command 'HELLO', with args beginning with: 'AUTH' 'secret'\r\n";
    const requestCountOf = (chunk) => String(chunk).match(/^\*/gm)?.length ?? 0;
    const oldServer = net.createServer((socket) =>
      socket.on('error', () => {}).on('data', (chunk) => socket.write(refusal.repeat(requestCountOf(chunk)))),
    );
    await once(oldServer.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void oldServer.close());
    const targets = [
      url,
      withLogin(url, ':secret'),
      withLogin(urlOf(oldServer.address()), ':secret'),
      withLogin(url, ':se/secret'),
    ];
    const errors = await Promise.all(targets.map((target) => failureOf(connect(target))));
    await listener.close();
    errors.push(await failureOf(connect(withLogin(url, ':secret'))));
    expect(errors.map((error) => error.code ?? error.name)).toEqual([
      'NOAUTH',
      'WRONGPASS',
      'ConnectionError',
      'TypeError',
      'ConnectionError',
    ]);
    expect(errors[0].message).toContain('needs a password');
    expect(errors[4].message).toContain('ECONNREFUSED');
    expect(inspect(errors, { depth: null })).not.toContain('secret');
  });

  test.each([
    [() => [undefined], 'a URL or a list'],
    [() => [[]], 'a URL or a list'],
    [(url) => [url.replace('redis://', '')], 'redis://HOST'],
    [(url) => [`${url}/db1`], 'number of a database'],
    [(url) => [`${url}/16`], /^ERR DB index is out of range/],
    [(url) => [`${url}/127`], 'from 0 to 126'],
    [(url) => [[`${url}/1`, `${url}/2`]], 'same database'],
    [(url) => [[withLogin(url, ':a'), withLogin(url, ':b')]], 'same password'],
    [(url) => [[url, url.replace('redis', 'rediss')]], 'same scheme'],
    [(url) => [url, { tls: {} }], 'needs a rediss://'],
    [(url) => [url, { timeout: 0 }], 'more than zero'],
    [(url) => [url, { poolSize: 0.5 }], 'above zero'],
    [(url) => [url, { db: 1 }], "no option 'db'"],
    [(url) => [url, { log: {} }], 'info and warn'],
    [() => ['unix://relative'], 'unix:///PATH'],
  ])('connect(...%s) is refused', async (given, reason) => {
    await expect(connect(...given((await served()).url))).rejects.toThrow(reason);
  });

  test('AUTH and SELECT apply to the calls after them, on every socket, and after a new connection', async () => {
    const { local, url } = await served();
    await local.call('ACL', 'SETUSER', 'ada', 'on', '>h3rs', '~*', '+@all');
    const db = await connected(url);
    const pushed = [db.call('AUTH', 'ada', 'h3rs'), db.transaction([['SELECT', 4]]), db.rpush('l', 'a', 'b')];
    expect(await db.lpop('l', { block: '1h' })).toBe('a');
    await Promise.all([...pushed, local.call('CLIENT', 'KILL', 'USER', 'ada')]);
    expect([await db.lrange('l'), await db.call('ACL', 'WHOAMI')]).toEqual([['b'], 'ada']);
  });
});

describe('a restricted user', () => {
  async function restricted(...rules) {
    const { local, url, clock } = await served();
    await local.call('ACL', 'SETUSER', 'app', 'on', '>pw', '~*', '&news', '-@all', ...rules);
    return { local, clock, db: await connected(withLogin(url, 'app:pw')) };
  }

  test('needs only the commands that its calls stand for', async () => {
    const { local, db } = await restricted('+@read', '+@write', '+@transaction', '+subscribe', '+unsubscribe');
    await db.set('n', 1);
    await db.watch(['n'], async (tx) => tx.commit([['SET', 'n', Number(await tx.get('n')) + 1]]));
    await Promise.all([db.stream('s').group('g').create(), db.stream('s').add({ a: 1 })]);
    const [entry] = await take(db.stream('s').group('g').consume(), 1);
    await db.subscribe('news');
    expect([await db.get('n'), await entry.ack(), await local.call('ACL', 'LOG')]).toEqual(['2', true, []]);
    expect((await Promise.all([db.incr('n'), db.watch([], (tx) => tx.get('n'))]))[1]).toBe('3');
    await expect(db.subscribe('other')).rejects.toThrow('NOPERM');
  });

  test('who may not run MULTI has no part of a transaction run', async () => {
    const { db } = await restricted('+@read', '+@write');
    const [failure, value] = await Promise.all([failureOf(db.transaction([['SET', 'k', 'v']])), db.get('k')]);
    expect([failure.code, value]).toEqual(['NOPERM', null]);
  });

  test('who loses a channel has its subscription fail', async () => {
    const { local, db } = await restricted('+subscribe');
    const next = failureOf((await db.subscribe('news'))[Symbol.asyncIterator]().next());
    await local.call('ACL', 'SETUSER', 'app', 'resetchannels');
    expect((await next).code).toBe('NOPERM');
  });
});

describe('connections', () => {
  test('calls made together run in order, whatever their sizes', async () => {
    const { local, url } = await served();
    const db = await connected(url);
    const values = [0, 9, 10, 16_384, 16_385, 70_000, 1].map((size) => Buffer.alloc(size, size % 251));
    const calls = values.flatMap((value) => [db.set('k', value), db.getBuffer('k')]);
    expect((await Promise.all(calls)).filter((reply) => reply !== true).map((it) => it.toString('hex'))).toEqual(
      values.map((it) => it.toString('hex')),
    );
    const counts = await Promise.all(Array.from({ length: 5000 }, () => db.incr('n')));
    expect(counts.every((count, index) => count === index + 1)).toBe(true);
    expect(await local.get('n')).toBe('5000');
  });

  test('many loops, watches and subscriptions share a bounded number, and are all served', async () => {
    const { url, info } = await served();
    const db = await connected(url, { poolSize: 2 });
    const names = Array.from({ length: 12 }, (_, index) => `k${index}`);
    const reads = names.map((name) => take(db.stream(name).follow({ after: 0 }), 1));
    const pops = names.map((name) => db.lpop(`list ${name}`, { block: '1h' }));
    await Promise.all(names.map((name) => db.subscribe(name)));
    await Promise.all(names.map((name) => db.watch([name], (tx) => tx.commit([['INCR', 'done']]))));
    await Promise.all(names.flatMap((name) => [db.stream(name).add({ name }), db.rpush(`list ${name}`, name)]));
    expect((await Promise.all(reads)).map(([{ fields }]) => fields.name)).toEqual(names);
    expect([await Promise.all(pops), await db.get('done')]).toEqual([names, '12']);
    // The handle's own, one for the loops' quick calls, one for subscriptions, and two pools.
    expect(await info('total_connections_received')).toBe(3 + 2 * 2);
  });

  test("a connection that watch's function left watching does not disturb its next user", async () => {
    const { url, info } = await served();
    const db = await connected(url, { poolSize: 1 });
    await expect(db.watch(['a'], () => db.incr('a').then(() => Promise.reject(new Error('mine'))))).rejects.toThrow(
      'mine',
    );
    expect(await db.watch(['b'], (tx) => tx.commit([['INCR', 'b']]), { attempts: 1 })).toEqual([1]);
    expect(await info('total_connections_received')).toBe(2);
  });

  test.each(['MONITOR', 'HELLO 3', 'RESET', 'QUIT', 'UNSUBSCRIBE a b'])('%s is refused', async (line) => {
    const db = await connected((await served()).url);
    await expect(db.call(...line.split(' '))).rejects.toThrow(TypeError);
    await expect(db.transaction([line.split(' ')])).rejects.toThrow(TypeError);
    expect(await db.call('PING')).toBe('PONG');
  });

  test('close lets calls finish, fails those that are blocked or later, and leaves no connection', async () => {
    const { local, url, info } = await served();
    const db = await connected(url);
    const blocked = failureOf(db.call('BLPOP', 'l', 0));
    await until(() => local.instance.engine.waiting.byHash.size > 0);
    const calls = Promise.all([db.incr('n'), db.database(1).incr('n')]);
    await Promise.all([db.close(), db.close()]);
    expect([await calls, await blocked, await db.closed]).toEqual([[1, 1], expect.any(StoppedError), undefined]);
    for (const late of [db.get('n'), db.database(5).get('n'), db.subscribe('c'), db.watch([], () => {})])
      await expect(late).rejects.toThrow('the database is closed');
    await expect.poll(() => info('connected_clients'), POLLING).toBe(0);
  });

  test('every command that can block is known to', async () => {
    const { local } = await served();
    const blocking = local.instance.services.commands.all.filter(({ isBlocking }) => isBlocking);
    const requests = blocking.map(({ name }) => toArgs([name, 0, 'BLOCK', 1]));
    expect(requests.filter((request) => !findWait(request, findCommand(request))).map((it) => it.text(0))).toEqual([]);
  });

  test.each([
    ['BLPOP a b 1.5', 1500, 'BLPOP a b 0.02'],
    ['BLMPOP 0 1 a LEFT', Infinity, 'BLMPOP 0.02 1 a LEFT'],
    ['QPOP block COUNT 2 BLOCK 70', 70, 'QPOP block COUNT 2 BLOCK 20'],
    ['QMPOP 2 a block BLOCK 0', Infinity, 'QMPOP 2 a block BLOCK 20'],
    ['XREADGROUP GROUP block streams BLOCK 70 STREAMS $ >', 70, 'XREADGROUP GROUP block streams BLOCK 20 STREAMS $ >'],
    ['XREAD BLOCK 70 STREAMS a b 0 $', Infinity, undefined],
    ['BLPOP a -1', Infinity, undefined],
    ['XREAD STREAMS block 0', undefined, undefined],
    ['QPOP block', undefined, undefined],
  ])('%s waits for %s ms, in parts such as %s', (line, totalMs, part) => {
    const request = toArgs(line.split(' '));
    const wait = findWait(request, findCommand(request));
    expect([wait?.totalMs, wait?.limitedTo?.(20).items.join(' ')]).toEqual([totalMs, part]);
  });
});

describe('consumers', () => {
  async function pendingFor(...clients) {
    const { local, url, clock } = await served();
    await Promise.all([local.stream('s').group('g').create(), local.stream('s').add({ n: 1 })]);
    const groupOf = (db) => db.stream('s').group('g');
    return {
      local,
      clock,
      groups: await Promise.all(clients.map(async (kind) => groupOf(kind === 'local' ? local : await connected(url)))),
    };
  }

  test.each(['local', 'remote'])("a %s loop gets another process's entry only after claimAfter", async (kind) => {
    const { local, clock, groups } = await pendingFor('remote', kind);
    await take(groups[0].consume(), 1);
    const other = groups[1].consume({ claimAfter: 20 });
    await local.stream('s').add({ n: 2 });
    const [fresh] = await take(other, 1);
    expect([fresh.fields.n, await fresh.ack()]).toEqual(['2', true]);
    await clock.advance(20);
    expect((await take(other, 1))[0].fields.n).toBe('1');
  });

  test("an ended loop's entry returns at once within its client", async () => {
    const [group] = (await pendingFor('remote')).groups;
    for await (const _ of group.consume()) break;
    expect((await take(group.consume(), 1))[0].fields.n).toBe('1');
  });

  test("another client's consumer is deleted after an hour without work, but never with an entry", async () => {
    const { local, clock, groups } = await pendingFor('remote', 'remote', 'remote');
    const names = async () => (await local.call('XINFO', 'CONSUMERS', 's', 'g')).map((map) => map[1]);
    const nextEntry = async (group) =>
      (await Promise.all([local.stream('s').add({ n: 2 }), take(group.consume({ claimAfter: '1w' }), 1)]))[1][0];
    await take(groups[0].consume(), 1);
    const [holder] = await names();
    await (await nextEntry(groups[1])).ack();
    const idler = (await names()).find((name) => name !== holder);
    await clock.advance('1h');
    await nextEntry(groups[2]);
    expect([(await names()).includes(holder), (await names()).includes(idler)]).toEqual([true, false]);
    expect(await local.call('XGROUP', 'PRUNECONSUMER', 's', 'g', holder)).toBe(0);
    expect(await names()).toContain(holder);
  });
});

describe('the built package', () => {
  const runModule = (script, ...args) =>
    launch(process.execPath, ['--input-type=module', '-e', script, ...args], { cwd: ROOT }).exited;

  /** The built files that `file` imports, directly or not. */
  function closureOf(file, files = new Set()) {
    files.add(file);
    for (const [, target] of fs.readFileSync(file, 'utf8').matchAll(/(?:from |import\(?) ?"(\.[^"]+)"/g)) {
      const imported = path.resolve(path.dirname(file), target);
      if (!files.has(imported)) closureOf(imported, files);
    }
    return files;
  }

  test('ebbdb/client can load nothing of the engine', () => {
    const textOf = (entry) =>
      [...closureOf(path.join(ROOT, 'dist', entry))].map((file) => fs.readFileSync(file, 'utf8')).join();
    const parts =
      /\b(?:class (Engine|Arena|Dispatcher|ServerTransport)\b|(Engine|Arena|Dispatcher|ServerTransport) = class)/g;
    const classesOf = (entry) =>
      new Set([...textOf(entry).matchAll(parts)].map(([, first, second]) => first ?? second));
    expect(classesOf('index.js')).toEqual(new Set(['Engine', 'Arena', 'Dispatcher', 'ServerTransport']));
    expect(classesOf('client/index.js')).toEqual(new Set(['ServerTransport']));
  });

  test('ioredis is loaded by connect, both entries share their classes, and a script that never closes exits', async () => {
    const script = `
      import { createRequire } from 'node:module';
      import { CommandError } from 'ebbdb';
      import { connect } from 'ebbdb/client';
      const hasIoredis = () => Object.keys(createRequire(process.cwd() + '/').cache).some((file) => file.includes('ioredis'));
      const before = hasIoredis();
      const db = await connect(process.argv[1]);
      await db.watch(['k'], (tx) => tx.commit([['SET', 'k', 'v']]));
      await db.lpop('none', { block: 30 });
      (await db.subscribe('c')).close();
      console.log(before, hasIoredis(), (await db.llen('k').catch((error) => error)) instanceof CommandError);`;
    expect(await runModule(script, (await served()).url)).toMatchObject({
      code: 0,
      stdout: 'false true true\n',
      stderr: '',
    });
  });
});

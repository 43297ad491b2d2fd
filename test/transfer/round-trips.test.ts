import fs from 'node:fs';
import path from 'node:path';
import { describe, expect, test } from 'vitest';
import { withServer } from '../../src/cli/remote.ts';
import { readInPages } from '../../src/cli/transfer/read-in-pages.ts';
import { serverInfo } from '../../src/cli/transfer/requests.ts';
import { ServerSource } from '../../src/cli/transfer/server-source.ts';
import { scratchDir } from '../support/programs.ts';
import { contentsOf, everyType, fieldsOf, range, YEAR_2100_MS } from './datasets.ts';
import { ebbdb, hasRedis, redis, transfer } from './servers.ts';

async function filled(server) {
  await server.all(everyType());
  return server;
}

describe.skipIf(!hasRedis)('with Redis', () => {
  test('a file that Redis saved is imported, and Redis loads what is exported', async () => {
    const [dir, back] = [scratchDir(), scratchDir()];
    const [source, ours] = await Promise.all([redis(['--dir', dir]).then(filled), ebbdb([])]);
    await source.all(['SAVE']);
    const contents = await contentsOf(source);
    const { stdout, stderr } = await transfer(ours, 'import', 'rdb', path.join(dir, 'dump.rdb'));
    const count = Object.keys(contents).length;
    expect([stdout.split('\n')[0], stderr]).toEqual([
      `imported ${count} keys (${count - 1} in database 0, 1 in database 9)`,
      '',
    ]);
    expect(await contentsOf(ours)).toEqual(contents);
    expect(await transfer(ours, 'export', 'rdb', path.join(back, 'dump.rdb'))).toMatchObject({ code: 0, stderr: '' });
    expect(fs.readdirSync(back)).toEqual(['dump.rdb']);
    expect(fs.statSync(path.join(back, 'dump.rdb')).mode & 0o777).toBe(0o600);
    expect(await contentsOf(await redis(['--dir', back]))).toEqual(contents);
  });

  test('each restores what the other dumps', async () => {
    const [theirs, ours] = await Promise.all([redis().then(filled), ebbdb()]);
    await theirs.all(['SELECT 9', 'FLUSHDB', 'SELECT 0']);
    const contents = await contentsOf(theirs);
    for (const [from, to] of [
      [theirs, ours],
      [ours, theirs],
    ]) {
      await to.call('FLUSHALL');
      for (const key of await from.call('KEYS', '*')) {
        const [dumped, deadlineMs] = await from.all([
          ['DUMP', key],
          ['PEXPIRETIME', key],
        ]);
        await to.all([['RESTORE', key, Math.max(deadlineMs, 0), dumped, 'ABSTTL']]);
      }
      expect(await contentsOf(to)).toEqual(contents);
    }
  });

  test('a live Redis is copied without SYNC, and without DUMP if that is forbidden too', async () => {
    const [source, ours] = await Promise.all([redis().then(filled), ebbdb()]);
    await source.all(['ACL SETUSER copier on >secret ~* +@read +@connection +info +time']);
    const url = source.url.replace('//', '//copier:secret@');
    expect((await transfer(ours, 'import', 'redis', url)).stdout).toMatch(/^imported .*FUNCTION LIST was refused/s);
    expect(await contentsOf(ours)).toEqual(await contentsOf(source));
    await ours.call('FLUSHALL');
    await source.all(['ACL SETUSER copier -dump']);
    expect((await transfer(ours, 'import', 'redis', url)).stderr).toMatch(/cannot DUMP .*NOPERM.*--no-dump/);
    expect(await transfer(ours, 'import', 'redis', url, '--no-dump')).toMatchObject({ code: 0, stderr: '' });
    expect(await contentsOf(ours, false)).toEqual(await contentsOf(source, false));
  });

  test('a large key is read in pages, and the report says so', async () => {
    const [source, ours] = await Promise.all([redis(), ebbdb()]);
    await source.all([['EVAL', "for n = 1, 66000 do redis.call('XADD', 'log', n, 'n', n) end", 0], 'SET small v']);
    expect((await transfer(ours, 'import', 'redis', source.url)).stdout).toMatch(/in pages.*: 1\n {2}"log"/);
    const probes = ['XLEN log', 'XRANGE log 250 260', 'XREVRANGE log + - COUNT 1', 'GET small'];
    expect(await ours.all(probes)).toEqual(await source.all(probes));
  });

  test('of a Redis before 7, deadlines come from the time left, and none is early', async () => {
    const source = await redis(['--rename-command', 'PEXPIRETIME', '', '--rename-command', 'FUNCTION', '']);
    await source.all([`SET timed v PXAT ${YEAR_2100_MS}`, 'SET plain v']);
    const deadlines = {};
    await withServer(source.url, async (server) => {
      const info = (await serverInfo(server)).set('redis_version', '6.2.14');
      for await (const { key, deadlineMs } of new ServerSource(server, info, true).read()) deadlines[key] = deadlineMs;
    });
    expect(deadlines.plain).toBe(Infinity);
    expect(deadlines.timed).toBeGreaterThanOrEqual(YEAR_2100_MS);
    expect(deadlines.timed).toBeLessThan(YEAR_2100_MS + 120_000);
  });

  test('an export lists what Redis 7.0 has no place for, and loads without it', async () => {
    const back = scratchDir();
    const ours = await ebbdb();
    await ours.all(['HSET h a 1 b 2', 'HEXPIRE h 1000 FIELDS 1 a', 'SADD s a b', 'SEXPIRE s 1000 MEMBERS 2 a b']);
    await ours.all(['SELECT 2', 'POLICY SET sessions s:* ttl 1h refresh access', 'SET s:1 v', 'ACL SETUSER ada on']);
    await ours.all(['JOB SET thin kind prune match price:* older-than 7d']);
    const flags = ['--for', 'redis-7.0', '--drop-deadlines'];
    const { stdout } = await transfer(ours, 'export', 'rdb', path.join(back, 'dump.rdb'), ...flags);
    for (const line of [
      '"h" in database 0: 1 deadline',
      '"s" in database 0: 2 deadlines',
      '"sessions" in database 2',
      '"thin" in database 2',
      '"ada"',
    ])
      expect(stdout).toContain(`\n  ${line}\n`);
    expect(stdout).toContain('the file is RDB 10');
    const loaded = await redis(['--dir', back]);
    expect(await loaded.all(['HLEN h', 'SCARD s', 'SELECT 2', 'PEXPIRETIME s:1'])).toEqual([
      2,
      2,
      'OK',
      await ours.call('PEXPIRETIME', 's:1'),
    ]);
  });
});

describe('between two ebbdbs', () => {
  test.for([[[]], [['--no-dump']]])('a copy %s keeps the deadlines of fields and members', async ([flags]) => {
    const [source, target] = await Promise.all([ebbdb(), ebbdb()]);
    const timed = [
      ['H', 'h', 'FIELDS'],
      ['S', 's', 'MEMBERS'],
      ['Z', 'z', 'MEMBERS'],
    ];
    await source.all(['HSET h a 1 b 2', 'SADD s a b', 'ZADD z 1 a 2.5 b']);
    await source.all(timed.map(([letter, key, noun]) => `${letter}PEXPIREAT ${key} ${YEAR_2100_MS} ${noun} 1 b`));
    await transfer(target, 'import', 'redis', source.url, ...flags);
    const deadlines = await target.all(timed.map(([letter, key, noun]) => `${letter}PEXPIRETIME ${key} ${noun} 2 a b`));
    expect(deadlines).toEqual(range(3, () => [-1, YEAR_2100_MS]));
    expect(await contentsOf(target)).toEqual(await contentsOf(source));
  });

  test.for([[[]], [['--no-dump']]])("a copy %s refuses to leave a feed's large values behind", async ([flags]) => {
    const [source, target] = await Promise.all([ebbdb(), ebbdb()]);
    await source.all(['POLICY SET p k feed ended', 'SETRANGE k 2000000 x', 'PEXPIRE k 1']);
    await expect.poll(() => source.call('EXISTS', 'k'), { timeout: 60_000 }).toBe(0);
    const { code, stderr } = await transfer(target, 'import', 'redis', source.url, ...flags);
    expect([code, stderr]).toEqual([1, expect.stringMatching(/the feed "ended" keeps large values/)]);
  });

  test('a group whose pending entries fill several pieces arrives whole', async () => {
    const [source, target] = await Promise.all([ebbdb(), ebbdb()]);
    const key = 'k'.repeat(2000);
    await source.all([
      ...range(900, (index) => `XADD ${key} ${index + 1}-0 f v`),
      ...['g', 'h'].flatMap((group) => [
        `XGROUP CREATE ${key} ${group} 0`,
        ...range(6, (turn) => `XREADGROUP GROUP ${group} c${turn % 2} COUNT 140 STREAMS ${key} >`),
      ]),
      `XTRIM ${key} MAXLEN 700`,
    ]);
    await transfer(target, 'import', 'redis', source.url);
    expect(await contentsOf(target)).toEqual(await contentsOf(source));
    expect(Number(/restore:calls=(\d+)/.exec(await target.call('INFO', 'commandstats'))[1])).toBeGreaterThan(8);
    expect(fieldsOf((await target.call('XINFO', 'GROUPS', key))[1]).pending).toBe(840);
  });

  test('a list that changes between two of its pages is an error, and not a wrong copy', async () => {
    const source = await ebbdb();
    await source.all([['RPUSH', 'list', ...range(300, String)]]);
    const read = (between) =>
      withServer(source.url, async (server) => {
        const items = [];
        for await (const page of readInPages(server, Buffer.from('list'), 'list')) {
          items.push(...page.map(({ value }) => String(value)));
          await source.all([between]);
        }
        return items;
      });
    expect(await read('SET other 1')).toEqual(range(300, String));
    await expect(read('LPOP list')).rejects.toThrow('the list "list" changed while it was read in pages');
  });

  test('an export does not restart the lifetimes that reads refresh', async () => {
    const ours = await ebbdb(['--in-memory', 'yes', '--clock', 'manual']);
    await ours.all(['POLICY SET p * ttl 1h refresh access', 'SET k v', 'CLOCK ADVANCE 30m']);
    expect((await transfer(ours, 'export', 'rdb', path.join(scratchDir(), 'out.rdb'))).code).toBe(0);
    expect(await ours.call('TTL', 'k')).toBe(1800);
  });
});

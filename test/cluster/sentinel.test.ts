import path from 'node:path';
import { Redis } from 'ioredis';
import { createSentinel } from 'redis';
import { describe, expect, onTestFinished, test } from 'vitest';
import { eventually } from '../server/wire.ts';
import { canRun, freePort, launch, scratchDir } from '../support/programs.ts';
import { connect } from '../support/resp-client.ts';
import { hasNats, NAME, startOneNats } from './nats.ts';
import { Node, ownerOf, STEADY, startNodes, told } from './nodes.ts';

const PYTHON = '/usr/bin/python3';
const password = 'secret';

const PYTHON_CLIENT = `
import sys
from redis.sentinel import Sentinel
sentinel = Sentinel([('127.0.0.1', int(port)) for port in sys.argv[1:]], sentinel_kwargs={'password': '${password}'}, password='${password}')
sentinel.master_for('${NAME}').incr('n')
print(sentinel.discover_master('${NAME}')[1], sentinel.slave_for('${NAME}').role()[0].decode())
`;

describe.skipIf(!hasNats)('clients find the owner', () => {
  test.skipIf(!canRun(PYTHON, '-c', 'import redis'))(
    'with ioredis, node-redis and redis-py, as it changes',
    async () => {
      const nodes = await startNodes(await startOneNats(), 3, {
        flags: [...STEADY, '--requirepass', password],
        password,
      });
      const sentinels = nodes.map(({ port }) => ({ host: '127.0.0.1', port }));
      const options = { sentinels, name: NAME, password, sentinelPassword: password, maxRetriesPerRequest: null };
      const [io, ioReader] = [new Redis(options), new Redis({ ...options, role: 'slave' })];
      const nodeRedis = createSentinel({
        name: NAME,
        sentinelRootNodes: sentinels,
        nodeClientOptions: { password },
        sentinelClientOptions: { password },
      });
      for (const client of [io, ioReader, nodeRedis]) client.on('error', () => {});
      onTestFinished(async () => {
        for (const client of [io, ioReader]) client.disconnect();
        await nodeRedis.destroy();
      });
      await nodeRedis.connect();
      expect((await ioReader.role())[0]).toBe('slave');
      const expectAllAt = async ({ port }) => {
        for (const client of [io, nodeRedis]) {
          await eventually(async () => expect(await client.info('server')).toContain(`tcp_port:${port}\r`));
          expect(await client.incr('n')).toBeGreaterThan(0);
        }
        await eventually(async () => {
          const { stdout, stderr } = await launch(PYTHON, ['-c', PYTHON_CLIENT, ...nodes.map((node) => node.port)])
            .exited;
          expect(stdout + stderr).toBe(`${port} slave\n`);
        });
      };
      await expectAllAt(nodes[0]);

      const [old, listener] = [await connect(nodes[0]), await connect(nodes[1])];
      for (const client of [old, listener]) await client.call('AUTH', password);
      await listener.call('SUBSCRIBE', '+switch-master');
      expect((await nodes[1].call(`SENTINEL FAILOVER ${NAME}`)).message).toContain('only the owner');
      expect(await nodes[0].call(`SENTINEL FAILOVER ${NAME}`)).toBe('OK');
      await old.closed;
      const second = await ownerOf(nodes.slice(1));
      await expectAllAt(second);
      const moved = `${NAME} 127.0.0.1 ${nodes[0].port} 127.0.0.1 ${second.port}`;
      await eventually(() => expect(listener.pushes).toEqual([['message', '+switch-master', moved]]));

      expect((await second.kill('SIGTERM')).code).toBe(0);
      await expectAllAt(await ownerOf(nodes.filter((node) => node !== second)));
    },
  );

  test('at the address that it announces, and under its name only', async () => {
    const flags = ['--announce-host', 'localhost', '--announce-port', '7'];
    const node = await Node.start(await startOneNats(), { flags });
    await told(node, `SENTINEL GET-MASTER-ADDR-BY-NAME ${NAME}`, ['localhost', '7']);
    expect(await node.call('SENTINEL GET-MASTER-ADDR-BY-NAME other')).toBe(null);
    expect((await node.call('SENTINEL MASTER other')).message).toBe('ERR No such master with that name');
    expect((await node.call(`SENTINEL FAILOVER ${NAME}`)).message).toMatch(/^NOGOODSLAVE/);
  });

  test('in the cluster that `npm run cluster` starts, which stops cleanly', async () => {
    // Below the range that the system picks free ports from, so no other test has one of the twelve.
    const port = 10_000 + ((await freePort()) % 1000) * 20;
    const script = path.resolve(import.meta.dirname, '../../deploy/nats/run-cluster.js');
    const cluster = launch(process.execPath, [script, '--dir', scratchDir(), '--port', port]);
    onTestFinished(() => cluster.kill('SIGTERM'));
    await cluster.printed(/^cluster ready/m);
    await eventually(async () => {
      const [, ownerPort] = await (await connect({ port })).call('SENTINEL', 'GET-MASTER-ADDR-BY-NAME', 'local');
      const owner = await connect({ port: Number(ownerPort) });
      expect([await owner.call('SET', 'k', 'v'), await owner.call('WAIT', 2, 1000)]).toEqual(['OK', 2]);
    });
    const { code, stdout } = await cluster.kill('SIGINT');
    expect([code, stdout.match(/has ended/g).length]).toEqual([0, 6]);
  });
});

import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import tls from 'node:tls';
import { connect } from '@nats-io/transport-node';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { systemClock } from '../../src/host/clock.ts';
import { systemLoop } from '../../src/host/loop.ts';
import { eventually, readAll } from '../server/wire.ts';
import { canRun, freePort, scratchDir } from '../support/programs.ts';
import { byCredentials, byPassword, byTls, PASSWORD } from './logins.ts';
import { hasCurrentNats, hasNats, NAME, openBackend, startOneNats, startThreeNats } from './nats.ts';
import { expectRefusal, Node, startNodes, told } from './nodes.ts';

const run = async (nats, env, flags) => (await Node.create(nats, { env, flags })).run();

/** The shipped configuration with one change. */
const changing = (from, to) => ({ ...byPassword(), configure: (text) => text.replace(from, to) });

describe.skipIf(!hasNats)('a node refuses to start', () => {
  test('with fewer NATS servers than replicas, wrong credentials, or settings that cannot hold', async () => {
    const nats = await startOneNats();
    const { EBBDB_JOURNAL: url } = nats.environment();
    const cases = [
      [{ EBBDB_JOURNAL_REPLICAS: undefined }, /cannot hold 3 replicas/],
      [{ EBBDB_JOURNAL: url.replace(PASSWORD, `${PASSWORD}-not`) }, /Authorization Violation/],
      [{ EBBDB_JOURNAL: url.replace('nats:', 'tls:') }, /does not support 'tls'/],
      [{ EBBDB_JOURNAL: url.replace(NAME, 'No.Name') }, /the cluster's name must be/],
      [{ EBBDB_JOURNAL: url.replace('@', '') }, /server 1 is not HOST:PORT/],
      [{ EBBDB_IN_MEMORY: 'yes' }, /cannot be in-memory/],
      [{ EBBDB_CLOCK: 'manual' }, /clock cannot be manual/],
    ];
    for (const [env, pattern] of cases) await expectRefusal(await run(nats, env), pattern);
  });

  test('unless it has the token, or a credentials file that can be read', async () => {
    const nats = await startOneNats(changing(/^authorization .*/ms, 'authorization { token: "to/ken" }'));
    const env = {
      EBBDB_JOURNAL: `nats://to%2Fken@127.0.0.1:${nats.ports[0]}/${NAME}`,
      EBBDB_JOURNAL_ALLOW_UNSYNCED: 'yes',
    };
    const file = path.join(scratchDir(), 'user.creds');
    await expectRefusal(await run(nats, env, ['--journal-credentials-file', file]), /cannot read .*user.creds/);
    fs.writeFileSync(file, PASSWORD);
    await expectRefusal(await run(nats, env, ['--journal-credentials-file', file]), /credentials/);
    await told(await Node.start(nats, { env }), 'SET k v', 'OK');
  });

  test.skipIf(!canRun('openssl', 'version'))(
    'unless it trusts the certificate of NATS, and shows one itself',
    async () => {
      const login = byTls();
      const { caFile: ca, certFile: cert, keyFile: key } = login.options.tls;
      const nats = await startOneNats(login);
      await expectRefusal(await run(nats, { EBBDB_JOURNAL_TLS_CA_CERT_FILE: undefined }), /certificate/);
      const [port, own] = [await freePort(), ['--tls-cert-file', cert, '--tls-key-file', key]];
      const node = await Node.create(nats, {
        flags: [...own, '--tls-port', port, '--tls-auth-clients', 'no'],
      });
      node.cut();
      const started = node.start();
      await eventually(async () => {
        const socket = tls.connect({ host: '127.0.0.1', port, ca: fs.readFileSync(ca) });
        socket.write('PING\r\n');
        expect(await readAll(socket)).toBe('-LOADING this node cannot reach its journal on NATS\r\n');
      });
      node.heal();
      await told(await started, 'SET k v', 'OK');
    },
  );
});

describe.skipIf(!hasCurrentNats)('whether NATS syncs each write', () => {
  const UNSYNCED = /the NATS server nats-\d does not sync each write/;

  test.for([
    ['NATS does not', () => changing('sync_interval: always', ''), UNSYNCED],
    [
      'NATS has no system user',
      () => changing(/^accounts \{.*?^\}/ms, ''),
      /cannot confirm .*Authorization.* with -system added/,
    ],
    ['the system user may not ask', () => changing('PING.JSZ', 'OTHER'), /cannot confirm .*Permissions/],
  ])('if %s, a node starts only with journal-allow-unsynced', async ([, login, pattern]) => {
    const nats = await startOneNats(login());
    await expectRefusal(await run(nats), pattern);
    await told(await Node.start(nats, { flags: ['--journal-allow-unsynced', 'yes'] }), 'SET k v', 'OK');
  });

  test('is confirmed only by credentials of the system account', async () => {
    const login = byCredentials();
    const nats = await startOneNats(login);
    for (const file of [undefined, login.env.EBBDB_JOURNAL_CREDENTIALS_FILE])
      await expectRefusal(
        await run(nats, { EBBDB_JOURNAL_SYSTEM_CREDENTIALS_FILE: file }),
        /cannot confirm .*system account/,
      );
  });

  test('is asked of a server that comes back, and no write is acknowledged while that server does not', async () => {
    const nats = await startThreeNats();
    const [node] = await startNodes(nats, 1);
    const leader = await nats.leader();
    const server = nats.servers.find((each) => each !== leader);
    const shipped = fs.readFileSync(nats.file, 'utf8');
    const restartWith = async (configuration) => {
      await server.kill('SIGINT');
      fs.writeFileSync(nats.file, configuration);
      await server.start();
    };
    await restartWith(shipped.replace('sync_interval: always', ''));
    await eventually(() => expect(node.output.stderr).toMatch(UNSYNCED));
    const write = node.call('INCR n');
    expect(await Promise.race([write, sleep(500, 'waiting')])).toBe('waiting');
    await restartWith(shipped);
    expect(await write).toBe(1);
  });

  test("is asked again by an idle shard's copy as soon as that copy writes", async () => {
    const nats = await startOneNats();
    // Time stands still, or the copy would ask after a while in any case.
    const frozen = [vi.spyOn(systemLoop, 'elapsedMs'), vi.spyOn(systemClock, 'offsetMs')];
    for (const spy of frozen) spy.mockReturnValue(0);
    onTestFinished(() => void vi.restoreAllMocks());
    const { journal } = await openBackend(nats, { isShard: true, settings: { 'journal-allow-unsynced': 'no' } });
    await nats.server.kill();
    fs.writeFileSync(nats.file, fs.readFileSync(nats.file, 'utf8').replace('sync_interval: always', ''));
    await nats.server.start();
    await eventually(() => expect(journal.tryAppend(9, { topic: '0', bytes: Buffer.of(0) })).rejects.toThrow(UNSYNCED));
  });

  test('the shipped configuration lets nobody in without the password, and its system user only ask', async () => {
    const servers = `127.0.0.1:${(await startOneNats()).ports[0]}`;
    await expect(connect({ servers })).rejects.toThrow('Authorization Violation');
    const system = await connect({ servers, user: 'ebbdb-system', pass: PASSWORD, inboxPrefix: '_EBBDB' });
    const asked = system.request('$SYS.REQ.SERVER.PING.CONNZ', '', { timeout: 60_000 });
    await expect(asked.finally(() => system.close())).rejects.toThrow('Permissions Violation');
  });

  test('a node whose clock is an hour ahead of the servers does not take over', async () => {
    const env = { NODE_OPTIONS: '--import=data:text/javascript,const{now}=Date;Date.now=()=>now()+36e5' };
    const node = await Node.start(await startOneNats(), { env });
    await eventually(() => expect(node.output.stderr).toMatch(/its clock is 3[56]\d{5} ms ahead/));
    expect(await node.info('role')).toBe('slave');
  });
});

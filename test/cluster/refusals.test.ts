import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import tls from 'node:tls';
import { describe, expect, test } from 'vitest';
import { canSync } from '../../deploy/nats/local.js';
import { eventually, readAll } from '../server/wire.ts';
import { canRun, freePort, scratchDir } from '../support/programs.ts';
import { hasNats, NAME, PASSWORD, startOneNats } from './nats.ts';
import { expectRefusal, Node, told } from './nodes.ts';

describe.skipIf(!hasNats)('a node refuses to start', () => {
  const run = async (nats, env, flags) => (await Node.create(nats, { env, flags })).run();

  test.skipIf(hasNats && canSync())('on a NATS that cannot sync each write', async () => {
    const nats = await startOneNats();
    await expectRefusal(await run(nats, { EBBDB_JOURNAL_ALLOW_UNSYNCED: 'no' }), /cannot sync each write/);
  });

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
    const nats = await startOneNats('authorization { token: "to/ken" }');
    const env = { EBBDB_JOURNAL: `nats://to%2Fken@127.0.0.1:${nats.ports[0]}/${NAME}` };
    const file = path.join(scratchDir(), 'user.creds');
    await expectRefusal(await run(nats, env, ['--journal-credentials-file', file]), /cannot read .*user.creds/);
    fs.writeFileSync(file, PASSWORD);
    await expectRefusal(await run(nats, env, ['--journal-credentials-file', file]), /credentials/);
    await told(await Node.start(nats, { env }), 'SET k v', 'OK');
  });

  test.skipIf(!canRun('openssl', 'version'))(
    'unless it trusts the certificate of NATS, and shows one itself',
    async () => {
      const dir = scratchDir();
      const openssl = (name, more = '') =>
        execFileSync(
          'openssl',
          `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=${name} -keyout ${name}.key -out ${name}.crt${more}`.split(
            ' ',
          ),
          { cwd: dir, stdio: 'pipe' },
        );
      openssl('ca');
      openssl('own', ' -CA ca.crt -CAkey ca.key -addext subjectAltName=IP:127.0.0.1,DNS:localhost');
      const [ca, cert, key] = ['ca.crt', 'own.crt', 'own.key'].map((name) => path.join(dir, name));
      const nats = await startOneNats(
        `tls { cert_file: "${cert}", key_file: "${key}", ca_file: "${ca}", verify: true }`,
      );
      const trust = ['--journal-tls-ca-cert-file', ca];
      await expectRefusal(await run(nats, {}, []), /certificate/);
      const flags = [...trust, '--journal-tls-cert-file', cert, '--journal-tls-key-file', key];
      const [port, own] = [await freePort(), ['--tls-cert-file', cert, '--tls-key-file', key]];
      const node = await Node.create(nats, {
        flags: [...flags, ...own, '--tls-port', port, '--tls-auth-clients', 'no'],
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

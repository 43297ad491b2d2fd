import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import amqplib from 'amqplib';
import { expect, test } from 'vitest';
import { canRun, launch, scratchDir, startEbbdb } from '../support/programs.ts';
import { bodies, drain, publish } from './broker.ts';
import { RawClient } from './raw-client.ts';

const PYTHON = '/usr/bin/python3';
const cwd = path.join(import.meta.dirname, 'python');

async function serve({ door = 'amqp', flags = [], ...options } = {}) {
  const server = await startEbbdb({ ...options, flags: [`--${door}-port`, 'auto', ...flags] });
  return { ...server, amqpPort: Number(server.output.stdout.match(`${door}=\\S+:(\\d+)`)[1]) };
}

async function printedBy(args, env) {
  const { code, stdout, stderr } = await launch(PYTHON, ['-B', ...args], { cwd, env }).exited;
  expect(code, stderr).toBe(0);
  return JSON.parse(stdout);
}

test("amqplib's confirmed messages survive kill -9, and a shutdown says that it is one", async () => {
  const connect = async ({ amqpPort }) => (await amqplib.connect(`amqp://127.0.0.1:${amqpPort}`)).on('error', () => {});
  const first = await serve();
  const channel = await (await connect(first)).createConfirmChannel();
  await channel.assertQueue('q');
  const sent = Array.from({ length: 20 }, (_, index) => `${index}`.repeat(index * 1000));
  await Promise.all(sent.map((body) => publish(channel, '', 'q', body, { persistent: true })));
  await first.kill();
  const second = await serve({ dir: first.dir });
  expect(bodies(await drain(await (await connect(second)).createChannel(), 'q'))).toEqual(sent);
  const client = await RawClient.connect(second.amqpPort);
  expect((await second.kill('SIGTERM')).code).toBe(0);
  expect(await client.next()).toMatchObject({ name: 'ConnectionClose', replyCode: 320 });
});

test.skipIf(!canRun('openssl', 'version'))('amqplib works over TLS', async () => {
  const dir = scratchDir();
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=ebbdb -keyout key -out cert';
  execFileSync('openssl', `${request} -addext subjectAltName=DNS:localhost`.split(' '), { cwd: dir, stdio: 'pipe' });
  const flags = ['--tls-cert-file', `${dir}/cert`, '--tls-key-file', `${dir}/key`, '--tls-auth-clients', 'no'];
  const { amqpPort } = await serve({ door: 'tls-amqp', flags });
  const trust = { ca: fs.readFileSync(`${dir}/cert`), servername: 'localhost' };
  const connection = await amqplib.connect(`amqps://127.0.0.1:${amqpPort}`, trust);
  const channel = await connection.createConfirmChannel();
  await channel.assertQueue('q');
  await publish(channel, '', 'q', 'x'.repeat(500_000));
  expect(bodies(await drain(channel, 'q'))).toEqual(['x'.repeat(500_000)]);
  await connection.close();
});

test.skipIf(!canRun(PYTHON, '-c', 'import pika'))('pika works', async () => {
  const headers = { n: 2 ** 40, é: [true] };
  expect(await printedBy(['with_pika.py', (await serve()).amqpPort])).toEqual({
    messages: [
      ['disk.error', headers],
      ['net.error', headers],
    ],
    returned: 'back',
    closed: 404,
  });
});

test.skipIf(!canRun(PYTHON, '-c', 'import celery'))('Celery works, with countdowns, retries and control', async () => {
  const env = { BROKER: `amqp://127.0.0.1:${(await serve()).amqpPort}//` };
  const command = '-B -m celery -A with_celery worker --pool threads --concurrency 1 --without-mingle --task-events';
  launch(PYTHON, command.split(' '), { cwd, env });
  expect(await printedBy(['with_celery.py'], env)).toEqual([5, 2, true, 1]);
});

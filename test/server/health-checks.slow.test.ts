import { once } from 'node:events';
import net from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { freePorts } from '../shards/real-nodes.ts';
import { runEbbdb, scratchDir } from '../support/programs.ts';
import { World } from '../support/world.ts';

const HOST = '127.0.0.1';

/** Resolves to the connected socket, or to `undefined` if the port refuses. */
async function connect(port) {
  const socket = net.connect(port, HOST).on('error', () => {});
  onTestFinished(() => void socket.destroy());
  return once(socket, 'connect').then(
    () => socket,
    () => undefined,
  );
}

async function isPonging(port) {
  const socket = await connect(port);
  socket?.write('PING\r\n');
  return socket !== undefined && String(await once(socket, 'data')) === '+PONG\r\n';
}

const isReady = (port) =>
  fetch(`http://${HOST}:${port}/readyz`).then(
    ({ ok }) => ok,
    () => false,
  );

/** The ports that refuse a connection at the first moment at which `check` passes. */
async function closedOnPassing(check, ports) {
  while (!(await check())) await sleep(2);
  const sockets = await Promise.all(ports.map(connect));
  return ports.filter((_, index) => sockets[index] === undefined);
}

test('a health check passes only once every port is open', async () => {
  const names = ['port', 'http-port', 'amqp-port', 'mqtt-port'];
  const first = await freePorts();
  const ports = names.map((_, index) => first + index);
  const [redis, http] = ports;
  runEbbdb(['serve', '--dir', scratchDir(), ...names.flatMap((name, index) => [`--${name}`, ports[index]])]);
  const afterPing = closedOnPassing(() => isPonging(redis), ports);
  const afterProbe = closedOnPassing(() => isReady(http), ports);
  expect([await afterPing, await isReady(http), await afterProbe]).toEqual([[], true, []]);
});

test("a shard answers only once every shard's port is open, and the HTTP port is ready", async () => {
  const first = await freePorts();
  const [http, ports] = [first + 2, [first, first + 1]];
  runEbbdb(['serve', '--dir', scratchDir(), '--shards', 2, '--port', first, '--http-port', http]);
  const findings = ports.map(async (port) => [
    await closedOnPassing(() => isPonging(port), ports),
    await isReady(http),
  ]);
  expect(await Promise.all(findings)).toEqual(ports.map(() => [[], true]));
});

test('a start that fails closes the connections that wait for it, unanswered', async () => {
  const { instance } = await World.start();
  const addresses = [{ host: HOST, isOptional: false }];
  const servesFrom = new Promise<void>(() => {});
  const { server, close } = await instance.listen({ addresses, port: 0, unixPath: undefined, servesFrom });
  const socket = await connect(server.port);
  const closed = new Promise((resolve) => socket.on('close', resolve));
  socket.resume().write('PING\r\n');
  await sleep(20);
  await Promise.all([close(), closed]);
  expect(socket.bytesRead).toBe(0);
});

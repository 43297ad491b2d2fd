// 100,000 persistent MQTT 3.1.1 sessions subscribe to one topic at QoS 1, and disconnect. One 32-byte message is then
// published at QoS 1, while the second client of `mass-keys` runs. Afterwards each session must hold the message.

import { once } from 'node:events';
import net from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import mqtt from 'mqtt';
import { generate } from 'mqtt-packet';
import { HOST } from '../client.js';
import { VALUE } from '../dataset.js';
import { OTHER_CLIENT, whileProbing } from '../probe.js';
import { atMost, milliseconds, row, whole } from '../report.js';
import { freePort, startEbbdb } from '../servers.js';
import { maximum } from '../statistics.js';

const SESSION_COUNT = 100_000;
const CONNECTION_COUNT = 100;
const TOPIC = 'news';

/** The other client goes on for this long after the acknowledgement, in case the server has put off some of the work. */
const AFTERMATH_MS = 2000;

const SUBSCRIBE = generate({ cmd: 'subscribe', messageId: 1, subscriptions: [{ topic: TOPIC, qos: 1 }] });
const DISCONNECT = generate({ cmd: 'disconnect' });

/** Leaves a subscribed session behind. mqtt.js would take several times as long as these three packets do. */
async function leaveSession(port, clientId) {
  const socket = net.connect({ port, host: HOST, noDelay: true }).resume();
  socket.write(Buffer.concat([generate({ cmd: 'connect', clientId, clean: false }), SUBSCRIBE, DISCONNECT]));
  await once(socket, 'close');
}

/** How many sessions have exactly one message waiting. */
async function servedCount(server, count) {
  const sessions = await server.client.call('MQTT', 'SESSIONS', 'COUNT', count);
  return sessions.filter((fields) => fields[fields.indexOf('ready') + 1] === 1).length;
}

export async function mqttFanOut({ scratch, scaled }) {
  const count = scaled(SESSION_COUNT);
  const port = await freePort();
  const server = await startEbbdb(scratch, '--mqtt-port', port);
  let next = 0;
  const leaveSessions = async () => {
    while (next < count) await leaveSession(port, `device-${next++}`);
  };
  await Promise.all(Array.from({ length: CONNECTION_COUNT }, leaveSessions));
  const publisher = await mqtt.connectAsync({ host: HOST, port, reconnectPeriod: 0 });
  scratch.defer(() => publisher.end(true));
  await server.settle();
  const { result: acknowledgedMs, roundTripsMs } = await whileProbing(server, { steps: OTHER_CLIENT }, async () => {
    const startedMs = performance.now();
    await publisher.publishAsync(TOPIC, VALUE, { qos: 1 });
    const elapsedMs = performance.now() - startedMs;
    await sleep(AFTERMATH_MS);
    return elapsedMs;
  });
  server.expect('the count of sessions that have the message', await servedCount(server, count), count);
  const what = `one MQTT publish to ${whole(count)} sessions`;
  return [
    row(`${what}: acknowledged in`, [acknowledgedMs], milliseconds),
    row(`${what}: another client's longest wait`, [maximum(roundTripsMs)], milliseconds, atMost(25)),
  ];
}

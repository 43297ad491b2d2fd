// In `mqtt`, mqtt.js publishes 100-byte messages over MQTT 3.1.1 to one subscriber with a persistent session. A round
// ends when every message has been acknowledged to its publisher and has reached the subscriber exactly once. mosquitto
// has persistence turned on, allows 1,024 messages in flight, and has no limit on its queue. It does not sync any
// message to disk.

import fs from 'node:fs';
import path from 'node:path';
import mqtt from 'mqtt';
import { HOST } from '../client.js';
import { mediansOfRounds, startTiming } from '../rates.js';
import { atLeastTimesPeer, speedRow } from '../report.js';
import { freePort, startEbbdb } from '../servers.js';

const PAYLOAD_BYTES = 100;
const TARGET_SHARE = 0.7;

/** Mosquitto drops what it cannot queue, and that would never arrive. */
const MAX_ROUND_MS = 120_000;

const SHAPES = [
  { what: '1 publisher with 1,000 in flight', publisherCount: 1, window: 1000, messageCount: 200_000 },
  { what: '50 publishers with 1 in flight each', publisherCount: 50, window: 1, messageCount: 50_000 },
];

/** With ebbdb's window and no limit on its queues. It saves its state every half hour, and syncs no message. */
async function startMosquitto(scratch) {
  const port = await freePort();
  const dir = scratch.directory();
  const lines = [
    `listener ${port} ${HOST}`,
    'allow_anonymous true',
    'max_inflight_messages 1024',
    'max_queued_messages 0',
    'set_tcp_nodelay true',
    'persistence true',
    `persistence_location ${dir}/`,
    'log_dest stderr',
  ];
  fs.writeFileSync(path.join(dir, 'mosquitto.conf'), `${lines.join('\n')}\n`);
  const command = 'exec mosquitto -c "$0" 2>&1';
  const { pid, printed } = scratch.launch('sh', ['-c', command, path.join(dir, 'mosquitto.conf')]);
  await printed(/ running/);
  return { name: 'mosquitto', pid, port };
}

async function connect({ port }, options) {
  const client = await mqtt.connectAsync({ host: HOST, port, reconnectPeriod: 0, ...options });
  client.stream.setNoDelay(true);
  return client;
}

/** From the first message sent until each has been acknowledged to its publisher and has reached the subscriber. */
async function speedOfMessages(broker, { publisherCount, window }, count) {
  const reader = await connect(broker, { clientId: 'reader', clean: false });
  const publishers = await Promise.all(Array.from({ length: publisherCount }, () => connect(broker)));
  let timer;
  try {
    await reader.subscribeAsync('bench/+', { qos: 1 });
    const seen = new Uint8Array(count);
    let [sentCount, seenCount] = [0, 0];
    const received = new Promise((resolve, reject) => {
      timer = setTimeout(() => reject(new Error(`${broker.name} delivered ${seenCount} of ${count}`)), MAX_ROUND_MS);
      reader.on('message', (_topic, payload, { qos }) => {
        if (qos !== 1 || payload.length !== PAYLOAD_BYTES || seen[payload.readUInt32BE(0)]++ !== 0)
          reject(new Error(`${broker.name} delivered a message wrongly or twice`));
        if (++seenCount === count) resolve();
      });
    });
    const send = async (publisher, topic) => {
      while (sentCount < count) {
        const payload = Buffer.allocUnsafe(PAYLOAD_BYTES).fill('x');
        payload.writeUInt32BE(sentCount++);
        await publisher.publishAsync(topic, payload, { qos: 1 });
      }
    };
    const stop = startTiming(broker);
    const sends = publishers.flatMap((each, index) =>
      Array.from({ length: window }, () => send(each, `bench/${index}`)),
    );
    await Promise.all([received, ...sends]);
    const speed = stop(count);
    // Its last acknowledgements are then in, and nothing is left for the next round.
    await reader.unsubscribeAsync('bench/+');
    return speed;
  } finally {
    clearTimeout(timer);
    await Promise.all([reader, ...publishers].map((client) => client.endAsync(true)));
  }
}

export async function mqttRates({ scratch, scaled, rounds }) {
  const port = await freePort();
  const server = await startEbbdb(scratch, '--mqtt-port', port);
  const brokers = [{ ...server, port }, await startMosquitto(scratch)];
  const rows = [];
  for (const shape of SHAPES) {
    const speeds = await mediansOfRounds(rounds, async (share) => {
      const each = [];
      for (const broker of brokers) {
        each.push(await speedOfMessages(broker, shape, scaled(shape.messageCount * share)));
        await server.settle();
      }
      return each;
    });
    rows.push(speedRow(`MQTT QoS 1, ${shape.what}, beside mosquitto`, speeds, atLeastTimesPeer(TARGET_SHARE)));
  }
  return rows;
}

// In `amqp`, one amqplib process publishes 300,000 persistent 100-byte messages to a durable classic queue on one
// connection, with at most 1,000 messages unconfirmed. It consumes the messages on a second connection with a prefetch
// of 1,000, and acknowledges each message separately. The order and size of the messages are checked, and the queue
// must end up empty.

import amqplib from 'amqplib';
import { HOST } from '../client.js';
import { startRabbitmq } from '../rabbitmq.js';
import { mediansOfRounds, startTiming } from '../rates.js';
import { atLeastTimesPeer, speedRow } from '../report.js';
import { freePort, startEbbdb } from '../servers.js';

const MESSAGE_COUNT = 300_000;
const BODY_BYTES = 100;

/** The most messages that are published and not yet confirmed, and the consumer's prefetch. */
const WINDOW = 1000;

function publishAll(channel, queue, count) {
  return new Promise((resolve, reject) => {
    let sentCount = 0;
    let confirmedCount = 0;
    const confirmed = (error) => {
      if (error) reject(error);
      else if (++confirmedCount === count) resolve();
      else if (sentCount < count) send();
    };
    const send = () => {
      const body = Buffer.allocUnsafe(BODY_BYTES).fill('m');
      body.writeUInt32BE(sentCount++);
      channel.sendToQueue(queue, body, { persistent: true }, confirmed);
    };
    while (sentCount < Math.min(count, WINDOW)) send();
  });
}

function consumeAll(channel, queue, count) {
  return new Promise((resolve, reject) => {
    let receivedCount = 0;
    const take = (message) => {
      if (message?.content.length !== BODY_BYTES || message.content.readUInt32BE() !== receivedCount)
        reject(new Error(`message ${receivedCount} is missing, out of order or damaged`));
      else channel.ack(message);
      if (++receivedCount === count) resolve();
    };
    channel.consume(queue, take).catch(reject);
  });
}

/** From the first publish until the last acknowledgement has been taken. Each message is acknowledged by itself. */
async function speedOfMessages(broker, count) {
  const connect = () => amqplib.connect(`amqp://${HOST}:${broker.port}`, { noDelay: true });
  const connections = [await connect(), await connect()];
  try {
    const [publisher, consumer] = [await connections[0].createConfirmChannel(), await connections[1].createChannel()];
    const { queue } = await publisher.assertQueue('bench', { durable: true });
    await consumer.prefetch(WINDOW);
    const stop = startTiming(broker);
    await Promise.all([consumeAll(consumer, queue, count), publishAll(publisher, queue, count)]);
    // Closing would return whatever had not been acknowledged.
    await consumer.close();
    const speed = stop(count);
    const { messageCount } = await publisher.deleteQueue(queue);
    if (messageCount !== 0) throw new Error(`${messageCount} messages are left`);
    return speed;
  } finally {
    await Promise.all(connections.map((connection) => connection.close()));
  }
}

export async function amqp({ scratch, scaled, rounds }) {
  const port = await freePort();
  const ebbdb = { ...(await startEbbdb(scratch, '--amqp-port', port)), port };
  // The last program that is launched is the broker itself.
  let last;
  const launch = (program, args) => (last = scratch.launch(program, args));
  const rabbitmqPort = await startRabbitmq({ dir: scratch.directory(), freePort, launch });
  const rabbitmq = { name: 'RabbitMQ', pid: last.pid, port: rabbitmqPort };
  const speeds = await mediansOfRounds(rounds, async (share) => [
    await speedOfMessages(ebbdb, scaled(MESSAGE_COUNT * share)),
    await speedOfMessages(rabbitmq, scaled(MESSAGE_COUNT * share)),
  ]);
  return [speedRow('AMQP, persistent, confirmed and acknowledged, beside RabbitMQ', speeds, atLeastTimesPeer(1.5))];
}

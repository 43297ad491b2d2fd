import amqplib from 'amqplib';
import { HOST } from '../client.js';
import { startRabbitmq } from '../rabbitmq.js';
import { mediansOfRounds } from '../rates.js';
import { atLeastTimesPeer, perSecond, row } from '../report.js';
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
async function messagesPerSecond(port, count) {
  const connect = () => amqplib.connect(`amqp://${HOST}:${port}`, { noDelay: true });
  const connections = [await connect(), await connect()];
  try {
    const [publisher, consumer] = [await connections[0].createConfirmChannel(), await connections[1].createChannel()];
    const { queue } = await publisher.assertQueue('bench', { durable: true });
    await consumer.prefetch(WINDOW);
    const startedMs = performance.now();
    await Promise.all([consumeAll(consumer, queue, count), publishAll(publisher, queue, count)]);
    // Closing would return whatever had not been acknowledged.
    await consumer.close();
    const rate = (count * 1000) / (performance.now() - startedMs);
    const { messageCount } = await publisher.deleteQueue(queue);
    if (messageCount !== 0) throw new Error(`${messageCount} messages are left`);
    return rate;
  } finally {
    await Promise.all(connections.map((connection) => connection.close()));
  }
}

export async function amqp({ scratch, scaled, rounds }) {
  const ours = await freePort();
  await startEbbdb(scratch, '--amqp-port', ours);
  const launch = (program, args) => scratch.launch(program, args);
  const theirs = await startRabbitmq({ dir: scratch.directory(), freePort, launch });
  const [ebbdb, rabbitmq] = await mediansOfRounds(rounds, async (share) => [
    await messagesPerSecond(ours, scaled(MESSAGE_COUNT * share)),
    await messagesPerSecond(theirs, scaled(MESSAGE_COUNT * share)),
  ]);
  const what = 'AMQP, persistent, confirmed and acknowledged, beside RabbitMQ';
  return [row(what, [ebbdb, rabbitmq], perSecond, atLeastTimesPeer(1.5))];
}

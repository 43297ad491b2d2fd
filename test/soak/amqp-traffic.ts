import assert from 'node:assert/strict';
import { handshake, method, PROTOCOL_HEADER, RawClient } from '../amqp/raw-client.ts';

// AMQP clients in a database of their own. Every message goes to the queue `work` and, in the same commit, to `copies`,
// which nobody consumes and which is therefore the ledger. Dead letters reach `dead` only by the key `work`.

export const AMQP_INDEX = 4;
export const VHOST = 'soak';

const WORK = { 'x-dead-letter-exchange': 'dlx', 'x-message-ttl': 150, 'x-max-length': 3, 'x-delivery-limit': 1 };
const EXCHANGES = { now: 'direct', later: 'x-delayed-message', dlx: 'direct' };

const messagesIn = (state, key) => state[AMQP_INDEX].get(key)?.value.messages ?? [];
const delayedIn = (state) => state.at(-1).get(`amqp-delayed:${AMQP_INDEX}:later`)?.value.messages ?? [];
const bodiesOf = (messages) => messages.map(({ body }) => body);
const takenIn = (state) => bodiesOf([...messagesIn(state, 'copies'), ...delayedIn(state)]);

/** A connection whose channel 1 is open, without waiting for any answer. `onEvent` gets all that arrives. */
export function connectAmqp(soak, vhost, onEvent) {
  const client = new RawClient(soak.world.dial('amqp'));
  client.write(PROTOCOL_HEADER, ...handshake({ vhost }), method(1, 'ChannelOpen'));
  const listen = async () => {
    for (let event = await client.next(); event.name !== 'Gone'; event = await client.next()) onEvent(event);
  };
  listen().catch(soak.fail);
  return client;
}

export class AmqpTraffic {
  serial = 0;
  /** The bodies for which an acknowledgement has been sent. */
  acknowledged = new Set();

  constructor(soak) {
    this.soak = soak;
  }

  async setUp() {
    const client = await RawClient.connect(this.soak.world.dial('amqp'), { vhost: VHOST });
    const call = async (name, fields) => assert.equal((await client.call(name, fields)).name, `${name}Ok`);
    for (const [exchange, type] of Object.entries(EXCHANGES))
      await call('ExchangeDeclare', { exchange, type, durable: true, arguments: { 'x-delayed-type': 'direct' } });
    for (const queue of ['work', 'copies', 'dead']) {
      await call('QueueDeclare', { queue, durable: true, arguments: queue === 'work' ? WORK : {} });
      for (const exchange of queue === 'dead' ? ['dlx'] : ['now', 'later'])
        await call('QueueBind', { queue, exchange, routingKey: 'work' });
    }
    client.socket.destroy();
  }

  connect() {
    const { random } = this.soak;
    const link = { published: [], confirmedCount: 0, held: [] };
    this.link?.client.socket.destroy();
    this.link = link;
    link.client = connectAmqp(this.soak, VHOST, (event) => this.hear(link, event));
    link.client.send('ConfirmSelect').send('BasicQos', { prefetchCount: 2 });
    for (const queue of ['work', 'dead']) if (random.chance(0.6)) link.client.send('BasicConsume', { queue });
  }

  hear(link, { name, body, consumerTag, deliveryTag, exchange, properties, replyText }) {
    const { soak } = this;
    assert.ok(name !== 'ChannelClose' && name !== 'BasicNack', `the AMQP client is refused: ${replyText}`);
    if (name === 'BasicAck') {
      for (const confirmed of link.published.slice(link.confirmedCount, deliveryTag)) {
        soak.witness.noteSeen(`the confirmed message ${confirmed}`, (state) => takenIn(state).includes(confirmed));
        soak.count('amqpConfirms');
      }
      link.confirmedCount = deliveryTag;
    } else if (name === 'BasicDeliver') {
      assert.ok(!('BCC' in (properties.headers ?? {})), 'a consumer sees the BCC header');
      soak.witness.noteSeen(`the delivered message ${body}`, (state) => takenIn(state).includes(body));
      link.held.push({ body, consumerTag, deliveryTag, isDead: exchange === 'dlx' });
      soak.count(exchange === 'dlx' ? 'amqpDeadLetters' : 'amqpDeliveries');
    }
  }

  step() {
    const { chance } = this.soak.random;
    if (chance(0.05)) this.connect();
    else if (this.link.held.length > 0 && chance(0.5)) this.settle();
    else this.publish();
  }

  publish() {
    const { below, chance, pick } = this.soak.random;
    const body = `${this.serial++}:${'a'.repeat(below(30))}`;
    const copyHeader = pick([undefined, 'CC', 'BCC']);
    const headers = { 'x-delay': 1 + below(300), ...(copyHeader && { [copyHeader]: ['work'] }) };
    this.link.published.push(body);
    this.link.client.publish(copyHeader ? 'other' : 'work', body, { exchange: chance(0.3) ? 'later' : 'now', headers });
  }

  settle() {
    const { below, chance } = this.soak.random;
    const { client, held } = this.link;
    const [{ body, deliveryTag, isDead }] = held.splice(below(held.length), 1);
    if (!isDead && chance(0.7)) return void client.send('BasicReject', { deliveryTag, requeue: chance(0.5) });
    this.acknowledged.add(body);
    client.send('BasicAck', { deliveryTag });
  }

  audit(before, after, { latestMs }) {
    const taken = takenIn(after);
    assert.equal(new Set(taken).size, taken.length, 'an AMQP message has been routed twice');
    for (const body of takenIn(before)) assert.ok(taken.includes(body), `the AMQP message ${body} is lost`);
    const pending = bodiesOf([...messagesIn(after, 'work'), ...messagesIn(after, 'dead')]);
    const owed = bodiesOf(messagesIn(after, 'copies')).filter(
      (body) => !this.acknowledged.has(body) || pending.includes(body),
    );
    assert.deepEqual(pending.sort(), owed.sort(), 'each AMQP message is in its queue or is a dead letter, once');
    const stillDelayed = bodiesOf(delayedIn(after));
    for (const { body, expiresMs } of delayedIn(before))
      assert.ok(stillDelayed.includes(body) || expiresMs <= latestMs, `the delay of ${body} has ended early`);
  }
}

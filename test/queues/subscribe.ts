import { Slice } from '../../src/memory/slice.ts';
import { Consumers } from '../../src/values/queue/consumers.ts';
import { declareQueue } from '../../src/values/queue/queue-kind.ts';
import { World } from '../support/world.ts';

export function subscribe(queue, { prefetch = Infinity, priority = 0, acknowledges = true } = {}) {
  const consumer = {
    got: [],
    prefetch,
    priority,
    acknowledges,
    hasRoom: () => consumer.got.length < consumer.prefetch,
    deliver: (delivery) => consumer.got.push({ ...delivery, body: String(delivery.message.body) }),
    cancelled: () => (consumer.isCancelled = true),
    bodies: () => consumer.got.map(({ body }) => body),
  };
  Consumers.add(queue, consumer);
  return consumer;
}

/** A world with the queue `q`. */
export async function start(settings, options) {
  const world = await World.start(options);
  return { world, queue: declareQueue(world.engine.database(0), Slice.of('q'), settings) };
}

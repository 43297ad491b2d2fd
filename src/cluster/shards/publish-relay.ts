import type { Sharding, Topic } from '../../commands/clients/sharding.ts';
import type { PubSub } from '../../commands/pubsub/pubsub.ts';
import type { Held } from '../../engine/commit/commit-gate.ts';
import type { Engine } from '../../engine/engine.ts';
import type { Slice } from '../../memory/slice.ts';
import { fromWire, toWire } from './wire-bytes.ts';

type Published = readonly [channel: Uint8Array, body: Uint8Array];

const PUBLISH: Topic<readonly Published[], void> = { name: 'publish' };

/** Messages are dropped while this many bytes wait, just as a slow subscriber loses messages. */
const MAX_WAITING_BYTES = 32 * 1024 * 1024;

/** About what a message takes of the heap, beyond its bytes. */
const OVERHEAD_BYTES = 256;

const sizeOf = ([channel, body]: Published): number => channel.length + body.length + OVERHEAD_BYTES;

/** The messages that wait for one other shard. One group is on its way at a time. */
interface Route {
  readonly waiting: Published[];
  /** Counts the group that is on its way too. */
  sizeBytes: number;
  isSending: boolean;
  hasWarned: boolean;
}

/** Takes what clients publish to the subscribers of the other shards. Messages wait at the commit gate like any output. */
export class PublishRelay implements Held {
  /** How many messages have been published. */
  position = 0;
  private readonly unreleased: Published[] = [];
  private unreleasedBytes = 0;
  /** By the shard's index. Each shard has its own, so that a shard without an owner delays no other. */
  private readonly routes: Route[] = [];

  constructor(
    private readonly engine: Engine,
    private readonly sharding: Sharding,
    pubsub: PubSub,
  ) {
    pubsub.toOtherShards = (channel, body) => this.add(channel, body);
    sharding.answer(PUBLISH, async (messages) => {
      engine.assertRunning();
      engine.runner.run('client', () => {
        for (const [channel, body] of messages) pubsub.publish(fromWire(channel), fromWire(body));
      });
    });
  }

  release(position: number): void {
    const { routes, sharding, unreleased } = this;
    const released = unreleased.splice(0, unreleased.length - (this.position - position));
    for (const message of released) this.unreleasedBytes -= sizeOf(message);
    for (const shard of sharding.ranges.keys()) {
      if (shard === sharding.index) continue;
      routes[shard] ??= { waiting: [], sizeBytes: 0, isSending: false, hasWarned: false };
      for (const message of released) this.enqueue(routes[shard], message);
      if (!routes[shard].isSending) void this.send(shard, routes[shard]);
    }
  }

  abandon(): void {}

  private add(channel: Slice, body: Slice): void {
    if (this.unreleasedBytes > MAX_WAITING_BYTES) return;
    const message = [toWire(channel), toWire(body)] as const;
    this.unreleased.push(message);
    this.unreleasedBytes += sizeOf(message);
    this.position++;
    this.engine.gate.hold(this);
  }

  private enqueue(route: Route, message: Published): void {
    if (route.sizeBytes <= MAX_WAITING_BYTES) {
      route.waiting.push(message);
      route.sizeBytes += sizeOf(message);
    } else if (!route.hasWarned) {
      this.engine.host.log.warn(
        `subscribers on other shards miss messages, since over ${MAX_WAITING_BYTES} bytes wait`,
      );
      route.hasWarned = true;
    }
  }

  private async send(shard: number, route: Route): Promise<void> {
    route.isSending = true;
    while (route.waiting.length > 0) {
      const group = route.waiting.splice(0);
      await this.sharding.ask(shard, PUBLISH, group).catch(() => {});
      for (const message of group) route.sizeBytes -= sizeOf(message);
    }
    route.isSending = route.hasWarned = false;
  }
}

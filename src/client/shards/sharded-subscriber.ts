import { Slice } from '../../memory/slice.ts';
import type { Args } from '../../requests/args.ts';
import { isNetworkError, OutdatedError } from '../errors.ts';
import type { Part } from '../network/part.ts';
import type { Subscriber, SubscriberListener } from '../transport.ts';
import type { Layout } from './layout.ts';

/** Each shard publishes on these channels for its own keys, and only to its own subscribers. */
const NOTIFICATIONS = /^__key(space|event)@\d+__:/;

/**
 * A channel is heard on the shard of its slot, where PUBLISH goes too, so that PUBLISH counts its subscribers. A pattern
 * is heard on every shard, and the copies that come from the other shards are dropped.
 */
export class ShardedSubscriber implements Subscriber {
  readonly ready: Promise<unknown>;
  private readonly subscribers = new Map<Part, Subscriber>();
  private isActive = false;

  constructor(
    private layout: Layout,
    private readonly request: Args,
    private readonly listener: SubscriberListener,
    private readonly onEnd: () => void,
  ) {
    for (const part of this.wantedParts()) this.listenOn(part);
    this.ready = this.awaitAll();
  }

  /** Moves to the parts that a split has made. */
  renew(layout: Layout): void {
    this.layout = layout;
    const wanted = this.wantedParts();
    for (const [part, subscriber] of this.subscribers) {
      if (wanted.includes(part)) continue;
      this.subscribers.delete(part);
      subscriber.end(new OutdatedError());
    }
    for (const part of wanted) if (!this.subscribers.has(part)) this.listenOn(part);
  }

  end(reason: Error): void {
    this.onEnd();
    for (const subscriber of this.subscribers.values()) subscriber.end(reason);
    this.subscribers.clear();
  }

  private wantedParts(): readonly Part[] {
    const { layout, request } = this;
    const name = request.at(1);
    const isOnOneShard = request.is(0, 'subscribe') && !NOTIFICATIONS.test(name.toString());
    return isOnOneShard ? [layout.parts[layout.shardOf(name)]] : layout.parts;
  }

  private listenOn(part: Part): void {
    const isOwn = (channel: string): boolean => {
      const { layout } = this;
      if (!layout.isSharded || this.request.is(0, 'subscribe') || NOTIFICATIONS.test(channel)) return true;
      return layout.parts[layout.shardOf(Slice.of(channel))] === part;
    };
    const subscriber = part.subscribe(this.request, {
      onMessage: (channel, message) => {
        if (isOwn(channel)) this.listener.onMessage(channel, message);
      },
      onFailure: (error) => this.listener.onFailure(error),
    });
    const earlier = this.subscribers.get(part);
    this.subscribers.set(part, subscriber);
    earlier?.end(new Error('the subscription has been made again'));
    subscriber.ready.catch((error) => {
      // Until the subscription is active, `ready` reports a failure. After that, it outlasts any outage.
      if (!this.isActive || this.subscribers.get(part) !== subscriber) return;
      if (isNetworkError(error)) this.listenOn(part);
      else this.listener.onFailure(error);
    });
  }

  private async awaitAll(): Promise<void> {
    for (let layout: Layout | undefined; layout !== this.layout; ) {
      layout = this.layout;
      await Promise.all([...this.subscribers.values()].map(({ ready }) => ready)).catch((error) => {
        if (!(error instanceof OutdatedError)) throw error;
      });
    }
    this.isActive = true;
  }
}

import { acknowledge, type Receipt, reject, release } from '../../values/queue/deliveries.ts';
import type { Queue } from '../../values/queue/queue.ts';
import { preconditionFailed } from './amqp-error.ts';
import type { Channel } from './channel.ts';
import type { Subscription } from './subscription.ts';

export type Outcome = 'acknowledged' | 'returned' | 'rejected' | 'recovered';

/** One delivery. A stream's has no queue, and only counts toward the prefetch. One by `basic.get` has no subscription. */
class Held {
  constructor(
    readonly tag: number,
    readonly subscription: Subscription | undefined,
    readonly queue: Queue | undefined,
    readonly id: number,
    readonly deliveries: number,
  ) {}
}

/** A channel's deliveries, from their tags until they are settled. */
export class Unacknowledged {
  /** Those of consumers, which the shared prefetch limits. */
  consumedCount = 0;
  private lastTag = 0;
  /** In the order of their tags. */
  private byTag = new Map<number, Held>();
  /** Settled in a transaction that has yet to be committed. */
  private uncommitted: [Held, Outcome][] = [];

  constructor(private readonly channel: Channel) {}

  /** The tag of a delivery that needs no acknowledgement. */
  nextTag(): number {
    return ++this.lastTag;
  }

  /** Returns its tag. */
  add(subscription: Subscription | undefined, receipt: Receipt | undefined): number {
    const tag = this.nextTag();
    this.byTag.set(tag, new Held(tag, subscription, receipt?.queue, receipt?.id ?? 0, receipt?.deliveries ?? 0));
    if (subscription !== undefined) {
      subscription.heldCount++;
      this.consumedCount++;
    }
    return tag;
  }

  /** With `isMultiple`, also all before it, and tag 0 is all. */
  settle(tag: number, isMultiple: boolean, outcome: Outcome): void {
    const named = this.byTag.get(tag);
    if (named === undefined && !(isMultiple && tag === 0)) throw preconditionFailed(`unknown delivery tag ${tag}`);
    // A message that is returned or rejected may come straight back to this channel, under a later tag.
    const lastTag = tag === 0 ? this.lastTag : tag;
    if (!isMultiple) {
      this.take(named as Held, outcome);
      return;
    }
    for (const held of this.byTag.values()) {
      if (held.tag > lastTag) break;
      this.take(held, outcome);
    }
  }

  /** Returns all that it holds. */
  recover(): void {
    const all = [...this.byTag.values()];
    this.byTag.clear();
    for (const held of all) this.end(held, 'recovered');
  }

  commit(): void {
    for (const [held, outcome] of this.uncommitted.splice(0)) this.end(held, outcome);
  }

  /** What was settled since the last commit is unacknowledged again. */
  restore(): void {
    if (this.uncommitted.length === 0) return;
    const all = [...this.byTag.values(), ...this.uncommitted.splice(0).map(([held]) => held)];
    this.byTag = new Map(all.sort((a, b) => a.tag - b.tag).map((held) => [held.tag, held]));
  }

  private take(held: Held, outcome: Outcome): void {
    this.byTag.delete(held.tag);
    if (this.channel.transaction === undefined) this.end(held, outcome);
    else this.uncommitted.push([held, outcome]);
  }

  private end(held: Held, outcome: Outcome): void {
    const { channel } = this;
    const { queue, subscription } = held;
    channel.session.engine.mayPark = false;
    if (queue !== undefined) {
      const receipt = held as Receipt;
      if (outcome === 'acknowledged') acknowledge(receipt);
      else if (outcome === 'rejected') reject(receipt);
      // As in LavinMQ, a queue's own back-off is for what a consumer returns, and not for what it leaves behind.
      else release(receipt, outcome === 'recovered' && queue.settings.retryMinMs !== undefined ? 0 : undefined);
    }
    if (subscription === undefined) return;
    subscription.heldCount--;
    if (this.consumedCount-- === channel.sharedPrefetch) channel.wake();
    else subscription.wake();
  }
}

import type { Args } from '../../requests/args.ts';
import { SLOT_COUNT, type SlotRange } from '../../requests/slots.ts';
import type { Subscriber, SubscriberListener, Transport } from '../transport.ts';
import { SharedConnection } from './connections.ts';
import type { Identity } from './identity.ts';
import type { OwnerFinder } from './owner-finder.ts';
import type { Pipeline } from './pipeline.ts';
import { Router } from './router.ts';
import { SharedSubscriber } from './subscriber.ts';

/**
 * All of a client's sockets to one shard, or to a server without shards. A part's slots never change. After a split, the
 * part rejects the calls that have not run with an `OutdatedError`, and new parts take its place.
 */
export class Part {
  readonly slots: SlotRange;
  private readonly router: Router;
  private readonly subscriber: SharedSubscriber;
  /** The pipeline that `open` has opened, until the first `Database` takes it. */
  private first: Pipeline | undefined = undefined;

  constructor(
    private readonly transport: Transport,
    readonly finder: OwnerFinder,
  ) {
    this.slots = finder.shard?.slots ?? [0, SLOT_COUNT - 1];
    this.router = new Router(finder);
    this.subscriber = new SharedSubscriber(finder);
  }

  /** Resolves once it has logged in to the owner. Without this, the first call opens the first socket. */
  async open(): Promise<void> {
    this.first = this.router.openShared(this.finder.configuration.identity);
    await this.first.open();
  }

  openShared(identity: Identity): SharedConnection {
    const pipeline = this.first ?? this.router.openShared(identity);
    this.first = undefined;
    return new SharedConnection(this.transport, this.router, pipeline);
  }

  subscribe(request: Args, listener: SubscriberListener): Subscriber {
    return this.subscriber.subscribe(request, listener);
  }

  close(reason: Error): Promise<void> {
    this.subscriber.end(reason);
    return this.router.close(reason);
  }
}

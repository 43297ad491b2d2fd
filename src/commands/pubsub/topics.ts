import type { Slice } from '../../memory/slice.ts';
import type { Client } from '../clients/client.ts';
import type { SubscriptionSort } from '../clients/client-state.ts';
import type { NameBudget } from '../clients/name-budget.ts';

export interface Topic {
  readonly name: Slice;
  readonly clients: Set<Client>;
}

/** The subscriptions of one sort: to channels, to patterns or to shard channels. */
export class Topics {
  /** Runs when a topic gets its first subscriber. */
  onNew: () => void = () => {};
  private readonly byId = new Map<string, Topic>();

  constructor(
    private readonly sort: SubscriptionSort,
    private readonly names: NameBudget,
  ) {}

  get count(): number {
    return this.byId.size;
  }

  all(): Iterable<Topic> {
    return this.byId.values();
  }

  named(name: Slice): Topic | undefined {
    return this.byId.size === 0 ? undefined : this.byId.get(name.id());
  }

  add(client: Client, name: Slice): void {
    const topic = this.named(name) ?? { name: name.clone(), clients: new Set() };
    if (topic.clients.has(client)) return;
    topic.clients.add(client);
    const id = name.id();
    this.byId.set(id, topic);
    client.subscriptions ??= { channels: new Map(), patterns: new Map(), shardChannels: new Map() };
    client.subscriptions[this.sort].set(id, topic.name);
    client.subscriptionCount++;
    this.names.add(name);
    if (topic.clients.size === 1) this.onNew();
  }

  remove(client: Client, name: Slice): void {
    const topic = this.named(name);
    if (!topic?.clients.delete(client)) return;
    if (topic.clients.size === 0) this.byId.delete(name.id());
    client.subscriptions?.[this.sort].delete(name.id());
    client.subscriptionCount--;
    this.names.remove(name);
  }
}

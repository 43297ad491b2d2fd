import type { Data } from '../../engine/reply.ts';
import { matchesGlob } from '../../memory/glob.ts';
import { Slice } from '../../memory/slice.ts';
import type { Client } from '../clients/client.ts';
import { type Topic, Topics } from './topics.ts';

const MESSAGE = Slice.of('message');
const PATTERN_MESSAGE = Slice.of('pmessage');
const SHARD_MESSAGE = Slice.of('smessage');

/** Messages wait at the commit gate like replies, but are not stored: whoever is not listening misses them. */
export class PubSub {
  readonly channels = new Topics();
  readonly patterns = new Topics();
  readonly shardChannels = new Topics();

  get hasListeners(): boolean {
    return this.channels.count + this.patterns.count > 0;
  }

  /** Returns how many subscriptions got it. */
  publish(channel: Slice, body: Slice): number {
    let count = deliver(this.channels.named(channel), [MESSAGE, channel, body]);
    if (this.patterns.count === 0) return count;
    for (const topic of this.patterns.all()) {
      if (matchesGlob(topic.name, channel)) count += deliver(topic, [PATTERN_MESSAGE, topic.name, channel, body]);
    }
    return count;
  }

  publishToShard(channel: Slice, body: Slice): number {
    return deliver(this.shardChannels.named(channel), [SHARD_MESSAGE, channel, body]);
  }

  forget(client: Client): void {
    for (const topics of [this.channels, this.patterns, this.shardChannels]) {
      for (const name of topics.namesOf(client)) topics.remove(client, name);
    }
  }
}

function deliver(topic: Topic | undefined, message: Data[]): number {
  if (topic === undefined) return 0;
  const count = topic.clients.size;
  for (const client of topic.clients) client.deliver(message);
  return count;
}

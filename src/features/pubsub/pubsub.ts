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
      if (matchesGlob(topic.name, channel))
        count += deliver(topic, [PATTERN_MESSAGE, topic.name, channel, body], count);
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

/** A message ends with its body. `earlierCount` subscriptions have had it already. */
function deliver(topic: Topic | undefined, message: Slice[], earlierCount = 0): number {
  if (topic === undefined) return 0;
  const count = topic.clients.size;
  const bodyBytes = message[message.length - 1].length;
  let copyCount = earlierCount;
  for (const client of topic.clients) {
    if (++copyCount <= client.services.clients.buffers.copiesOf(bodyBytes) || !turnAway(client))
      client.deliver(message);
  }
  return count;
}

/** Closes a subscriber whose copy would only close another: thousands of such copies would hold up the server for minutes. */
function turnAway(client: Client): boolean {
  const { clients, dispatcher, engine } = client.services;
  const { link } = client.door;
  if (link === undefined || dispatcher.current === client) return false;
  clients.traffic.outputLimitClosings++;
  engine.host.log.warn(
    `closing the connection from ${link.address}: a message for it is over total-client-buffer-limit`,
  );
  client.door.destroy();
  return true;
}

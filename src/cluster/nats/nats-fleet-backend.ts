import { DiscardPolicy } from '@nats-io/jetstream';
import type { FleetBackend, FleetChannel } from '../backend.ts';
import { MAP_TOPIC } from '../shards/nodes/map-record.ts';
import { journalNameOf } from '../shards/shard-map.ts';
import { streamNamesOf } from './nats-backend.ts';
import { NatsMessenger } from './nats-messenger.ts';
import { NatsStream } from './stream.ts';

/** The `FleetBackend` on NATS JetStream. docs/formats/cluster.md lists its stream and subjects. */
export class NatsFleetBackend extends NatsMessenger<FleetChannel> implements FleetBackend {
  readonly maps = this.stream(`ebbdb_${this.link.name}_shards`);

  async open(): Promise<void> {
    await this.connection.open();
    await this.provide(this.maps, { subjects: [this.prefix + MAP_TOPIC], max_msgs: 1, discard: DiscardPolicy.Old });
  }

  async hasFirstJournal(): Promise<boolean> {
    return (await this.stream(streamNamesOf(this.link.name).journal).extent()).lastIndex > 0;
  }

  async removeJournal(suffix: string): Promise<void> {
    for (const name of Object.values(streamNamesOf(journalNameOf(this.link.name, suffix))))
      await this.stream(name).remove();
  }

  private stream(name: string): NatsStream {
    return new NatsStream(this.connection, name, this.prefix);
  }
}

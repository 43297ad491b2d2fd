import { DiscardPolicy, StorageType, type StreamConfig } from '@nats-io/jetstream';
import type { Msg } from '@nats-io/transport-node';
import type { Host } from '../../host/host.ts';
import type { Cancel } from '../../host/loop.ts';
import type { JournalAddress } from '../../settings/journal-address.ts';
import type { SettingValues } from '../../settings/setting-table.ts';
import type { Messenger } from '../backend.ts';
import { Link } from '../link.ts';
import { Connection } from './connection.ts';
import { asBuffer, type NatsStream } from './stream.ts';

/** Fits NATS's default limit of 1 MiB for a message, even in the Base64 form in which a read returns the message. */
const PIECE_BYTES = 512 * 1024;
const HEADROOM_BYTES = 512;

/** A connection to NATS, with the subjects and streams of one name. */
export class NatsMessenger<Name extends string> implements Messenger<Name> {
  readonly link: Link;
  protected readonly connection: Connection;
  protected readonly prefix: string;

  constructor(host: Host, address: JournalAddress, values: SettingValues) {
    const { name, servers } = address;
    // A shard's name is its cluster's, an underscore and a suffix. One permission then covers all of a cluster's subjects.
    this.prefix = `ebbdb.${name.replace('_', '.')}.`;
    this.link = new Link(host, values, name, `NATS at ${servers.join()}`);
    this.connection = new Connection(this.link, address);
  }

  get pieceBytes(): number {
    return Math.min(PIECE_BYTES, (this.connection.nats.info?.max_payload ?? Infinity) - HEADROOM_BYTES);
  }

  async broadcast(channel: Name, bytes: Buffer): Promise<void> {
    try {
      const { nats } = this.connection;
      nats.publish(this.prefix + channel, bytes);
      await nats.flush();
    } catch {
      // The connection has broken, and the listeners miss these bytes.
    }
  }

  post(channel: Name, bytes: Buffer): void {
    try {
      this.connection.nats.publish(this.prefix + channel, bytes);
    } catch {
      // As in `broadcast`.
    }
  }

  onBroadcast(channel: Name, listener: (bytes: Buffer) => void): Cancel {
    return this.subscribe(this.prefix + channel, ({ data }) => listener(asBuffer(data)));
  }

  close(): Promise<void> {
    return this.connection.close();
  }

  protected subscribe(subject: string, hear: (message: Msg) => void): Cancel {
    const subscription = this.connection.nats.subscribe(subject, {
      callback: (error, message) => {
        if (error !== null) return;
        this.connection.heard();
        hear(message);
      },
    });
    return () => subscription.unsubscribe();
  }

  /** Creates the stream if it is missing, and refuses a stream that could drop what it holds. */
  protected async provide(stream: NatsStream, own: Partial<StreamConfig>): Promise<void> {
    const { name } = stream;
    const replicaCount = this.link.values['journal-replicas'];
    const wanted = { name, storage: StorageType.File, num_replicas: replicaCount, discard: DiscardPolicy.New, ...own };
    const { config } =
      (await stream.info()) ??
      (await this.connection
        .ask(({ streams }) => streams.add(wanted))
        .catch((error: Error) => {
          if (!error.message.includes('non-clustered mode')) throw error;
          throw new Error(`this NATS is one server, which cannot hold ${replicaCount} replicas: see journal-replicas`);
        }));
    const dropsOld = config.discard === DiscardPolicy.Old && own.discard === undefined;
    const fault = [
      config.num_replicas < replicaCount && `has ${config.num_replicas} of the ${replicaCount} journal-replicas`,
      config.storage !== StorageType.File && 'is in memory only',
      config.persist_mode === 'async' &&
        !this.link.values['journal-allow-unsynced'] &&
        'acknowledges a write before it is on disk',
      (config.retention !== 'limits' || config.max_age > 0 || config.max_msgs_per_subject > 0 || dropsOld) &&
        'is set to drop messages by itself',
    ].find(Boolean);
    if (fault) throw new Error(`the stream ${name} on NATS ${fault}`);
  }
}

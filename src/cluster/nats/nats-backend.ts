import { DiscardPolicy, RepublishHeaders } from '@nats-io/jetstream';
import type { Host } from '../../host/host.ts';
import type { Cancel } from '../../host/loop.ts';
import type { JournalAddress } from '../../settings/journal-address.ts';
import type { SettingValues } from '../../settings/setting-table.ts';
import type { Backend, Channel } from '../backend.ts';
import { LEASE_TOPIC } from '../lease.ts';
import { Bucket } from './bucket.ts';
import { NatsMessenger } from './nats-messenger.ts';
import { ServerWatch } from './server-watch.ts';
import { asBuffer, NatsStream } from './stream.ts';

/** The streams of the journal with this name. */
export const streamNamesOf = (name: string) =>
  ({ journal: `ebbdb_${name}_journal`, lease: `ebbdb_${name}_lease`, chunks: `OBJ_ebbdb_${name}` }) as const;

/** The `Backend` on NATS JetStream. docs/formats/cluster.md lists its streams and subjects. */
export class NatsBackend extends NatsMessenger<Channel> implements Backend {
  readonly journal: NatsStream;
  readonly lease: NatsStream;
  readonly objects: Bucket;
  private readonly chunks: NatsStream;
  private readonly watch: ServerWatch | undefined;
  /** The subjects on which NATS republishes each journal message once it is committed. */
  private readonly liveSubjects: string;

  /** `isShard` says that the journal is one of several, whose copies each have a backend. */
  constructor(host: Host, address: JournalAddress, values: SettingValues, isShard = false) {
    super(host, address, values);
    const names = streamNamesOf(address.name);
    const bucketName = `ebbdb_${address.name}`;
    this.journal = new NatsStream(this.connection, names.journal, `${this.prefix}journal.`);
    this.lease = new NatsStream(this.connection, names.lease, this.prefix);
    this.chunks = new NatsStream(this.connection, names.chunks, `$O.${bucketName}.`);
    this.objects = new Bucket(this, bucketName, this.chunks);
    this.liveSubjects = `${this.prefix}live.>`;
    const streams = [this.journal, this.lease, this.chunks];
    const countWrites = isShard ? () => this.journal.publishCount + this.chunks.publishCount : undefined;
    this.watch = values['journal-allow-unsynced']
      ? undefined
      : new ServerWatch(this.link, address, this.connection, streams, countWrites);
  }

  get clockErrorMs(): number {
    return this.watch?.clockErrorMs ?? 0;
  }

  async open(): Promise<void> {
    const { chunks, lease, journal } = this;
    const journalSubjects = `${journal.prefix}>`;
    await this.connection.open();
    await this.provide(chunks, { subjects: [`${chunks.prefix}C.>`, `${chunks.prefix}M.>`], allow_rollup_hdrs: true });
    await this.provide(lease, { subjects: [lease.prefix + LEASE_TOPIC], max_msgs: 1, discard: DiscardPolicy.Old });
    await this.provide(journal, {
      subjects: [journalSubjects],
      allow_rollup_hdrs: true,
      republish: { src: journalSubjects, dest: this.liveSubjects },
    });
    await this.watch?.confirm();
  }

  onCommit(listener: (index: number, bytes: Buffer) => void): Cancel {
    return this.subscribe(this.liveSubjects, ({ headers, data }) =>
      listener(Number(headers?.get(RepublishHeaders.Sequence)), asBuffer(data)),
    );
  }

  override async close(): Promise<void> {
    await Promise.all([this.watch?.close(), super.close()]);
  }
}

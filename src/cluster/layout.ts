import { DiscardPolicy, StorageType, type StreamConfig } from '@nats-io/jetstream';
import type { NatsLink } from './nats-link.ts';
import { NatsStream, unlessMissing } from './nats-stream.ts';

/** The generation that is being written, the one before, and the one that the next will replace. */
export const GENERATIONS = 3;

/** What one cluster has on NATS. docs/formats/cluster.md lists it. */
export class Layout {
  readonly journal: NatsStream;
  readonly lease: NatsStream;
  readonly objects: NatsStream;
  readonly bucket: string;
  readonly leaseSubject: string;
  /** NATS repeats each message of the journal here once it is committed. */
  readonly liveSubjects: string;
  /** Where followers say that they are there. Nothing stores it. */
  readonly helloSubject: string;
  private readonly prefix: string;

  constructor(readonly link: NatsLink) {
    const { name } = link.address;
    this.prefix = `ebbdb.${name}`;
    this.bucket = `ebbdb_${name}`;
    this.journal = new NatsStream(link, `ebbdb_${name}_journal`);
    this.lease = new NatsStream(link, `ebbdb_${name}_lease`);
    this.objects = new NatsStream(link, `OBJ_${this.bucket}`);
    this.leaseSubject = `${this.prefix}.lease`;
    this.liveSubjects = `${this.prefix}.live.>`;
    this.helloSubject = `${this.prefix}.hello`;
  }

  journalSubject(generation: number): string {
    return `${this.prefix}.journal.${generation % GENERATIONS}`;
  }

  /** Connects, creates the streams that are missing, and refuses any that could drop what it holds. */
  async open(): Promise<void> {
    const journalSubjects = `${this.prefix}.journal.>`;
    await this.link.connect();
    await this.provide(this.objects, {
      subjects: [`$O.${this.bucket}.C.>`, `$O.${this.bucket}.M.>`],
      allow_rollup_hdrs: true,
    });
    await this.provide(this.lease, { subjects: [this.leaseSubject], max_msgs: 1, discard: DiscardPolicy.Old });
    await this.provide(this.journal, {
      subjects: [journalSubjects],
      allow_rollup_hdrs: true,
      republish: { src: journalSubjects, dest: this.liveSubjects },
    });
  }

  private async provide({ name }: NatsStream, own: Partial<StreamConfig>): Promise<void> {
    const replicaCount = this.link.values['journal-replicas'];
    const wanted = { name, storage: StorageType.File, num_replicas: replicaCount, discard: DiscardPolicy.New, ...own };
    const { config } = await this.link
      .ask(async ({ streams }) => (await streams.info(name).catch(unlessMissing)) ?? streams.add(wanted))
      .catch((error: Error) => {
        if (!error.message.includes('non-clustered mode')) throw error;
        throw new Error(`this NATS is one server, which cannot hold ${replicaCount} replicas: see journal-replicas`);
      });
    const dropsOld = config.discard === DiscardPolicy.Old && own.discard === undefined;
    const fault = [
      config.num_replicas < replicaCount && `has ${config.num_replicas} of the ${replicaCount} journal-replicas`,
      config.storage !== StorageType.File && 'is in memory only',
      (config.retention !== 'limits' || config.max_age > 0 || config.max_msgs_per_subject > 0 || dropsOld) &&
        'is set to drop messages by itself',
    ].find(Boolean);
    if (fault) throw new Error(`the stream ${name} on NATS ${fault}`);
  }
}

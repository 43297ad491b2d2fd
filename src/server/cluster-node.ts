import type { Backend } from '../cluster/backend.ts';
import { DeposedError, OutdatedError } from '../cluster/failures.ts';
import type { Link } from '../cluster/link.ts';
import { NatsBackend } from '../cluster/nats/nats-backend.ts';
import { NodeDirectory, type OpenDisk } from '../cluster/node-directory.ts';
import { NodeJournal } from '../cluster/node-journal.ts';
import { Participant } from '../cluster/participant.ts';
import type { ShardPlace } from '../cluster/shards/supervision.ts';
import type { Disk } from '../host/disk.ts';
import { randomHex } from '../host/random.ts';
import type { JournalAddress } from '../settings/journal-address.ts';
import type { Settings } from '../settings/settings.ts';
import { type Seeded, seedCluster } from './cluster-seed.ts';
import { Instance, type Parts } from './instance.ts';

export interface NodeParts extends Pick<Parts, 'host' | 'tuning' | 'machines'> {
  /** The place among the shards of each instance that serves. */
  readonly place?: ShardPlace;
  /** Each instance closes the disk that it was given. */
  readonly openDisk: OpenDisk;
  /** In place of NATS. The node closes it. */
  readonly backend?: Backend;
}

/**
 * One loaded instance of a node. A node goes through several, since it loads again after losing the lease or falling
 * behind.
 */
export interface Life {
  readonly instance: Instance;
  /**
   * Call this once clients can reach the node at this address. The node then follows the journal, and may become the
   * owner.
   */
  takePart(host: string, port: number): void;
  /**
   * Resolves when the instance has closed: with `reload` if the node should load a new instance, or else like
   * `Instance.closed`.
   */
  readonly ended: Promise<'reload' | Error | undefined>;
}

/**
 * One process's membership of a cluster. It outlives its instances: an owner's memory may be ahead of the journal, so a
 * deposed owner must load a new instance.
 */
export class ClusterNode {
  readonly link: Link;
  private readonly backend: Backend;
  private readonly id: string;
  private holdBackUntilMs = 0;
  /** The journal of the instance that is being loaded. */
  private loading: NodeJournal | undefined = undefined;
  private readonly closing = new AbortController();

  /** Each instance gets a copy of `settings`, which keeps what CONFIG SET changed in the previous instance. */
  constructor(
    private readonly parts: NodeParts,
    public settings: Settings,
    address: JournalAddress,
  ) {
    const { values } = settings;
    if (values['in-memory'])
      throw new Error("a cluster's node keeps its checkpoints in dir, so it cannot be in-memory");
    if (values.clock !== undefined)
      throw new Error("a cluster's nodes must agree on the time, so clock cannot be manual");
    const isShard = Number(parts.place?.map.ranges.length) > 1;
    this.backend = parts.backend ?? new NatsBackend(parts.host, address, values, isShard);
    this.link = this.backend.link;
    this.id = randomHex(parts.host.random, 40);
  }

  /** Resolves with a follower that has applied the journal, however long the backend takes to answer. */
  async load(): Promise<Life> {
    const directory = await this.openDirectory();
    if (await closingOnError(directory.disk, () => directory.isSingleNodes())) {
      await this.seed(directory);
      return this.load();
    }
    const journal = new NodeJournal(this.backend, directory, this.parts.tuning.journalFileBytes);
    const participant = new Participant(this.backend, journal, this.holdBackUntilMs);
    let instance: Instance;
    this.loading = journal;
    try {
      await closingOnError(directory.disk, () => this.link.persist(() => journal.prepare(), this.closing.signal));
      this.settings = this.settings.copy();
      const { parts, settings } = this;
      const own = { disk: directory.disk, settings, journal, cluster: participant, shard: parts.place };
      instance = await Instance.start({ ...parts, ...own });
    } catch (error) {
      if (error instanceof OutdatedError) return this.load();
      throw error;
    }
    this.loading = undefined;
    participant.candidacy = instance.agent;
    instance.closers.add(() => participant.leave());
    journal.attach(instance.engine);
    return {
      instance,
      takePart: (announced, port) => {
        const { values } = this.settings;
        const [sentinelPort, tlsSentinelPort, tlsPort] = [
          values['sentinel-port'],
          values['tls-sentinel-port'],
          values['announce-port'] || values['tls-port'],
        ].map((each) => Number(each) || undefined);
        const address = { host: announced, port, sentinelPort, tlsPort, tlsSentinelPort };
        participant.start(instance.services, { id: this.id, ...address });
      },
      ended: instance.closed.then((failure) => this.judge(participant, failure)),
    };
  }

  /** In place of `load`: makes the directory's data the beginning of a journal that the backend has lost. */
  async restore(): Promise<Seeded> {
    return this.seed(await this.openDirectory());
  }

  /** Makes a `load` that is waiting for the backend fail. */
  interrupt(): void {
    this.closing.abort(new Error('the node is closed'));
    this.loading?.interrupt();
  }

  async close(): Promise<void> {
    this.interrupt();
    await this.backend.close();
  }

  private judge({ hasSteppedDown }: Participant, failure: Error | undefined): 'reload' | Error | undefined {
    const { log, loop } = this.parts.host;
    const cause = failure?.cause;
    if (cause instanceof DeposedError) log.warn(`this node is no longer the owner, since ${cause.reason}`);
    else if (cause instanceof OutdatedError) log.warn(`this node has fallen behind: ${cause.message}`);
    else if (failure !== undefined || !hasSteppedDown) return failure;
    if (hasSteppedDown) this.holdBackUntilMs = loop.elapsedMs() + this.settings.values['journal-lease'];
    return 'reload';
  }

  /** Locks the directory, and then waits for the backend. */
  private async openDirectory(): Promise<NodeDirectory> {
    const { host, openDisk } = this.parts;
    const disk = await openDisk();
    await closingOnError(disk, () => this.link.persist(() => this.backend.open(), this.closing.signal));
    return new NodeDirectory(disk, host.random, openDisk);
  }

  /** Seeds the cluster from the directory, and closes the directory. */
  private seed(directory: NodeDirectory): Promise<Seeded> {
    const { backend, closing, parts, settings } = this;
    return closingOnError(directory.disk, () =>
      seedCluster(backend, directory, { ...parts, settings }, closing.signal),
    );
  }
}

async function closingOnError<Result>(disk: Disk, work: () => Promise<Result>): Promise<Result> {
  try {
    return await work();
  } catch (error) {
    await disk.close();
    throw error;
  }
}

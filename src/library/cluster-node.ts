import { DeposedError, OutdatedError } from '../cluster/failures.ts';
import { Images } from '../cluster/images.ts';
import { Layout } from '../cluster/layout.ts';
import { NatsJournal } from '../cluster/nats-journal.ts';
import { NatsLink } from '../cluster/nats-link.ts';
import { NodeDirectory } from '../cluster/node-directory.ts';
import { NodeJournal } from '../cluster/node-journal.ts';
import { Participant } from '../cluster/participant.ts';
import { HeldFiles } from '../features/backup/held-files.ts';
import type { JournalAddress } from '../features/settings/journal-address.ts';
import type { Settings } from '../features/settings/settings.ts';
import type { Disk } from '../host/disk.ts';
import { randomHex } from '../host/random.ts';
import { checkpointSequence } from '../storage/checkpoint.ts';
import { FileJournal } from '../storage/file-journal.ts';
import { listJournal } from '../storage/journal-reader.ts';
import { Instance, type Parts } from './instance.ts';

export interface NodeParts extends Pick<Parts, 'host' | 'tuning' | 'machines'> {
  /** Each instance closes the one that it was given. */
  readonly openDisk: () => Promise<Disk>;
}

/** One instance of a node, from when it has loaded. */
export interface Life {
  readonly instance: Instance;
  /** Once clients can reach it here: it follows the journal, and may become the owner. */
  takePart(host: string, port: number): void;
  /** Resolves when it has closed: to `reload` if the node should go on with a new one, or else as `Instance.closed`. */
  readonly ended: Promise<'reload' | Error | undefined>;
}

/** One process's place in a cluster. It outlasts its instances: an owner's memory may be ahead of the journal, so a deposed one loads again. */
export class ClusterNode {
  readonly link: NatsLink;
  private readonly layout: Layout;
  private readonly id: string;
  private holdBackUntilMs = 0;
  private readonly closing = new AbortController();

  /** Each instance gets a copy of `settings`, which keeps what CONFIG SET changed in the one before. */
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
    this.link = new NatsLink(parts.host, address, values);
    this.layout = new Layout(this.link);
    this.id = randomHex(parts.host.random, 40);
  }

  /** Resolves with a follower that has applied the journal, however long NATS takes to answer. */
  async load(): Promise<Life> {
    const directory = await this.openDirectory();
    const journal = new NodeJournal(this.layout, directory);
    const participant = new Participant(this.layout, journal, this.holdBackUntilMs);
    await closingOnError(directory.disk, () => this.link.persist(() => journal.prepare(), this.closing.signal));
    this.settings = this.settings.copy();
    let instance: Instance;
    try {
      const { settings } = this;
      instance = await Instance.start({ ...this.parts, disk: directory.disk, settings, journal, cluster: participant });
    } catch (error) {
      if (error instanceof OutdatedError) return this.load();
      throw error;
    }
    instance.closers.add(() => participant.leave());
    await journal.attach(instance.engine).catch((error) => instance.engine.fail(error));
    return {
      instance,
      takePart: (announced, port) => participant.start(instance.services, { id: this.id, host: announced, port }),
      ended: instance.closed.then((failure) => this.judge(participant, failure)),
    };
  }

  async close(): Promise<void> {
    this.closing.abort(new Error('the node is closed'));
    await this.link.close();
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

  /** The directory is locked before NATS is waited for, and is no longer a single node's when this resolves. */
  private async openDirectory(): Promise<NodeDirectory> {
    const disk = await this.parts.openDisk();
    const directory = new NodeDirectory(disk, this.parts.host.random);
    const isSingle = await closingOnError(disk, async () => {
      await this.link.persist(() => this.layout.open(), this.closing.signal);
      const hasData = (await listJournal(disk)).length > 0 || (await checkpointSequence(disk)) > 0;
      return hasData && (await directory.readMark()) === undefined;
    });
    if (!isSingle) return directory;
    await this.seed(directory);
    return this.openDirectory();
  }

  /** Makes a single node's data the beginning of a new cluster. It is loaded as a follower, so nothing in it ends meanwhile. */
  private async seed(directory: NodeDirectory): Promise<void> {
    const { layout, link, closing } = this;
    const { host, tuning } = this.parts;
    const { disk } = directory;
    const files = new FileJournal(disk, host, tuning.journalFileBytes);
    const instance = await Instance.start({ ...this.parts, disk, settings: this.settings.copy(), journal: files });
    const { checkpointer, gate } = instance.engine;
    const journal = new NatsJournal(layout);
    const held = new HeldFiles(instance.engine);
    const refusal = new Error(
      `${disk.pathOf('')} holds a single node's data, and the cluster ${link.address.name} has its own: join it with an empty directory, or seed a cluster of another name`,
    );
    try {
      if (checkpointer !== undefined && gate.sequence > 0) {
        if ((await link.persist(() => layout.journal.extent(), closing.signal)).lastIndex > 0) throw refusal;
        await held.take(checkpointer);
        const { reference } = await new Images(layout, closing.signal).upload(held, gate.sequence);
        if (!(await journal.seed(gate.sequence, reference))) throw refusal;
        host.log.info(`seeded the cluster ${link.address.name} from ${disk.pathOf('')}`);
      }
      await directory.saveMark(journal.reader.position.mark);
    } finally {
      await held.release();
      instance.shutDown();
      await instance.closed;
    }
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

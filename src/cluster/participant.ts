import { type Member, type Membership, overTls, type UploadState } from '../commands/clients/membership.ts';
import type { Services } from '../commands/services.ts';
import type { Engine } from '../engine/engine.ts';
import type { Policies } from '../lifecycle/policies/policies.ts';
import { invariant } from '../memory/invariant.ts';
import { Slice } from '../memory/slice.ts';
import type { QueueRegistry } from '../values/queue/registry.ts';
import type { Backend } from './backend.ts';
import { type Candidate, winLease } from './election.ts';
import { EraseRounds } from './erase-rounds.ts';
import { DeposedError, DivergedError } from './failures.ts';
import type { Lease } from './lease.ts';
import type { ApplyBatch } from './log-reader.ts';
import { isBeforeFirstOwner } from './log-search.ts';
import { MemberList, nameOf } from './member-list.ts';
import { NodeEraser } from './node-eraser.ts';
import type { NodeJournal } from './node-journal.ts';
import { ReadReporter, repeatReportedReads } from './read-reports.ts';
import { RelayReceiver, RelaySender } from './relay.ts';
import { StoreEraser } from './store-eraser.ts';
import { roomIn } from './waits.ts';

/** The modules' `load` visits every hidden key and every unpacked queue in one go. Each item takes under a fifth of this. */
const TAKEOVER_MS_PER_ITEM = 0.05;

export interface ClusterServices extends Services {
  readonly policies: Policies;
  readonly queues: QueueRegistry;
}

/** What shards add to an election. */
export interface Candidacy {
  /** Whether another node should be the owner, and is ready to. */
  readonly yields: boolean;
  /** Runs once the node has claimed the journal. The node takes over when the promise resolves. */
  beforeTakeOver(): Promise<void> | undefined;
  /** Runs with each renewal of the lease, on the owner and on the followers. Regular work done here costs no wake-up. */
  onRenewed(): void;
}

/** One instance's part in its cluster: it follows, may win the lease, and is then the owner until it stops. */
export class Participant implements Membership {
  /** Whether the instance stopped in order to let another node become the owner. */
  hasSteppedDown = false;
  candidacy: Candidacy | undefined = undefined;
  private address: Omit<Member, 'sequence'> = { id: '', host: '', port: 0 };
  private services: ClusterServices | undefined = undefined;
  private roster: MemberList | undefined = undefined;
  private receiver: RelayReceiver | undefined = undefined;
  private eraser: NodeEraser | undefined = undefined;
  private rounds: EraseRounds | undefined = undefined;
  private lease: Lease | undefined = undefined;
  private hasWarnedOfClock = false;
  private readonly leaving = new AbortController();

  /** The node does not bid for the lease until `loop.elapsedMs()` reaches `holdBackUntilMs`. */
  constructor(
    private readonly backend: Backend,
    private readonly journal: NodeJournal,
    private readonly holdBackUntilMs: number,
  ) {}

  get name(): string {
    return this.backend.link.name;
  }

  get self(): Member {
    return { ...this.address, sequence: this.journal.reader.position.mark.sequence };
  }

  get owner(): Member | undefined {
    return this.isOwner ? this.self : this.roster?.owner;
  }

  get followers(): readonly Member[] {
    return this.roster?.followers ?? [];
  }

  get isLinked(): boolean {
    return this.isOwner ? this.lease?.isSure() === true : this.owner !== undefined && this.journal.reader.isCurrent;
  }

  get mayTakeOver(): boolean {
    const { backend, holdBackUntilMs, journal } = this;
    return journal.reader.isCurrent && backend.link.host.loop.elapsedMs() >= holdBackUntilMs && this.hasRightTime();
  }

  get upload(): UploadState | undefined {
    return this.journal.uploads;
  }

  get absentNodes(): readonly string[] {
    return this.roster?.absentNames ?? [];
  }

  get setAsidePaths(): readonly string[] {
    return this.eraser?.setAsidePaths ?? [];
  }

  forget(name: string): void {
    this.roster?.forget(name);
    this.lease?.renewSoon();
  }

  erase(): Promise<void> {
    invariant(this.rounds !== undefined, 'only the owner runs ERASE');
    return this.rounds.run();
  }

  stepDown(): void {
    if (!this.hasSteppedDown)
      this.backend.link.host.log.info(`this node hands the cluster ${this.name} over, and loads again as a follower`);
    this.hasSteppedDown = true;
    this.services?.server.shutDown();
  }

  /**
   * Starts following. Call this once the node listens at `address`. An error that ends the node's role in the cluster
   * fails the engine, with that error as the cause.
   */
  start(services: ClusterServices, address: Omit<Member, 'sequence'>): void {
    const { engine, pubsub, sentinelEvents, tlsSentinelEvents } = services;
    if (engine.stopped !== undefined) return;
    this.services = services;
    this.address = address;
    this.eraser = new NodeEraser(engine, this.journal, this.leaving.signal);
    this.roster = new MemberList(
      this.backend,
      () =>
        !this.isOwner && this.journal.reader.isCurrent
          ? { ...this.self, hasSubscribers: pubsub.hasApplicationListeners, erased: this.eraser?.report }
          : undefined,
      (channel, message) => {
        for (const each of [pubsub, sentinelEvents])
          each.publishHere(Slice.of(channel), Slice.of(message((member) => member)));
        tlsSentinelEvents.publishHere(Slice.of(channel), Slice.of(message(overTls)));
      },
    );
    for (const topics of [pubsub.channels, pubsub.patterns, pubsub.shardChannels])
      topics.onNew = () => this.roster?.refresh();
    this.receiver = new RelayReceiver(this.backend, engine, pubsub);
    if (engine.following !== undefined)
      engine.following.onRead = new ReadReporter(this.backend, services.policies).note;
    this.run(services).catch(async (error) => {
      // The directory may hold the only copy of what the backend has lost.
      if (error instanceof DivergedError) await this.journal.noteDivergence().catch(() => {});
      if (engine.stopped === undefined) engine.fail(error);
    });
  }

  /** Call after the engine has stopped and its last output has been sent. */
  async leave(): Promise<void> {
    this.leaving.abort(new Error('the node has left'));
    this.roster?.close();
    this.receiver?.close();
    // Closing connections pass the commit gate once more, with no output, and must not wait for a lease that is gone.
    if (this.services !== undefined) this.services.engine.gate.isLeased = undefined;
    await this.lease?.release();
  }

  private get isOwner(): boolean {
    return this.services !== undefined && this.services.engine.following === undefined;
  }

  private async run(services: ClusterServices): Promise<void> {
    const { engine } = services;
    const { link } = this.backend;
    const apply = async (payload: Buffer, sequence: number): Promise<void> => {
      engine.following?.apply(sequence, payload);
      this.receiver?.deliver();
      this.roster?.refresh();
      await this.journal.keep(payload);
      await (engine.memory.isWithinLimit ? this.journal.held : roomIn(engine));
    };
    for (;;) {
      const lease = await this.follow(services, apply);
      this.leaving.signal.throwIfAborted();
      try {
        await this.journal.claim(apply, lease.signal);
        await this.candidacy?.beforeTakeOver();
        return this.takeOver(services, lease);
      } catch (error) {
        if (!(error instanceof DeposedError)) throw error;
        this.lease = undefined;
        link.host.log.warn(`won the lease and stays a follower, since ${error.reason}`);
        await lease.release();
      }
    }
  }

  /** Applies the journal's batches until this node has won the lease. */
  private async follow({ engine, queues }: ClusterServices, apply: ApplyBatch): Promise<Lease> {
    const { backend } = this;
    const { reader } = this.journal;
    const following = new AbortController();
    const signal = AbortSignal.any([following.signal, this.leaving.signal]);
    const candidate: Candidate = {
      isReady: () => this.mayTakeOver,
      yields: () => this.candidacy?.yields === true,
      isFirst: () => isBeforeFirstOwner(reader.position),
      takeoverMs: () => Math.ceil((engine.hidden.contents.keys.count + queues.unpacked.size) * TAKEOVER_MS_PER_ITEM),
      saw: (owner, durationMs) => this.roster?.noteOwner(owner, durationMs),
      heard: (journalIndex) => {
        reader.noteEnd(journalIndex);
        this.candidacy?.onRenewed();
      },
    };
    const won = winLease(backend, candidate, signal);
    won.then(
      (lease) => {
        this.lease = lease;
        if (signal.aborted) void lease.release();
        following.abort();
        reader.nudge();
      },
      (error) => following.abort(error),
    );
    try {
      for (let knowsEnd = false; ; knowsEnd = await reader.news()) {
        await backend.link.persist(() => reader.catchUp(apply, !knowsEnd, signal), signal);
        this.roster?.refresh();
        void this.eraser?.obey();
        // The lease may have been won during the catch-up, when a nudge wakes nobody.
        signal.throwIfAborted();
      }
    } catch (error) {
      following.abort(error);
      if (error !== signal.reason || this.lease === undefined) throw error;
    }
    return won;
  }

  /**
   * Whether this node's clock agrees with the backend's. An owner whose clock is ahead would end lifetimes early, and
   * an owner whose clock is behind would set deadlines too early.
   */
  private hasRightTime(): boolean {
    const { clockErrorMs, link } = this.backend;
    const isRight = Math.abs(clockErrorMs) <= link.values['journal-clock-tolerance'];
    if (!isRight && !this.hasWarnedOfClock) {
      const error = `${Math.abs(clockErrorMs)} ms ${clockErrorMs > 0 ? 'ahead of' : 'behind'} those of the NATS servers`;
      link.host.log.warn(`this node does not take over while its clock is ${error}: see journal-clock-tolerance`);
    }
    this.hasWarnedOfClock = !isRight;
    return isRight;
  }

  private takeOver(services: ClusterServices, lease: Lease): void {
    const { engine } = services;
    engine.assertRunning();
    engine.gate.isLeased = () => lease.isSure();
    lease.onRenewed = () => {
      engine.gate.renewed();
      this.candidacy?.onRenewed();
    };
    lease.describeJournal = () => this.journal.reader.position.index;
    lease.describeOwner = () => this.self;
    lease.signal.onabort = () => {
      if (!this.leaving.signal.aborted) engine.fail(lease.signal.reason);
    };
    // The reader was closed by the claim, so the node cannot go back to following. It has to fail and load again.
    if (lease.signal.aborted) throw engine.fail(lease.signal.reason);
    this.receiver?.close();
    const isWanted = (): boolean => this.roster?.hasSubscribers === true;
    services.pubsub.forwarder = new RelaySender(this.backend, engine, () => this.self.sequence, isWanted);
    this.takeOverErasure(engine, lease);
    engine.takeOver();
    void this.eraser?.obey();
    lease.renewSoon();
    this.leaving.signal.addEventListener('abort', repeatReportedReads(this.backend, engine));
    this.roster?.noteOwner(this.self, Infinity);
    engine.host.log.info(`this node is the owner of the cluster ${this.name}, after batch ${engine.gate.sequence}`);
  }

  /** This comes before the engine's first batch as the owner, which may already hold an ending. */
  private takeOverErasure(engine: Engine, lease: Lease): void {
    const { eraser, journal, roster } = this;
    const { uploads } = journal;
    invariant(eraser !== undefined && roster !== undefined && uploads !== undefined, 'the node has started');
    const { signal } = this.leaving;
    roster.remember([...(lease.listNodes() ?? []), nameOf(this.self)]);
    lease.listNodes = () => roster.knownNames;
    uploads.start();
    const store = new StoreEraser({ engine, journal, uploads, roster, signal });
    engine.install([{ startUpkeep: () => store.consider(), stop: () => store.close() }]);
    store.consider();
    this.rounds = new EraseRounds({ engine, journal, roster, signal, node: eraser, store, name: nameOf(this.self) });
  }
}

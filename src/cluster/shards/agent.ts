import type { Client } from '../../commands/clients/client.ts';
import type { Topic } from '../../commands/clients/sharding.ts';
import type { Engine } from '../../engine/engine.ts';
import type { Following } from '../../engine/keyspace/following.ts';
import type { Module } from '../../engine/module.ts';
import type { Cancel } from '../../host/loop.ts';
import { evenRanges, type SlotRange } from '../../requests/slots.ts';
import type { Journal } from '../../storage/journal.ts';
import type { Candidacy } from '../participant.ts';
import { type Belonging, belongingOf } from './belonging.ts';
import { Exchange } from './exchange.ts';
import { identitiesOf, identityFor } from './identity.ts';
import { isSplitting } from './shard-map.ts';
import { ShardMember } from './shard-member.ts';
import { NewShard } from './split/new-shard.ts';
import type { SplitParts } from './split/obstacles.ts';
import { Parent } from './split/parent.ts';
import {
  type CopyStatus,
  copyNameOf,
  type Endpoint,
  NOTE_STATUS,
  SET_VIEW,
  SETTLED,
  type ShardPlace,
  STATUS,
  SUPERVISOR,
  type View,
} from './supervision.ts';
import type { Outlook } from './topology.ts';

/** Answers with what the shard had when it loaded, once its identity is on disk. */
export const BELONGING: Topic<null, Belonging> = { name: 'belonging' };
/** On the first shard: answers when every shard has the users, policies, jobs, functions and settings. */
export const SPREAD: Topic<null, void> = { name: 'spread' };

/** In a cluster, a copy looks this often for a change of its status to tell its supervisor, in periods of `journal-lease`. */
const LOOK_LEASES = 1 / 8;
/** An idle copy looks with each renewal of the lease instead, so its timer is set for after the next renewal. */
const IDLE_LOOK_LEASES = 3 / 8;

/**
 * An instance's link with the supervisor of its process. Every instance of `ebbdb serve` has an agent, also without shards,
 * since a split may make that instance a shard at any time.
 */
export class ShardAgent implements Outlook, Candidacy {
  readonly exchange: Exchange;
  view: View;
  tlsPort = 0;
  /** Set once the instance is one of several shards. */
  member: ShardMember | undefined = undefined;
  private parts!: SplitParts;
  private makeMember!: (ranges: readonly SlotRange[]) => ShardMember;
  private newShard: NewShard | undefined = undefined;
  private parent: Parent | undefined = undefined;
  private endpoint: Endpoint = { host: '', port: 0, tlsPort: 0 };
  private belonging: Belonging | undefined = undefined;
  /** On the loop's clock: when this copy's first commit as the owner ended. */
  private ownerSinceMs: number | undefined = undefined;
  /** The status that the supervisor has, as JSON, or empty if that is unknown. */
  private reported: string | undefined = '';
  private cancelReport: Cancel | undefined = undefined;
  /** Rejects each request that is being answered. Work in a stopped engine never ends by itself. */
  private readonly interrupters = new Set<(reason: unknown) => void>();

  constructor(
    private readonly engine: Engine,
    readonly place: ShardPlace,
  ) {
    this.exchange = new Exchange(place.carry);
    this.view = { map: place.map, node: '', shards: [], yields: false, cleanNodes: [] };
  }

  get isSplitting(): boolean {
    return isSplitting(this.view.map) || this.parent?.isBusy === true;
  }

  get yields(): boolean {
    return this.view.yields;
  }

  /** Returns the module that must load before `modules`. `onMember` runs when the instance becomes a shard. */
  join(parts: SplitParts, modules: readonly Module<Client>[], onMember: () => void): Module<Client> {
    const { engine, exchange, place } = this;
    this.parts = parts;
    this.makeMember = (ranges) => {
      if (this.member !== undefined) return this.member;
      this.member = new ShardMember(parts, modules, this, place.index, ranges);
      onMember();
      return this.member;
    };
    this.parent = new Parent(parts, this, () => this.makeMember(this.member?.ranges ?? evenRanges(1)));
    exchange.answer(SET_VIEW, (view) => this.see(view));
    exchange.answer(STATUS, () => {
      this.reported = '';
      return this.status;
    });
    exchange.answer(SETTLED, async () => {
      await this.member?.settled;
      await engine.gate.synced();
    });
    exchange.answer(BELONGING, () => engine.gate.synced().then(() => this.belonging as Belonging));
    exchange.answer(SPREAD, () => this.member?.spreadShared());
    return { load: () => this.load(), follow: () => this.follow(), stop: () => this.stop() };
  }

  /** Call this before recovery. */
  begin(journal: Journal | undefined): void {
    const { engine, exchange, place } = this;
    if (place.map.ranges.length > 1) this.makeMember(place.map.ranges);
    if (place.isUnborn) this.newShard = new NewShard(engine, exchange, journal as Journal);
  }

  /** Answers a request of the supervisor or of another shard. */
  receive(request: Uint8Array): Promise<Uint8Array> {
    return new Promise((resolve, reject) => {
      this.engine.assertRunning();
      this.interrupters.add(reject);
      this.exchange
        .receive(request)
        .then(resolve, reject)
        .finally(() => this.interrupters.delete(reject));
    });
  }

  /** Call this once clients can reach the copy. `tlsPort` is the real TLS port, whatever is announced. */
  listensAt(endpoint: Endpoint, tlsPort: number): Promise<void> {
    this.endpoint = endpoint;
    this.tlsPort = tlsPort;
    return this.report();
  }

  /** A new shard takes the changes of its parent until the map has the shard. */
  beforeTakeOver(): Promise<void> | undefined {
    return this.newShard?.followParent();
  }

  onRenewed(): void {
    this.obey();
    void this.report(IDLE_LOOK_LEASES);
  }

  private get status(): CopyStatus | undefined {
    const { engine, member, parts } = this;
    const { cluster, runId } = parts.server;
    if (engine.stopped !== undefined) return undefined;
    const isOwner = this.ownerSinceMs !== undefined;
    return {
      ...this.endpoint,
      index: this.place.index,
      runId,
      role: isOwner ? 'owner' : 'follower',
      isReady: isOwner ? cluster?.isLinked !== false : cluster?.mayTakeOver === true,
      needsMap: member !== undefined || identitiesOf(engine).get('next') !== undefined,
      isShard: member !== undefined,
      sequence: engine.gate.sequence,
      keyCount: engine.databases[0].contents.keys.count,
      usedBytes: engine.memory.usedBytes,
      waitingCount: member?.outboxes.reduce((sum, { length }) => sum + length, 0) ?? 0,
    };
  }

  private load(): void {
    const { engine, place } = this;
    const identity = identityFor(engine, place);
    // The folder of one shard may be served alone, in order to look at it.
    const isAlone = place.map.ranges.length === 1 && !place.map.split && this.parts.server.cluster === undefined;
    if (identity !== undefined && !isAlone) this.makeMember(identity.ranges).own(identity);
    if (this.member !== undefined) this.belonging = belongingOf(engine, this.member.ranges);
    engine.gate.committed().then(
      () => {
        this.ownerSinceMs = engine.host.loop.elapsedMs();
        return this.report();
      },
      () => {},
    );
  }

  private follow(): void {
    const { engine, place } = this;
    const stored = identitiesOf(engine);
    const look = (): void => {
      const identity = stored.get('own');
      if (identity?.index !== place.index) return;
      // The clients of a server without shards must be told, so the member begins with all slots.
      this.makeMember(evenRanges(1)).follow(identity);
    };
    stored.follow(engine.following as Following, look);
    look();
  }

  private see(view: View): void {
    const { index, map } = this.place;
    this.view = view;
    // While this node was away, another node may have made the shard anew, with another journal.
    if (view.map.ranges.length > index && view.map.journals?.[index] === map.journals?.[index]) this.newShard?.bear();
    this.member?.see(view);
    this.parent?.see(view);
    this.obey();
  }

  /** Hands the shard to the node that should own it, and spares ERASE the wait for nodes that have given their copy up. */
  private obey(): void {
    const { engine, ownerSinceMs, parts, view } = this;
    const { cluster } = parts.server;
    if (cluster === undefined || ownerSinceMs === undefined || engine.stopped !== undefined) return;
    const cleanNames = view.cleanNodes.map((node) => copyNameOf(node, this.place.index));
    for (const name of cluster.absentNodes) if (cleanNames.includes(name)) cluster.forget(name);
    // If the other node cannot win the lease, the shard would otherwise change hands without end.
    const hasServed = engine.host.loop.elapsedMs() >= ownerSinceMs + parts.settings.values['journal-lease'];
    if (view.yields && hasServed && !this.isSplitting) cluster.stepDown();
  }

  /** Tells the supervisor the status, if it has changed. If not, the next look comes after `idleLeases`. */
  private async report(idleLeases = LOOK_LEASES): Promise<void> {
    const { engine, parts, place, status } = this;
    const text = JSON.stringify(status);
    const isNews = text !== this.reported;
    this.reported = text;
    this.cancelReport?.();
    if (parts.server.cluster !== undefined && status !== undefined) {
      const leaseCount = isNews || !status.isReady ? LOOK_LEASES : idleLeases;
      this.cancelReport = engine.host.loop.after(parts.settings.values['journal-lease'] * leaseCount, () => {
        this.obey();
        void this.report();
      });
    }
    if (isNews)
      await this.exchange
        .ask(SUPERVISOR, NOTE_STATUS, { index: place.index, status })
        .catch(() => (this.reported = ''));
  }

  private stop(): void {
    for (const interrupt of this.interrupters) interrupt(this.engine.stopped);
    this.parent?.stop();
    void this.report();
  }
}

import type { Client } from '../../commands/clients/client.ts';
import type { Membership } from '../../commands/clients/membership.ts';
import { FIRST_SHARD, type ShardTraffic, type Topic } from '../../commands/clients/sharding.ts';
import type { Shard, ShardMessage } from '../../engine/keyspace/shard.ts';
import { Shedding } from '../../engine/keyspace/shedding.ts';
import type { Module } from '../../engine/module.ts';
import { SLOT_COUNT, type SlotRange, shardOfSlot, sizeOfRange } from '../../requests/slots.ts';
import { nameOf } from '../member-list.ts';
import { CommonMoment } from './common-moment.ts';
import { type Identity, identitiesOf } from './identity.ts';
import { DELIVER, Inbox, STAGE } from './inbox.ts';
import { EVERY_SLOT, Outbox } from './outbox.ts';
import { PublishRelay } from './publish-relay.ts';
import { Router } from './router.ts';
import { type SharedParts, SharedState } from './shared-state.ts';
import { type CopyView, copyNameOf, nodeNameOf, type View } from './supervision.ts';
import { type Outlook, Topology } from './topology.ts';

/** Answers with the absent nodes that the shard's owner has remembered until now. */
const FORGET: Topic<string, readonly string[]> = { name: 'forget' };

/** One instance's part among several shards. */
export class ShardMember extends Topology implements Shard {
  readonly inbox: Inbox;
  /** By the receiver's index. This shard's own stays empty. */
  readonly outboxes: Outbox[] = [];
  readonly commonMoment: CommonMoment;
  /** Resolves when this shard has no keys of another shard. */
  settled: Promise<void> = Promise.resolve();
  private readonly shared: SharedState;
  private readonly router: Router;
  /** `undefined` until the data is loaded. */
  private identity: Identity | undefined = undefined;
  /** Whether this copy is the shard's owner. Only the owner stores what it learns. */
  private isOwner = false;
  /** The runs of the shards' owners, as of the last time that they were all given the shared state. */
  private ownerRuns = '';

  constructor(
    private readonly parts: SharedParts,
    private readonly modules: readonly Module<Client>[],
    outlook: Outlook,
    index: number,
    ranges: readonly SlotRange[],
  ) {
    const { engine } = parts;
    super(engine, outlook, index, ranges);
    engine.shard = this;
    this.inbox = new Inbox(engine, new Map(modules.flatMap(({ receivers }) => Object.entries(receivers ?? {}))));
    this.commonMoment = new CommonMoment(engine, this, this.outboxes);
    this.shared = new SharedState(parts, this);
    this.router = new Router(parts, this);
    parts.dispatcher.router = this.router;
    new PublishRelay(engine, this, parts.pubsub);
    this.answer(DELIVER, (delivery) => this.inbox.deliver(delivery, () => this.ranges[index][1]));
    this.answer(STAGE, (page) => this.inbox.stage(page));
    this.answer(FORGET, async (node) => this.forgetHere(node));
    this.setRanges(ranges);
  }

  get splitMs(): number {
    const { isShedding, shed } = this.identity ?? {};
    if (isShedding) return Infinity;
    return shed !== undefined && Number(this.engine.past?.generations[0].sequence) <= shed.sequence ? shed.atMs : 0;
  }

  get traffic(): ShardTraffic {
    return { outboxes: this.outboxes, receivedCount: this.inbox.receivedCount };
  }

  /** On a follower, for each identity that the owner stores. */
  follow(identity: Identity): void {
    this.setIdentity(identity);
    this.learn(identity.ranges);
  }

  /** This copy has become the shard's owner. For a new shard, the data still has the identity of its parent. */
  own(identity: Identity): void {
    const known = this.ranges;
    const parent = identitiesOf(this.engine).get('own')?.index ?? FIRST_SHARD;
    this.isOwner = true;
    this.setRanges(identity.ranges);
    this.sureRanges = identity.ranges;
    if (identitiesOf(this.engine).get('next')?.index === this.index) {
      for (const outbox of this.outboxes) outbox.leaveTo(parent);
      this.beginHalf(identity);
    } else this.store(identity);
    if (identity.isShedding) this.shed();
    this.learn(known);
    for (const outbox of this.outboxes) outbox.resume();
  }

  /** Gives half of the slots to the new shard, in the running commit. Call `confirmCut` once that commit is durable. */
  cut({ group, index, ranges }: Identity, child: CopyView): void {
    this.isOwner = true;
    this.newborn = { index, view: { owner: child, isUp: true, followers: [] } };
    this.setRanges(ranges);
    this.beginHalf({ group, index: this.index, ranges, isShedding: true });
    this.shed();
    this.router.turnAwayMoved();
  }

  confirmCut(): void {
    this.sureRanges = this.ranges;
  }

  /**
   * A new shard goes on with its parent's count of each sender's messages. So its outbox begins as a copy of its parent's,
   * with the same numbers, and each of the two skips the other's messages. That keeps the messages in their order.
   */
  learn(ranges: readonly SlotRange[]): void {
    const { engine, identity, ranges: before } = this;
    if (ranges.length <= before.length || engine.stopped !== undefined) return;
    this.setRanges(ranges);
    this.sureRanges = ranges;
    if (!this.isOwner) return void this.router.turnAwayMoved();
    engine.runner.run('consequence', () => {
      for (let to = before.length; to < ranges.length; to++)
        this.outboxes[to].copy(this.outboxes[shardOfSlot(before, ranges[to][0])]);
      this.store({ ...(identity as Identity), ranges });
    });
  }

  /** A shard's new owner may lack a change, and lacks what CONFIG SET has changed. So the first shard gives it everything. */
  see({ map, shards }: View): void {
    this.learn(map.ranges);
    const ownerRuns = shards.map(({ owner }) => owner?.runId).join();
    if (!this.isOwner || this.index !== FIRST_SHARD || ownerRuns === this.ownerRuns) return;
    this.ownerRuns = ownerRuns;
    this.shared.spreadAll();
  }

  send(slot: number, message: ShardMessage): void {
    this.outboxes[this.shardOfSlot(slot)].add(slot, message);
  }

  sendToOthers(message: ShardMessage): void {
    for (const to of this.ranges.keys()) if (to !== this.index) this.outboxes[to].add(EVERY_SLOT, message);
  }

  /** Has every shard's owner forget a node of the cluster. Returns the absent nodes that they remembered. */
  async forget(node: string): Promise<string[]> {
    return (await this.askAll(FORGET, node)).flat();
  }

  spreadShared(): Promise<void> {
    return this.shared.spreadChanges();
  }

  private forgetHere(node: string): string[] {
    const cluster = this.parts.server.cluster as Membership;
    const copy = copyNameOf(node, this.index);
    // A node that has just stopped is still listed as a follower.
    const absent = [...cluster.absentNodes, ...cluster.followers.map(nameOf).filter((name) => name === copy)];
    cluster.forget(copy);
    return absent.map((name) => nodeNameOf(name, this.index));
  }

  private setRanges(ranges: readonly SlotRange[]): void {
    const { engine, outboxes } = this;
    this.ranges = ranges;
    while (outboxes.length < ranges.length) outboxes.push(new Outbox(engine, this, outboxes.length));
  }

  /** A shard's share of `maxmemory` follows its slots. It keeps its parent's share while it still has the parent's keys. */
  private setIdentity(identity: Identity): void {
    const { index, isShedding, ranges } = identity;
    const sharerCount = Math.round(SLOT_COUNT / sizeOfRange(ranges[index]) / (isShedding ? 2 : 1));
    this.identity = identity;
    this.parts.settings.set([['shards', String(sharerCount)]]);
  }

  private store(identity: Identity): void {
    const stored = identitiesOf(this.engine);
    if (JSON.stringify(stored.get('own')) !== JSON.stringify(identity)) stored.set('own', identity);
    this.setIdentity(identity);
  }

  private beginHalf(identity: Identity): void {
    this.store(identity);
    identitiesOf(this.engine).set('next', undefined);
    this.inbox.dropStaged(this.count);
  }

  private shed(): void {
    const { engine } = this;
    const shedding = new Shedding(engine.databases[0], this.ranges[this.index]);
    for (const module of this.modules) module.split?.();
    this.settled = shedding.done.then(() => {
      if (engine.stopped !== undefined) return;
      engine.runner.run('upkeep', () =>
        this.store({
          ...(this.identity as Identity),
          isShedding: undefined,
          shed: { atMs: engine.nowMs, sequence: engine.gate.sequence },
        }),
      );
    });
  }
}

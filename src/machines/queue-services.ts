import type { EngineCore } from '../engine/keyspace/engine-core.ts';
import type { Keyspace } from '../engine/keyspace/keyspace.ts';
import { isRemote, type Receiver, sendIfRemote } from '../engine/keyspace/shard.ts';
import { Slice } from '../memory/slice.ts';
import type { Steps } from '../memory/steps.ts';
import { CommandError } from '../requests/errors.ts';
import { HiddenState } from '../values/hidden/hidden-state.ts';
import { deleteLink } from '../values/queue/link-effects.ts';
import type { Queue } from '../values/queue/queue.ts';
import { type Fate, type LinkListener, queuesOf } from '../values/queue/registry.ts';
import type { Home, InstanceIndex } from './instance-index.ts';
import {
  addSlots,
  type Ending,
  findMessage,
  instanceOf,
  linkOf,
  messageFor,
  pushMessage,
  queueKeyOf,
  remoteSlotOf,
  type ServiceMessage,
  withdraw,
} from './service-messages.ts';
import { Flag, packedOf } from './stored/packed.ts';
import { type Backlog, type Child, decodeBacklog, decodeState, hasOutcome, type State } from './stored/state.ts';

/** A push or a step costs about as much as ending this many keys. */
const ITEMS_PER_MESSAGE = 32;

/** After a purge or a deletion, this many instances are checked in the same commit, and the rest in the background. */
const CHECKED_AT_ONCE = 64;

/** What a shard may have to ask the other shards about. These names are stored. */
const [SERVICES, LINKS] = ['services', 'links'];

const REMOVED: Ending = { fate: 'removed', detail: '' };

const queuedIn = (state: State | undefined): Child[] => state?.children?.filter(({ call }) => call?.queue) ?? [];

/** Gives a service its outcome, if the instance still awaits that. */
export type TakeEnding = (id: string, number: number, ending: Ending) => void;

/**
 * Runs `fromQueue` services. Each is a message with a link to its instance. Pushing the message, withdrawing it and
 * taking its result are consequences, so each is in the commit of what caused it.
 *
 * A purge or the loss of a queue may end too many messages for one commit. Nothing more need be stored to survive a
 * crash then: a service that has no message is a service whose message was removed, and `reconcile` finds those.
 *
 * If the queue is on another shard, each of those consequences is a message to that shard or back. After a loss, the
 * queue's shard tells all others, and they ask it about each of their services. After a flush, they also ask about the
 * instance of each of their messages.
 */
export class QueueServices implements LinkListener {
  /** The links that have no message for a moment: the push, or the taking of the outcome, is still to come. */
  private readonly inTransit = new Set<string>();
  /** The keys of the queues that RESTORE has replaced. Until the end of `reconcile`, their lost messages are pushed again. */
  private readonly replaced = new Set<string>();
  /** Set from the news of another shard's loss, until this shard has asked about all of its services, or its links. */
  private readonly mustAsk: HiddenState<true>;
  private isOwner = false;
  private isPushing = false;
  private isReconciling = false;
  private mustReconcile = false;

  readonly receivers: Record<string, Receiver> = {
    'service-push': ({ parts: [queue, text, body, headers] }) => {
      const link = text.toString();
      // After a retry, the instance's shard cannot know which of its services still have a message.
      if (findMessage(this.engine, link) === undefined)
        this.push(this.engine.databases[0], { queue, link, body, headers });
    },
    'service-withdraw': ({ parts: [link] }) => withdraw(this.engine, link.toString()),
    'service-end': ({ parts: [link, json] }) => this.end(link.toString(), JSON.parse(json.toString())),
    'services-lost': () => {
      this.mustAsk.set(SERVICES, true);
      this.reconcileLater();
    },
    'instances-lost': () => {
      this.mustAsk.set(LINKS, true);
      this.reconcileLater();
    },
    'instance-check': ({ parts: [link, queue] }) => {
      if (this.instances.homeOf(instanceOf(link.toString())) === undefined)
        sendIfRemote(this.engine, queue, { topic: 'service-withdraw', parts: [link] });
    },
    // A result that is already on its way comes first, and the instance then ignores this answer.
    'service-check': ({ parts: [link] }) =>
      findMessage(this.engine, link.toString()) ?? this.end(link.toString(), REMOVED),
  };

  constructor(
    private readonly engine: EngineCore,
    private readonly instances: InstanceIndex,
    private readonly takeEnding: TakeEnding,
    private readonly afterCommit: (job: () => void) => void,
  ) {
    this.mustAsk = new HiddenState(engine, 'unchecked:');
  }

  load(): void {
    const { engine } = this;
    this.isOwner = true;
    queuesOf(engine).linkListener = this;
    if (!this.instances.hasBusy && queuesOf(engine).linked.size === 0) return;
    this.isReconciling = this.mustReconcile = true;
    engine.scheduler.holdClock(engine.scheduler.run(this.reconcile()));
  }

  /**
   * Instances with services, and queues with their messages, act without any lookup of their keys. So those of the other
   * shard are removed at once. A service and its message may be on different shards from now on.
   */
  split(): void {
    const { engine, instances } = this;
    const { linked } = queuesOf(engine);
    for (const queue of linked) addSlots(queue, (id) => instances.homeOf(id)?.key);
    const homes = Array.from(instances.busyIds(), ([id]) => instances.homeOf(id) as Home);
    const queues = [...linked].filter(({ isLive }) => isLive).map(({ db, key }) => ({ db, key: key.clone() }));
    for (const { db, key } of [...homes, ...queues]) if (isRemote(engine, key)) db.locate(key);
    // The last moments before the split may have left a service without its message, with the news only in memory.
    if (!instances.hasBusy) return;
    this.mustAsk.set(SERVICES, true);
    if (this.isOwner) this.reconcileLater();
  }

  /** Pushes the messages of the services that a step has started, and withdraws those of the services that it has ended. */
  follow(id: string, key: Slice, before: State | undefined, after: State | undefined): void {
    if (!this.isOwner || (before?.children === undefined && after?.children === undefined)) return;
    const [earlier, services] = [queuedIn(before), queuedIn(after)];
    const numbers = new Set(services.map(({ number }) => number));
    const link = ({ number }: Child): string => linkOf(this.engine, id, key, number);
    for (const service of earlier) if (!numbers.has(service.number)) this.withdrawLater(link(service), service);
    for (const service of services) if (service.number > (before?.last ?? 0)) this.pushLater(link(service), service);
  }

  /** For an instance that is restored or retried: pushes a message for each service that has none, and no outcome. */
  pushMissing(id: string, key: Slice, state: State, backlog: Backlog): void {
    for (const service of queuedIn(state)) {
      const link = linkOf(this.engine, id, key, service.number);
      if (this.isMissing(link, service, backlog)) this.pushLater(link, service);
    }
  }

  messageEnded(link: string, fate: Fate, lastError: string): void {
    this.end(link, { fate, detail: lastError });
  }

  messagesLost(): void {
    this.engine.shard?.sendToOthers({ topic: 'services-lost', parts: [] });
    this.reconcileLater();
  }

  queueRestored(key: Slice): void {
    if (this.mustReconcile) this.replaced.add(key.toString());
  }

  /** Instances have left a database. A flushed instance may have a message in another, and a moved one may be missed. */
  instancesLeft(areGone: boolean): void {
    const { runner, shard } = this.engine;
    if (this.isOwner && areGone && shard !== undefined)
      runner.addConsequence(() => {
        shard.sendToOthers({ topic: 'instances-lost', parts: [] });
        return shard.count;
      });
    if (this.isOwner && (areGone ? queuesOf(this.engine).linked.size > 0 : this.isReconciling)) this.reconcileLater();
  }

  private end(link: string, ending: Ending): void {
    const { runner, shard } = this.engine;
    const slot = remoteSlotOf(this.engine, link);
    if (slot !== undefined) {
      shard?.send(slot, { topic: 'service-end', parts: [Slice.of(link), Slice.of(JSON.stringify(ending))] });
      return;
    }
    const take = (): number => {
      if (this.inTransit.delete(link)) this.takeEnding(instanceOf(link), Number.parseInt(link, 10), ending);
      return ITEMS_PER_MESSAGE;
    };
    this.inTransit.add(link);
    // If a push has failed or has displaced a message, `onError` may push again, and so on without end in one commit.
    if (this.isPushing) this.afterCommit(() => runner.run('consequence', take));
    else runner.addConsequence(take);
  }

  private pushLater(link: string, service: Child): void {
    this.inTransit.add(link);
    this.engine.runner.addConsequence(() => {
      const home = this.instances.homeOf(instanceOf(link));
      if (!this.inTransit.delete(link) || home === undefined) return 0;
      const message = messageFor(link, service);
      const parts = [message.queue, Slice.of(link), message.body, message.headers];
      if (!sendIfRemote(this.engine, message.queue, { topic: 'service-push', parts })) this.push(home.db, message);
      return ITEMS_PER_MESSAGE;
    });
  }

  private push(db: Keyspace, message: ServiceMessage): void {
    this.isPushing = true;
    try {
      pushMessage(db, message);
    } catch (error) {
      if (!(error instanceof CommandError)) throw error;
      this.end(message.link, { fate: 'refused', detail: error.message });
    } finally {
      this.isPushing = false;
    }
  }

  private withdrawLater(link: string, service: Child): void {
    const { engine } = this;
    if (this.inTransit.delete(link)) return;
    engine.runner.addConsequence(() => {
      if (!sendIfRemote(engine, queueKeyOf(service), { topic: 'service-withdraw', parts: [Slice.of(link)] }))
        withdraw(engine, link);
      return 1;
    });
  }

  /** This is true of any service that awaits a message on another shard. */
  private isMissing(link: string, { number }: Child, backlog: Backlog): boolean {
    return !hasOutcome(backlog, number) && !this.inTransit.has(link) && findMessage(this.engine, link) === undefined;
  }

  private reconcileLater(): void {
    const { runner, scheduler } = this.engine;
    this.mustReconcile = true;
    if (this.isReconciling) return;
    this.isReconciling = true;
    runner.addConsequence(() => {
      const steps = this.reconcile();
      for (let count = 0; count < CHECKED_AT_ONCE; count++) if (steps.next().done) return count * ITEMS_PER_MESSAGE;
      scheduler.holdClock(scheduler.run(steps));
      return CHECKED_AT_ONCE * ITEMS_PER_MESSAGE;
    });
  }

  /** Fails each service that has lost its message, and then removes each link that has lost its message or instance. */
  private *reconcile(): Steps {
    const { gate, runner } = this.engine;
    while (this.mustReconcile) {
      this.mustReconcile = false;
      for (const [id, flags] of this.instances.busyIds()) {
        if (flags & Flag.queued) this.failLost(id);
        runner.drainConsequences();
        yield gate.isCongested ? gate.committed() : undefined;
      }
      for (const queue of queuesOf(this.engine).linked) yield* this.removeStrayLinks(queue);
    }
    this.isReconciling = false;
    this.replaced.clear();
    for (const name of [SERVICES, LINKS]) if (this.mustAsk.get(name)) this.mustAsk.set(name, undefined);
  }

  private failLost(id: string): void {
    const { engine } = this;
    const home = this.instances.homeOf(id);
    if (home === undefined) return;
    const packed = packedOf(home.db, home.db.stored(home.key));
    const backlog = decodeBacklog(packed.backlog);
    for (const service of queuedIn(decodeState(packed.current.body))) {
      const [link, queue] = [linkOf(engine, id, home.key, service.number), queueKeyOf(service)];
      // The instance has already failed on this service's error, and a retry will push the message again.
      const isSpent = backlog.failure?.event === `xstate.error.actor.${service.id}`;
      if (isSpent || !this.isMissing(link, service, backlog)) continue;
      if (isRemote(engine, queue)) {
        if (this.mustAsk.get(SERVICES))
          sendIfRemote(engine, queue, { topic: 'service-check', parts: [Slice.of(link)] });
      } else if (this.replaced.has(queue.toString())) this.pushLater(link, service);
      else this.end(link, REMOVED);
    }
  }

  private *removeStrayLinks(queue: Queue): Steps {
    const { engine, instances } = this;
    const check = (link: string): void => {
      const slot = remoteSlotOf(engine, link);
      if (slot === undefined) {
        if (instances.homeOf(instanceOf(link)) === undefined) withdraw(engine, link);
      } else if (this.mustAsk.get(LINKS))
        engine.shard?.send(slot, { topic: 'instance-check', parts: [Slice.of(link), queue.key.clone()] });
    };
    for (let cursor = 0; queue.isLive && queue.links !== undefined; ) {
      const { ids, next } = queue.links.scan(cursor);
      for (const id of ids) {
        const link = queue.links.linkOf(id);
        if (queue.roster.get(id) === undefined) deleteLink(queue, id);
        else if (link) check(link);
      }
      if (next === 0) return;
      cursor = next;
      yield engine.gate.isCongested ? engine.gate.committed() : undefined;
    }
  }
}

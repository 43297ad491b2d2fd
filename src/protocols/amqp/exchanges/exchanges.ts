import { isUtf8 } from 'node:buffer';
import type { Engine } from '../../../engine/engine.ts';
import { deleteKey } from '../../../engine/keyspace/key-effects.ts';
import { EVERY_KEY } from '../../../engine/keyspace/key-events.ts';
import { type Entry, type Keyspace, MISSING } from '../../../engine/keyspace/keyspace.ts';
import type { Module } from '../../../engine/module.ts';
import { HiddenState } from '../../../values/hidden/hidden-state.ts';
import { DROPPED_MESSAGES } from '../../../values/queue/counters.ts';
import { configurationOf } from '../../../values/queue/glance.ts';
import { type Queue, queueIn } from '../../../values/queue/queue.ts';
import { queueKind } from '../../../values/queue/queue-kind.ts';
import type { QueueRegistry } from '../../../values/queue/registry.ts';
import { streamKind } from '../../../values/stream/stream-effects.ts';
import { DEAD_LETTER_ROUTER, declarationOf, endsAtRestart, redeclareCopy } from './declaration.ts';
import { DELAY_ROUTER, type DelayNotes, endDelay, routeOrKeep } from './forwarding.ts';
import { STORED_PREFIX, Topology } from './topology.ts';

function isTransient(queue: Queue): boolean {
  const declaration = declarationOf(queue);
  return declaration !== undefined && endsAtRestart(declaration);
}

/** The exchanges of every database. Dead letters and delayed messages need them even when no AMQP port is open. */
export class Exchanges {
  /** Empty on a follower. */
  private readonly topologies = new Map<Keyspace, Topology>();

  constructor(
    private readonly engine: Engine,
    private readonly queues: QueueRegistry,
  ) {
    engine.heap.include(() => [...this.topologies.values()].reduce((sum, { heapBytes }) => sum + heapBytes, 0));
    // This covers exclusive queues too, which their connections keep.
    queues.staysUnpacked = isTransient;
    const { routers } = queues;
    routers.set(DEAD_LETTER_ROUTER, (letter) => routeOrKeep(this.of(letter.db), letter));
    routers.set(DELAY_ROUTER, ({ queue, message }) => {
      const { database, exchange } = queue.settings.notes as DelayNotes;
      return endDelay(this.of(engine.database(database)), exchange, message);
    });
  }

  of(db: Keyspace): Topology {
    const topology = this.topologies.get(db) ?? new Topology(db);
    this.topologies.set(db, topology);
    return topology;
  }

  /**
   * Loads the stored topologies, and deletes the exchanges and queues that must not survive a restart. This runs after
   * recovery, and before the queues requeue the messages that connections held.
   */
  load(): void {
    const { engine } = this;
    const stored = [...new HiddenState(engine, STORED_PREFIX).all()];
    for (const db of engine.databases) {
      const prefix = `${db.index}:`;
      const own = stored.filter(([name]) => name.startsWith(prefix));
      if (own.length === 0) continue;
      const topology = new Topology(db, new Map(own.map(([name, value]) => [name.slice(prefix.length), value])));
      this.topologies.set(db, topology);
      for (const each of topology.exchanges.values()) if (!each.definition.isDurable) topology.deleteExchange(each);
    }
    for (const queue of [...this.queues.unpacked]) {
      const { db, entry } = queue;
      if (entry === MISSING || !isTransient(queue)) continue;
      engine.stats.of(DROPPED_MESSAGES).queue_expired += queue.roster.count;
      deleteKey(db, entry);
    }
  }

  /**
   * Whether AMQP has declared or bound the key. Evicting such a key would leave all later messages to it unroutable.
   */
  isDestination(db: Keyspace, entry: Entry): boolean {
    const kind = db.kindOf(entry);
    if (kind === queueKind && declarationOf(configurationOf(db, entry)) !== undefined) return true;
    return (
      (kind === queueKind || kind === streamKind) &&
      this.topologies.get(db)?.knows(db.nameOf(entry).toString()) === true
    );
  }

  /** Removes the bindings of a queue or stream that is gone, in the same commit as its deletion. */
  unbind(db: Keyspace, entry: Entry | typeof EVERY_KEY): void {
    const topology = this.topologies.get(db);
    if (topology === undefined) return;
    if (entry === EVERY_KEY) for (const name of topology.queueNames) topology.forgetQueue(name);
    else if (isUtf8(db.nameOf(entry).view())) topology.forgetQueue(db.nameOf(entry).toString());
  }
}

/** Keeps exchanges and bindings in step with the keys, as these are loaded, deleted, evicted and copied. */
export function exchangeModule(exchanges: Exchanges): Module {
  return {
    load: () => exchanges.load(),
    goneKinds: [queueKind.id, streamKind.id],
    keyGone: (db, entry) => exchanges.unbind(db, entry),
    needsKey: (db, entry) => exchanges.isDestination(db, entry),
    keyCopied(db, entry) {
      const copy = queueIn(db, entry);
      if (copy !== undefined) redeclareCopy(copy);
    },
  };
}

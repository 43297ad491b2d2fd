import type { EngineCore } from '../../engine/keyspace/engine-core.ts';
import { governWork } from '../../engine/keyspace/governance.ts';
import { type Entry, type Keyspace, MISSING } from '../../engine/keyspace/keyspace.ts';
import { NEVER } from '../../engine/keyspace/lifetimes.ts';
import { Walk } from '../../engine/keyspace/walk.ts';
import type { Slice } from '../../memory/slice.ts';
import type { Steps } from '../../memory/steps.ts';
import { followConsumers, releaseLost } from './deliveries.ts';
import { configurationOf } from './glance.ts';
import { isHeld } from './message-page.ts';
import { queueOf } from './queue.ts';
import { QUEUE_KIND_ID, type QueueRegistry } from './registry.ts';

/** A database with more keys is searched for packed queues in the background, so that a takeover does not wait. */
const AT_ONCE_KEYS = 1024;

/**
 * After recovery or a takeover, the connections of the earlier process are gone. This returns the messages that they
 * held, and restarts the lifetimes that their consumers had suspended. A returned message may become a dead letter, so
 * every router must be loaded by now.
 */
export function forgetConsumers(engine: EngineCore, queues: QueueRegistry): void {
  const held = queues.live().flatMap((queue) => {
    // An MQTT session keeps what is in flight for its next connection.
    if (queue.db === engine.hidden) return [];
    if (queue.db.deadlineOf(queue.entry) === NEVER) followConsumers(queue);
    const rows = queue.roster.inFlight().filter(isHeld);
    return rows.map(({ id, deliveries }) => ({ queue, id, deliveries }));
  });
  engine.runner.runAs('upkeep', () => {
    for (const receipt of held) releaseLost(receipt);
  });
  // A packed queue has no held messages. It may have had consumers, since the journal does not record them.
  for (const db of engine.databases) {
    const { emptyCount, idleTimedCount } = queues.packer.totalsOf(db);
    if (idleTimedCount > 0 || (emptyCount > 0 && db.governor !== undefined)) restartLifetimes(db);
  }
}

function restartLifetimes(db: Keyspace): void {
  const { scheduler } = db.engine;
  const keys: Slice[] = [];
  const collect = (entry: Entry): void => {
    if (isEndlessQueue(db, entry)) keys.push(db.nameOf(entry).clone());
  };
  const restartCollected = (): void => {
    for (const key of keys.splice(0)) restartLifetime(db, db.stored(key));
  };
  function* inSteps(): Steps {
    for (const walk = new Walk(db, collect); !walk.isDone; restartCollected()) yield* walk.step();
  }
  if (db.contents.keys.count > AT_ONCE_KEYS) {
    scheduler.holdClock(scheduler.run(inSteps()));
    return;
  }
  db.contents.keys.forEach(collect);
  restartCollected();
}

const isEndlessQueue = (db: Keyspace, entry: Entry): boolean =>
  entry !== MISSING && db.kindOf(entry).id === QUEUE_KIND_ID && db.deadlineOf(entry) === NEVER;

function restartLifetime(db: Keyspace, entry: Entry): void {
  if (!isEndlessQueue(db, entry)) return;
  if (configurationOf(db, entry).settings.idleMs === undefined) governWork(db, entry);
  else followConsumers(queueOf(db, entry));
}

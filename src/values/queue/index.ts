import type { EngineCore } from '../../engine/keyspace/engine-core.ts';
import { EVERY_KEY } from '../../engine/keyspace/key-events.ts';
import { NEVER } from '../../engine/keyspace/lifetimes.ts';
import type { Module } from '../../engine/module.ts';
import { followConsumers, releaseLost } from './deliveries.ts';
import { isHeld } from './message-page.ts';
import { type Queue, queueOf } from './queue.ts';
import { queueEffects } from './queue-effects.ts';
import { queueKind } from './queue-kind.ts';
import { readCommands } from './read-commands.ts';
import { queueReceivers } from './receiving.ts';
import type { QueueRegistry } from './registry.ts';
import { sendBackReceivers } from './sending-back.ts';
import { waitCommands } from './wait-commands.ts';
import { writeCommands } from './write-commands.ts';

export function queueModule(engine: EngineCore, queues: QueueRegistry): Module {
  return {
    valueType: { kind: queueKind, effects: queueEffects, state: queues },
    commands: [{ name: 'queue', kind: queueKind, commands: [...writeCommands, ...readCommands, ...waitCommands()] }],
    receivers: { ...queueReceivers(engine.databases[0]), ...sendBackReceivers(engine.databases[0]) },
    load: () => releaseHeld(engine, queues),
    goneKinds: [queueKind.id],
    keyGone(db, entry, reason) {
      const leave = (queue: Queue): void => {
        queue.consumers?.cancel();
        if (queue.links?.count && reason !== 'renamed' && reason !== 'swapped' && reason !== 'shed')
          queues.linkListener?.messagesLost();
      };
      if (entry !== EVERY_KEY) leave(queueOf(db, entry));
      else for (const queue of queues.all) if (queue.db === db) leave(queue);
    },
  };
}

/**
 * After recovery, returns the messages that connections held before the restart, since those connections are gone. A
 * returned message may become a dead letter, so every router must be loaded by now.
 */
function releaseHeld(engine: EngineCore, queues: QueueRegistry): void {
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
}

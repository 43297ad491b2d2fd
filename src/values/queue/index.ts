import type { EngineCore } from '../../engine/keyspace/engine-core.ts';
import { EVERY_KEY } from '../../engine/keyspace/key-events.ts';
import type { Module } from '../../engine/module.ts';
import { forgetConsumers } from './lost-consumers.ts';
import { Packer } from './packer.ts';
import { type Queue, unpackedOf } from './queue.ts';
import { queueEffects } from './queue-effects.ts';
import { queueKind } from './queue-kind.ts';
import { readCommands } from './read-commands.ts';
import { queueReceivers } from './receiving.ts';
import type { QueueRegistry } from './registry.ts';
import { sendBackReceivers } from './sending-back.ts';
import { waitCommands } from './wait-commands.ts';
import { writeCommands } from './write-commands.ts';

export function queueModule(engine: EngineCore, queues: QueueRegistry): Module {
  const packer = new Packer(engine, queues);
  queues.packer = packer;
  return {
    valueType: { kind: queueKind, effects: queueEffects, state: queues },
    commands: [{ name: 'queue', kind: queueKind, commands: [...writeCommands, ...readCommands, ...waitCommands()] }],
    receivers: { ...queueReceivers(engine.databases[0]), ...sendBackReceivers(engine.databases[0]) },
    load() {
      forgetConsumers(engine, queues);
      packer.consider();
    },
    follow: () => packer.consider(),
    startUpkeep: () => packer.consider(),
    goneKinds: [queueKind.id],
    keyGone(db, entry, reason) {
      const leave = (queue: Queue): void => {
        queue.consumers?.cancel();
        if (queue.links?.count && reason !== 'renamed' && reason !== 'swapped' && reason !== 'shed')
          queues.linkListener?.messagesLost();
      };
      if (entry === EVERY_KEY) {
        for (const queue of queues.unpacked) if (queue.db === db) leave(queue);
        return;
      }
      const queue = unpackedOf(db, entry);
      if (queue === undefined) packer.tally(db, entry, -1);
      else leave(queue);
    },
  };
}

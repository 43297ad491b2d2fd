import type { Client } from '../commands/clients/client.ts';
import { EVERY_KEY } from '../engine/keyspace/key-events.ts';
import type { Module } from '../engine/module.ts';
import { machineCommand } from './machine-commands.ts';
import { machineEffects } from './machine-effects.ts';
import { machineKind } from './machine-kind.ts';
import type { Machines } from './machines.ts';
import { Flag, packedOf } from './stored/packed.ts';
import { decodeState } from './stored/state.ts';

export function machineModule(machines: Machines): Module<Client> {
  const { instances, queued, registry, runner } = machines;
  return {
    valueType: { kind: machineKind, effects: machineEffects, state: machines },
    commands: [{ name: 'machines', kind: machineKind, commands: [machineCommand] }],
    receivers: queued.receivers,
    load: () => machines.load(),
    // Report a changed machine now, and not only when the cluster needs this node as its owner.
    follow: () => registry.assertUnchanged(),
    split: () => queued.split(),
    startUpkeep: () => runner.budget.wake(),
    stop: () => runner.stop(),
    goneKinds: [machineKind.id],
    keyGone(db, entry, reason) {
      if (entry === EVERY_KEY) {
        queued.instancesLeft(reason === 'flushed');
        return runner.cancelIfGone();
      }
      const packed = packedOf(db, entry);
      const id = packed.id.toString();
      instances.tally(db, entry, packed, -1);
      runner.cancelIfGone(id);
      if ((packed.flags & Flag.queued) === 0 || reason === 'shed') return;
      if (reason === 'renamed') queued.instancesLeft(false);
      else queued.follow(id, db.nameOf(entry), decodeState(packed.current.body), undefined);
    },
  };
}

import type { Engine } from '../../engine/engine.ts';
import type { SlotRange } from '../../requests/slots.ts';
import { findMisplacement, type Identity, identitiesOf } from './identity.ts';
import { findMismatches, type MessageCounts, messageCountsOf } from './message-counts.ts';

// Tells whether the shards' data belongs together. A folder that was emptied, swapped or replaced would otherwise start as
// a shard that lacks its keys, and an empty first shard would delete every other shard's users and policies.

export interface Belonging {
  readonly identity: Identity | undefined;
  /** By the other shard's index. */
  readonly counts: readonly MessageCounts[];
}

export function belongingOf(engine: Engine, ranges: readonly SlotRange[]): Belonging {
  const identity = identitiesOf(engine).get('own');
  return { identity, counts: messageCountsOf(engine, identity?.ranges ?? ranges, ranges) };
}

/** Describes each reason why these shards are not one server's data at one moment. `all` is by each shard's index. */
export function findStrangers(all: readonly Belonging[], ranges: readonly SlotRange[]): string[] {
  const faults = all.flatMap(({ identity }, index) => findMisplacement(identity, index, ranges) ?? []);
  if (faults.length > 0) return faults;
  const ahead = all.findIndex(({ identity }) => Number(identity?.ranges.length) > ranges.length);
  if (ahead !== -1)
    return [`shard ${ahead} knows of more than ${ranges.length} shards, so a shard's folder is missing`];
  const stranger = all.findIndex(({ identity }) => identity?.group !== all[0].identity?.group);
  if (stranger !== -1) return [`the data of shard 0 and shard ${stranger} is from different servers`];
  return findMismatches(all.map(({ counts }) => counts)).map((each) => `the shards are not of one moment: ${each}`);
}

import type { Engine } from '../../engine/engine.ts';
import { type SlotRange, sizeOfRange } from '../../requests/slots.ts';
import { HiddenState } from '../../values/hidden/hidden-state.ts';
import type { ShardPlace } from './supervision.ts';

/** What a shard stores about itself. It is in the shard's journal, so it changes in a commit like any key. */
export interface Identity {
  /** The same for all shards of a server. */
  readonly group: string;
  readonly index: number;
  /** All shards' ranges. The shard's own is the truth, and its outboxes are divided as the others say. */
  readonly ranges: readonly SlotRange[];
  /** Set from a split until the other half's keys are gone. */
  readonly isShedding?: true;
  /** When those keys were gone. */
  readonly shed?: { readonly atMs: number; readonly sequence: number };
}

/** `own` is the shard's identity. `next` is set while its data is copied for a split, and is the new shard's identity. */
export const identitiesOf = (engine: Engine): HiddenState<Identity> => new HiddenState(engine, 'shard-identity:');

/**
 * Returns the identity under which loaded data must run in this place, or `undefined` for a server without shards. Throws
 * for another shard's data, before anything in that data can expire.
 */
export function identityFor(engine: Engine, { index, map }: ShardPlace): Identity | undefined {
  const stored = identitiesOf(engine);
  const [own, next] = [stored.get('own'), stored.get('next')];
  if (next?.index === index) return next;
  if (own === undefined && map.isNew && engine.gate.sequence === 0) return { group: map.id, index, ranges: map.ranges };
  if (map.ranges.length === 1) return own;
  const fault = findMisplacement(own, index, map.ranges);
  if (fault !== undefined) throw new Error(fault);
  return own;
}

/** The identity may be ahead of the map, since a shard is split before the map says so. */
export function findMisplacement(
  identity: Identity | undefined,
  index: number,
  ranges: readonly SlotRange[],
): string | undefined {
  if (identity === undefined) return `the folder of shard ${index} has no shard's data: it was emptied or replaced`;
  const [has, wanted] = [identity.ranges[identity.index], ranges[index]];
  const isAhead = identity.ranges.length > ranges.length && sizeOfRange(has) < sizeOfRange(wanted);
  if (identity.index === index && has[0] === wanted[0] && (has[1] === wanted[1] || isAhead)) return undefined;
  return `the folder of shard ${index} of ${ranges.length} has the data of shard ${identity.index} of ${identity.ranges.length}`;
}

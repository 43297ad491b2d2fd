import type { Engine } from '../../engine/engine.ts';
import { type SlotRange, shardOfSlot } from '../../requests/slots.ts';
import { appliedCountOf } from './inbox.ts';
import { outboxStreamOf } from './outbox.ts';

/** How far one shard's data has come with another shard. */
export interface MessageCounts {
  /** The messages to the other shard that were ever put in the outbox, and those of them that have left the outbox. */
  readonly sent: number;
  readonly confirmed: number;
  /** The messages from the other shard. */
  readonly applied: number;
}

/**
 * By the other shard's index in `ranges`. `known` are the ranges that this shard knows. The messages for a shard that it
 * has not heard of yet are in the outbox of that shard's parent.
 */
export function messageCountsOf(
  engine: Engine,
  known: readonly SlotRange[],
  ranges: readonly SlotRange[],
): MessageCounts[] {
  return ranges.map(([first], other) => {
    const stream = outboxStreamOf(engine, shardOfSlot(known, first));
    const sent = Number(stream?.nextId(0)?.seq ?? 1) - 1;
    return { sent, confirmed: sent - (stream?.log.length ?? 0), applied: appliedCountOf(engine, other) };
  });
}

/** Describes each pair of shards whose data would lose or repeat a message. `counts` are by each shard's index. */
export function findMismatches(counts: readonly (readonly MessageCounts[])[]): string[] {
  return counts.flatMap((own, from) =>
    own.flatMap(({ confirmed, sent }, to) => {
      const { applied } = counts[to][from];
      if (applied > sent) return `shard ${to} has messages that shard ${from} has not sent yet`;
      return applied < confirmed ? `shard ${to} lacks messages that shard ${from} has delivered` : [];
    }),
  );
}

import type { StoredBlock } from './segment.ts';

/** Parts of a block's content, as a start and an end for each. */
export type Ranges = number[];

/** A block that a checkpoint refers to. */
export interface LiveBlock {
  readonly offset: number;
  readonly frameBytes: number;
  /** The parts that keys refer to, in any order. Without ranges, all of the content is live. */
  ranges?: Ranges;
}

export interface LiveSegment {
  readonly number: number;
  readonly salt: number;
  /** By offset. Any other block of the segment is dead. */
  readonly blocks: Map<number, LiveBlock>;
}

/**
 * Which bytes of the segments one checkpoint refers to. A sealed block never gains content, so whatever is dead for that
 * checkpoint is dead for every later state too, and can be erased. That holds only for blocks whose writers had finished when the
 * checkpoint began: a later block is in no map yet, but may share a segment with blocks that are.
 */
export class LiveMap {
  readonly segments = new Map<number, LiveSegment>();

  constructor(
    /** Whether deleted values had all been freed when the map was begun, so that counts of live bytes are exact. */
    readonly trustsCounts = false,
  ) {}

  /** Notes that a key refers to these parts of the block, or without `ranges` to all of it. */
  add({ frameBytes, offset, segment }: StoredBlock, ranges: Ranges | undefined): void {
    const { blocks } = this.include(segment);
    const known = blocks.get(offset);
    if (known === undefined) blocks.set(offset, { offset, frameBytes, ranges });
    else if (ranges === undefined) known.ranges = undefined;
    else known.ranges?.push(...ranges);
  }

  /** Adds a segment, with no live block unless it has some already. */
  include({ number, salt }: Pick<LiveSegment, 'number' | 'salt'>): LiveSegment {
    const segment = this.segments.get(number) ?? { number, salt, blocks: new Map() };
    this.segments.set(number, segment);
    return segment;
  }

  /** The salt matters, because a segment's number may be given again once its file is gone. */
  find({ number, salt }: Pick<LiveSegment, 'number' | 'salt'>): LiveSegment | undefined {
    const segment = this.segments.get(number);
    return segment?.salt === salt ? segment : undefined;
  }
}

/** A copy of `content` with zeros in place of all that lies outside the ranges. */
export function keepOnly(content: Buffer, ranges: Ranges): Buffer {
  const kept = Buffer.alloc(content.length);
  for (let at = 0; at < ranges.length; at += 2) content.copy(kept, ranges[at], ranges[at], ranges[at + 1]);
  return kept;
}

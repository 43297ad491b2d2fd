/** The size thresholds of the engine. Tests shrink them, so that a little data exercises every path. */
export interface Tuning {
  /** These four are optional, since the arena, the journal, `DiskSpace` and `HeapBudget` have their own defaults. */
  readonly pageBytes?: number;
  readonly journalFileBytes?: number;
  readonly diskReserveBytes?: number;
  readonly heapBudgetBytes?: number;
  /** No checkpoint starts by itself for a smaller journal, which replays in a second or two. */
  readonly minCheckpointBytes: number;
  /** A longer string is a large value, which is saved in pieces of this size. */
  readonly inlineStringBytes: number;
  /** A collection with more elements or more bytes is no longer packed into its key's record. */
  readonly packedCount: number;
  readonly packedBytes: number;
  /** At least this many recently used queues stay unpacked, so that a busy queue is not unpacked for each command. */
  readonly unpackedQueues: number;
  /** A segment file is closed at this size. Disk space is freed a whole segment at a time. */
  readonly segmentBytes: number;
  /** Roughly how much a block holds before compression. Reading one entry reads its whole block. */
  readonly blockBytes: number;
  readonly blockCacheBytes: number;
  /** The limit on the unsealed entries of all streams together. Past it, blocks are sealed before they are full. */
  readonly unsealedBytes: number;
  /** What stays unsealed of packed streams once they are hardly written any more. */
  readonly restingBytes: number;
  /** Streams are packed only while there are more than this many, because unpacking costs each command some time. */
  readonly unpackedStreams: number;
  /**
   * A feed's entry holds a value of up to this size and this many items. A larger value is kept beside the entry.
   * An entry is built in one step, so the count bounds that stall.
   */
  readonly feedEntryBytes: number;
  readonly feedEntryItems: number;
  /** The largest message for a `feed-queue`. A JavaScript consumer can still make one string of it. */
  readonly feedMessageBytes: number;
}

export const defaultTuning: Tuning = {
  minCheckpointBytes: 128 * 1024 * 1024,
  inlineStringBytes: 256 * 1024,
  packedCount: 128,
  packedBytes: 8192,
  unpackedQueues: 1024,
  segmentBytes: 32 * 1024 * 1024,
  blockBytes: 64 * 1024,
  blockCacheBytes: 32 * 1024 * 1024,
  unsealedBytes: 256 * 1024 * 1024,
  restingBytes: 2 * 1024 * 1024,
  unpackedStreams: 32_768,
  feedEntryBytes: 1024 * 1024,
  feedEntryItems: 100_000,
  feedMessageBytes: 500 * 1024 * 1024,
};

import type { Apply } from './frame-reader.ts';

/** Batches of bytes, numbered from 1. After a crash a batch is there whole or not at all, and none is skipped. */
export interface Journal {
  /** Comes first, once. Gives `apply` each batch after `afterSequence`, and returns the last one's number. */
  recover(afterSequence: number, apply: Apply): Promise<number>;
  /** One at a time, and refused unless `sequence` is the next. The batch outlives the process, but not yet the machine. */
  append(sequence: number, payload: Buffer): Promise<void>;
  /** Makes the batches up to this one, whose append has resolved, durable. `isAwaited` is as for a file. */
  sync(throughSequence: number, isAwaited?: boolean): Promise<void>;
  /** Later appends wait for `released`, which must not fail. */
  holdUntil(released: Promise<void>): void;
  /** A hint that a `trim` through this batch will follow, so later batches are best stored apart from it. */
  expectTrim?(throughSequence: number): void;
  /** The batches up to this one are durable and will not be asked for again. */
  trim(throughSequence: number): Promise<void>;
  /** Syncs, unless a write or sync has failed, and lets go. */
  close(): Promise<void>;
}

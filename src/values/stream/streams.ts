import type { EngineCore } from '../../engine/keyspace/engine-core.ts';
import type { Sealer } from '../entries/sealer.ts';
import type { EntryWriter } from './entry-writer.ts';
import type { MovingContents } from './kept-effects.ts';
import type { StreamPacker } from './packer.ts';

export const STREAM_KIND_ID = 3;

/** Entries that a rule dropped before every group had read them, or that were pending when their stream ended. */
export const ENTRY_COUNTERS = { dropped: 0 };

/** What all the streams of one engine share. */
export interface Streams {
  readonly sealer: Sealer;
  readonly packer: StreamPacker;
  readonly writer: EntryWriter;
  readonly moving: MovingContents;
}

export const streamsOf = (engine: EngineCore): Streams => engine.stateOf(STREAM_KIND_ID);

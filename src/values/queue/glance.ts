import type { Entry, Keyspace } from '../../engine/keyspace/keyspace.ts';
import { type Configuration, type Counts, packedConfiguration, packedSummary } from './packed.ts';
import { unpackedOf } from './queue.ts';

// Facts about a queue in either form. Work that visits many queues asks here, since `queueOf` would unpack each.

export const countsOf = (db: Keyspace, entry: Entry): Counts =>
  unpackedOf(db, entry)?.roster ?? packedSummary(db.inline(entry));

/** The size of the messages, with their headers and envelopes. */
export const contentBytesOf = (db: Keyspace, entry: Entry): number =>
  (unpackedOf(db, entry) ?? packedSummary(db.inline(entry))).contentBytes;

export const configurationOf = (db: Keyspace, entry: Entry): Configuration =>
  unpackedOf(db, entry) ?? packedConfiguration(db.inline(entry));

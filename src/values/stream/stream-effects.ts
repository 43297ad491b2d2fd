import type { EngineCore } from '../../engine/keyspace/engine-core.ts';
import { EventClass } from '../../engine/keyspace/key-events.ts';
import { type Entry, type Keyspace, MISSING } from '../../engine/keyspace/keyspace.ts';
import type { Effect, KeyImage, Kind, Retention } from '../../engine/keyspace/kind.ts';
import { NEVER } from '../../engine/keyspace/lifetimes.ts';
import type { ByteWriter } from '../../memory/byte-writer.ts';
import { type Lifetime, UNSET } from '../../memory/lifetime.ts';
import type { Slice } from '../../memory/slice.ts';
import { inTurn, type Steps } from '../../memory/steps.ts';
import { Chunk } from '../entries/chunk.ts';
import type { CutRule } from '../entries/entry-log.ts';
import type { RetentionRules } from '../entries/retention-rules.ts';
import { retentionOf } from '../entries/retention-rules.ts';
import { readId, type StreamId, writeId } from '../entries/stream-id.ts';
import { saveGroup } from './group-effects.ts';
import { saveKept } from './kept-effects.ts';
import { forgetDue, saveProducers } from './producer-effects.ts';
import { type Counters, Stream } from './stream.ts';
import { ENTRY_COUNTERS, STREAM_KIND_ID } from './streams.ts';
import { noteDeleted, saveMarks } from './thinning-effects.ts';

// The stream kind, its retention rules, and the effects that change its entries, with their mutators.

/** Dropping a whole chunk costs about as much as ending one key, so one step of the sweep drops this many entries. */
const SWEPT_ENTRIES = 32_768;

const maxAgeOf = (stream: Stream, rules: RetentionRules): number => Math.min(stream.ownMaxAgeMs, rules.maxAgeMs);

const retention: Retention = {
  enforce(db, entry, all) {
    const rules = retentionOf(all);
    const stream = streamOf(db, entry);
    if (stream.maxAgeMs !== maxAgeOf(stream, rules)) setMaxAge(db, entry, maxAgeOf(stream, rules));
    if (stream.log.length > rules.maxLength || stream.contentBytes > rules.maxBytes) retain(db, entry, rules);
  },
  preview(db, entry, all) {
    const rules = retentionOf(all);
    const stream = streamOf(db, entry);
    const cut = stream.measure({ ...rules, minId: youngestKept(rules, db.engine.nowMs) });
    return cut.count > 0 || stream.maxAgeMs !== maxAgeOf(stream, rules) ? cut : undefined;
  },
  countUnread(db, entry) {
    const stream = streamOf(db, entry);
    db.engine.stats.of(ENTRY_COUNTERS).dropped += stream.countUnread(stream.log.length) + stream.pendingCount;
  },
};

export const streamKind: Kind = {
  id: STREAM_KIND_ID,
  name: 'stream',
  retention,
  encoding: () => 'stream',
  elements: {
    nextDeadline(db, entry) {
      const { log, maxAgeMs, producers } = streamOf(db, entry);
      const entryMs = maxAgeMs === Infinity || log.length === 0 ? NEVER : Number(log.firstMs) + maxAgeMs;
      return producers === undefined ? entryMs : Math.min(entryMs, producers.nextDeadline);
    },
    endDue: (db, entry, untilMs, limit) =>
      forgetDue(db, entry, untilMs, limit) ||
      retain(db, entry, { minId: youngestKept(streamOf(db, entry), untilMs), limit: SWEPT_ENTRIES }),
  },
};

/** The lowest id that `max-age` keeps. An entry is due at the time in its id plus the maximum age. */
function youngestKept({ maxAgeMs }: Pick<RetentionRules, 'maxAgeMs'>, nowMs: number): StreamId | undefined {
  return nowMs < maxAgeMs ? undefined : { ms: nowMs - maxAgeMs + 1, seq: 0 };
}

export function streamOf(db: Keyspace, entry: Entry): Stream {
  return db.large(entry) as Stream;
}

/** Whether the key is a feed that keeps expired values beside its entries. The RDB format cannot hold those values. */
export function hasKeptContents(db: Keyspace, entry: Entry): boolean {
  return db.kindOf(entry) === streamKind && Boolean(streamOf(db, entry).kept?.all.length);
}

export const newStream = (engine: EngineCore): Stream => new Stream(engine, saveStream);

const CREATE: Effect = { code: 96, keepsData: true, replay: (db, key, input) => createStream(db, key, input.time()) };

export function createStream(db: Keyspace, key: Slice, lifetime: Lifetime = UNSET): Entry {
  const entry = db.enlarge(db.create(key, MISSING, streamKind, 0, lifetime), newStream(db.engine));
  db.record(CREATE, entry)?.time(lifetime);
  db.endChange(entry);
  return entry;
}

const APPEND: Effect = {
  code: 97,
  keepsData: true,
  replay: (db, key, input) => appendEntry(db, db.existing(key, streamKind), readId(input), input.slice()),
};

/**
 * Appends an entry, whose id must be higher than every other. `fields` is the count of names and values, and then each
 * name and value as `ByteWriter.slice` writes it.
 */
export function appendEntry(db: Keyspace, entry: Entry, id: StreamId, fields: Slice, isAnnounced = true): void {
  const out = db.record(APPEND, entry);
  if (out !== undefined) writeId(out, id).slice(fields);
  db.beginChange(entry);
  streamOf(db, entry).append(id, fields);
  // Announce before `endChange`, in which a policy may trim the stream, so that `xadd` is heard before `xtrim`.
  if (isAnnounced) db.announce(EventClass.stream, 'xadd', db.nameOf(entry));
  db.endChange(entry);
}

const TRIM: Effect = {
  code: 98,
  replay: (db, key, input) => dropFirst(db, db.existing(key, streamKind), input.varint()),
};

function dropFirst(db: Keyspace, entry: Entry, count: number): void {
  db.record(TRIM, entry)?.varint(count);
  db.beginChange(entry);
  const stream = streamOf(db, entry);
  stream.log.dropFirst(count);
  stream.kept?.followTrim();
  db.endChange(entry);
}

/** Drops the oldest entries that the rule cuts, and returns how many. */
export function trimStream(db: Keyspace, entry: Entry, rule: CutRule): number {
  return trim(db, entry, streamOf(db, entry).measure(rule).count);
}

/**
 * Trims for a policy. No client asked for this trim, so the entries that a group will never get are counted as dropped.
 */
function retain(db: Keyspace, entry: Entry, rule: CutRule): number {
  const stream = streamOf(db, entry);
  const { count } = stream.measure(rule);
  db.engine.stats.of(ENTRY_COUNTERS).dropped += stream.countUnread(count);
  return trim(db, entry, count);
}

function trim(db: Keyspace, entry: Entry, count: number): number {
  if (count === 0) return 0;
  dropFirst(db, entry, count);
  db.announce(EventClass.stream, 'xtrim', db.nameOf(entry));
  return count;
}

const DELETE: Effect = {
  code: 99,
  replay: (db, key, input) => deleteEntry(db, db.existing(key, streamKind), readId(input)),
};

/** Deletes an entry, and returns whether it existed. */
export function deleteEntry(db: Keyspace, entry: Entry, id: StreamId): boolean {
  const stream = streamOf(db, entry);
  if (stream.log.find(id) === undefined) return false;
  const out = db.record(DELETE, entry);
  if (out !== undefined) writeId(out, id);
  db.beginChange(entry);
  stream.log.delete(id);
  noteDeleted(stream, id, id);
  db.endChange(entry);
  return true;
}

const COUNTERS: Effect = {
  code: 100,
  keepsData: true,
  replay: (db, key, input) =>
    setCounters(db, db.existing(key, streamKind), {
      lastId: readId(input),
      maxDeletedId: readId(input),
      nextOrdinal: input.varint(),
      entriesAdded: input.double(),
    }),
};

export function setCounters(db: Keyspace, entry: Entry, counters: Counters): void {
  const out = db.record(COUNTERS, entry);
  if (out !== undefined) writeCounters(out, counters);
  db.beginChange(entry);
  const stream = Object.assign(streamOf(db, entry), counters);
  // If the last id was set back, deleted entries that are still pending may be added again.
  for (const group of stream.groups) group.idleSinceMs = -Infinity;
  db.endChange(entry, false);
}

function writeCounters(out: ByteWriter, { lastId, maxDeletedId, nextOrdinal, entriesAdded }: Counters): void {
  writeId(writeId(out, lastId), maxDeletedId).varint(nextOrdinal).double(entriesAdded);
}

/** Makes the effect that sets `maxAgeMs` or `ownMaxAgeMs`, and the effect's mutator. */
function ageEffect(code: number, age: 'maxAgeMs' | 'ownMaxAgeMs') {
  const effect: Effect = {
    code,
    keepsData: true,
    replay: (db, key, input) => set(db, db.existing(key, streamKind), input.time()),
  };
  function set(db: Keyspace, entry: Entry, ageMs: number): void {
    db.record(effect, entry)?.time(ageMs);
    db.beginChange(entry);
    streamOf(db, entry)[age] = ageMs;
    db.reindex(entry);
  }
  return [effect, set] as const;
}

const [MAX_AGE, setMaxAge] = ageEffect(101, 'maxAgeMs');
const [OWN_MAX_AGE, setOwnMaxAge] = ageEffect(106, 'ownMaxAgeMs');

/** Gives the stream a `max-age` of its own, which a policy can only shorten. */
export function limitAge(db: Keyspace, key: Slice, entry: Entry, maxAgeMs: number): void {
  setOwnMaxAge(db, entry, maxAgeMs);
  retention.enforce(db, entry, db.rulesFor(key));
}

/** This effect occurs only in checkpoints. */
const CHUNK: Effect = {
  code: 102,
  replay(db, key, input) {
    const entry = db.existing(key, streamKind);
    const { log } = streamOf(db, entry);
    log.insert(Chunk.load(log, input));
    db.reindex(entry);
  },
};

function saveStream(stream: Stream, image: KeyImage): Steps {
  image.record(CREATE).time(image.lifetime);
  writeCounters(image.record(COUNTERS), stream);
  if (stream.maxAgeMs !== Infinity) image.record(MAX_AGE).time(stream.maxAgeMs);
  if (stream.ownMaxAgeMs !== Infinity) image.record(OWN_MAX_AGE).time(stream.ownMaxAgeMs);
  saveMarks(stream, image);
  return inTurn([
    stream.log.save(() => image.record(CHUNK)),
    ...stream.groups.map((group) => saveGroup(group, image)),
    saveKept(stream, image),
    saveProducers(stream, image),
  ]);
}

export const streamEffects: readonly Effect[] = [CREATE, APPEND, TRIM, DELETE, COUNTERS, MAX_AGE, OWN_MAX_AGE, CHUNK];

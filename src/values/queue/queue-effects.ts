import { isDeepStrictEqual } from 'node:util';
import { beforeFirstWork } from '../../engine/keyspace/governance.ts';
import type { Entry, Keyspace } from '../../engine/keyspace/keyspace.ts';
import type { Effect, KeyImage } from '../../engine/keyspace/kind.ts';
import { NEVER } from '../../engine/keyspace/lifetimes.ts';
import { type Lifetime, UNSET } from '../../memory/lifetime.ts';
import { Slice } from '../../memory/slice.ts';
import { inTurn, type Steps } from '../../memory/steps.ts';
import { Chunk } from '../entries/chunk.ts';
import { readLimits, readOrigins, readRow, writeLimits, writeOrigins, writeRow } from './encodings.ts';
import { labelEffects, saveLabels } from './label-effects.ts';
import { linkEffects, saveLinks } from './link-effects.ts';
import { WITHDRAWN } from './links.ts';
import { MAX_ROWS, type Row, State } from './message-page.ts';
import { canAppend, packedSummary, writeAppended, writeEmpty } from './packed.ts';
import { type Queue, queueOf, storedQueue, unpackedOf } from './queue.ts';
import { type Fate, QUEUE_KIND_ID, queuesOf } from './registry.ts';
import { type Limits, NO_LIMITS, NO_SETTINGS, type QueueSettings } from './settings.ts';

// Every change to a queue, each as a journal effect and its mutator. A mutator needs a live queue.

const CREATE: Effect = {
  code: 256,
  keepsData: true,
  replay(db, key, input) {
    const lifetime = input.time();
    const nonce = input.varint();
    createPacked(db, key, lifetime, nonce, input.varint());
  },
};

/** Creates an empty queue in packed form. The key must be missing. */
export function createPacked(
  db: Keyspace,
  key: Slice,
  lifetime: Lifetime = UNSET,
  nonce = db.engine.host.random.below(2 ** 31),
  lastId = 0,
): Entry {
  const { packer } = queuesOf(db.engine);
  const entry = packer.create(db, key, writeEmpty(packer.scratch, nonce, lastId), lifetime);
  db.record(CREATE, entry)?.time(lifetime).varint(nonce).varint(lastId);
  db.endChange(entry);
  return entry;
}

/** The key must be missing. */
export function createQueue(db: Keyspace, key: Slice, lifetime?: Lifetime, nonce?: number): Queue {
  return queueOf(db, createPacked(db, key, lifetime, nonce));
}

const SETTINGS: Effect = {
  code: 257,
  replay: (db, key, input) => setSettings(storedQueue(db, key), JSON.parse(input.slice().toString())),
};

export function setSettings(queue: Queue, settings: QueueSettings): void {
  const { db, entry } = queue;
  const json = Slice.of(JSON.stringify(settings));
  db.record(SETTINGS, entry)?.slice(json);
  db.beginChange(entry);
  queue.settings = Object.keys(settings).length === 0 ? NO_SETTINGS : settings;
  queue.settingsBytes = queue.settings === NO_SETTINGS ? 0 : json.length;
  db.endChange(entry);
}

const LIMITS: Effect = {
  code: 258,
  keepsData: true,
  replay: (db, key, input) => setLimits(storedQueue(db, key), readLimits(input)),
};

export function setLimits(queue: Queue, limits: Limits): void {
  const { db, entry } = queue;
  const out = db.record(LIMITS, entry);
  if (out !== undefined) writeLimits(out, limits);
  db.beginChange(entry);
  // Format 1's checkpoints store limits for every queue. Most of those queues have no limits, and can share
  // `NO_LIMITS`.
  queue.limits = isDeepStrictEqual(limits, NO_LIMITS) ? NO_LIMITS : limits;
  db.reindex(entry);
}

const APPEND: Effect = {
  code: 259,
  keepsData: true,
  replay(db, key, input) {
    const entry = db.existing(key, db.engine.kinds[QUEUE_KIND_ID]);
    const row = readRow(input, (unpackedOf(db, entry) ?? packedSummary(db.inline(entry))).lastId);
    const content = input.slice();
    if (!appendPacked(db, entry, row, content)) appendMessage(queueOf(db, entry), row, content);
  },
};

/** `content` is what `writeMessage` wrote. The id must be the highest so far. */
export function appendMessage(queue: Queue, row: Row, content: Slice): void {
  const { db, entry } = queue;
  if (queue.roster.count === 0 && queue.keptUntilMs === NEVER) beforeFirstWork(db, entry);
  const out = db.record(APPEND, entry);
  if (out !== undefined) writeRow(out, row, queue.lastId).slice(content);
  db.beginChange(entry);
  queue.lastId = row.id;
  queue.log.append({ ms: 0, seq: row.id, ordinal: row.id }, content);
  queue.roster.append(row);
  endChange(queue, entry, row);
}

/**
 * Does what `appendMessage` does, without unpacking the queue, and returns whether that was possible. If so, the entry
 * may have moved.
 */
export function appendPacked(db: Keyspace, entry: Entry, row: Row, content: Slice): boolean {
  if (unpackedOf(db, entry) !== undefined) return false;
  const summary = packedSummary(db.inline(entry));
  if (!canAppend(db.engine, summary, row, content)) return false;
  const { packer } = queuesOf(db.engine);
  if (summary.count === 0) beforeFirstWork(db, entry);
  const out = db.record(APPEND, entry);
  if (out !== undefined) writeRow(out, row, summary.lastId).slice(content);
  db.beginChange(entry);
  db.endChange(packer.rewrite(db, entry, writeAppended(packer.scratch, db.inline(entry), row, content)));
  return true;
}

const STATE: Effect = {
  code: 260,
  keepsData: true,
  replay(db, key, input) {
    const queue = storedQueue(db, key);
    const row = queue.roster.get(input.varint());
    if (row === undefined) throw new Error("a queue's effect finds no message");
    const head = input.varint();
    setState(queue, row, (head & 3) as State, input.time(), head >> 2);
  },
};

/** Updates the given `row` object too. */
export function setState(queue: Queue, row: Row, state: State, dueMs: number, deliveries = row.deliveries): void {
  const { db, entry } = queue;
  db.record(STATE, entry)
    ?.varint(row.id)
    .varint(deliveries * 4 + state)
    .time(dueMs);
  db.beginChange(entry);
  row.state = state;
  row.dueMs = dueMs;
  row.deliveries = deliveries;
  queue.roster.replace(row);
  endChange(queue, entry, row);
}

const REMOVE: Effect = { code: 261, replay: (db, key, input) => removeMessage(storedQueue(db, key), input.varint()) };

export function removeMessage(queue: Queue, id: number, fate: Fate = 'removed'): void {
  const { db, entry, log, roster } = queue;
  const link = queue.links?.linkOf(id);
  if (link !== undefined && link !== WITHDRAWN)
    queuesOf(db.engine).linkListener?.messageEnded(link, fate, queue.labels?.labelOf(id)?.error.toString() ?? '');
  db.record(REMOVE, entry)?.varint(id);
  db.beginChange(entry);
  if (id === roster.firstId) log.dropFirst(1);
  else log.delete({ ms: 0, seq: id });
  roster.delete(id);
  queue.labels?.forget(id);
  queue.links?.delete(id);
  db.endChange(entry);
}

const PURGE: Effect = { code: 262, replay: (db, key, input) => removeWaiting(storedQueue(db, key), input.varint()) };

/** Removes the ready and delayed messages up to this id. */
export function removeWaiting(queue: Queue, throughId: number): void {
  const { db, entry } = queue;
  db.record(PURGE, entry)?.varint(throughId);
  db.beginChange(entry);
  const spared = queue.roster.deleteWaiting(throughId).map((seq) => ({ ms: 0, seq }));
  queue.log.deleteThrough({ ms: 0, seq: throughId }, spared);
  queue.labels?.setPurged(Math.max(throughId, queue.labels.purgedThroughId));
  if (queue.links?.count) queuesOf(db.engine).linkListener?.messagesLost();
  db.endChange(entry);
}

const DROPPED: Effect = { code: 265, replay: (db, key, input) => setDropped(storedQueue(db, key), input.varint()) };

/** This is always part of another write to the queue, so watchers and policies are not told of a second change. */
export function setDropped(queue: Queue, count: number): void {
  const { db, entry } = queue;
  db.record(DROPPED, entry)?.varint(count);
  db.beginChange(entry);
  queue.droppedCount = count;
}

const LAST_ID: Effect = {
  code: 271,
  keepsData: true,
  replay: (db, key, input) => setLastId(storedQueue(db, key), input.varint()),
};

/** Raises the last id, as part of a restore. */
export function setLastId(queue: Queue, id: number): void {
  const { db, entry } = queue;
  db.record(LAST_ID, entry)?.varint(id);
  db.beginChange(entry);
  queue.lastId = id;
}

const ORIGINS: Effect = {
  code: 272,
  keepsData: true,
  replay: (db, key, input) => setOrigins(storedQueue(db, key), readOrigins(input)),
};

export function setOrigins(queue: Queue, origins: readonly string[]): void {
  const { db, entry } = queue;
  const out = db.record(ORIGINS, entry);
  if (out !== undefined) writeOrigins(out, origins);
  db.beginChange(entry);
  queue.origins = origins;
  db.endChange(entry);
}

function endChange(queue: Queue, entry: Entry, row: Row): void {
  queue.db.endChange(entry);
  if (row.state === State.ready) queue.consumers?.wake();
}

// Only checkpoints contain `PACKED`, `ROWS` and `CHUNK`.

const PACKED: Effect = {
  code: 275,
  keepsData: true,
  replay(db, key, input) {
    const lifetime = input.time();
    db.endChange(queuesOf(db.engine).packer.create(db, key, input.slice(), lifetime));
  },
};

export function savePacked(packed: Slice, image: KeyImage): void {
  image.record(PACKED).time(image.lifetime).slice(packed);
}

const ROWS: Effect = {
  code: 263,
  replay(db, key, input) {
    const queue = storedQueue(db, key);
    const rows: Row[] = [];
    const count = input.varint();
    if (count === 0 || count > MAX_ROWS) throw new RangeError('a page of a queue has a wrong count');
    while (rows.length < count) rows.push(readRow(input, rows.at(-1)?.id ?? 0));
    queue.roster.insert(rows);
    db.reindex(queue.entry);
  },
};

const CHUNK: Effect = {
  code: 264,
  replay(db, key, input) {
    const { entry, log } = storedQueue(db, key);
    log.insert(Chunk.load(log, input));
    db.reindex(entry);
  },
};

export function saveQueue(queue: Queue, image: KeyImage): Steps {
  image.record(CREATE).time(image.lifetime).varint(queue.nonce).varint(queue.lastId);
  if (queue.settings !== NO_SETTINGS) image.record(SETTINGS).slice(Slice.of(JSON.stringify(queue.settings)));
  if (queue.limits !== NO_LIMITS) writeLimits(image.record(LIMITS), queue.limits);
  if (queue.droppedCount > 0) image.record(DROPPED).varint(queue.droppedCount);
  if (queue.origins.length > 0) writeOrigins(image.record(ORIGINS), queue.origins);
  const saveRows = (rows: Row[]): void => {
    const out = image.record(ROWS).varint(rows.length);
    for (const [index, row] of rows.entries()) writeRow(out, row, index === 0 ? 0 : rows[index - 1].id);
  };
  const steps = [queue.log.save(() => image.record(CHUNK)), queue.roster.save(saveRows)];
  if (queue.labels !== undefined) steps.push(saveLabels(queue.labels, image));
  if (queue.links !== undefined) steps.push(saveLinks(queue.links, image));
  return inTurn(steps);
}

export const queueEffects: readonly Effect[] = [
  CREATE,
  SETTINGS,
  LIMITS,
  APPEND,
  STATE,
  REMOVE,
  PURGE,
  ROWS,
  CHUNK,
  DROPPED,
  LAST_ID,
  ORIGINS,
  PACKED,
  ...labelEffects,
  ...linkEffects,
];

import type { EngineCore } from '../../engine/keyspace/engine-core.ts';
import { NEVER } from '../../engine/keyspace/lifetimes.ts';
import { ByteReader } from '../../memory/byte-reader.ts';
import type { ByteWriter } from '../../memory/byte-writer.ts';
import { Slice } from '../../memory/slice.ts';
import { bodyOf, type Contents, hasBody } from '../entries/bodies.ts';
import { readLimits, readOrigins, readRow, writeLimits, writeOrigins, writeRow } from './encodings.ts';
import { isWaiting, ownTimeOf, type Row, State } from './message-page.ts';
import { Queue, type SaveQueue } from './queue.ts';
import { type Limits, NO_LIMITS, NO_SETTINGS, type QueueSettings } from './settings.ts';

// A small queue as the bytes in its key's record. docs/formats/effects.md has the layout. A summary and the settings
// come first, so that the sweep, eviction and policies can read them without unpacking the queue. Each function that
// writes a queue empties `out` first, and returns a view of `out`.

/** Every use of a packed queue copies all of its messages, and their bodies never move to disk. */
export const MAX_PACKED_MESSAGES = 32;
const MAX_PACKED_BYTES = 2048;

const Flag = { hasSettings: 1, hasLimits: 2, hasIdleMs: 4 } as const;

const NO_BLOCKS: Contents = new Map();

export interface Counts {
  readonly count: number;
  readonly readyCount: number;
  readonly delayedCount: number;
}

interface Summary extends Counts {
  readonly nextDeadlineMs: number;
  readonly contentBytes: number;
  readonly lastId: number;
  readonly flags: number;
}

export interface Configuration {
  readonly settings: QueueSettings;
  readonly limits: Limits;
}

export const hasIdleMs = ({ flags }: Summary): boolean => (flags & Flag.hasIdleMs) !== 0;

function isSmall({ tuning }: EngineCore, count: number, contentBytes: number): boolean {
  const { packedBytes, packedCount } = tuning;
  return count <= Math.min(packedCount, MAX_PACKED_MESSAGES) && contentBytes <= Math.min(packedBytes, MAX_PACKED_BYTES);
}

/** Whether the queue is small, and the packed form has a place for all of its state. */
export function fitsPacked({ engine, labels, links, log }: Queue): boolean {
  return (
    isSmall(engine, log.length, log.sizeBytes) &&
    (labels === undefined || labels.isEmpty) &&
    !links?.count &&
    log.chunks.every((chunk) => hasBody(chunk, NO_BLOCKS))
  );
}

/** Whether `writeAppended` can add this message. Settings and limits might act on it, so the queue must have none. */
export function canAppend(engine: EngineCore, summary: Summary, row: Row, content: Slice): boolean {
  const { contentBytes, count, flags } = summary;
  return flags === 0 && isWaiting(row) && isSmall(engine, count + 1, contentBytes + content.length);
}

export function writeEmpty(out: ByteWriter, nonce: number, lastId: number): Slice {
  const summary = {
    nextDeadlineMs: NEVER,
    count: 0,
    readyCount: 0,
    delayedCount: 0,
    contentBytes: 0,
    lastId,
    flags: 0,
  };
  writeOrigins(writeSummary(out, summary).varint(nonce).varint(0), []);
  return viewOf(out);
}

export function writeAppended(out: ByteWriter, packed: Slice, row: Row, content: Slice): Slice {
  const input = new ByteReader(packed);
  const { contentBytes, count, delayedCount, flags, nextDeadlineMs, readyCount } = readSummary(input);
  writeSummary(out, {
    nextDeadlineMs: Math.min(nextDeadlineMs, ownTimeOf(row)),
    count: count + 1,
    readyCount: readyCount + (row.state === State.ready ? 1 : 0),
    delayedCount: delayedCount + (row.state === State.delayed ? 1 : 0),
    contentBytes: contentBytes + content.length,
    lastId: row.id,
    flags,
  });
  return viewOf(writeRow(out.raw(input.ahead), row, 0).slice(content));
}

export function writePacked(out: ByteWriter, queue: Queue): Slice {
  const { contentBytes, lastId, limits, log, nextDeadlineMs, roster, settings } = queue;
  const { count, delayedCount, readyCount } = roster;
  const flags =
    (settings === NO_SETTINGS ? 0 : Flag.hasSettings) |
    (limits === NO_LIMITS ? 0 : Flag.hasLimits) |
    (settings.idleMs === undefined ? 0 : Flag.hasIdleMs);
  writeSummary(out, { nextDeadlineMs, count, readyCount, delayedCount, contentBytes, lastId, flags });
  if (flags & Flag.hasSettings) out.slice(Slice.of(JSON.stringify(settings)));
  if (flags & Flag.hasLimits) writeLimits(out, limits);
  writeOrigins(out.varint(queue.nonce).varint(queue.droppedCount), queue.origins);
  for (const chunk of log.chunks) {
    const body = bodyOf(chunk, NO_BLOCKS);
    for (const rows = chunk.rows(); rows.next(); )
      writeRow(out, roster.get(rows.ordinal) as Row, 0).slice(rows.fieldsIn(body));
  }
  return viewOf(out);
}

export const packedSummary = (packed: Slice): Summary => readSummary(new ByteReader(packed));

export function packedConfiguration(packed: Slice): Configuration {
  const input = new ByteReader(packed);
  return readConfiguration(input, readSummary(input));
}

/** Returns a queue with its own copy of the messages, which the caller must make the value of a key. */
export function readPacked(engine: EngineCore, packed: Slice, saveQueue: SaveQueue): Queue {
  const input = new ByteReader(packed);
  const summary = readSummary(input);
  const { limits, settings, settingsBytes } = readConfiguration(input, summary);
  const queue = new Queue(engine, input.varint(), saveQueue);
  queue.settings = settings;
  queue.settingsBytes = settingsBytes;
  queue.limits = limits;
  queue.lastId = summary.lastId;
  queue.droppedCount = input.varint();
  const origins = readOrigins(input);
  if (origins.length > 0) queue.origins = origins;
  while (!input.isDone) {
    const row = readRow(input, 0);
    queue.log.append({ ms: 0, seq: row.id, ordinal: row.id }, input.slice());
    queue.roster.append(row);
  }
  return queue;
}

const viewOf = (out: ByteWriter): Slice => new Slice(out.bytes, 0, out.length);

function writeSummary(out: ByteWriter, summary: Summary): ByteWriter {
  out.length = 0;
  out.time(summary.nextDeadlineMs).varint(summary.count).varint(summary.readyCount).varint(summary.delayedCount);
  return out.varint(summary.contentBytes).varint(summary.lastId).byte(summary.flags);
}

function readSummary(input: ByteReader): Summary {
  return {
    nextDeadlineMs: input.time(),
    count: input.varint(),
    readyCount: input.varint(),
    delayedCount: input.varint(),
    contentBytes: input.varint(),
    lastId: input.varint(),
    flags: input.byte(),
  };
}

function readConfiguration(input: ByteReader, { flags }: Summary): Configuration & { readonly settingsBytes: number } {
  const json = flags & Flag.hasSettings ? input.slice() : undefined;
  return {
    settings: json === undefined ? NO_SETTINGS : JSON.parse(json.toString()),
    settingsBytes: json?.length ?? 0,
    limits: flags & Flag.hasLimits ? readLimits(input) : NO_LIMITS,
  };
}

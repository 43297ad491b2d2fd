import type { EngineCore } from '../../engine/keyspace/engine-core.ts';
import { ByteReader } from '../../memory/byte-reader.ts';
import type { ByteWriter } from '../../memory/byte-writer.ts';
import { Slice } from '../../memory/slice.ts';
import { bodyOf, type Contents, hasBody } from '../entries/bodies.ts';
import { type Row, State } from './message-page.ts';
import { Queue } from './queue.ts';
import { readLimits, readOrigins, readRow, saveQueue, writeLimits, writeOrigins, writeRow } from './queue-effects.ts';
import { type Limits, NO_LIMITS, NO_SETTINGS, type QueueSettings } from './settings.ts';

// A small queue as the bytes in its key's record. docs/formats/effects.md has the layout. The counts and the settings
// come first, so that the sweep, eviction and policies can read them without unpacking the queue.

/** Every use of a packed queue copies all of its messages, and their bodies never move to disk. */
export const MAX_PACKED_MESSAGES = 32;
const MAX_PACKED_BYTES = 2048;

const NO_BLOCKS: Contents = new Map();

export interface Counts {
  readonly count: number;
  readonly readyCount: number;
  readonly delayedCount: number;
}

interface Summary extends Counts {
  readonly contentBytes: number;
  /** Whether the settings have `idleMs`. */
  readonly isIdleTimed: boolean;
}

export interface Configuration {
  readonly settings: QueueSettings;
  readonly limits: Limits;
}

/** Whether the queue is small, and the packed form has a place for all of its state. */
export function fitsPacked({ engine, labels, links, log }: Queue): boolean {
  const { packedBytes, packedCount } = engine.tuning;
  return (
    log.length <= Math.min(packedCount, MAX_PACKED_MESSAGES) &&
    log.sizeBytes <= Math.min(packedBytes, MAX_PACKED_BYTES) &&
    (labels === undefined || labels.isEmpty) &&
    !links?.count &&
    log.chunks.every((chunk) => hasBody(chunk, NO_BLOCKS))
  );
}

/** Whether a connection holds a message of the queue, or a dead letter is waiting to leave. */
export const hasHeld = ({ roster }: Queue): boolean =>
  roster.waitingCount < roster.count && roster.inFlight().some(({ state }) => state === State.held);

export function writePacked(out: ByteWriter, queue: Queue): void {
  const { limits, log, roster, settings } = queue;
  out.time(queue.nextDeadlineMs).varint(roster.count).varint(roster.readyCount).varint(roster.delayedCount);
  out.varint(log.sizeBytes).byte(settings.idleMs === undefined ? 0 : 1);
  out.slice(settings === NO_SETTINGS ? Slice.EMPTY : Slice.of(JSON.stringify(settings)));
  out.byte(limits === NO_LIMITS ? 0 : 1);
  if (limits !== NO_LIMITS) writeLimits(out, limits);
  out.varint(queue.nonce).varint(queue.lastId).varint(queue.droppedCount);
  writeOrigins(out, queue.origins);
  let idBefore = 0;
  for (const chunk of log.chunks) {
    const body = bodyOf(chunk, NO_BLOCKS);
    for (const rows = chunk.rows(); rows.next(); idBefore = rows.ordinal)
      writeRow(out, roster.get(rows.ordinal) as Row, idBefore).slice(rows.fieldsIn(body));
  }
}

export const packedDeadlineMs = (packed: Slice): number => new ByteReader(packed).time();

export const packedSummary = (packed: Slice): Summary => readSummary(new ByteReader(packed));

export function packedConfiguration(packed: Slice): Configuration {
  const input = new ByteReader(packed);
  readSummary(input);
  return readConfiguration(input);
}

/** Returns a queue with its own copy of the messages, which the caller must make the value of a key. */
export function readPacked(engine: EngineCore, packed: Slice): Queue {
  const input = new ByteReader(packed);
  readSummary(input);
  const { limits, settings, settingsBytes } = readConfiguration(input);
  const queue = new Queue(engine, input.varint(), saveQueue);
  queue.settings = settings;
  queue.settingsBytes = settingsBytes;
  queue.limits = limits;
  queue.lastId = input.varint();
  queue.droppedCount = input.varint();
  const origins = readOrigins(input);
  if (origins.length > 0) queue.origins = origins;
  for (let id = 0; !input.isDone; ) {
    const row = readRow(input, id);
    id = row.id;
    queue.log.append({ ms: 0, seq: id, ordinal: id }, input.slice());
    queue.roster.append(row);
  }
  return queue;
}

function readSummary(input: ByteReader): Summary {
  input.time();
  return {
    count: input.varint(),
    readyCount: input.varint(),
    delayedCount: input.varint(),
    contentBytes: input.varint(),
    isIdleTimed: input.byte() === 1,
  };
}

function readConfiguration(input: ByteReader): Configuration & { readonly settingsBytes: number } {
  const json = input.slice();
  return {
    settings: json.length === 0 ? NO_SETTINGS : JSON.parse(json.toString()),
    settingsBytes: json.length,
    limits: input.byte() === 0 ? NO_LIMITS : readLimits(input),
  };
}

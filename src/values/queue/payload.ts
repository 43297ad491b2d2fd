import { createHash } from 'node:crypto';
import { NEVER } from '../../engine/keyspace/lifetimes.ts';
import { ByteReader } from '../../memory/byte-reader.ts';
import type { ByteWriter } from '../../memory/byte-writer.ts';
import { searchFirst } from '../../memory/search.ts';
import { Slice } from '../../memory/slice.ts';
import { MAX_REQUEST_BYTES } from '../../requests/limits.ts';
import { demand } from '../../storage/rdb/format.ts';
import { isTime, isTimeOrNever, readNumber, readTime, readTimeOrNever } from '../../storage/rdb/own-fields.ts';
import { RecentNames } from '../../storage/rdb/recent-names.ts';
import { visitEntries } from '../entries/bodies.ts';
import { MAX_ERROR_BYTES, MAX_UNIQUE_NAME_BYTES } from './arguments.ts';
import { readRow, writeOrigins, writeRow } from './encodings.ts';
import { decodeTable } from './field-table.ts';
import type { Claim } from './labels.ts';
import { readMessage } from './message.ts';
import { ID_LIMIT, isDoomed, MAX_DELIVERIES, type Row, State } from './message-page.ts';
import { MAX_ORIGINS, type Queue } from './queue.ts';
import { DEATH_REASONS } from './registry.ts';
import { type Limits, NO_LIMITS, NO_SETTINGS, type QueueSettings } from './settings.ts';

// A queue as DUMP writes it and RESTORE reads it. docs/formats/payloads.md has the layout.

const ORIGIN_BYTES = 16;

/** Dead letters and expiries enter even a queue that has run out of ids, so a restored queue must have many to spare. */
export const MAX_RESTORED_ID = ID_LIMIT / 2;

/** Headers are decoded onto V8's heap. This leaves ample room above `MAX_HEADER_BYTES` for a dead letter's `x-death`. */
const MAX_TABLE_BYTES = 1024 * 1024;

/** AMQP's queue arguments, which are the only settings, come to about 1 KiB at most. */
const MAX_SETTINGS_BYTES = 16 * 1024;

/** About what the journal takes for a message or a name, beyond its bytes in the payload. */
const OVERHEAD_BYTES = 32;

/** Checks the parts of a payload that only a protocol understands. Each method throws a `FormatError`. */
export interface ProtocolChecks {
  /** Returns the settings that the restored queue is to have, given the parsed JSON of the original's settings. */
  settingsFrom(json: unknown): QueueSettings;
  checkEnvelope(envelope: Slice): void;
}

export interface DumpedMessage {
  readonly row: Row;
  /** As `writeMessage` wrote it. */
  readonly content: Slice;
  readonly error: Slice;
  /** Set if the message holds a `UNIQUE` name. */
  readonly claim: Claim | undefined;
}

/** A validated payload. Messages and names are parsed again for each iteration, since they may not fit on V8's heap. */
export interface DumpedQueue {
  readonly nonce: number;
  readonly lastId: number;
  readonly droppedCount: number;
  readonly settings: QueueSettings;
  /** Only the `message-ttl` and its start. The other limits come from the settings and from the new key's policies. */
  readonly limits: Limits;
  /** The digest of this payload, and those of the payloads that the dumped queue had taken in. */
  readonly origin: string;
  readonly earlierOrigins: readonly string[];
  readonly messageCount: number;
  readonly keptCount: number;
  /** About how much of the journal the queue takes. */
  readonly weightBytes: number;
  messages(): Iterable<DumpedMessage>;
  /** The names whose `KEEP` has outlived their message. */
  keptNames(): Iterable<Claim>;
}

/** `grew` is called after each message and name, and may throw to give up. This may park. */
export function writeQueue(out: ByteWriter, queue: Queue, grew: () => void): void {
  const { engine, labels, limits, log, origins, roster, settings } = queue;
  out.varint(queue.nonce).varint(queue.lastId).varint(queue.droppedCount);
  out.slice(settings === NO_SETTINGS ? Slice.EMPTY : Slice.of(JSON.stringify(settings)));
  out.time(limits.messageTtlMs).time(limits.ttlSinceMs);
  writeOrigins(out, origins);
  // A linked message belongs to its instance, which pushes the message again when the instance is restored.
  out.varint(roster.count - countLinked(queue));
  let idBefore = 0;
  visitEntries(engine, log.chunks, ({ ordinal: id }, content) => {
    if (queue.links?.linkOf(id) !== undefined) return;
    const claim = labels?.claimBy(id);
    writeRow(out, roster.get(id) as Row, idBefore).slice(content);
    out.slice(labels?.labelOf(id)?.error ?? Slice.EMPTY).slice(claim?.name ?? Slice.EMPTY);
    if (claim !== undefined) out.time(claim.keptUntilMs);
    idBefore = id;
    grew();
  });
  labels?.forEachClaim(({ id, keptUntilMs, name }) => {
    // A claim with neither a message nor a `KEEP` is left over from a purge, and has ended.
    if (keptUntilMs === NEVER || roster.get(id) !== undefined) return;
    out.slice(name).varint(id).time(keptUntilMs);
    grew();
  });
}

function countLinked({ links, roster }: Queue): number {
  let [count, cursor] = [0, 0];
  if (links === undefined) return 0;
  do {
    const { ids, next } = links.scan(cursor);
    count += ids.filter((id) => roster.get(id) !== undefined).length;
    cursor = next;
  } while (cursor !== 0);
  return count;
}

/** Validates all that `writeQueue` wrote. Throws a `FormatError`, or a `RangeError` or `SyntaxError` from a parser. */
export function readQueue(body: Slice, checks: ProtocolChecks): DumpedQueue {
  const input = new ByteReader(body);
  const rest = (): Slice => new Slice(body.bytes, input.position, body.end);
  const head = readHead(input, checks);
  const messageCount = readNumber(input, Math.min(body.length, MAX_REQUEST_BYTES / OVERHEAD_BYTES));
  const ids = new Float64Array(messageCount);
  const names = new RecentNames();
  const checkName = (name: Slice): void =>
    demand(name.length > 0 && name.length <= MAX_UNIQUE_NAME_BYTES && names.add(name), 'a unique name is invalid');

  const messageBytes = rest();
  let [index, labelBytes] = [0, 0];
  for (const message of readMessages(input, messageCount)) {
    checkRow(message.row, index === 0 ? 0 : ids[index - 1], head.lastId);
    checkContent(message, checks);
    if (message.claim !== undefined) checkName(message.claim.name);
    // The journal repeats a name in the message's label, and again with its error.
    labelBytes += message.claim === undefined ? 0 : 2 * message.claim.name.length + OVERHEAD_BYTES;
    ids[index++] = message.row.id;
  }

  // The digest stops before the kept names, whose order differs from one process to the next.
  const digest = createHash('sha256').update(body.bytes.subarray(body.start, input.position)).digest();
  const keptBytes = rest();
  let keptCount = 0;
  for (const { id, name } of readKeptNames(input)) {
    checkName(name);
    const hasMessage = ids[searchFirst(messageCount, (at) => ids[at] >= id)] === id;
    demand(id > 0 && id <= head.lastId && !hasMessage, 'a kept name has a wrong id');
    keptCount++;
  }

  return {
    ...head,
    origin: digest.toString('hex', 0, ORIGIN_BYTES),
    messageCount,
    keptCount,
    weightBytes: body.length + labelBytes + (messageCount + keptCount) * OVERHEAD_BYTES,
    messages: () => readMessages(new ByteReader(messageBytes), messageCount),
    keptNames: () => readKeptNames(new ByteReader(keptBytes)),
  };
}

type Head = Pick<DumpedQueue, 'nonce' | 'lastId' | 'droppedCount' | 'settings' | 'limits' | 'earlierOrigins'>;

function readHead(input: ByteReader, checks: ProtocolChecks): Head {
  const nonce = readNumber(input, 2 ** 31 - 1);
  const lastId = readNumber(input, MAX_RESTORED_ID);
  const droppedCount = readNumber(input, ID_LIMIT);
  const json = input.slice();
  demand(json.length <= MAX_SETTINGS_BYTES, 'the settings are too long');
  const settings = json.length === 0 ? NO_SETTINGS : checks.settingsFrom(JSON.parse(json.toString()));
  const limits = { ...NO_LIMITS, messageTtlMs: readTimeOrNever(input), ttlSinceMs: readTime(input) };
  const earlierOrigins = Array.from({ length: readNumber(input, MAX_ORIGINS) }, () => {
    const origin = input.slice();
    demand(origin.length === ORIGIN_BYTES, 'an origin has a wrong length');
    return origin.view().toString('hex');
  });
  return { nonce, lastId, droppedCount, settings, limits, earlierOrigins };
}

function* readMessages(input: ByteReader, count: number): Generator<DumpedMessage> {
  for (let left = count, idBefore = 0; left > 0; left--) {
    const row = readRow(input, idBefore);
    const [content, error, name] = [input.slice(), input.slice(), input.slice()];
    const claim = name.length === 0 ? undefined : { name, id: row.id, keptUntilMs: readTimeOrNever(input) };
    idBefore = row.id;
    yield { row, content, error, claim };
  }
}

function* readKeptNames(input: ByteReader): Generator<Claim> {
  while (!input.isDone) yield { name: input.slice(), id: input.varint(), keptUntilMs: readTime(input) };
}

function checkRow(row: Row, idBefore: number, lastId: number): void {
  const { deliveries, dueMs, expiresMs, id, readyMs, state } = row;
  demand(id > idBefore && id <= lastId, "a message's id is out of order");
  demand(isTimeOrNever(dueMs) && isTimeOrNever(expiresMs) && isTime(readyMs), "a message's time is out of range");
  demand(
    state === State.held || (state === State.ready) === (dueMs === NEVER),
    "a message's time does not fit its state",
  );
  demand(deliveries <= (isDoomed(row) ? DEATH_REASONS.length - 1 : MAX_DELIVERIES), 'a delivery count is out of range');
}

function checkContent({ content, error, row }: DumpedMessage, checks: ProtocolChecks): void {
  const { body, envelope, headers } = readMessage(content);
  demand(body.length === row.bodyBytes, "a message's size is wrong");
  demand(headers.length <= MAX_TABLE_BYTES && error.length <= MAX_ERROR_BYTES, 'headers or an error are too long');
  if (headers.length > 0) decodeTable(headers.view());
  if (envelope.length > 0) checks.checkEnvelope(envelope);
}

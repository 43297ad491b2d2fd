import type { Engine } from '../../engine/engine.ts';
import { err } from '../../engine/errors.ts';
import { MAX_REPLY_BYTES } from '../../engine/limits.ts';
import type { Reply } from '../../engine/reply.ts';
import { ArenaBytes } from '../../memory/arena-bytes.ts';
import { ByteReader } from '../../memory/byte-reader.ts';
import { Slice } from '../../memory/slice.ts';
import { StoredBlock } from '../../storage/segment.ts';
import type { Chunk } from '../entries/chunk.ts';
import type { EntryLog } from '../entries/entry-log.ts';
import type { Place, Rows } from '../entries/rows.ts';
import { compareIds, type StreamId } from '../entries/stream-id.ts';

/** What an entry adds to a reply beyond its fields, at the least. */
const ENTRY_OVERHEAD_BYTES = 24;

const MAX_AHEAD_CHUNKS = 16;

/** Neighbouring entries of one chunk. Without a chunk, the id of an entry that is gone. */
interface Span {
  readonly chunk: Chunk | undefined;
  readonly from: StreamId;
  readonly count: number;
  body: Slice | undefined;
}

/**
 * The entries that a command will answer with. They are chosen from the directories alone, then loaded, which may
 * park the command, and then written. The stream must not change in between.
 */
export class Selection {
  count = 0;
  private sizeBytes = 0;
  private readonly spans: Span[] = [];
  /** Those that a reader who is going through the stream will ask for next. */
  private following: readonly Chunk[] = [];

  constructor(private readonly isReverse = false) {}

  static range(log: EntryLog, start: StreamId, end: StreamId, limit: number, isReverse = false): Selection {
    const selection = new Selection(isReverse);
    const { chunks } = log;
    const first = log.indexFor(start);
    const last = Math.min(log.indexFor(end), chunks.length - 1);
    for (let step = 0; step <= last - first && selection.count < limit; step++) {
      const index = isReverse ? last - step : first + step;
      const chunk = chunks[index];
      const room = limit - selection.count;
      if (index > first && index < last && chunk.count <= room)
        selection.add(chunk, start, chunk.count, chunk.liveBytes);
      else selection.addPart(chunk, start, end, room);
    }
    const next = first + selection.spans.length;
    const aheadCount = Math.min(2 * selection.spans.length, MAX_AHEAD_CHUNKS);
    if (!isReverse && selection.count > 1)
      selection.following = chunks.slice(next, Math.min(next + aheadCount, last + 1));
    return selection;
  }

  /** In the order given. One that is gone is answered as its id and nil. */
  static of(log: EntryLog, ids: readonly StreamId[]): Selection {
    const selection = new Selection();
    for (const id of ids) {
      const found = log.find(id);
      selection.add(found?.chunk, id, 1, found?.rows.sizeBytes ?? 0);
    }
    return selection;
  }

  /** Must come before the command has changed or answered anything. */
  static load(engine: Engine, selections: readonly Selection[]): void {
    if (selections.reduce((sum, { sizeBytes }) => sum + sizeBytes, 0) > MAX_REPLY_BYTES) {
      throw err(`the reply would be over ${MAX_REPLY_BYTES} bytes: ask for fewer entries with COUNT`);
    }
    const spans = selections.flatMap((selection) => selection.spans);
    const blocks = blocksOf(spans.map(({ chunk }) => chunk));
    const contents = new Map(engine.blocks.require(blocks).map((content, index) => [blocks[index], Slice.of(content)]));
    engine.blocks.readAhead(blocksOf(selections.flatMap((selection) => selection.following)));
    for (const span of spans) {
      const body = span.chunk?.body;
      span.body = body instanceof ArenaBytes ? body.content(engine.arena) : body && contents.get(body);
    }
  }

  /** The places of the entries that are there. */
  places(): Place[] {
    const places: Place[] = [];
    for (const span of this.spans) visit(span, (rows) => places.push(rows.place()));
    return places;
  }

  /** Writes an array of the entries. */
  reply(reply: Reply): void {
    reply.array(this.count);
    this.replyItems(reply);
  }

  replyItems(reply: Reply): void {
    const ids = new IdWriter(reply);
    const write = (id: StreamId, fields: Slice | undefined): void => {
      reply.array(2);
      ids.write(id);
      if (fields === undefined) reply.nilArray();
      else replyFields(reply, fields);
    };
    for (const span of this.spans) {
      const fieldsAt = ({ offset, sizeBytes }: Rows): Slice | undefined => span.body?.part(offset, offset + sizeBytes);
      if (span.chunk === undefined) {
        write(span.from, undefined);
      } else if (this.isReverse) {
        const entries: [Place, Slice | undefined][] = [];
        visit(span, (rows) => entries.push([rows.place(), fieldsAt(rows)]));
        for (const [id, fields] of entries.reverse()) write(id, fields);
      } else {
        visit(span, (rows) => write(rows, fieldsAt(rows)));
      }
    }
  }

  /** Adds those of a chunk's entries that are in the range: the first `room`, or in reverse the last. */
  private addPart(chunk: Chunk, start: StreamId, end: StreamId, room: number): void {
    const rows = chunk.rows();
    const places: Place[] = [];
    let count = 0;
    let sizeBytes = 0;
    for (
      let has = rows.seek(start);
      has && compareIds(rows, end) <= 0 && (this.isReverse || count < room);
      has = rows.next()
    ) {
      if (this.isReverse) places.push(rows.place());
      count++;
      sizeBytes += rows.sizeBytes;
    }
    if (count > room) this.add(chunk, places[count - room], room, 0);
    else if (count > 0) this.add(chunk, start, count, sizeBytes);
  }

  private add(chunk: Chunk | undefined, from: StreamId, count: number, sizeBytes: number): void {
    this.spans.push({ chunk, from, count, body: undefined });
    this.count += count;
    this.sizeBytes += sizeBytes + count * ENTRY_OVERHEAD_BYTES;
  }
}

function blocksOf(chunks: readonly (Chunk | undefined)[]): StoredBlock[] {
  return [...new Set(chunks.map((chunk) => chunk?.body).filter((body) => body instanceof StoredBlock))];
}

function visit({ chunk, from, count }: Span, see: (rows: Rows) => void): void {
  const rows = chunk?.rows();
  if (!rows?.seek(from)) return;
  see(rows);
  for (let seen = 1; seen < count && rows.next(); seen++) see(rows);
}

function replyFields(reply: Reply, fields: Slice): void {
  const input = new ByteReader(fields);
  reply.array(input.varint());
  while (!input.isDone) reply.bulk(input.slice());
}

/** Writes ids without making a string of each: neighbours mostly share their milliseconds. */
class IdWriter {
  private readonly bytes = Buffer.allocUnsafe(48);
  private ms: StreamId['ms'] = -1;
  private prefixLength = 0;

  constructor(private readonly reply: Reply) {}

  write({ ms, seq }: StreamId): void {
    if (ms !== this.ms) {
      this.ms = ms;
      this.prefixLength = this.digits(ms, 0) + 1;
      this.bytes[this.prefixLength - 1] = 0x2d;
    }
    this.reply.bulk(new Slice(this.bytes, 0, this.digits(seq, this.prefixLength)));
  }

  /** Returns where they end. */
  private digits(value: StreamId['ms'], start: number): number {
    if (typeof value === 'number' && value < 1000) {
      const end = start + (value < 10 ? 1 : value < 100 ? 2 : 3);
      for (let at = end - 1, rest = value | 0; at >= start; at--, rest = (rest / 10) | 0)
        this.bytes[at] = 0x30 + (rest % 10);
      return end;
    }
    const text = String(value);
    for (let at = 0; at < text.length; at++) this.bytes[start + at] = text.charCodeAt(at);
    return start + text.length;
  }
}

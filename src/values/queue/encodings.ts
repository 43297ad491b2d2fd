import type { ByteReader } from '../../memory/byte-reader.ts';
import type { ByteWriter } from '../../memory/byte-writer.ts';
import { Slice } from '../../memory/slice.ts';
import type { Row, State } from './message-page.ts';
import type { Limits } from './settings.ts';

// The parts of a queue that effects, packed queues and DUMP's payloads all store in the same way.

// A stored row begins with one byte: its state, plus a flag for each optional field that is present.
const [GAP, PRIORITY, DELIVERIES, DUE, EXPIRES, READY] = [4, 8, 16, 32, 64, 128];

export function writeRow(out: ByteWriter, row: Row, idBefore: number): ByteWriter {
  const flags =
    (row.id === idBefore + 1 ? 0 : GAP) |
    (row.priority === 0 ? 0 : PRIORITY) |
    (row.deliveries === 0 ? 0 : DELIVERIES) |
    (row.dueMs === Infinity ? 0 : DUE) |
    (row.expiresMs === Infinity ? 0 : EXPIRES) |
    (row.readyMs === 0 ? 0 : READY);
  out.byte(flags | row.state);
  if (flags & GAP) out.varint(row.id - idBefore);
  out.varint(row.bodyBytes);
  if (flags & PRIORITY) out.byte(row.priority);
  if (flags & DELIVERIES) out.varint(row.deliveries);
  if (flags & DUE) out.time(row.dueMs);
  if (flags & EXPIRES) out.time(row.expiresMs);
  return flags & READY ? out.time(row.readyMs) : out;
}

export function readRow(input: ByteReader, idBefore: number): Row {
  const flags = input.byte();
  return {
    id: idBefore + (flags & GAP ? input.varint() : 1),
    bodyBytes: input.varint(),
    priority: flags & PRIORITY ? input.byte() : 0,
    state: (flags & 3) as State,
    deliveries: flags & DELIVERIES ? input.varint() : 0,
    dueMs: flags & DUE ? input.time() : Infinity,
    expiresMs: flags & EXPIRES ? input.time() : Infinity,
    readyMs: flags & READY ? input.time() : 0,
  };
}

export function readLimits(input: ByteReader): Limits {
  return { messageTtlMs: input.time(), ttlSinceMs: input.time(), maxLength: input.double(), maxBytes: input.double() };
}

export function writeLimits(out: ByteWriter, { messageTtlMs, ttlSinceMs, maxLength, maxBytes }: Limits): void {
  out.time(messageTtlMs).time(ttlSinceMs).double(maxLength).double(maxBytes);
}

export const readOrigins = (input: ByteReader): string[] => input.list(() => input.slice().view().toString('hex'));

export function writeOrigins(out: ByteWriter, origins: readonly string[]): void {
  out.varint(origins.length);
  for (const origin of origins) out.slice(Slice.of(Buffer.from(origin, 'hex')));
}

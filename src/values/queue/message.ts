import { ByteReader } from '../../memory/byte-reader.ts';
import type { ByteWriter } from '../../memory/byte-writer.ts';
import { Slice } from '../../memory/slice.ts';

/** What is stored of a message and never changes. Every door sees its body and its headers. */
export interface Message {
  readonly body: Slice;
  /** A field table, which the door has checked: see field-table.ts. */
  readonly headers: Slice;
  /** Empty, or what only the door that took it in understands, after a byte from `Origin`. */
  readonly envelope: Slice;
}

/** Stored, so these never change. */
export const Origin = { amqp: 1, mqtt: 2, amqpWithItinerary: 3 } as const;

export const sizeOfMessage = ({ body, envelope, headers }: Message): number =>
  body.length + envelope.length + headers.length;

export function writeMessage(out: ByteWriter, { body, headers, envelope }: Message): void {
  out.slice(envelope).slice(headers).raw(body);
}

/** The parts share the memory of `stored`. */
export function readMessage(stored: Slice): Message {
  const input = new ByteReader(stored);
  const envelope = input.slice();
  const headers = input.slice();
  return { body: new Slice(stored.bytes, input.position, stored.end), headers, envelope };
}

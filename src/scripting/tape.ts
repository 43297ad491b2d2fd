import { ByteReader } from '../memory/byte-reader.ts';
import { ByteWriter } from '../memory/byte-writer.ts';
import { Slice } from '../memory/slice.ts';
import { formatDouble } from '../requests/doubles.ts';
import { CommandError } from '../requests/errors.ts';
import { INT64_MAX, INT64_MIN, type Int64 } from '../requests/integers.ts';
import type { Reply } from '../requests/reply.ts';
import { MAX_LUA_BYTES } from './limits.ts';

/**
 * The first byte of each item on a tape. Items up to `verbatim` are followed by bytes, items from `integer` to `set` by
 * a double, and `nil` by nothing. `boolean` and `bigNumber` come only out of Lua.
 */
export const Item = {
  status: 0,
  error: 1,
  bulk: 2,
  verbatim: 3,
  integer: 4,
  double: 5,
  array: 6,
  map: 7,
  set: 8,
  nil: 9,
  boolean: 10,
  bigNumber: 11,
};

const OK = Slice.of('OK');

const MAX_PLAIN_LENGTH = 48;
const ASCII = /^[ -~]*$/;

/** If a large reply grows the buffer beyond this size, the buffer is dropped afterwards. */
const KEPT_BYTES = 1024 * 1024;

/**
 * A recording of one reply. Every reply passes through a tape on its way into or out of Lua. So Lua, which can be
 * stopped at any moment, never runs in the middle of a command or of a reply to a client.
 */
export class Tape implements Reply {
  protocol: 2 | 3 = 2;
  private readonly out = new ByteWriter();
  private droppedBytes = 0;

  /** Whether the reply is larger than an interpreter's memory. The recording is then incomplete. */
  get isOverfull(): boolean {
    return this.out.length + this.droppedBytes > MAX_LUA_BYTES;
  }

  get isError(): boolean {
    return this.out.bytes[0] === Item.error;
  }

  clear(): void {
    this.out.consume(this.out.length, KEPT_BYTES);
    this.droppedBytes = 0;
  }

  read(): ByteReader {
    return new ByteReader(new Slice(this.out.bytes, 0, this.out.length));
  }

  replay(reply: Reply): void {
    for (const input = this.read(); !input.isDone; ) {
      const item = input.byte();
      if (item === Item.bulk) reply.bulk(input.slice());
      else if (item === Item.integer) reply.integer(saturate(input.double()));
      else if (item === Item.array) reply.array(input.double());
      else if (item === Item.nil) reply.nil();
      else if (item === Item.status) reply.status(input.slice().toString());
      else if (item === Item.error) reply.error(new CommandError(input.slice().toString()));
      else if (item === Item.verbatim) reply.verbatim(input.slice().toString());
      else if (item === Item.double) reply.double(input.double());
      else if (item === Item.boolean) reply.boolean(input.double() === 1);
      else if (item === Item.bigNumber) reply.bigNumber(input.slice().toString());
      else if (item === Item.map) reply.map(input.double());
      else reply.set(input.double());
    }
  }

  /** Starts an aggregate whose size is not known yet, and returns the place for `close`. */
  open(item: number): number {
    this.out.byte(item).double(0);
    return this.out.length - 8;
  }

  close(place: number, size: number): void {
    this.out.bytes.writeDoubleLE(size, place);
  }

  ok(): void {
    this.addBytes(Item.status, OK);
  }

  status(text: string): void {
    this.addText(Item.status, text);
  }

  error(error: CommandError): void {
    this.addBytes(Item.error, Slice.of(error.message));
  }

  integer(value: Int64): void {
    this.addNumber(Item.integer, Number(value));
  }

  double(value: number): void {
    if (this.protocol === 2) this.text(formatDouble(value));
    else this.addNumber(Item.double, value);
  }

  boolean(value: boolean): void {
    this.addNumber(Item.boolean, Number(value));
  }

  bigNumber(digits: string): void {
    this.addBytes(Item.bigNumber, Slice.of(digits));
  }

  bulk(value: Slice | undefined): void {
    if (value === undefined) this.nil();
    else this.addBytes(Item.bulk, value);
  }

  text(value: string): void {
    this.addText(Item.bulk, value);
  }

  verbatim(value: string): void {
    this.addBytes(this.protocol === 2 ? Item.bulk : Item.verbatim, Slice.of(value));
  }

  nil(): void {
    if (!this.isOverfull) this.out.byte(Item.nil);
  }

  nilArray(): void {
    this.nil();
  }

  array(length: number): void {
    this.addNumber(Item.array, length);
  }

  map(pairs: number): void {
    if (this.protocol === 2) this.array(pairs * 2);
    else this.addNumber(Item.map, pairs);
  }

  set(length: number): void {
    this.addNumber(this.protocol === 2 ? Item.array : Item.set, length);
  }

  push(length: number): void {
    this.array(length);
  }

  private addNumber(item: number, value: number): void {
    if (!this.isOverfull) this.out.byte(item).double(value);
  }

  /** Short ASCII, such as a score, is copied here, because `Slice.of` calls into native code. */
  private addText(item: number, text: string): void {
    const { out } = this;
    if (text.length > MAX_PLAIN_LENGTH || this.isOverfull || !ASCII.test(text)) {
      this.addBytes(item, Slice.of(text));
      return;
    }
    const bytes = out.byte(item).varint(text.length).reserve(text.length);
    for (let index = 0; index < text.length; index++) bytes[out.length++] = text.charCodeAt(index);
  }

  private addBytes(item: number, bytes: Slice): void {
    if (this.out.length + this.droppedBytes + bytes.length > MAX_LUA_BYTES) this.droppedBytes += bytes.length;
    else this.out.byte(item).slice(bytes);
  }
}

function saturate(integer: number): Int64 {
  return Math.abs(integer) < 2 ** 63 ? integer : integer > 0 ? INT64_MAX : INT64_MIN;
}

import { ByteWriter } from '../../memory/byte-writer.ts';
import { Slice } from '../../memory/slice.ts';
import { formatDouble } from '../../requests/doubles.ts';
import type { CommandError } from '../../requests/errors.ts';
import type { Int64 } from '../../requests/integers.ts';
import { MAX_REPLY_BYTES } from '../../requests/limits.ts';
import type { EntryCursor, Reply } from '../../requests/reply.ts';
import { EntryEncoder } from './entry-encoder.ts';

const [ARRAY, MAP, SET, PUSH, INTEGER, BULK, VERBATIM, ZERO, CR, LF] = Buffer.from('*%~>:$=0\r\n');
const OK = Slice.of('+OK\r\n');
const NIL = Slice.of('_\r\n');
const NIL_BULK = Slice.of('$-1\r\n');
const NIL_ARRAY = Slice.of('*-1\r\n');

const PLAIN_LENGTH = 48;

/** Writes replies as RESP2 or RESP3. */
export class ReplyWriter implements Reply {
  protocol: 2 | 3 = 2;
  readonly out = new ByteWriter();
  /** A reply was too large and was cut short, so the connection must not go on. */
  hasOverflowed = false;

  ok(): void {
    this.out.raw(OK);
  }

  status(text: string): void {
    this.line('+', text);
  }

  error(error: CommandError): void {
    this.line('-', error.message);
  }

  integer(value: Int64): void {
    if (typeof value === 'number' && value >= 0 && value < 2 ** 31) this.header(INTEGER, value);
    else this.line(':', String(BigInt(value)));
  }

  double(value: number): void {
    if (this.protocol === 2) this.text(formatDouble(value));
    else this.line(',', formatDouble(value));
  }

  boolean(value: boolean): void {
    if (this.protocol === 2) this.integer(Number(value));
    else this.line('#', value ? 't' : 'f');
  }

  bigNumber(digits: string): void {
    if (this.protocol === 2) this.text(digits);
    else this.line('(', digits);
  }

  bulk(value: Slice | undefined): void {
    if (value === undefined) this.nil();
    else this.sized(BULK, value);
  }

  text(value: string): void {
    const { length } = this.out;
    this.header(BULK, value.length);
    if (this.plainLine(value)) return;
    this.out.length = length;
    this.sized(BULK, Slice.of(value));
  }

  verbatim(value: string): void {
    if (this.protocol === 2) this.text(value);
    else this.sized(VERBATIM, Slice.of(`txt:${value}`));
  }

  nil(): void {
    this.out.raw(this.protocol === 2 ? NIL_BULK : NIL);
  }

  nilArray(): void {
    this.out.raw(this.protocol === 2 ? NIL_ARRAY : NIL);
  }

  array(length: number): void {
    this.header(ARRAY, length);
  }

  map(pairs: number): void {
    if (this.protocol === 2) this.header(ARRAY, pairs * 2);
    else this.header(MAP, pairs);
  }

  set(length: number): void {
    this.header(this.protocol === 2 ? ARRAY : SET, length);
  }

  push(length: number): void {
    this.header(this.protocol === 2 ? ARRAY : PUSH, length);
  }

  entries(body: Slice, cursor: EntryCursor, count: number): void {
    const encoder = new EntryEncoder(this.out, body);
    for (let written = 0; written < count; written++, cursor.next()) {
      if (this.out.length + cursor.sizeBytes > MAX_REPLY_BYTES) this.hasOverflowed = true;
      if (this.hasOverflowed) return;
      encoder.write(cursor);
    }
  }

  /** Writes a one-line reply. Line breaks are replaced, because the text may quote a client and could forge a reply. */
  private line(type: string, text: string): void {
    this.out.byte(type.charCodeAt(0));
    if (!this.plainLine(text)) this.out.raw(Slice.of(`${text.replace(/[\r\n]/g, ' ')}\r\n`));
  }

  /**
   * The fast path for short, printable ASCII, such as an id or a score. For other text it writes nothing and returns
   * false.
   */
  private plainLine(text: string): boolean {
    if (text.length > PLAIN_LENGTH) return false;
    const { out } = this;
    const bytes = out.reserve(text.length + 2);
    const end = out.length + text.length;
    for (let at = out.length, index = 0; at < end; at++, index++) {
      const code = text.charCodeAt(index);
      if (code < 0x20 || code > 0x7e) return false;
      bytes[at] = code;
    }
    bytes[end] = CR;
    bytes[end + 1] = LF;
    out.length = end + 2;
    return true;
  }

  private sized(type: number, value: Slice): void {
    const { out } = this;
    if (out.length + value.length > MAX_REPLY_BYTES) this.hasOverflowed = true;
    if (this.hasOverflowed) return;
    this.header(type, value.length);
    const bytes = out.reserve(value.length + 2);
    const end = out.length + value.length;
    value.copyTo(bytes, out.length);
    bytes[end] = CR;
    bytes[end + 1] = LF;
    out.length = end + 2;
  }

  /** `value` is from 0 to 2^31 - 1. */
  private header(type: number, value: number): void {
    const { out } = this;
    const bytes = out.reserve(13);
    let end = out.length + 2;
    if (value < 10) {
      bytes[end - 2] = type;
      bytes[end - 1] = ZERO + value;
      bytes[end] = CR;
      bytes[end + 1] = LF;
      out.length = end + 2;
      return;
    }
    for (let rest = value | 0; rest >= 10; rest = (rest / 10) | 0) end++;
    bytes[out.length] = type;
    for (let at = end - 1, rest = value | 0; at > out.length; at--, rest = (rest / 10) | 0)
      bytes[at] = ZERO + (rest % 10);
    bytes[end] = CR;
    bytes[end + 1] = LF;
    out.length = end + 2;
  }
}

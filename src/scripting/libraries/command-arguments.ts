import { Slice } from '../../memory/slice.ts';
import { Args } from '../../requests/args.ts';
import { formatDouble } from '../../requests/doubles.ts';
import { MAX_REQUEST_BYTES } from '../../requests/limits.ts';
import { Text, Value } from '../lua/layout.ts';
import { type Stack, Type } from '../lua/stack.ts';

const SLAB_BYTES = 64 * 1024;
const ZERO = 0x30;

/** Up to this size, a loop over words beats the call into native code. */
const MAX_SHORT_BYTES = 256;

/**
 * Turns the arguments of `redis.call` into a request. The bytes are copied out of Lua's memory and never overwritten,
 * because commands rely on a request's bytes staying unchanged.
 */
export class CommandArguments {
  private slab = Buffer.allocUnsafeSlow(0);
  /** The same memory as `slab`. Each argument begins at a word, as Lua's strings do, so whole words can be copied. */
  private slabWords = new Int32Array(0);
  private usedWords = 0;

  /** Returns the request, or an error message if the values on the stack are not valid arguments. */
  read(lua: Stack): Args | string {
    const { base, machine, top } = lua;
    const { words } = machine;
    if (top === 0) return 'Please specify at least one argument for this redis lib call';
    const items = new Array<Slice>(top);
    let sizeBytes = 0;
    // This is the hottest loop of most scripts, so it reads the slots itself, and not through `Stack`.
    for (let index = 0, slot = base; index < top; index++, slot += Value.words) {
      if (words[slot + Value.type] === Type.number) {
        items[index] = this.print(lua.number(index + 1));
        continue;
      }
      if (words[slot + Value.type] !== Type.string)
        return 'Lua redis lib command arguments must be strings or integers';
      const text = words[slot] >> 2;
      const length = words[text + Text.length];
      sizeBytes += length;
      if (sizeBytes > MAX_REQUEST_BYTES) return 'the arguments of a command are larger than a request may be';
      items[index] = length <= MAX_SHORT_BYTES ? this.copyShort(words, text, length) : this.copyLong(lua, index + 1);
    }
    machine.spend(sizeBytes);
    return new Args(items);
  }

  private copyShort(words: Int32Array, text: number, length: number): Slice {
    const item = this.allocate(length);
    const { slabWords, usedWords } = this;
    for (let from = text + Text.bytes, to = item.start >> 2; to < usedWords; ) slabWords[to++] = words[from++];
    return item;
  }

  private copyLong(lua: Stack, index: number): Slice {
    const bytes = lua.bytes(index);
    if (bytes.length > SLAB_BYTES / 4) return bytes.unpooledClone();
    const item = this.allocate(bytes.length);
    bytes.copyTo(item.bytes, item.start);
    return item;
  }

  /** Formats a number at full precision. Lua itself would print only 14 digits. */
  private print(value: number): Slice {
    if (value >= 0 && Number.isSafeInteger(value)) return this.printWhole(value);
    const text = formatDouble(value);
    const item = this.allocate(text.length);
    for (let at = 0; at < text.length; at++) item.bytes[item.start + at] = text.charCodeAt(at);
    return item;
  }

  /** Makes no string, since V8 is slow to print an integer as large as a time. */
  private printWhole(value: number): Slice {
    let length = 1;
    for (let limit = 10; value >= limit; limit *= 10) length++;
    const item = this.allocate(length);
    for (let at = item.end - 1, rest = value; at >= item.start; at--) {
      const tens = Math.floor(rest / 10);
      item.bytes[at] = ZERO + (rest - tens * 10);
      rest = tens;
    }
    return item;
  }

  private allocate(sizeBytes: number): Slice {
    const wordCount = (sizeBytes + 3) >> 2;
    if (this.usedWords + wordCount > this.slabWords.length) {
      this.slab = Buffer.allocUnsafeSlow(SLAB_BYTES);
      this.slabWords = new Int32Array(this.slab.buffer);
      this.usedWords = 0;
    }
    const start = this.usedWords << 2;
    this.usedWords += wordCount;
    return new Slice(this.slab, start, start + sizeBytes);
  }
}

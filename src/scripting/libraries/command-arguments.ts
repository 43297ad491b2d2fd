import { Slice } from '../../memory/slice.ts';
import { Args } from '../../requests/args.ts';
import { formatDouble } from '../../requests/doubles.ts';
import { MAX_REQUEST_BYTES } from '../../requests/limits.ts';
import type { Machine } from '../lua/machine.ts';
import { type Stack, Type } from '../lua/stack.ts';

const SLAB_BYTES = 64 * 1024;
const MAX_SLAB_ITEM_BYTES = SLAB_BYTES / 16;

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
    const { top } = lua;
    if (top === 0) return 'Please specify at least one argument for this redis lib call';
    const items = new Array<Slice>(top);
    let sizeBytes = 0;
    for (let index = 1; index <= top; index++) {
      const type = lua.type(index);
      if (type === Type.number) {
        items[index - 1] = this.print(lua.number(index));
        continue;
      }
      if (type !== Type.string) return 'Lua redis lib command arguments must be strings or integers';
      const { start, length } = lua.bytes(index);
      sizeBytes += length;
      if (sizeBytes > MAX_REQUEST_BYTES) return 'the arguments of a command are larger than a request may be';
      items[index - 1] = this.copy(lua.machine, start, length);
    }
    return new Args(items);
  }

  private copy({ heap, words }: Machine, start: number, length: number): Slice {
    if (length > MAX_SLAB_ITEM_BYTES) return new Slice(heap, start, start + length).unpooledClone();
    const item = this.allocate(length);
    const { slabWords, usedWords } = this;
    for (let from = start >> 2, to = item.start >> 2; to < usedWords; ) slabWords[to++] = words[from++];
    return item;
  }

  /** Formats a number at full precision. Lua itself would print only 14 digits. */
  private print(value: number): Slice {
    const text = value === 0 ? '0' : formatDouble(value);
    const item = this.allocate(text.length);
    for (let at = 0; at < text.length; at++) item.bytes[item.start + at] = text.charCodeAt(at);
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

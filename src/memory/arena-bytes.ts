import type { Arena, Block } from './arena.ts';
import type { ByteReader } from './byte-reader.ts';
import type { ByteWriter } from './byte-writer.ts';
import { capacityOf, sizeClassOf } from './size-class.ts';
import { Slice } from './slice.ts';

/** A growable run of bytes in the arena. To keep this object small, its owner passes the arena to each method. */
export class ArenaBytes {
  private block: Block;
  /** The size of its block in the arena. */
  capacity: number;
  length: number;

  /** Copies a slice into a new block, or takes over the block whose place `pack` wrote. */
  constructor(arena: Arena, content: Slice | ByteReader) {
    if (!(content instanceof Slice)) {
      this.block = content.int32() as Block;
      this.capacity = capacityOf(content.byte()) | 0;
      this.length = content.varint() | 0;
      return;
    }
    this.capacity = capacityOf(sizeClassOf(Math.max(content.length, 1)));
    this.block = arena.allocate(this.capacity);
    this.length = content.length;
    content.copyTo(arena.pageOf(this.block).bytes, arena.offsetOf(this.block));
  }

  /** Writes the place of the bytes. This object must not be used afterwards. */
  pack(out: ByteWriter): void {
    out.int32(this.block).byte(sizeClassOf(this.capacity)).varint(this.length);
  }

  /** A view of the bytes, valid until they are next changed or moved. */
  content(arena: Arena): Slice {
    const start = arena.offsetOf(this.block);
    return new Slice(arena.pageOf(this.block).bytes, start, start + this.length);
  }

  append(arena: Arena, content: Slice): void {
    const length = this.length + content.length;
    if (length > this.capacity) this.resize(arena, Math.max(length, this.capacity + (this.capacity >> 1)));
    content.copyTo(arena.pageOf(this.block).bytes, arena.offsetOf(this.block) + this.length);
    this.length = length;
  }

  /** Releases the spare capacity. */
  trim(arena: Arena): void {
    this.resize(arena, Math.max(this.length, 1));
  }

  evacuate(arena: Arena): void {
    this.block = arena.evacuate(this.block, this.capacity);
  }

  free(arena: Arena): void {
    arena.free(this.block, this.capacity);
  }

  private resize(arena: Arena, sizeBytes: number): void {
    this.block = arena.resize(this.block, this.capacity, sizeBytes);
    this.capacity = capacityOf(sizeClassOf(sizeBytes));
  }
}

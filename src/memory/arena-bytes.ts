import type { Arena, Block } from './arena.ts';
import { capacityOf, sizeClassOf } from './size-class.ts';
import { Slice } from './slice.ts';

/** A run of bytes in the arena that can be appended to. Its owner passes the arena, to keep this small. */
export class ArenaBytes {
  private block: Block;
  /** What it takes of the arena. */
  capacity: number;
  length: number;

  constructor(arena: Arena, content: Slice) {
    this.capacity = capacityOf(sizeClassOf(Math.max(content.length, 1)));
    this.block = arena.allocate(this.capacity);
    this.length = content.length;
    content.copyTo(arena.pageOf(this.block).bytes, arena.offsetOf(this.block));
  }

  /** Valid until it next changes. */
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

  /** Gives back the room to grow. */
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

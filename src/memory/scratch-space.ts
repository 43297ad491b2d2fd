/**
 * Hands out parts of one buffer, and takes all of them back at once. V8 frees a buffer only in a garbage collection, so
 * work that needs a new buffer for each value or block would leave tens of megabytes of holes in the heap of `malloc`.
 */
export class ScratchSpace {
  private bytes = Buffer.alloc(0);
  /** How much has been asked for since the last `clear`. */
  private takenBytes = 0;

  /** The buffer grows with the need, up to `maxBytes`. */
  constructor(private readonly maxBytes: number) {}

  /** Bytes that are not zeroed, and are valid until `clear`. What does not fit gets a buffer of its own. */
  take(length: number): Buffer {
    const start = this.takenBytes;
    this.takenBytes += length;
    return this.takenBytes > this.bytes.length
      ? Buffer.allocUnsafe(length)
      : this.bytes.subarray(start, start + length);
  }

  /** The same bytes, copied if `clear` would make them invalid. */
  rescue(bytes: Buffer): Buffer {
    return bytes.buffer === this.bytes.buffer ? Buffer.from(bytes) : bytes;
  }

  clear(): void {
    if (Math.min(this.takenBytes, this.maxBytes) > this.bytes.length)
      this.bytes = Buffer.allocUnsafeSlow(Math.min(2 * this.takenBytes, this.maxBytes));
    this.takenBytes = 0;
  }
}

/**
 * Keeps a few buffers of one size for use again. V8 collects its whole heap after every few megabytes of new buffers,
 * which would cost a long read more than its decompression does.
 */
export class SpareBuffers {
  private readonly spares: Buffer[] = [];

  constructor(private readonly maxCount: number) {}

  /** The size must be the same at each call. */
  take(sizeBytes: number): Buffer {
    return this.spares.pop() ?? Buffer.allocUnsafeSlow(sizeBytes);
  }

  /** Nothing may refer to the buffer's bytes any more. */
  giveBack(buffer: Buffer): void {
    if (this.spares.length < this.maxCount) this.spares.push(buffer);
  }
}

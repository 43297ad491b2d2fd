import type { Cancel } from '../host/loop.ts';
import type { Backend } from './backend.ts';

/** Past this, what the backend sends unasked is dropped, and read when its turn comes. */
const MAX_KEPT_BYTES = 32 * 1024 * 1024;

/** What is asked for at once. NATS drops a connection that has 64 MB waiting, and messages may suddenly be large. */
const MAX_WINDOW_COUNT = 64;
const WINDOW_BYTES = 2 * 1024 * 1024;

/**
 * The journal's messages in order: as the backend sends them on commit, and by asking for those that did not come.
 * The backend keeps no state for a reader, so a failure there can lose none and leave none behind.
 */
export class LogTail {
  /** The log reaches at least this far. */
  knownIndex = 0;
  onMessage: () => void = () => {};
  private readonly kept = new Map<number, Buffer>();
  private keptBytes = 0;
  private takenIndex = 0;
  private windowCount = 1;
  private readonly stopListening: Cancel;

  constructor(private readonly backend: Backend) {
    this.stopListening = backend.onCommit((index, bytes) => this.keep(index, bytes));
  }

  /** Some of the known messages that follow `index`. None if the next is not there. */
  async after(index: number): Promise<Buffer[]> {
    const messages = this.kept.has(index + 1) ? this.gather(index + 1) : await this.fetch(index + 1);
    this.takenIndex = index + messages.length;
    for (const [each, bytes] of this.kept) {
      if (each > this.takenIndex) break;
      this.keptBytes -= bytes.length;
      this.kept.delete(each);
    }
    return messages;
  }

  close(): void {
    this.stopListening();
    this.kept.clear();
  }

  private keep(index: number, bytes: Buffer): void {
    if (!(index > this.takenIndex) || this.kept.has(index)) return;
    this.knownIndex = Math.max(this.knownIndex, index);
    if (this.keptBytes < MAX_KEPT_BYTES) {
      this.kept.set(index, bytes);
      this.keptBytes += bytes.length;
    }
    this.onMessage();
  }

  private gather(firstIndex: number): Buffer[] {
    const messages: Buffer[] = [];
    for (let sizeBytes = 0; sizeBytes < WINDOW_BYTES; ) {
      const bytes = this.kept.get(firstIndex + messages.length);
      if (bytes === undefined) break;
      messages.push(bytes);
      sizeBytes += bytes.length;
    }
    return messages;
  }

  private async fetch(firstIndex: number): Promise<Buffer[]> {
    const count = Math.min(this.windowCount, this.knownIndex - firstIndex + 1);
    // It stays so if the read fails.
    this.windowCount = 1;
    const read = await Promise.all(
      Array.from({ length: count }, (_, at) => this.backend.journal.read(firstIndex + at)),
    );
    const found = read.includes(undefined) ? read.slice(0, read.indexOf(undefined)) : read;
    const messages = found.flatMap((stored) => (stored === undefined ? [] : [stored.bytes]));
    const largestBytes = Math.max(1, ...messages.map(({ length }) => length));
    this.windowCount = Math.min(2 * count, MAX_WINDOW_COUNT, Math.ceil(WINDOW_BYTES / largestBytes));
    return messages;
  }
}

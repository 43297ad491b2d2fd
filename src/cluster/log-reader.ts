import type { Backend, Extent } from './backend.ts';
import { decodeEntry, type Entry, EntryKind, isSameMark, type Mark, markAfter } from './entry.ts';
import { DivergedError, OutdatedError, UnavailableError } from './failures.ts';
import { findBatch, type Position, positionAfter, readEntry, START, withoutHoles } from './log-search.ts';
import { LogTail } from './log-tail.ts';

/** After this long without a message or a word from the owner, the reader asks the backend whether it has missed any. */
const QUIET_MS = 750;

/** An idle owner would not notice that the backend has lost the journal's end, so its word holds only this long. */
const TRUST_MS = 5000;

/** Around a change of leader, a server may report too short a log for this long. */
const PATIENCE_MS = 5000;

/** A reader that has not reached the journal's end for this long counts as lagging. */
const CURRENT_MS = 3000;

/** Applies one whole batch. If it returns a promise, the reader waits before the next batch. */
export type ApplyBatch = (payload: Buffer, sequence: number) => unknown;

/** Reads the shared journal, joins the pieces of each batch, and checks that each batch follows from the last. */
export class LogReader {
  position: Position = START;
  private tail: LogTail | undefined = undefined;
  private parts: Buffer[] = [];
  private checkedStamp = '';
  private doubt: { readonly sinceMs: number; lastMs: number } | undefined = undefined;
  private caughtUpAtMs = -Infinity;
  private askedAtMs = -Infinity;
  /** Whether the owner has said, during the current wait for news, that the journal ends at this reader's position. */
  private isAtEnd = false;

  constructor(private readonly backend: Backend) {}

  get isCurrent(): boolean {
    return this.nowMs < this.caughtUpAtMs + CURRENT_MS;
  }

  /** The position after a batch that was once committed, or the log's beginning if that batch has been trimmed. */
  async find(sequence: number): Promise<Position> {
    const extent = await this.backend.journal.extent();
    const found = await findBatch(this.backend.journal, extent, sequence);
    if (found.mark.sequence < sequence) throw this.behind(extent, found.mark.sequence, sequence);
    return found;
  }

  /**
   * True if the journal holds a batch that the node has applied, and false if it was trimmed. Throws if it was lost.
   */
  async holds(applied: Mark): Promise<boolean> {
    const { mark } = await this.find(applied.sequence);
    if (applied.cluster !== 0 && mark.cluster !== 0 && mark.cluster !== applied.cluster)
      throw new DivergedError("is another cluster's than the one that this node has followed");
    if (mark.sequence > applied.sequence) return false;
    if (mark.term !== applied.term) throw differs(applied);
    return true;
  }

  async seek(sequence: number): Promise<void> {
    const found = await this.find(sequence);
    if (found.mark.sequence > sequence) throw new OutdatedError(sequence + 1);
    this.position = found;
    this.tail ??= new LogTail(this.backend);
  }

  /** Applies every message that the reader knows of. With `asks`, it first asks the backend where the log ends. */
  async catchUp(apply: ApplyBatch, asks: boolean, signal: AbortSignal): Promise<void> {
    const tail = this.tail as LogTail;
    if (asks) await this.inspect(tail);
    const startedMs = this.nowMs;
    for (const { knownIndex } = tail; this.position.index < knownIndex; ) {
      const messages = await tail.after(this.position.index);
      if (messages.length === 0) {
        const { index, mark } = this.position;
        const extent = await withoutHoles(this.backend.journal, await this.inspect(tail));
        if (extent.firstIndex > index + 1) throw new OutdatedError(mark.sequence + 1);
        throw this.doubted(extent, `has lost message ${index + 1}`);
      }
      this.doubt = undefined;
      for (const bytes of messages) {
        signal.throwIfAborted();
        const batch = this.take(decodeEntry(bytes, this.position.index + 1));
        if (batch !== undefined) await apply(batch, this.position.mark.sequence);
      }
    }
    this.caughtUpAtMs = startedMs;
  }

  /**
   * Waits for messages. Resolves to true, in a later turn of the event loop, if the reader knows where the log ends.
   * Resolves to false, which means that the backend must be asked, after `QUIET_MS` or after a `nudge` with nothing to apply.
   */
  news(): Promise<boolean> {
    const { loop } = this.backend.link.host;
    const tail = this.tail as LogTail;
    this.isAtEnd = false;
    return new Promise((resolve) => {
      const cancel = loop.after(QUIET_MS, () => resolve(false));
      tail.onMessage = () => {
        cancel();
        resolve(this.isAtEnd || tail.knownIndex > this.position.index);
      };
      if (tail.knownIndex > this.position.index) loop.soon(tail.onMessage);
    });
  }

  /** Takes the owner's word for where the journal ends, if the reader has got exactly that far. */
  noteEnd(index: number): void {
    this.isAtEnd = index === this.position.index && this.nowMs < this.askedAtMs + TRUST_MS;
    this.nudge();
  }

  nudge(): void {
    this.tail?.onMessage();
  }

  close(): void {
    this.tail?.close();
    this.parts = [];
  }

  private get nowMs(): number {
    return this.backend.link.host.loop.elapsedMs();
  }

  /** Returns the batch that the entry completes, if any. Drops the pieces of a batch that its writer never finished. */
  private take(entry: Entry): Buffer | undefined {
    const { index, mark } = this.position;
    if (entry.part === 0) this.parts = [];
    const isEmpty = mark.cluster === 0;
    // Another node has seeded the cluster since this node found the journal empty.
    if (isEmpty && entry.after.sequence > 0) throw new OutdatedError(1);
    const follows = isEmpty || isSameMark(entry.after, mark);
    if (!follows || entry.part !== this.parts.length) throw differs(mark);
    this.position = positionAfter(index + 1, entry);
    if (entry.kind === EntryKind.part) this.parts.push(entry.payload);
    if (entry.kind !== EntryKind.lastPart) return undefined;
    return entry.part === 0 ? entry.payload : Buffer.concat([...this.parts.splice(0), entry.payload]);
  }

  private async inspect(tail: LogTail): Promise<Extent> {
    const { journal } = this.backend;
    const { index, mark } = this.position;
    const extent = await journal.extent();
    if (extent.lastIndex < index)
      throw this.doubted(
        extent,
        `is behind this node: it ends at message ${extent.lastIndex}, and the node has ${index}`,
      );
    if (extent.lastIndex === index && index > 0 && extent.lastStamp !== this.checkedStamp) {
      if (!isSameMark(markAfter(await readEntry(journal, index)), mark)) throw differs(mark);
      this.checkedStamp = extent.lastStamp;
    }
    this.askedAtMs = this.nowMs;
    tail.knownIndex = Math.max(tail.knownIndex, extent.lastIndex);
    return extent;
  }

  private behind(extent: Extent, lastSequence: number, sequence: number): Error {
    return this.doubted(extent, `is behind this node: it ends at batch ${lastSequence}, and the node has ${sequence}`);
  }

  /**
   * The error for a sign that the journal has lost data. A lagging server gives the same signs, so the error only asks
   * for a retry, until a server with a majority behind it has shown the loss for `PATIENCE_MS` without a break.
   */
  private doubted({ isCertain }: Extent, finding: string): Error {
    const { nowMs } = this;
    if (!isCertain || this.doubt === undefined || nowMs > this.doubt.lastMs + PATIENCE_MS / 2)
      this.doubt = { sinceMs: nowMs, lastMs: nowMs };
    this.doubt.lastMs = nowMs;
    if (nowMs >= this.doubt.sinceMs + PATIENCE_MS) return new DivergedError(finding);
    return new UnavailableError(`it seems that the journal ${finding}`);
  }
}

function differs({ sequence }: Mark): DivergedError {
  return new DivergedError(`differs from what this node has applied, at or before batch ${sequence}`);
}

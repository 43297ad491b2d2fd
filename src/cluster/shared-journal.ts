import type { Cancel } from '../host/loop.ts';
import type { Random } from '../host/random.ts';
import { invariant } from '../memory/invariant.ts';
import type { Apply } from '../storage/frame-reader.ts';
import type { Journal } from '../storage/journal.ts';
import { append } from './append.ts';
import type { Backend } from './backend.ts';
import { type Entry, EntryKind, encodeEntry, GENERATIONS, type Mark } from './entry.ts';
import { DeposedError, OutdatedError } from './failures.ts';
import { type ApplyBatch, LogReader } from './log-reader.ts';
import { positionAfter, START } from './log-search.ts';

const NO_PAYLOAD = Buffer.alloc(0);

/** A random id of 48 bits that is never 0. */
export const randomId = (random: Random): number => random.below(2 ** 24 - 1) * 2 ** 24 + random.below(2 ** 24) + 1;

/** An image that the journal names. */
export interface NamedImage {
  /** The last batch that the image includes. */
  readonly sequence: number;
  /** The payload of the `image` entry. Without a reference, the image is the empty state before batch 1. */
  readonly reference: Buffer | undefined;
}

/**
 * The engine's journal, stored in the backend's replicated log. Each append is conditional: the message must land right
 * after the last message that this writer has read or written. So if two nodes both believe that they are the owner,
 * only one can go on. When an append resolves, the batch is as durable as the backend can make it.
 */
export class SharedJournal implements Journal {
  readonly reader: LogReader;
  /** Gives each message's `firstEndingMs`. Without it, a message repeats the value of the message before. */
  firstEndingMs: (() => number) | undefined = undefined;
  /** The latest image, once this writer has stored one or looked it up. */
  private image: NamedImage | undefined = undefined;
  private readonly term: number;
  private readonly closing = new AbortController();
  /** Appends run one after another on this chain. Once an append has failed, every later append fails too. */
  private turn: Promise<void> = Promise.resolve();
  /** Aborts the append that is in progress. */
  private trying: AbortController | undefined = undefined;

  constructor(protected readonly backend: Backend) {
    this.reader = new LogReader(backend);
    this.term = randomId(backend.link.host.random);
  }

  /** Aborted by `close`. */
  get signal(): AbortSignal {
    return this.closing.signal;
  }

  async recover(afterSequence: number, apply: Apply): Promise<number> {
    const { reader, signal } = this;
    await this.backend.link.persist(() => reader.seek(afterSequence), signal);
    await this.backend.link.persist(() => reader.catchUp(apply, true, signal), signal);
    return reader.position.mark.sequence;
  }

  /** Applies the rest of the journal and then appends a `claim`, after which no earlier writer can append. */
  async claim(apply: ApplyBatch, leased: AbortSignal): Promise<void> {
    const { backend, reader } = this;
    const { trying, cancel } = this.beginTrying();
    const signal = AbortSignal.any([leased, trying.signal]);
    try {
      do await backend.link.persist(() => reader.catchUp(apply, true, signal), signal);
      while (!(await this.put({ kind: EntryKind.claim }, signal)));
    } finally {
      cancel();
    }
    reader.close();
  }

  /**
   * Starts the journal with a seed: an image of the state at `after`. The journal must be empty, or hold only an
   * earlier seed at `lastIndex`, which the new seed replaces. Returns false if another message has been appended
   * meanwhile. `hasRemains` says that the object store holds more than the image, which an erasure must remove.
   */
  seed(after: Mark, image: Buffer, lastIndex = 0, hasRemains = false): Promise<boolean> {
    const firstEndingMs = hasRemains ? this.backend.link.host.clock.now() : Infinity;
    this.reader.position = { ...START, index: lastIndex, firstEndingMs };
    return this.put({ kind: EntryKind.image, after, imageIndex: lastIndex + 1, payload: image }, this.signal, true);
  }

  append(sequence: number, payload: Buffer): Promise<void> {
    return this.inTurn(async () => {
      const last = this.reader.position.mark.sequence;
      invariant(sequence === last + 1, `batch ${sequence} follows batch ${last}`);
      const { pieceBytes } = this.backend;
      const count = Math.max(Math.ceil(payload.length / pieceBytes), 1);
      for (let part = 0; part < count; part++) {
        const kind = part === count - 1 ? EntryKind.lastPart : EntryKind.part;
        await this.write({ kind, part, payload: payload.subarray(part * pieceBytes, (part + 1) * pieceBytes) });
      }
    });
  }

  async sync(_throughSequence: number): Promise<void> {}

  holdUntil(released: Promise<void>): void {
    this.inTurn(() => released).catch(() => {});
  }

  /**
   * Starts a new generation, unless the oldest generation holds a batch after `throughSequence`. The new generation's
   * first message removes the oldest generation in the same conditional append, so a deposed owner can trim nothing.
   * `image` says where the state after batch `throughSequence` is stored.
   */
  async trim(throughSequence: number, image?: Buffer): Promise<void> {
    const kept = await this.backend.link.persist(() => this.reader.find(throughSequence), this.signal);
    // A checkpoint that this node began as a follower may be older than the point to which the last owner trimmed. The
    // batches after that checkpoint are gone, so no node could start from it.
    if (image !== undefined && kept.mark.sequence > throughSequence) throw new OutdatedError(throughSequence + 1);
    await this.inTurn(() => {
      if (image !== undefined) this.image = { sequence: throughSequence, reference: image };
      return this.writeImage(image, this.mayAdvance(kept.generation));
    });
  }

  /**
   * For erasure: starts generations up to number `goal`, for as long as that removes no batch that is newer than the
   * latest image. Returns whether the journal has reached `goal`. `lookUp` finds an image that another writer stored.
   */
  async advanceTo(goal: number, lookUp: () => Promise<NamedImage>): Promise<boolean> {
    const { reader } = this;
    const keptGeneration = await this.backend.link.persist(async () => {
      const found = this.image ?? (await lookUp());
      // An upload may have ended during the look-up.
      this.image ??= found;
      const { generation, mark } = reader.position;
      return mark.sequence > found.sequence ? (await reader.find(found.sequence + 1)).generation : generation;
    }, this.signal);
    await this.inTurn(async () => {
      // Each generation names the image again, because the message that named it before may be removed.
      while (reader.position.generation < goal && this.mayAdvance(keptGeneration))
        await this.writeImage(this.image?.reference, true);
    });
    return reader.position.generation >= goal;
  }

  /** Stores the current `firstEndingMs`, and with `eraseId` asks every node to erase. */
  note(state: { readonly eraseId?: number } = {}): Promise<void> {
    return this.inTurn(() => this.write({ kind: EntryKind.claim, ...state }));
  }

  /** Ends every wait for the backend. */
  interrupt(): void {
    this.closing.abort(new Error('the journal is closed'));
    this.trying?.abort(this.signal.reason);
  }

  async close(): Promise<void> {
    this.interrupt();
    this.reader.close();
    await this.turn.catch(() => {});
  }

  /** Whether a new generation would leave this generation in the log. */
  private mayAdvance(keptGeneration: number): boolean {
    return keptGeneration > this.reader.position.generation + 1 - GENERATIONS;
  }

  private writeImage(image: Buffer | undefined, advances: boolean): Promise<void> {
    const { index, generation } = this.reader.position;
    const naming = image && { kind: EntryKind.image, imageIndex: index + 1, payload: image };
    return this.write({ kind: EntryKind.claim, generation: generation + Number(advances), ...naming }, advances);
  }

  private inTurn(work: () => Promise<void>): Promise<void> {
    this.turn = this.turn.then(work);
    return this.turn;
  }

  /**
   * Starts the timeout of one write. `trying` is aborted by `close`, or after `journal-timeout` unless `cancel` is
   * called.
   */
  private beginTrying(): { readonly trying: AbortController; readonly cancel: Cancel } {
    const { host, values } = this.backend.link;
    const timeoutMs = values['journal-timeout'];
    const trying = new AbortController();
    const giveUp = (): void => trying.abort(new DeposedError(`NATS has not taken a write for ${timeoutMs} ms`));
    this.signal.throwIfAborted();
    this.trying = trying;
    return { trying, cancel: host.loop.after(timeoutMs, giveUp) };
  }

  private async write(fields: Partial<Entry>, replacesTopic = false): Promise<void> {
    const { trying, cancel } = this.beginTrying();
    const isStored = await this.put(fields, trying.signal, replacesTopic).finally(cancel);
    if (!isStored) throw new DeposedError('another node has written to the journal');
  }

  private async put(fields: Partial<Entry>, signal: AbortSignal, replacesTopic = false): Promise<boolean> {
    const { backend, reader, term } = this;
    const { index, mark, generation, imageIndex, eraseId } = reader.position;
    // Nobody knows what a journal of format version 1 still holds, or since when.
    const firstEndingMs = this.firstEndingMs?.() ?? reader.position.firstEndingMs ?? backend.link.host.clock.now();
    const after = mark.cluster === 0 ? { ...mark, cluster: randomId(backend.link.host.random) } : mark;
    const entry = {
      kind: 0,
      after,
      term,
      part: 0,
      generation,
      imageIndex,
      eraseId,
      payload: NO_PAYLOAD,
      ...fields,
      firstEndingMs,
    };
    const message = {
      topic: String(entry.generation % GENERATIONS),
      bytes: encodeEntry(entry),
      replacesTopic,
    };
    const isStored = await append(backend.link, { log: backend.journal, index: index + 1, message, signal });
    if (isStored) reader.position = positionAfter(index + 1, entry);
    return isStored;
  }
}

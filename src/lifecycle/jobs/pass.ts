import { type Entry, type Keyspace, MISSING } from '../../engine/keyspace/keyspace.ts';
import { matchesGlob } from '../../memory/glob.ts';
import type { Slice } from '../../memory/slice.ts';
import { STEP_ITEMS, type Steps } from '../../memory/steps.ts';
import { scanTable } from '../../requests/scan.ts';
import { unsettledFrom } from '../../values/stream/mark.ts';
import type { Stream } from '../../values/stream/stream.ts';
import { streamKind, streamOf } from '../../values/stream/stream-effects.ts';
import { bytesOf } from '../policies/setting-parser.ts';
import { digest } from './digest.ts';
import type { JobSettings } from './job-settings.ts';
import { type Counts, endOf, entriesToRead, markOf, type Plan } from './plan.ts';
import { prune } from './prune.ts';
import { Visit } from './visit.ts';

/** The pass ends when this many streams in a row cannot be read. */
export const MAX_FAILURES = 5;

/** Several streams are read concurrently, but few enough that a client's read does not wait long behind them. */
const MAX_READING = 16;
const MAX_READING_BYTES = 4 * 1024 * 1024;

export const noCounts = (): Counts => ({ streams: 0, scanned: 0, deleted: 0, skipped: 0, failed: 0 });

export interface PassOptions {
  readonly db: Keyspace;
  readonly settings: JobSettings;
  readonly markId: number;
  readonly isDry: boolean;
  /**
   * Streams that failed in earlier passes. They are visited last, so that their failures cannot end the pass before the
   * other streams are done.
   */
  readonly unreadable: WeakSet<Stream>;
  readonly onFailure: (key: Slice, error: Error) => void;
  readonly beforeDeleting: () => void;
}

/**
 * One run of a job over all the streams that it matches. The job's mark in each stream says what is left to do there.
 */
export class Pass {
  readonly counts = noCounts();
  readonly startMs: number;
  private readonly plan: Plan;
  private readonly pattern: Slice;
  /** The visits that wait for blocks, the oldest first. */
  private readonly reading: Visit[] = [];
  /** The visits that have not ended. Each keeps its stream from being packed. */
  private readonly unfinished = new Set<Visit>();
  private keyCount = 0;
  /** The keys and entries that the whole pass has to look at, once they have been counted. */
  private workCount = Infinity;
  private failuresInARow = 0;
  private isStopped = false;

  constructor(private readonly options: PassOptions) {
    const { db, settings, markId, isDry, beforeDeleting } = options;
    this.startMs = db.engine.nowMs;
    this.pattern = bytesOf(settings.match);
    this.plan = {
      db,
      rule: settings.kind === 'prune' ? prune : digest,
      cutOffMs: Math.max(this.startMs - settings['older-than'], 0),
      bucketMs: settings.bucket,
      field: bytesOf(settings.field),
      markId,
      isDry,
      counts: this.counts,
      beforeDeleting,
      isWanted: () => !this.isStopped && db.engine.stopped === undefined,
    };
  }

  get hasFailed(): boolean {
    return this.failuresInARow === MAX_FAILURES;
  }

  /** The share of the keys and entries that the pass has looked at. It stays below 100 while the pass runs. */
  get percent(): number {
    return Math.min(Math.floor((100 * (this.keyCount + this.counts.scanned)) / this.workCount), 99);
  }

  /** After this, the pass changes nothing more. */
  stop(): void {
    this.isStopped = true;
    this.endVisits();
  }

  *steps(): Steps {
    const { gate } = this.plan.db.engine;
    for (const steps = this.walk(); !this.isStopped; ) {
      const step = steps.next();
      if (step.done || this.hasFailed) break;
      yield step.value ?? (gate.isCongested ? gate.committed() : undefined);
    }
    this.endVisits();
  }

  private isMatch(entry: Entry): boolean {
    const { db } = this.plan;
    return db.kindOf(entry) === streamKind && matchesGlob(this.pattern, db.nameOf(entry));
  }

  /** Counts entries as well as keys for `percent`, since a single stream may be nearly all of the work. */
  private *countWork(): Steps {
    const { db } = this.plan;
    let count = 0;
    let cursor = 0;
    do {
      cursor = scanTable(db.contents.keys.table, cursor, STEP_ITEMS, (entry) => {
        count += 1 + (this.isMatch(entry) ? entriesToRead(this.plan, streamOf(db, entry)) : 0);
      });
      yield;
    } while (cursor !== 0);
    this.workCount = Math.max(count, 1);
  }

  private *walk(): Steps {
    const { db } = this.plan;
    yield* this.countWork();
    const deferred: Visit[] = [];
    let cursor = 0;
    do {
      const visits: Visit[] = [];
      cursor = scanTable(db.contents.keys.table, cursor, STEP_ITEMS, (entry) => {
        this.keyCount++;
        if (!this.isMatch(entry)) return;
        this.counts.streams++;
        const visit = this.visitTo(entry);
        if (visit !== undefined) (this.options.unreadable.has(visit.stream) ? deferred : visits).push(visit);
      });
      yield* this.begin(visits);
      yield;
    } while (cursor !== 0);
    while (this.reading.length > 0) yield* this.resumeOldest();
    yield* this.begin(deferred);
    while (this.reading.length > 0) yield* this.resumeOldest();
  }

  /** Returns `undefined` if there is nothing to do in the stream. */
  private visitTo(entry: Entry): Visit | undefined {
    const { plan } = this;
    const stream = streamOf(plan.db, entry);
    const end = endOf(plan, stream);
    if (unsettledFrom(markOf(plan, stream), 0).from >= end) return undefined;
    const visit = new Visit(plan, plan.db.nameOf(entry).clone(), stream, end);
    stream.log.userCount++;
    this.unfinished.add(visit);
    return visit;
  }

  private end(visit: Visit): void {
    if (this.unfinished.delete(visit)) visit.stream.log.userCount--;
  }

  private endVisits(): void {
    for (const visit of this.unfinished) this.end(visit);
  }

  /** Starts the visits. Each is removed from the list, so that the blocks it has read can be freed when it ends. */
  private *begin(visits: Visit[]): Steps {
    const { reading } = this;
    const readingBytes = (): number => reading.reduce((sum, { bodies }) => sum + bodies.sizeBytes, 0);
    for (let visit = visits.pop(); visit !== undefined; visit = visits.pop()) {
      yield* this.advance(visit);
      while (reading.length >= MAX_READING || readingBytes() >= MAX_READING_BYTES) yield* this.resumeOldest();
    }
  }

  private *resumeOldest(): Steps {
    const { reading } = this;
    // Wait for all the reads, so that their visits go on in one slice and one commit instead of many.
    if (reading[0].bodies.reading !== undefined) yield Promise.all(reading.map(({ bodies }) => bodies.reading));
    const visit = reading.shift() as Visit;
    const { bodies, key, stream } = visit;
    if (bodies.failure === undefined) return yield* this.advance(visit);
    this.counts.failed++;
    this.failuresInARow++;
    this.options.unreadable.add(stream);
    stream.staysUnpacked = true;
    this.end(visit);
    this.options.onFailure(key, bodies.failure);
    yield;
  }

  /**
   * Runs the visit until it ends or has to wait for a read. The visit is abandoned if its key no longer holds the
   * stream.
   */
  private *advance(visit: Visit): Steps {
    const { db } = this.plan;
    for (;;) {
      yield;
      const entry = db.stored(visit.key);
      if (entry === MISSING || db.large(entry) !== visit.stream) return this.end(visit);
      if (db.isDue(entry)) db.engine.sweeper.endDue(db, entry);
      else if (visit.steps.next().done) break;
      if (visit.bodies.reading !== undefined) return void this.reading.push(visit);
    }
    this.end(visit);
    this.failuresInARow = 0;
  }
}

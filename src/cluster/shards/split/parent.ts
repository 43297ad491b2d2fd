import { HeldFiles } from '../../../admin/backup/held-files.ts';
import { finishBackup, writeFile } from '../../../admin/backup/write-files.ts';
import type { Checkpointer } from '../../../engine/upkeep/checkpointer.ts';
import { evenRanges } from '../../../requests/slots.ts';
import type { Journal } from '../../../storage/journal.ts';
import { DeposedError } from '../../failures.ts';
import type { Exchange } from '../exchange.ts';
import { type Identity, identitiesOf } from '../identity.ts';
import type { ShardMember } from '../shard-member.ts';
import { liveSettingsOf } from '../shared-state.ts';
import {
  ABANDON_SPLIT,
  COPY_DATA,
  type CopyView,
  CUT,
  EXPECT_SPLIT,
  NEW_SHARD,
  type ShardPlace,
  STORED_RANGES,
  type View,
} from '../supervision.ts';
import { FEED } from './new-shard.ts';
import { findObstaclesNow, type SplitParts } from './obstacles.ts';
import { Spool } from './spool.ts';

/** The parent cuts once the new shard lacks no more than this, which that shard applies in some milliseconds. */
const CAUGHT_UP_BYTES = 256 * 1024;

/** After the cut, replies wait this long at most for the new shard, so that no client is sent to a shard that is not up. */
const BIRTH_MS = 1000;

interface Attempt {
  readonly next: Identity;
  readonly spool: Spool;
  /** Set if a batch could not be spooled. */
  failure?: Error;
  /** Set from the moment of the cut. Hears that the cut is durable. */
  onCommitted?: () => void;
}

/**
 * The part in a split of the shard that is being split. The split takes effect in one commit of this shard's journal, the
 * _cut_, which stores the new ranges. That commit is made only when the new shard durably has every commit before it.
 */
export class Parent {
  private attempt: Attempt | undefined = undefined;
  private onView: ((view: View) => void) | undefined = undefined;

  constructor(
    private readonly parts: SplitParts,
    private readonly link: { readonly exchange: Exchange; readonly place: ShardPlace },
    private readonly member: () => ShardMember,
  ) {
    const { engine, server, settings } = parts;
    const { exchange } = link;
    exchange.answer(STORED_RANGES, async () => {
      const ranges = identitiesOf(engine).get('own')?.ranges ?? evenRanges(1);
      await engine.gate.synced();
      return ranges;
    });
    exchange.answer(EXPECT_SPLIT, async ({ group }) => {
      const stored = identitiesOf(engine);
      engine.assertOwner();
      if ((stored.get('own') ?? stored.get('next')) === undefined)
        engine.runner.run('upkeep', () => stored.set('next', { group, index: 1, ranges: evenRanges(2) }));
      await engine.gate.synced();
    });
    exchange.answer(COPY_DATA, async ({ group, ranges, runId }) => {
      if (runId !== server.runId) throw new Error('the shard has had another owner since');
      const own = identitiesOf(engine).get('own');
      await this.copy({ group: own?.group ?? group, index: ranges.length - 1, ranges, isShedding: true });
      return liveSettingsOf(settings);
    });
    exchange.answer(CUT, (child) => this.cut(child));
    exchange.answer(ABANDON_SPLIT, async () => {
      await this.end();
      engine.assertRunning();
      engine.runner.run('upkeep', () => identitiesOf(engine).set('next', undefined));
    });
  }

  get isBusy(): boolean {
    return this.attempt !== undefined;
  }

  see(view: View): void {
    this.onView?.(view);
  }

  stop(): void {
    // A cut that is in memory must still reach the new shard before it is committed.
    if (this.attempt?.onCommitted === undefined) void this.end();
  }

  /** Writes a backup into the new shard's folder, and spools every later batch. */
  private async copy(next: Identity): Promise<void> {
    const { engine } = this.parts;
    const { gate, runner, space } = engine;
    const attempt: Attempt = { next, spool: await Spool.create(engine) };
    const held = new HeldFiles(engine);
    this.attempt = attempt;
    try {
      engine.assertRunning();
      runner.run('upkeep', () => identitiesOf(engine).set('next', next));
      await held.take(engine.checkpointer as Checkpointer, () => {
        if (this.attempt === attempt) gate.appendThrough = (...batch) => this.append(attempt, ...batch);
      });
      if (held.files.reduce((sum, { sizeBytes }) => sum + sizeBytes, 0) > space.room())
        throw new Error('the disk has no room for a copy of the shard');
      // Once this instance has stopped, the supervisor removes the folder, which must not be made again.
      engine.assertRunning();
      const disk = await this.link.place.openFolder(next.index);
      try {
        for (const [index, { name }] of held.files.entries()) await writeFile(disk, name, held.piecesOf(index));
        await finishBackup(disk);
      } finally {
        await disk.close();
      }
    } finally {
      await held.release();
    }
  }

  private async cut(child: CopyView): Promise<void> {
    const { attempt, parts } = this;
    const { engine } = parts;
    if (attempt === undefined) throw new Error('the shard has had another owner since');
    // If the writers are faster than the new shard, waiting would only make the cut hold them for longer.
    for (let lastBytes = Infinity; ; ) {
      const { sizeBytes } = attempt.spool;
      await this.feed(attempt, sizeBytes);
      if (attempt.spool.sizeBytes <= CAUGHT_UP_BYTES || sizeBytes >= lastBytes) break;
      lastBytes = sizeBytes;
    }
    await new Promise<void>((resolve, reject) => {
      const cutNow = (): void => {
        const obstacles = engine.shard === undefined ? findObstaclesNow(parts).join('; ') : '';
        const failure = engine.stopped ?? attempt.failure ?? (obstacles === '' ? undefined : new Error(obstacles));
        if (failure !== undefined) {
          reject(failure);
          return;
        }
        attempt.onCommitted = resolve;
        engine.runner.run('upkeep', () => this.member().cut(attempt.next, child));
      };
      engine.gate.captureAtBoundary(cutNow).catch(reject);
    });
  }

  /** Gives the new shard at least this many of the spooled bytes. It is also asked when there are none, to show that it runs. */
  private async feed({ spool }: Attempt, sizeBytes: number): Promise<void> {
    const { exchange } = this.link;
    if (sizeBytes === 0) await exchange.ask(NEW_SHARD, FEED, Buffer.alloc(0));
    for (let fedBytes = 0; fedBytes < sizeBytes; ) {
      const payload = await spool.take();
      await exchange.ask(NEW_SHARD, FEED, payload);
      fedBytes += payload.length;
    }
  }

  private async append(attempt: Attempt, journal: Journal, sequence: number, payload: Buffer): Promise<void> {
    const { onCommitted, spool } = attempt;
    if (onCommitted === undefined) {
      await journal.append(sequence, payload);
      // A full disk ends the split, and not the shard.
      if (attempt.failure === undefined) await spool.add(payload).catch((error: Error) => (attempt.failure = error));
      return;
    }
    try {
      if (attempt.failure !== undefined) throw attempt.failure;
      if (spool.sizeBytes > 0) await this.feed(attempt, spool.sizeBytes);
    } catch (error) {
      // The memory has already given up half of the slots, and the journal must not. Only loading again undoes that.
      const reason = `its split has failed at the last step: ${(error as Error).message}`;
      if (this.parts.server.cluster !== undefined) throw new DeposedError(reason);
      throw new Error(`${reason}. No acknowledged write is lost: start the server again`);
    }
    await journal.append(sequence, payload);
    await journal.sync(sequence, true);
    this.member().confirmCut();
    const born = this.whenUp(attempt.next.index);
    onCommitted();
    await Promise.all([born, this.end()]);
  }

  private whenUp(index: number): Promise<void> {
    const { engine } = this.parts;
    return new Promise<void>((resolve) => {
      if (engine.stopped !== undefined) resolve();
      engine.host.loop.after(BIRTH_MS, resolve);
      this.onView = ({ shards }) => shards.at(index)?.isUp && resolve();
    });
  }

  private async end(): Promise<void> {
    const { attempt } = this;
    if (attempt !== undefined) attempt.failure ??= new Error('the split has been abandoned');
    this.attempt = undefined;
    this.parts.engine.gate.appendThrough = undefined;
    await attempt?.spool.remove();
  }
}

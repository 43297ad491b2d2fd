import type { Engine } from '../engine/engine.ts';
import { DeposedError } from './failures.ts';
import type { MemberList } from './member-list.ts';
import type { NodeEraser } from './node-eraser.ts';
import type { NodeJournal } from './node-journal.ts';
import { nodeNameOf } from './shards/supervision.ts';
import { randomId } from './shared-journal.ts';
import type { StoreEraser } from './store-eraser.ts';
import { poll } from './waits.ts';

/** How long ERASE waits for an absent node, which may only be loading again. */
const ABSENT_MS = 10_000;

/** How long ERASE waits for the nodes and for the backend. The erasure itself goes on after that. */
const PATIENCE_MS = 600_000;

const STILL_ERASING = 'has not finished yet';

interface Parts {
  readonly engine: Engine;
  readonly journal: NodeJournal;
  readonly roster: MemberList;
  readonly node: NodeEraser;
  readonly store: StoreEraser;
  /** This node's name. */
  readonly name: string;
  /** Aborted when the node leaves. */
  readonly signal: AbortSignal;
}

/** With shards, a member of the cluster is one shard's copy, and the operator knows its node by the node's first port. */
const describeNode = ({ shard }: Engine, name: string): string => `node ${nodeNameOf(name, shard?.index ?? 0)}`;

/** Runs ERASE on the owner: asks every node to erase, erases the backend, and gathers the outcomes. */
export class EraseRounds {
  /** The journal names only the latest ERASE, so rounds run one at a time. */
  private turn: Promise<unknown> = Promise.resolve();
  /** The round that has not begun yet. Every ERASE that comes meanwhile shares it. */
  private next: Promise<void> | undefined = undefined;

  constructor(private readonly parts: Parts) {}

  /** Rejects with an error that names whatever may still hold something that has ended. */
  run(): Promise<void> {
    if (this.next !== undefined) return this.next;
    const next = this.turn.then(() => {
      this.next = undefined;
      return this.round();
    });
    this.next = next;
    this.turn = next.catch(() => {});
    return next;
  }

  private async round(): Promise<void> {
    const { engine, journal, name, node, signal, store } = this.parts;
    const { loop, random } = engine.host;
    const eraseId = randomId(random);
    // A follower erases what it has applied when it reads the request, so the endings must come first in the journal.
    await engine.gate.committed();
    await journal.note({ eraseId }).catch((error) => {
      throw error instanceof DeposedError ? engine.fail(error) : error;
    });
    let storeFault: string | undefined = STILL_ERASING;
    // The directory's erasure would end an upload that was already reading its files, so the backend's comes second.
    node
      .obey()
      .then(() => store.eraseNow())
      .then(
        () => (storeFault = undefined),
        (error: Error) => (storeFault = `has failed: ${error.message}`),
      );
    const others = new OtherNodes(this.parts, eraseId);
    await poll(loop, () => others.look() && storeFault !== STILL_ERASING, PATIENCE_MS, signal);
    const ownFaults = node.report?.eraseId === eraseId ? node.report.faults : [STILL_ERASING];
    const faults = [
      ...ownFaults.map((fault) => `${describeNode(engine, name)} ${fault}`),
      ...others.faults(),
      ...(storeFault === undefined ? [] : [`the erasure on NATS ${storeFault}`]),
    ];
    if (faults.length > 0) throw new Error(`not everything is erased: ${faults.join('; ')}`);
  }
}

/** What the other nodes have said of one ERASE. A report counts even if its node falls silent afterwards. */
class OtherNodes {
  private readonly reported = new Map<string, readonly string[]>();
  private readonly presentAtMs = new Map<string, number>();
  private readonly startMs: number;

  constructor(
    private readonly parts: Parts,
    private readonly eraseId: number,
  ) {
    this.startMs = parts.engine.host.loop.elapsedMs();
  }

  /** Takes note of new reports. Returns whether every node has reported, or has been absent for too long. */
  look(): boolean {
    const { engine, roster } = this.parts;
    const nowMs = engine.host.loop.elapsedMs();
    const { absentNames } = roster;
    let isSettled = true;
    for (const name of this.names) {
      const report = roster.reportOf(name);
      if (report?.eraseId === this.eraseId) this.reported.set(name, report.faults);
      if (!absentNames.includes(name)) this.presentAtMs.set(name, nowMs);
      isSettled &&= this.reported.has(name) || nowMs >= (this.presentAtMs.get(name) ?? this.startMs) + ABSENT_MS;
    }
    return isSettled;
  }

  faults(): string[] {
    const { engine, roster } = this.parts;
    const { absentNames } = roster;
    const command = engine.shard === undefined ? 'SENTINEL FORGET' : 'ebbdb shards forget';
    return this.names.flatMap((name) => {
      const silence = absentNames.includes(name)
        ? `cannot be reached, and erases when it returns (if it never will, destroy its data and use ${command})`
        : STILL_ERASING;
      return (this.reported.get(name) ?? [silence]).map((fault) => `${describeNode(engine, name)} ${fault}`);
    });
  }

  private get names(): string[] {
    return this.parts.roster.knownNames.filter((name) => name !== this.parts.name);
  }
}

import { z } from 'zod';
import type { Cancel } from '../../../host/loop.ts';
import type { FleetBackend } from '../../backend.ts';
import { broadcastsOn } from '../../broadcasts.ts';
import { shapeOf } from '../copy-status.ts';

// All times are in periods of `journal-lease`.
/** A node may lose two beats in a row before it counts as silent. */
const BEAT_LEASES = 1 / 5;
/** Less than a lease, so that a dead owner is silent before another node may replace it. */
const SILENT_LEASES = 3 / 4;
/** Long enough for a restart, which would otherwise make the other nodes copy everything. */
const LOST_LEASES = 5;

/** A host goes into replies unescaped, so its characters are restricted. */
const host = z.string().regex(/^[\w.:%-]*$/);

const statusSchema = z.object({
  ...{ host, port: z.int(), tlsPort: z.int(), index: z.int(), runId: z.string(), role: z.enum(['owner', 'follower']) },
  ...{ isReady: z.boolean(), needsMap: z.boolean(), isShard: z.boolean(), sequence: z.int() },
  ...{ keyCount: z.int(), usedBytes: z.number(), waitingCount: z.int() },
});

const beatSchema = z.object({
  name: host,
  /** New with each start of the node's process. */
  id: z.string().regex(/^\w+$/),
  /** Counts the beats of the process, so that a late beat does not replace a newer. */
  number: z.int(),
  mapIndex: z.int(),
  isLeaving: z.boolean(),
  anchor: z.int().optional(),
  roomBytes: z.number(),
  folders: z.array(z.int()),
  copies: z.array(statusSchema),
});

/** A node as it describes itself. */
export type Beat = z.infer<typeof beatSchema>;

const shapeOfBeat = (beat: Beat | undefined): string =>
  beat === undefined ? '' : [beat.id, beat.mapIndex, beat.isLeaving, ...beat.copies.map(shapeOf)].join();

/** The other nodes of a cluster with shards, from their heartbeats. */
export class NodeList {
  private readonly heard = new Map<string, { readonly beat: Beat; readonly atMs: number }>();
  private beatCount = 0;
  /** When this node last heard its own beat, and since when it has heard them without a gap. */
  private echo = { lastMs: -Infinity, sinceMs: Infinity };
  private readonly stopListening: Cancel;
  private cancelBeat: Cancel | undefined = undefined;

  /** `self` names this node. `changed` runs after each beat of this node, and after each beat of another node that has news. */
  constructor(
    private readonly backend: FleetBackend,
    private readonly self: Pick<Beat, 'id' | 'name'>,
    private readonly describe: () => Omit<Beat, 'number'>,
    private readonly changed: () => void,
  ) {
    const parse = (bytes: Buffer): Beat => beatSchema.parse(JSON.parse(bytes.toString()));
    this.stopListening = broadcastsOn(backend, 'nodes', parse, (beat) => this.hear(beat));
    this.keepBeating();
  }

  /** The other nodes that have been heard lately. */
  get others(): Beat[] {
    return [...this.heard.values()].flatMap(({ atMs, beat }) => (this.isOlder(atMs, SILENT_LEASES) ? [] : beat));
  }

  /** Whether this node has listened for long enough to know which nodes are running. */
  get isInformed(): boolean {
    return this.hasListened(SILENT_LEASES);
  }

  /** A node that is paused or cut off hears nobody, and must not take that for the loss of the other nodes. */
  isLost(name: string): boolean {
    return this.hasListened(LOST_LEASES) && this.isOlder(this.heard.get(name)?.atMs ?? -Infinity, LOST_LEASES);
  }

  announce(): void {
    const beat: Beat = { ...this.describe(), number: ++this.beatCount };
    this.backend.post('nodes', Buffer.from(JSON.stringify(beat)));
  }

  close(): void {
    this.cancelBeat?.();
    this.stopListening();
  }

  private isOlder(atMs: number, leaseCount: number): boolean {
    const { host, values } = this.backend.link;
    return host.loop.elapsedMs() > atMs + leaseCount * values['journal-lease'];
  }

  private hasListened(leaseCount: number): boolean {
    return !this.isOlder(this.echo.lastMs, SILENT_LEASES) && this.isOlder(this.echo.sinceMs, leaseCount);
  }

  private hear(beat: Beat): void {
    const nowMs = this.backend.link.host.loop.elapsedMs();
    const { id, name } = this.self;
    if (beat.id === id)
      this.echo = { lastMs: nowMs, sinceMs: this.isOlder(this.echo.lastMs, SILENT_LEASES) ? nowMs : this.echo.sinceMs };
    const before = this.heard.get(beat.name)?.beat;
    if (beat.name === name || (before?.id === beat.id && before.number >= beat.number)) return;
    this.heard.set(beat.name, { beat, atMs: nowMs });
    if (shapeOfBeat(before) !== shapeOfBeat(beat)) this.changed();
  }

  private keepBeating(): void {
    const { host, values } = this.backend.link;
    this.announce();
    for (const [name, { atMs }] of this.heard) if (this.isOlder(atMs, LOST_LEASES)) this.heard.delete(name);
    this.cancelBeat = host.loop.after(values['journal-lease'] * BEAT_LEASES, () => {
      this.keepBeating();
      this.changed();
    });
  }
}

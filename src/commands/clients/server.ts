import type { Membership } from './membership.ts';
import type { Sharding } from './sharding.ts';

/** What commands and protocols know of the running server as a whole. */
export interface Server {
  /** New with each start. */
  readonly runId: string;
  /** When the server started: `startedAtMs` on the event loop's clock, and `startTimeMs` on the engine's clock. */
  readonly startedAtMs: number;
  readonly startTimeMs: number;
  /**
   * Only for reports. Features should not branch on the role: a module has `load` and `follow`, and the engine refuses
   * a follower's writes.
   */
  readonly role: 'single' | 'owner' | 'follower';
  /** Only a node of a cluster has a membership. */
  readonly cluster: Membership | undefined;
  /** Only one of several shards has this. */
  readonly sharding: Sharding | undefined;
  /** Whether the shards are being doubled. The data is then in files that no backup or erasure covers. */
  readonly isSplitting: boolean;
  /** The TCP port of the Redis protocol, or 0. */
  port(): number;
  shutDown(): void;
}

/** One node of a cluster, as it last described itself. */
export interface Member {
  /** New with each start of its process. */
  readonly id: string;
  /** Where clients reach it with the Redis protocol. */
  readonly host: string;
  readonly port: number;
  /** The last batch that it has applied. */
  readonly sequence: number;
}

/** What a node knows of its cluster. It is the owner unless `engine.following` is set. */
export interface Membership {
  readonly name: string;
  readonly self: Member;
  /** `undefined` while this node knows of none that holds the lease. */
  readonly owner: Member | undefined;
  /** Those heard from lately. */
  readonly followers: readonly Member[];
  /** On the owner, whether its lease is sure. On a follower, whether it knows the owner and keeps up with the journal. */
  readonly isLinked: boolean;
  /** Makes the owner commit what has run, close its connections, and leave the lease to another node. */
  stepDown(): void;
}

/** One node of a cluster, as it last described itself. */
export interface Member {
  /** New with each start of its process. */
  readonly id: string;
  /** Where clients reach it with the Redis protocol. */
  readonly host: string;
  readonly port: number;
  /** Where it answers only as a Sentinel, if it has such a port. */
  readonly sentinelPort?: number;
  /** What the clients of `tls-sentinel-port` are told in place of `port` and `sentinelPort`. */
  readonly tlsPort?: number;
  readonly tlsSentinelPort?: number;
  /** The sequence number of the last batch that the node has applied. */
  readonly sequence: number;
}

/** The node's addresses for a client of `tls-sentinel-port`. Such a client speaks TLS to every address that it gets. */
export function overTls(member: Member): Member {
  return { ...member, port: member.tlsPort ?? member.port, sentinelPort: member.tlsSentinelPort };
}

/**
 * The progress of uploading the owner's checkpoints to the cluster's store. The journal is trimmed only after an
 * upload.
 */
export interface UploadState {
  /** How long the oldest checkpoint that is not uploaded yet has waited, or 0 if there is none. */
  readonly pendingMs: number;
  /** Whether the last upload failed. */
  readonly hasFailed: boolean;
}

/** What a node knows of its cluster. */
export interface Membership {
  readonly name: string;
  readonly self: Member;
  /** `undefined` while this node knows of no node that holds the lease. */
  readonly owner: Member | undefined;
  /** The followers that have been heard from lately. */
  readonly followers: readonly Member[];
  /** On the owner, whether its lease is sure. On a follower, whether it knows the owner and keeps up with the journal. */
  readonly isLinked: boolean;
  /** On a follower: whether it could take over at once. */
  readonly mayTakeOver: boolean;
  /** `undefined` until the node has loaded. */
  readonly upload: UploadState | undefined;
  /** On the owner: the nodes that have taken part and are silent now, each as `host:port`. */
  readonly absentNodes: readonly string[];
  /** The folders in this node's directory that hold set-aside data, which no erasure touches. */
  readonly setAsidePaths: readonly string[];
  /** On the owner: removes a node from `absentNodes`. */
  forget(name: string): void;
  /** On the owner: erases what has ended on every node and in the store. The error names whatever is not clean. */
  erase(): Promise<void>;
  /** Makes the owner commit what has run, close its connections, and leave the lease to another node. */
  stepDown(): void;
}

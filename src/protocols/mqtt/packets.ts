import type { Slice } from '../../memory/slice.ts';
import type { SubscriptionOptions } from './broker/audience.ts';
import type { Publication } from './broker/publication.ts';
import type { Opening } from './broker/sessions.ts';

// What clients send, once it has been read and checked.

export type Version = '3.1' | '3.1.1' | '5.0';

/** How a client may be answered, as far as its CONNECT has been read. */
export interface Terms {
  readonly version: Version | undefined;
  /** The largest packet that the client accepts. */
  readonly maxPacketBytes: number;
}

export interface Connect extends Opening {
  readonly kind: 'connect';
  readonly version: Version;
  readonly keepAliveSeconds: number;
  readonly userName: Slice;
  readonly password: Slice;
  readonly receiveMaximum: number;
}

export interface Publish {
  readonly kind: 'publish';
  /** 0 with QoS 0. */
  readonly packetId: number;
  readonly publication: Publication;
  /** Whether the payload is declared as UTF-8 but is not. */
  readonly isMislabelled: boolean;
}

export interface Acknowledgement {
  readonly kind: 'puback' | 'pubrec' | 'pubrel' | 'pubcomp';
  readonly packetId: number;
  readonly reason: number;
}

/** When a subscription gets the retained messages. */
export const RetainHandling = { always: 0, ifNew: 1, never: 2 } as const;

export interface Request {
  readonly name: string;
  readonly options: SubscriptionOptions;
  readonly retainHandling: number;
}

export interface Subscribe {
  readonly kind: 'subscribe';
  readonly packetId: number;
  readonly requests: readonly Request[];
}

export interface Unsubscribe {
  readonly kind: 'unsubscribe';
  readonly packetId: number;
  readonly names: readonly string[];
}

export interface Disconnect {
  readonly kind: 'disconnect';
  readonly reason: number;
  readonly expirySeconds: number | undefined;
}

export type Packet = Connect | Publish | Acknowledgement | Subscribe | Unsubscribe | Disconnect | { kind: 'pingreq' };

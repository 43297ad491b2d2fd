/// <reference types="node" preserve="true" />
export { CommandError, StoppedError } from '../engine/errors.ts';
export type { Value } from '../features/clients/value-reply.ts';
export type { Duration } from '../host/duration.ts';
export type { Log } from '../host/host.ts';
export { ManualClock } from '../host/manual-clock.ts';
export { DamageError } from '../storage/damage.ts';
export type { ConsumeOptions, Receipt } from './consume.ts';
export type { Database, Listener, ListenOptions } from './database.ts';
export type { FeedEvent, FeedOptions } from './feed.ts';
export type { Fields, NewFields } from './fields.ts';
export type { Job, JobCounts, JobOptions, Jobs } from './jobs.ts';
export type { Lifetime, SetOptions } from './key-methods.ts';
export type { Argument, Key } from './local-door.ts';
export type { MachineMap, MachineState, Machines, MachineVersion, StateOf } from './machines.ts';
export { type OpenOptions, open } from './open.ts';
export type { Explanation, Policies, Policy, PolicyOptions, PolicyPreview, PolicySettings } from './policies.ts';
export type { PopOptions, PoppedMessage, PushOptions, Queue, QueueInfo, QueueMessage } from './queue.ts';
export type {
  AddOptions,
  FollowOptions,
  GroupInfo,
  RangeOptions,
  Stream,
  StreamOptions,
  TrimOptions,
} from './stream.ts';
export type { Position, StreamEntry } from './stream-entries.ts';
export type { PendingEntry, StreamGroup } from './stream-group.ts';
export type { Message, SubscribeOptions, Subscription } from './subscription.ts';
export type { Requests } from './transaction.ts';
export type { WatchFunction, WatchOptions, WatchTransaction } from './watch.ts';

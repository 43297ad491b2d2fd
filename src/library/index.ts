/// <reference types="node" preserve="true" />
export { CommandError, StoppedError } from '../engine/errors.ts';
export type { Duration } from '../host/duration.ts';
export type { Log } from '../host/host.ts';
export { ManualClock } from '../host/manual-clock.ts';
export { DamageError } from '../storage/damage.ts';
export type { Database, Listener, ListenOptions } from './database.ts';
export type { Lifetime, SetOptions } from './key-methods.ts';
export type { Argument } from './local-door.ts';
export { type OpenOptions, open } from './open.ts';
export type { Message, SubscribeOptions, Subscription } from './subscription.ts';
export type { Value } from './value-reply.ts';

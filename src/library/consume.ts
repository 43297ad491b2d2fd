import { type Duration, toMilliseconds } from '../host/duration.ts';
import { type Key, toArgs } from './local-door.ts';
import { checkedCount } from './options.ts';
import { type RawEntry, readAfter, send, type Target } from './stream-entries.ts';

export interface ConsumeOptions {
  /** Its name in the group, `default` if not given. Loops that run at the same time each need their own. */
  readonly consumer?: string;
  /** What any consumer leaves unacknowledged for this long is delivered again. One minute if not given. */
  readonly claimAfter?: Duration;
  /** How many entries it takes at a time. */
  readonly count?: number;
  /** Ends the iteration, without an error. */
  readonly signal?: AbortSignal;
}

export const CONSUME_SHAPE = {
  consumer: ['string'],
  claimAfter: ['string', 'number'],
  count: ['number'],
  signal: [AbortSignal],
};

export interface Receipt {
  /** Says that it has been dealt with. Resolves to false if it was no longer pending. */
  ack(): Promise<boolean>;
}

export interface Consumer {
  readonly group: Key;
  readonly name: string;
  readonly claimAfterMs: number;
  readonly count: number;
}

/** Few, because the last of them lies idle while the others are dealt with, and another consumer may claim it. */
const DEFAULT_COUNT = 16;

/** Idle time is on the database's clock, which may jump, so a consumer looks for idle entries this often in real time. */
const CLAIM_INTERVAL_MS = 1000;

const NO_CURSOR = '0-0';

export function toConsumer(group: Key, options: ConsumeOptions): Consumer {
  const { consumer: name = 'default', claimAfter = '1m', count = DEFAULT_COUNT } = options;
  const claimAfterMs = toMilliseconds(claimAfter);
  if (claimAfterMs === 0) throw new RangeError('claimAfter must be more than zero');
  return { group, name, claimAfterMs, count: checkedCount(count) };
}

/** A consumer's entries: its own pending ones first, and then new ones and those that have lain idle too long. */
export async function* consume<Text>(target: Target, consumer: Consumer): AsyncGenerator<[RawEntry<Text>, Receipt]> {
  const { door, key } = target;
  const { db } = door.client;
  // Apart, since the loop's connection may be blocked or gone by then, and the shared one in another database.
  const acknowledge = (ids: Key[]): Promise<unknown> =>
    door.callApart(toArgs(['XACK', key, consumer.group, ...ids]), false, db);
  for await (const batch of batches<Text>(target, consumer)) {
    const gone = batch.filter(([, fields]) => fields === null).map(([id]) => String(id));
    if (gone.length > 0) {
      await acknowledge(gone);
      door.instance.engine.host.log.warn(
        `entries of ${Buffer.from(key)} were trimmed or deleted before they were acknowledged: ${gone.join(', ')}`,
      );
    }
    for (const entry of batch) {
      const id = String(entry[0]);
      if (entry[1] !== null) yield [entry, { ack: async () => (await acknowledge([id])) === 1 }];
    }
  }
}

async function* batches<Text>(target: Target, consumer: Consumer): AsyncGenerator<RawEntry<Text>[]> {
  const { door, key, wantsBuffers } = target;
  const { group, name, claimAfterMs, count } = consumer;
  const { loop } = door.instance.engine.host;
  const read = ['XREADGROUP', 'GROUP', group, name, 'COUNT', count];
  for (let own = await readAfter<Text>(target, read, 0); own.length > 0; ) {
    const lastId = String(own[own.length - 1][0]);
    yield own;
    own = await readAfter<Text>(target, read, lastId);
  }
  const intervalMs = Math.min(claimAfterMs, CLAIM_INTERVAL_MS);
  let cursor = NO_CURSOR;
  let claimAtMs = 0;
  while (true) {
    if (cursor !== NO_CURSOR || loop.elapsedMs() >= claimAtMs) {
      const request = ['XAUTOCLAIM', key, group, name, claimAfterMs, cursor, 'COUNT', count];
      const [next, claimed, gone] = await send<[Text, RawEntry<Text>[], Text[]]>(door, request, wantsBuffers);
      cursor = String(next);
      claimAtMs = loop.elapsedMs() + intervalMs;
      yield [...claimed, ...gone.map((id): RawEntry<Text> => [id, null])];
    }
    const waitMs = cursor === NO_CURSOR ? Math.ceil(claimAtMs - loop.elapsedMs()) : 0;
    yield await readAfter<Text>(target, waitMs > 0 ? [...read, 'BLOCK', waitMs] : read, '>');
  }
}

import { type Keyspace, MISSING } from '../../engine/keyspace/keyspace.ts';
import type { Slice } from '../../memory/slice.ts';
import type { Row } from './message-page.ts';
import { queueIn } from './queue.ts';
import { queueRulesOf } from './queue-rules.ts';
import { QUEUE_KIND_ID } from './registry.ts';
import { lowerOf } from './settings.ts';

/** How many more messages a queue takes without passing a limit, and how many more bytes of bodies. */
export interface Room {
  messages: number;
  bytes: number;
}

/** Whether the key is a queue, or is missing and not reserved for another kind of value. */
export function canBeQueue(db: Keyspace, key: Slice): boolean {
  const entry = db.stored(key);
  return (entry === MISSING ? db.rulesFor(key).onlyKind || QUEUE_KIND_ID : db.kindOf(entry).id) === QUEUE_KIND_ID;
}

/** The queue need not exist yet. */
export function roomOf(db: Keyspace, key: Slice): Room {
  const queue = queueIn(db, db.stored(key));
  const rules = queueRulesOf(db.rulesFor(key));
  return {
    messages: lowerOf(queue?.settings.maxLength, rules.maxLength) - (queue?.roster.waitingCount ?? 0),
    bytes: lowerOf(queue?.settings.maxBytes, rules.maxBytes) - (queue?.roster.waitingBytes ?? 0),
  };
}

/** How many of these messages fit, from the first on. */
export function countFitting(room: Room, rows: readonly Pick<Row, 'bodyBytes'>[]): number {
  let { bytes } = room;
  const firstOver = rows.findIndex(({ bodyBytes }, index) => {
    bytes -= bodyBytes;
    return index >= room.messages || bytes < 0;
  });
  return firstOver === -1 ? rows.length : firstOver;
}

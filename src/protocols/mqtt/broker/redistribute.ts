import { deleteKey } from '../../../engine/keyspace/key-effects.ts';
import type { Slice } from '../../../memory/slice.ts';
import type { Steps } from '../../../memory/steps.ts';
import { CommandError } from '../../../requests/errors.ts';
import { copyMessage } from '../../../values/queue/bodies.ts';
import { DROPPED_MESSAGES } from '../../../values/queue/counters.ts';
import { isWaiting, type Row } from '../../../values/queue/message-page.ts';
import { type Queue, queueOf } from '../../../values/queue/queue.ts';
import { removeMessage } from '../../../values/queue/queue-effects.ts';
import type { Target } from './audience.ts';
import type { Broker } from './broker.ts';
import { fromMessage, type Publication } from './publication.ts';

/** How long to wait for a member to take more messages while disk space is short. */
const RETRY_MS = 100;

/**
 * Empties and deletes the queue of a session that has ended. Messages for a shared subscription go to another member,
 * each in one commit, so the work can restart after a crash. The session's own messages count as dropped if
 * `hasExpired`, and a shared subscription's messages count as dropped whenever no member takes them.
 */
export function* redistribute(broker: Broker, key: Slice, hasExpired: boolean): Steps {
  const { gate, hidden, host } = broker.engine;
  for (;;) {
    // The queue may have been packed since the last step.
    const queue = queueOf(hidden, hidden.existing(key));
    const id = queue.roster.firstId;
    if (id === undefined) break;
    const row = queue.roster.get(id) as Row;
    const copy = read(broker, queue, row);
    const successor = copy && successorOf(broker, row, copy);
    if (successor !== undefined && successor.session.outflow?.load !== 0 && !gate.hasRoom(row.bodyBytes)) {
      yield new Promise<void>((resolve) => host.loop.after(RETRY_MS, resolve));
      continue;
    }
    if (successor !== undefined) successor.session.take(successor.copy);
    else if (hasExpired || copy?.share !== '') broker.engine.stats.of(DROPPED_MESSAGES).queue_expired++;
    removeMessage(queue, id);
    yield gate.isCongested ? gate.committed() : undefined;
  }
  deleteKey(hidden, hidden.existing(key));
}

function successorOf({ subscriptions }: Broker, row: Row, copy: Publication): Target | undefined {
  // A QoS 2 message that was sent may have arrived, so passing it on could deliver it twice.
  return copy.lifetimeMs <= 0 || (copy.qos === 2 && !isWaiting(row)) ? undefined : subscriptions.successorOf(copy);
}

function read({ engine }: Broker, queue: Queue, row: Row): Publication | undefined {
  try {
    return fromMessage(copyMessage(queue, row), row.expiresMs - engine.nowMs);
  } catch (error) {
    if (!(error instanceof CommandError)) throw error;
    engine.host.log.warn(`a message of an MQTT session that has ended is not passed on: ${error.message}`);
    return undefined;
  }
}

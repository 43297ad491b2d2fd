import { CommandError } from '../../engine/errors.ts';
import { deleteKey } from '../../engine/key-effects.ts';
import type { Steps } from '../../memory/steps.ts';
import { copyMessage } from '../../values/queue/bodies.ts';
import { isWaiting, type Row } from '../../values/queue/page.ts';
import type { Queue } from '../../values/queue/queue.ts';
import { removeMessage } from '../../values/queue/queue-effects.ts';
import type { Broker } from './broker.ts';
import { fromMessage } from './publication.ts';
import type { Target } from './subscriptions.ts';

/** How long it waits for a member to take more while the disk is short. */
const RETRY_MS = 100;

/**
 * Empties and deletes the queue of a session that has ended. What it had for a shared subscription goes to another
 * member, each message in one commit, so this can begin again after a crash.
 */
export function* handOver(broker: Broker, queue: Queue): Steps {
  const { gate, hidden, host } = broker.engine;
  for (let id = queue.roster.firstId; id !== undefined; id = queue.roster.firstId) {
    const row = queue.roster.get(id) as Row;
    const heir = heirOf(broker, queue, row);
    if (heir !== undefined && heir.session.outflow?.load !== 0 && !gate.hasRoom(row.bodyBytes)) {
      yield new Promise<void>((resolve) => host.loop.after(RETRY_MS, resolve));
      continue;
    }
    heir?.session.take(heir.copy);
    removeMessage(queue, id);
    yield gate.isCongested ? gate.committed() : undefined;
  }
  deleteKey(hidden, queue.entry);
}

function heirOf({ engine, subscriptions }: Broker, queue: Queue, row: Row): Target | undefined {
  if (row.expiresMs <= engine.nowMs) return undefined;
  try {
    const copy = fromMessage(copyMessage(queue, row), row.expiresMs - engine.nowMs);
    // One of QoS 2 that was sent may have arrived.
    return copy.qos === 2 && !isWaiting(row) ? undefined : subscriptions.heirOf(copy);
  } catch (error) {
    if (!(error instanceof CommandError)) throw error;
    engine.host.log.warn(`a message of an MQTT session that has ended is not passed on: ${error.message}`);
    return undefined;
  }
}

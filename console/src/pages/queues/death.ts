import type { Bytes, QueueMessage } from '../../api/types.ts';
import { fieldOf } from '../../parts/stored.tsx';
import { toArray } from '../../text/bytes.ts';

export interface Death {
  readonly queue: string;
  readonly reason: string;
  /** How often it has died there for that reason. `timeMs` is that of the first, as in RabbitMQ. */
  readonly count: number;
  readonly timeMs: number | undefined;
}

/** The latest, which is the one that sending it back undoes. A publisher may have sent anything as `x-death`. */
export function lastDeathOf({ headers }: QueueMessage): Death | undefined {
  try {
    const [{ queue, reason, count, time }] = JSON.parse(String(fieldOf(headers, 'x-death')));
    if (typeof queue !== 'string') return undefined;
    return {
      queue,
      reason: typeof reason === 'string' ? reason : '',
      count: typeof count === 'number' ? count : 1,
      timeMs: typeof time === 'number' ? time : undefined,
    };
  } catch {
    return undefined;
  }
}

/** The header is JSON, in which a name that is not UTF-8 has lost its other bytes in the same way. */
const asInHeader = (name: Bytes): string => new TextDecoder().decode(toArray(name));

/** A message keeps its record of deaths when it is sent back. In the queue where it last died, it is alive again. */
export function isDeadIn(queue: Bytes, message: QueueMessage): boolean {
  const death = lastDeathOf(message);
  return death !== undefined && death.queue !== asInHeader(queue);
}

export const isOfDeath = (header: Bytes): boolean => typeof header === 'string' && /^x-(\w+-)?death/.test(header);

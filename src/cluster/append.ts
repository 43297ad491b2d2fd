import type { Cancel } from '../host/loop.ts';
import type { Message, ReplicatedLog } from './backend.ts';
import { UnavailableError } from './failures.ts';
import type { Link } from './link.ts';
import { RETRY_MS } from './waits.ts';

/** How long a try may go unanswered before the next begins beside it. */
const PATIENCE_MS = 1000;

export interface Append {
  readonly log: ReplicatedLog;
  readonly index: number;
  /** No other writer's message may have the same topic and bytes. */
  readonly message: Message;
  /** Nothing else ends the trying. */
  readonly signal: AbortSignal;
  readonly patienceMs?: number;
}

/**
 * Sends a message until its place in the log holds a committed message, and resolves to whether that is this one.
 *
 * Tries may overlap, because at most one of them can be stored. So a lost reply costs `patienceMs` and not a request's
 * whole timeout, while a reply that is only slow still counts.
 */
export function append(link: Link, request: Append): Promise<boolean> {
  const { signal, patienceMs = PATIENCE_MS } = request;
  const { loop } = link.host;
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    let cancelNext: Cancel = () => {};
    let [tryCount, isOver] = [0, false];
    const end = (): void => {
      isOver = true;
      cancelNext();
      signal.removeEventListener('abort', abort);
    };
    const abort = (): void => {
      end();
      reject(signal.reason);
    };
    const begin = async (): Promise<void> => {
      const number = ++tryCount;
      cancelNext = loop.after(patienceMs, begin);
      try {
        resolve((number > 1 ? await findOutcome(request) : undefined) ?? (await send(request)));
        link.trouble = undefined;
        end();
      } catch (error) {
        if (isOver) return;
        if (!(error instanceof UnavailableError)) {
          end();
          return reject(error);
        }
        link.complain(error);
        if (number < tryCount) return;
        cancelNext();
        cancelNext = loop.after(RETRY_MS, begin);
      }
    };
    signal.addEventListener('abort', abort);
    void begin();
  });
}

async function send(request: Append): Promise<boolean> {
  const { log, index, message, signal } = request;
  signal.throwIfAborted();
  if (await log.tryAppend(index, message)) return true;
  const outcome = await findOutcome(request);
  if (outcome !== undefined) return outcome;
  const { firstIndex, lastIndex, hasHoles } = await log.extent();
  // The place has been filled and emptied again, which only another writer can have done. With holes the extent
  // does not tell, so the place is read once more: it may have been filled since the last read.
  if (firstIndex > index) return false;
  if (hasHoles && lastIndex >= index) return (await findOutcome(request)) ?? false;
  // The refusal was for a message that is only proposed. A new leader may drop it, and then the place is free again.
  throw new UnavailableError(`${log.name} neither takes nor holds message ${index}`);
}

/** Whether the place holds this message, or `undefined` if it seems empty. */
async function findOutcome({ log, index, message }: Append): Promise<boolean | undefined> {
  const stored = await log.read(index);
  return stored && stored.topic === message.topic && stored.bytes.equals(message.bytes);
}

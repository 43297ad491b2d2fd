import { Slice } from '../../../memory/slice.ts';
import { CommandError } from '../../../requests/errors.ts';
import { loadMessages, withinBytes } from '../../../values/queue/bodies.ts';
import { lastQueueOf } from '../../../values/queue/deaths.ts';
import { isWaiting, type Row } from '../../../values/queue/message-page.ts';
import { type Queue, queueIn } from '../../../values/queue/queue.ts';
import { countFitting, roomOf } from '../../../values/queue/room.ts';
import { fromBytes } from '../bytes.ts';
import type { Caller } from '../caller.ts';
import { HttpError, invalid } from '../problem.ts';
import type { SendBack, SentBack } from '../schemas/queues.ts';
import { MoverAcross } from './move-across.ts';
import { lookAtQueue } from './waiting.ts';

/** One step reads and moves about this much. */
const STEP_MESSAGES = 64;
const STEP_BYTES = 1024 * 1024;

/** Neighbouring messages that last died in one queue, or in none. */
interface Run {
  readonly origin: Buffer | undefined;
  readonly rows: Row[];
}

/** Takes ids from the front of `ids`, and groups their messages into runs. It may park. */
function nextRuns(queue: Queue, ids: number[]): Run[] {
  const step = ids.slice(0, STEP_MESSAGES);
  const waiting = step.flatMap((id) => queue.roster.get(id) ?? []).filter(isWaiting);
  const rows = withinBytes(waiting, STEP_BYTES);
  const runs: Run[] = [];
  for (const [index, { headers }] of (rows.length === 0 ? [] : loadMessages(queue, rows)).entries()) {
    const origin = lastQueueOf(headers);
    const last = runs.at(-1);
    if (last !== undefined && last.origin?.toString('latin1') === origin?.toString('latin1'))
      last.rows.push(rows[index]);
    else runs.push({ origin, rows: [rows[index]] });
  }
  ids.splice(0, rows.length === waiting.length ? step.length : step.indexOf(waiting[rows.length].id));
  return runs;
}

/** Goes through the messages in steps: those of `given`, or else all that are waiting, up to the id `through`. */
async function* runsOf(
  caller: Caller,
  key: Slice,
  nonce: number,
  given: number[] | undefined,
  through: number,
): AsyncGenerator<Run> {
  const { db } = caller;
  const isTaken = (id: number): boolean => id <= through;
  const ids = [...new Set(given)].filter(isTaken).sort((a, b) => a - b);
  let seenId = 0;
  const step = (): Run[] | undefined => {
    caller.engine.sweeper.settleKey(db, key);
    const queue = queueIn(db, db.stored(key));
    // Another queue may have taken the name since the last step.
    if (queue?.nonce !== nonce) return undefined;
    if (given === undefined && ids.length === 0)
      ids.push(
        ...queue.roster
          .list('waiting', seenId, STEP_MESSAGES)
          .map(({ id }) => id)
          .filter(isTaken),
      );
    seenId = ids.at(-1) ?? seenId;
    return ids.length === 0 ? undefined : nextRuns(queue, ids);
  };
  for (let runs = await caller.run(step); runs !== undefined; runs = await caller.run(step)) yield* runs;
}

/** Moves dead letters back with QMOVE, in steps. Letters that arrive meanwhile, such as by dying again, stay. */
export async function sendBack(caller: Caller, key: Buffer, request: SendBack): Promise<SentBack> {
  const [to, from] = [request.to, request.from].map((name) => (name === undefined ? undefined : fromBytes(name)));
  if (to?.equals(key)) throw invalid('to', 'it is the queue that the messages are in');
  const { sharding } = caller.services.server;
  const across = sharding && new MoverAcross(caller, sharding);
  const words = ['QMOVE', key, to ?? from ?? key, 1];
  // With shards only the rights to the target count, since the target may be in any slot.
  caller.require(across === undefined || caller.lacks(words) ? words : ['QMOVE', key, key, 1]);
  const { lastId, nonce } = await lookAtQueue(caller, key, ({ lastId, nonce }) => ({ lastId, nonce }));
  const outcome = { moved: 0, left: 0, full: 0, others: 0, through: Math.min(lastId, request.through ?? Infinity) };
  for await (const { origin, rows } of runsOf(caller, Slice.of(key), nonce, request.ids, outcome.through)) {
    const target = to ?? origin;
    if (from !== undefined && !origin?.equals(from)) outcome.others += rows.length;
    // A header can name any key. A letter with an unusable target is skipped, so that the other letters still go back.
    else if (target === undefined || target.equals(key) || caller.lacks(['QMOVE', key, target, 1]))
      outcome.left += rows.length;
    else if (request.dryRun) outcome.moved += rows.length;
    else {
      const result = await (across?.move(key, target, rows) ?? move(caller, key, target, rows));
      if (result === undefined && to !== undefined)
        throw new HttpError(409, 'WRONGTYPE', 'that key cannot be a queue', 'to');
      outcome.moved += result?.moved ?? 0;
      outcome.left += rows.length - (result?.moved ?? 0);
      outcome.full += result?.full ?? 0;
    }
  }
  return outcome;
}

/**
 * Moves only what fits: under `drop-head`, QMOVE would make room by dropping the target's own messages. Resolves to
 * `undefined` if the target cannot be a queue.
 */
async function move(caller: Caller, from: Buffer, to: Buffer, rows: readonly Row[]) {
  const fitting = (): number => {
    caller.engine.sweeper.settleKey(caller.db, Slice.of(to));
    return countFitting(roomOf(caller.db, Slice.of(to)), rows);
  };
  const count = await caller.run(fitting);
  const stillFits = (): void => {
    if (fitting() < count) throw new CommandError('QUEUEFULL the queue has filled up');
  };
  try {
    const ids = rows.slice(0, count).map(({ id }) => id);
    const moved = count === 0 ? 0 : ((await caller.call(['QMOVE', from, to, ...ids], stillFits)) as number);
    return { moved, full: rows.length - count };
  } catch (error) {
    const code = error instanceof CommandError && error.code;
    if (code === 'QUEUEFULL') return { moved: 0, full: rows.length };
    if (code === 'WRONGTYPE') return undefined;
    throw error;
  }
}

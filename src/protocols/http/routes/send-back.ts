import { CommandError, errors } from '../../../engine/errors.ts';
import { Slice } from '../../../memory/slice.ts';
import { loadMessages, withinBytes } from '../../../values/queue/bodies.ts';
import { lastQueueOf } from '../../../values/queue/deaths.ts';
import { isWaiting } from '../../../values/queue/page.ts';
import { type Queue, queueOf } from '../../../values/queue/queue.ts';
import { queueKind } from '../../../values/queue/queue-kind.ts';
import { fromBytes } from '../bytes.ts';
import type { Caller } from '../caller.ts';
import { HttpError, invalid } from '../problem.ts';
import type { SendBack, SentBack } from '../schemas/queues.ts';
import { lookAt } from './key-view.ts';

/** One step reads and moves about this much. */
const STEP_MESSAGES = 64;
const STEP_BYTES = 1024 * 1024;

/** Neighbouring messages that go to one queue, or to none. */
interface Run {
  readonly target: Buffer | undefined;
  readonly ids: number[];
}

/** It may park. It takes the ids that it has dealt with from the front of `ids`. */
function nextRuns(queue: Queue, ids: number[], to: Buffer | undefined): Run[] {
  const step = ids.slice(0, STEP_MESSAGES);
  const waiting = step.flatMap((id) => queue.roster.get(id) ?? []).filter(isWaiting);
  const rows = withinBytes(waiting, STEP_BYTES);
  const runs: Run[] = [];
  for (const [index, { headers }] of (rows.length === 0 ? [] : loadMessages(queue, rows)).entries()) {
    const named = to ?? lastQueueOf(headers);
    const target = named === undefined || queue.key.equals(Slice.of(named)) ? undefined : named;
    const last = runs.at(-1);
    if (last?.target !== undefined && target?.equals(last.target)) last.ids.push(rows[index].id);
    else runs.push({ target, ids: [rows[index].id] });
  }
  ids.splice(0, rows.length === waiting.length ? step.length : step.indexOf(waiting[rows.length].id));
  return runs;
}

/** Moves dead letters with QMOVE, in steps. Those that arrive meanwhile, as by dying again, stay. */
export async function sendBack(caller: Caller, key: Buffer, { ids: given, to }: SendBack): Promise<SentBack> {
  const { db } = caller;
  const target = to === undefined ? undefined : fromBytes(to);
  if (target?.equals(key)) throw invalid('to', 'it is the queue that the messages are in');
  caller.require(['QMOVE', key, target ?? key, 1]);
  const { queue, lastId } = await lookAt(caller, key, (entry) => {
    if (db.kindOf(entry) !== queueKind) throw errors.wrongType();
    return { queue: queueOf(db, entry), lastId: queueOf(db, entry).lastId };
  });
  const outcome = { moved: 0, left: 0 };
  const ids = [...new Set(given)].sort((a, b) => a - b);
  let seenId = 0;
  const step = (): Run[] | undefined => {
    caller.engine.sweeper.settleKey(db, Slice.of(key));
    if (!queue.isLive || queue.db !== db || !queue.key.equals(Slice.of(key))) return undefined;
    if (given === undefined && ids.length === 0)
      ids.push(...queue.roster.waitingAfter(seenId, STEP_MESSAGES).flatMap(({ id }) => (id <= lastId ? id : [])));
    seenId = ids.at(-1) ?? seenId;
    return ids.length === 0 ? undefined : nextRuns(queue, ids, target);
  };
  for (let runs = await caller.errand(step); runs !== undefined; runs = await caller.errand(step)) {
    for (const run of runs) {
      const moved = run.target === undefined ? 0 : await move(caller, key, run.target, run.ids, target === undefined);
      outcome.moved += moved;
      outcome.left += run.ids.length - moved;
    }
  }
  return outcome;
}

/** A header can name any key, and one that cannot be had must not keep the other letters from going back. */
async function move(caller: Caller, from: Buffer, to: Buffer, ids: number[], isFromHeader: boolean): Promise<number> {
  try {
    return (await caller.call(['QMOVE', from, to, ...ids])) as number;
  } catch (error) {
    if (!(error instanceof CommandError)) throw error;
    if (isFromHeader && ['NOPERM', 'WRONGTYPE'].includes(error.code)) return 0;
    throw error.code === 'WRONGTYPE' ? new HttpError(409, error.code, 'that key cannot be a queue', 'to') : error;
  }
}

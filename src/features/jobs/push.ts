import { CommandError } from '../../engine/errors.ts';
import type { Keyspace } from '../../engine/keyspace.ts';
import { Slice } from '../../memory/slice.ts';
import { pushTo } from '../../values/queue/queue-kind.ts';
import { bytesOf } from '../policies/policy.ts';
import type { JobSettings } from './job-settings.ts';

/** Sends a push job's message, in the commit of its firing. Returns why not, if the queue refuses it. */
export function pushMessage(db: Keyspace, { queue, body }: JobSettings): string | undefined {
  const { engine } = db;
  const { isUpkeep, mayPark } = engine;
  // It is a write, which the queue's policies must see, and its timer has gone already.
  engine.isUpkeep = engine.mayPark = false;
  try {
    pushTo(db, bytesOf(queue), { body: bytesOf(body), headers: Slice.EMPTY, envelope: Slice.EMPTY }, {});
    return undefined;
  } catch (error) {
    if (error instanceof CommandError) return error.message;
    throw error;
  } finally {
    engine.isUpkeep = isUpkeep;
    engine.mayPark = mayPark;
  }
}

import assert from 'node:assert/strict';
import { readPacked } from '../../src/values/queue/packed.ts';
import { saveQueue } from '../../src/values/queue/queue-effects.ts';
import { queuesOf } from '../../src/values/queue/registry.ts';

/** Looks at a queue in either form. A packed queue stays packed, so that looking changes nothing about the run. */
export function withQueue(db, entry, look) {
  if (db.large(entry) !== undefined) return look(db.large(entry));
  const queue = readPacked(db.engine, db.inline(entry), saveQueue);
  const result = look(queue);
  db.engine.reclaimer.disposeSmall(queue);
  return result;
}

/** Compares the totals of a keyspace's packed queues, and each queue's deadline, with their messages. */
export function checkPackedQueues(db) {
  const sums = { queueCount: 0, count: 0, readyCount: 0, delayedCount: 0, emptyCount: 0, idleTimedCount: 0 };
  let longest = 0;
  db.contents.keys.forEach((entry) => {
    if (db.kindOf(entry).name !== 'queue' || db.large(entry) !== undefined) return;
    withQueue(db, entry, ({ nextDeadlineMs, roster, settings }) => {
      assert.equal(db.elementsOf(entry).nextDeadline(db, entry), nextDeadlineMs, "a packed queue's deadline");
      for (const name of ['count', 'readyCount', 'delayedCount']) sums[name] += roster[name];
      sums.queueCount++;
      if (roster.count === 0) sums.emptyCount++;
      if (settings.idleMs !== undefined) sums.idleTimedCount++;
      longest = Math.max(longest, roster.readyCount);
    });
  });
  const totals = queuesOf(db.engine).packer.totalsOf(db);
  for (const [name, sum] of Object.entries({ ...sums, longest }))
    assert.equal(totals[name], sum, `the packed queues' ${name}`);
}

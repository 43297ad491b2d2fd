import assert from 'node:assert/strict';

/**
 * Compares the deadline index, the counters and the arena's accounts with the data, by looking at every key.
 * The accounts are compared only when no garbage is waiting to be freed.
 */
export function fullCheck(engine) {
  let sizeBytes = 0;
  let largeCount = 0;
  for (const db of engine.keyspaces) {
    const { contents } = db;
    const elementsMs = (entry) => db.elementsOf(entry)?.nextDeadline(db, entry) ?? Infinity;
    sizeBytes += contents.keys.check((entry) => Math.min(db.deadlineOf(entry), elementsMs(entry)));
    const deadlines = [];
    let elementTimedCount = 0;
    contents.keys.forEach((entry) => {
      if (db.deadlineOf(entry) !== Infinity) deadlines.push(Math.min(db.deadlineOf(entry), 2 ** 48));
      if (elementsMs(entry) !== Infinity) elementTimedCount++;
      sizeBytes += db.large(entry)?.check() ?? 0;
      if (db.large(entry) !== undefined) largeCount++;
    });
    assert.equal(contents.timedCount, deadlines.length, 'the count of keys with a deadline');
    assert.equal(contents.elementTimedCount, elementTimedCount, 'the count of keys with deadlines inside');
    const meanMs = deadlines.reduce((sum, deadlineMs) => sum + deadlineMs / deadlines.length, 0);
    assert.ok(Math.abs(contents.meanDeadlineMs - meanMs) <= 1 + meanMs * 1e-12, 'the mean deadline');
  }
  if (engine.stopped === undefined) assert.ok(engine.sweeper.alarmMs <= engine.sweeper.earliestMs, 'the alarm is set');
  engine.arena.check();
  if (!engine.reclaimer.isIdle) return;
  assert.equal(engine.arena.liveBytes, sizeBytes, 'the arena holds the data and nothing else');
  assert.equal(engine.largeValues.count, largeCount, 'every large value has a key');
}

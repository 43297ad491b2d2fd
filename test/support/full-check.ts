import assert from 'node:assert/strict';
import { StoredBlock } from '../../src/storage/segment.ts';
import { checkPackedQueues } from '../queues/with-queue.ts';

function blocksOf(db, entry) {
  if (db.engine.spills.has(entry)) return [db.engine.spills.blockOf(entry)];
  const large = db.large(entry);
  const logs = [large?.log, ...(large?.kept?.all ?? []).map(({ contents }) => contents.log)];
  return logs
    .flatMap((log) => log?.chunks ?? [])
    .map(({ body }) => body)
    .filter((body) => body instanceof StoredBlock);
}

/** `owners` counts the chunks and spilled keys that have each block. Garbage and writes in flight own blocks too. */
function checkSegments({ blocks, reclaimer, scheduler, segments, stopped }, owners) {
  const isExact = reclaimer.isIdle && scheduler.isIdle && stopped === undefined;
  for (const block of owners.keys())
    assert.equal(segments.all.get(block.segment.number)?.blocks.get(block.offset), block, 'an owned block is live');
  let retiredBytes = 0;
  for (const segment of segments.all.values()) {
    let liveBytes = 0;
    for (const block of segment.blocks.values()) {
      const ownerCount = owners.get(block) ?? 0;
      if (isExact) assert.equal(block.ownerCount, ownerCount, "a block's count of owners");
      assert.ok(block.ownerCount >= Math.max(ownerCount, 1), 'a live block counts each owner');
      liveBytes += block.frameBytes;
    }
    assert.equal(segment.liveBytes, liveBytes, "a segment's live bytes");
    if (liveBytes > 0 || segment === segments.active) continue;
    if (segment.isNamed || segment.isNamedNext) retiredBytes += segment.sizeBytes;
    else assert.ok(segment.leaseCount > 0 || segments.isClosed, 'something needs each segment');
  }
  if (isExact)
    assert.equal(segments.retiredBytes, retiredBytes, 'the size of the segments that only a checkpoint needs');
  for (const block of blocks.used) assert.ok(block.ownerCount > 0, 'a cached block is live');
}

/**
 * Compares the deadline index, the counters and the accounts of the arena and the segments with the data, by looking
 * at every key. The accounts are compared only when no garbage is waiting to be freed.
 */
export function fullCheck(engine) {
  let sizeBytes = 0;
  let largeCount = 0;
  let heapBytes = 0;
  const owners = new Map();
  for (const db of engine.keyspaces) {
    const { contents } = db;
    const elementsMs = (entry) => db.elementsOf(entry)?.nextDeadline(db, entry) ?? Infinity;
    sizeBytes += contents.keys.check((entry) => Math.min(db.deadlineOf(entry), elementsMs(entry)));
    sizeBytes += contents.ties?.check() ?? 0;
    checkPackedQueues(db);
    const deadlines = [];
    let elementTimedCount = 0;
    contents.keys.forEach((entry) => {
      if (db.deadlineOf(entry) !== Infinity) deadlines.push(Math.min(db.deadlineOf(entry), 2 ** 48));
      if (elementsMs(entry) !== Infinity) elementTimedCount++;
      assert.equal(
        db.isTied(entry),
        Boolean(contents.ties?.table.firstOf(entry)),
        "a key's tag says whether it is tied",
      );
      sizeBytes += db.large(entry)?.check() ?? 0;
      if (db.large(entry) !== undefined) largeCount++;
      heapBytes += db.large(entry)?.heapBytes ?? 0;
      for (const block of blocksOf(db, entry)) owners.set(block, (owners.get(block) ?? 0) + 1);
    });
    assert.equal(contents.timedCount, deadlines.length, 'the count of keys with a deadline');
    assert.equal(contents.elementTimedCount, elementTimedCount, 'the count of keys with deadlines inside');
    const meanMs = deadlines.reduce((sum, deadlineMs) => sum + deadlineMs / deadlines.length, 0);
    assert.ok(Math.abs(contents.meanDeadlineMs - meanMs) <= 1 + meanMs * 1e-12, 'the mean deadline');
  }
  if (engine.stopped === undefined && !engine.sweeper.postponed.areWaiting)
    assert.ok(engine.sweeper.alarmMs <= engine.sweeper.earliestMs, 'the alarm is set');
  // Repacking frees objects, and the count follows at the key's next change.
  assert.ok(engine.heap.valueBytes >= heapBytes, "the heap's budget counts every value");
  engine.arena.check();
  checkSegments(engine, owners);
  if (!engine.reclaimer.isIdle) return;
  assert.equal(engine.arena.liveBytes, sizeBytes, 'the arena holds the data and nothing else');
  const tieCount = engine.databases.reduce((sum, { contents }) => sum + (contents.ties?.table.count ?? 0), 0);
  assert.equal(engine.tieTotals.count, tieCount, 'the count of ties');
  assert.equal(engine.largeValues.count, largeCount, 'every large value has a key');
  if (largeCount === 0) assert.equal(engine.heap.valueBytes, 0, "the heap's budget counts nothing else");
}

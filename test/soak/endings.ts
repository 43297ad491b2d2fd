import assert from 'node:assert/strict';
import { Flag, packedOf } from '../../src/machines/stored/packed.ts';
import { isClients } from '../../src/memory/lifetime.ts';
import { withQueue } from '../queues/with-queue.ts';

/** Read from the value, since the engine's own answer is what is being judged. */
function hasWork(db, entry) {
  const { name } = db.kindOf(entry);
  if (name === 'queue')
    return withQueue(db, entry, ({ labels, log }) => log.length > 0 || labels?.claims.heap.count > 0);
  return name === 'machine' && packedOf(db, entry).flags !== Flag.done;
}

/** Judges a key of any database at the moment when it is `expired` or `evicted`, just before it goes. */
export function auditEnding(db, event, key) {
  const entry = db.stored(key);
  const rules = db.rulesFor(key);
  const { policy } = db.engine.memory;
  const what = `${key} in database ${db.index} is ${event}`;
  if (event === 'expired') {
    const owners = db.contents.ties?.linksOf(entry) ?? [];
    if (owners.some(({ ending }) => ending?.isExpiry)) return;
    assert.ok(db.deadlineOf(entry) <= db.engine.nowMs, `${what} early`);
    const isMeant = isClients(db.lifetimeOf(entry)) || rules.maxTtlMs < Infinity;
    assert.ok(isMeant || !hasWork(db, entry), `${what} by a policy's ttl, with work in it`);
    return;
  }
  assert.ok(!hasWork(db, entry), `${what} with work in it`);
  assert.ok(!db.contents.ties?.findOwner(key), `${what}, though keys are tied to it`);
  assert.ok(rules.onlyKind === 0, `${what}, though a policy sends to it`);
  const isDeclared = db.kindOf(entry).name === 'queue' && withQueue(db, entry, ({ settings }) => settings.notes?.amqp);
  assert.ok(!isDeclared, `${what}, though AMQP has declared it`);
  assert.ok(policy.startsWith(db.deadlineOf(entry) < Infinity ? '' : 'allkeys'), `${what} under ${policy}`);
  assert.notEqual(policy, 'noeviction');
}

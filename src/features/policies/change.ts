import type { Keyspace } from '../../engine/keyspace.ts';
import { MISSING } from '../../engine/keyspace.ts';
import { ACCESS_SLACK, type TtlRule } from '../../engine/rules.ts';
import { scanTable } from '../../engine/scan.ts';
import { byPolicy, deadlineOf, isClients, type Lifetime } from '../../memory/lifetime.ts';
import type { Slice } from '../../memory/slice.ts';
import { STEP_ITEMS, type Steps } from '../../memory/steps.ts';
import type { RuleSet } from './rule-set.ts';

/** A change of a database's policies that may not have reached all of its keys. */
export interface Change {
  readonly atMs: number;
  readonly before: RuleSet;
}

export type Revise = (lifetime: Lifetime) => Lifetime;

/**
 * What the changes, the oldest first, make of the lifetimes that one rule gives a key. Nothing marks what has been
 * revised or written since: any deadline that the new rule could have given after the change is left alone. So
 * revising twice, as after a crash, is harmless.
 */
export function reviserFor(
  changes: readonly Change[],
  current: RuleSet,
  key: Slice,
  rule: TtlRule,
  nowMs: number,
): Revise | undefined {
  const { [rule]: ttlMs, refresh } = current.rulesFor(key);
  const change = changes.findLast(({ before }) => before.rulesFor(key)[rule] !== ttlMs);
  if (change === undefined) return undefined;
  const earliestMs = change.atMs + ttlMs;
  const latestMs = nowMs + ttlMs * (refresh === 'access' ? 1 + ACCESS_SLACK : 1);
  return (lifetime) => {
    const deadlineMs = deadlineOf(lifetime);
    const wasDue = deadlineMs <= changes[0].atMs;
    const fits = deadlineMs >= earliestMs && deadlineMs <= latestMs;
    return isClients(lifetime) || wasDue || fits ? lifetime : byPolicy(earliestMs);
  };
}

/** Visits each key that stays in the database and that `concerns` picks, at least once, in steps. */
export function* walkKeys(
  db: Keyspace,
  concerns: (key: Slice, isRetained: boolean) => boolean,
  visit: (key: Slice) => Steps | undefined,
): Steps {
  let cursor = 0;
  do {
    const keys: Slice[] = [];
    cursor = scanTable(db.contents.keys.table, cursor, STEP_ITEMS, (entry) => {
      const key = db.nameOf(entry);
      if (concerns(key, db.kindOf(entry).retention !== undefined)) keys.push(key.clone());
    });
    for (const key of keys) {
      const steps = visit(key);
      if (steps !== undefined) yield* steps;
    }
    yield db.engine.gate.isCongested ? db.engine.gate.committed() : undefined;
  } while (cursor !== 0);
}

/** Goes through a key's elements in steps, for as long as the key is there and `reviser` has something to say. */
export function* walkElements(
  db: Keyspace,
  key: Slice,
  reviser: () => ((lifetime: Lifetime, sizeBytes: number) => Lifetime) | undefined,
): Steps {
  let cursor = 0;
  do {
    const entry = db.stored(key);
    const revise = reviser();
    if (entry === MISSING || revise === undefined) return;
    cursor = db.elementsOf(entry)?.revise?.(db, entry, cursor, revise) ?? 0;
    yield;
  } while (cursor !== 0);
}

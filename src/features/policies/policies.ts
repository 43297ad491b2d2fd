import type { Engine } from '../../engine/engine.ts';
import { err } from '../../engine/errors.ts';
import { swapKeys } from '../../engine/key-effects.ts';
import type { Keyspace } from '../../engine/keyspace.ts';
import { HiddenState } from '../hidden-state.ts';
import { checkFeeds, DatabasePolicies } from './database-policies.ts';
import { MAX_POLICIES, type Policy } from './policy.ts';
import { RuleSet } from './rule-set.ts';

interface StoredChange {
  readonly atMs: number;
  readonly before: readonly Policy[];
}

/** Every database's policies, and how they are stored. */
export class Policies {
  private readonly databases: readonly DatabasePolicies[];
  /** By `database:name`. */
  private readonly stored: HiddenState<Policy>;
  /** By database. */
  private readonly storedChanges: HiddenState<readonly StoredChange[]>;

  constructor(engine: Engine) {
    this.stored = new HiddenState(engine, 'policy:');
    this.storedChanges = new HiddenState(engine, 'policy-changes:');
    this.databases = engine.databases.map(
      (db) =>
        new DatabasePolicies(db, (changes) => {
          const stored = changes.map(({ atMs, before }) => ({ atMs, before: before.policies }));
          this.storedChanges.set(String(db.index), stored.length === 0 ? undefined : stored);
        }),
    );
  }

  /** After recovery. Changes that a crash interrupted are carried on. */
  load(): void {
    const policies = [...this.stored.all()];
    const changes = this.storedChanges.all();
    for (const each of this.databases) {
      const { index } = each.db;
      const own = policies.filter(([name]) => name.startsWith(`${index}:`)).map(([, policy]) => policy);
      const unfinished = (changes.get(String(index)) ?? []).map(({ atMs, before }) => ({
        atMs,
        before: new RuleSet(before),
      }));
      if (own.length + unfinished.length > 0) each.follow(new RuleSet(own), unfinished);
    }
  }

  of(db: Keyspace): DatabasePolicies {
    return this.databases[db.index];
  }

  /** Creates, replaces or with `undefined` deletes a policy. One that is the same as before touches nothing. */
  set(db: Keyspace, name: string, policy: Policy | undefined): void {
    const own = this.of(db);
    if (JSON.stringify(own.policy(name)) === JSON.stringify(policy)) return;
    const rules = own.rulesWith(name, policy);
    if (rules.policies.length > MAX_POLICIES) throw err(`a database has at most ${MAX_POLICIES} policies`);
    this.stored.set(`${db.index}:${name}`, policy);
    own.change(rules, own.changes, own.rules);
  }

  /** SWAPDB: policies stay where they are, and the keys that arrive follow them. */
  swap(a: Keyspace, b: Keyspace): void {
    const [first, second] = [this.of(a), this.of(b)];
    checkFeeds(first.rules, b);
    checkFeeds(second.rules, a);
    swapKeys(a, b);
    if (a.governor === undefined && b.governor === undefined) return;
    const firstChanges = first.changes;
    first.change(first.rules, second.changes, second.rules);
    second.change(second.rules, firstChanges, first.rules);
  }
}

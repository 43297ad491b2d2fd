import { type Keyspace, MISSING } from '../../engine/keyspace.ts';
import type { Revise, TtlRule } from '../../engine/rules.ts';
import type { Slice } from '../../memory/slice.ts';
import type { Steps } from '../../memory/steps.ts';
import { reviserFor, walkElements, walkKeys } from './change.ts';
import type { RuleSet } from './rule-set.ts';

/** What a change would touch: the keys, their elements and entries, and the size of what gets or loses a deadline, or goes. */
export type Touched = { keys: number; entries: number; bytes: number };

/** Adds to `touched` what going from one set of rules to another would do, and changes nothing. */
export function preview(
  db: Keyspace,
  before: RuleSet,
  after: RuleSet,
  touched: Touched,
  reached?: (cursor: number) => void,
): Steps {
  const reviser = (key: Slice, rule: TtlRule): Revise | undefined =>
    reviserFor([{ atMs: db.engine.nowMs, before }], after, key, rule, db.engine.nowMs);

  function* visit(key: Slice): Steps {
    const entry = db.stored(key);
    if (entry === MISSING) return;
    const kind = db.kindOf(entry);
    const lifetime = db.lifetimeOf(entry);
    const isRevised = (reviser(key, 'ttlMs')?.(lifetime) ?? lifetime) !== lifetime;
    const wholeBytes = key.length + db.contentBytesOf(entry);
    const cut = kind.retention?.preview(db, entry, after.rulesFor(key));
    let count = cut?.count ?? 0;
    let sizeBytes = cut?.sizeBytes ?? 0;
    if (kind.elements?.revise !== undefined) {
      yield* walkElements(db, key, () => {
        const revise = reviser(key, 'elementTtlMs');
        return (
          revise &&
          ((each, eachBytes) => {
            if (revise(each) === each) return each;
            count++;
            sizeBytes += eachBytes;
            return each;
          })
        );
      });
    }
    if (isRevised || cut !== undefined || count > 0) touched.keys++;
    touched.entries += count;
    touched.bytes += isRevised ? wholeBytes : sizeBytes;
  }

  return walkKeys(
    db,
    (key, isRetained) => isRetained || (reviser(key, 'ttlMs') ?? reviser(key, 'elementTtlMs')) !== undefined,
    visit,
    reached,
  );
}

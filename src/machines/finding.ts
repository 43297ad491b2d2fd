import { type Entry, type Keyspace, MISSING } from '../engine/keyspace/keyspace.ts';
import { Walk } from '../engine/keyspace/walk.ts';
import { SCAN_AHEAD } from '../memory/hash-table.ts';
import type { Slice } from '../memory/slice.ts';
import type { Steps } from '../memory/steps.ts';
import { isRecord } from '../requests/json-data.ts';
import { isWanted } from '../requests/scan.ts';
import { parseTag } from './definition.ts';
import { MACHINE_KIND_ID, machinesOf } from './machines-of.ts';
import { packedOf } from './stored/packed.ts';
import { valueTextOf } from './stored/state.ts';
import { Tags } from './stored/tags.ts';
import { type Status, statusOf } from './view.ts';

// Finds and counts instances by walking a database's keys. An index by state would slow every step down, for the sake
// of a question that is rarely asked.

export interface InstanceFilter {
  readonly definition?: string;
  readonly version?: string | null;
  readonly status?: Status;
  /** A dotted path. An instance in `shipping.packed` is also in `shipping`. */
  readonly state?: string;
  readonly match?: Slice;
  readonly mayRead: (key: Slice) => boolean;
}

export interface StateCount {
  readonly definition: string;
  readonly version: string | null;
  readonly status: Status;
  readonly state: string;
  count: number;
}

/** One page looks at no more buckets than this, which takes a few milliseconds, unless its count is higher. */
const PAGE_BUCKETS = 8192;

/** Parallel regions multiply the number of state values, so the cache of their paths is bounded. */
const MAX_CACHED_VALUES = 1024;

/** The dotted paths of the states in a state value, each parent before its children. */
function pathsOf(value: unknown): string[] {
  if (!isRecord(value)) return typeof value === 'string' ? [value] : [];
  return Object.entries(value).flatMap(([key, rest]) => [key, ...pathsOf(rest).map((path) => `${key}.${path}`)]);
}

/** Reads what a filter asks about from instances' stored bytes, and parses each distinct tag and state value once. */
export class Reader {
  private readonly tags = new Tags();
  private readonly names = new Map<string, ReturnType<typeof parseTag>>();
  private readonly paths = new Map<string, readonly string[]>();

  constructor(
    private readonly db: Keyspace,
    private readonly filter: InstanceFilter,
  ) {}

  isInstance(entry: Entry): boolean {
    return this.db.kindOf(entry).id === MACHINE_KIND_ID;
  }

  /** Returns `undefined` unless the key is an instance that passes the filter. */
  read(entry: Entry): { name: string; version: string | null; status: Status; paths: readonly string[] } | undefined {
    const { db, filter } = this;
    if (!this.isInstance(entry)) return undefined;
    const packed = packedOf(db, entry);
    const { name, version } = cached(this.names, this.tags.textOf(packed.tag), parseTag);
    const status = statusOf(packed, machinesOf(db.engine).registry.of(packed) !== undefined);
    if (!allows(filter.definition, name) || !allows(filter.version, version) || !allows(filter.status, status))
      return undefined;
    const paths = cached(this.paths, valueTextOf(packed.current.body), (text) => pathsOf(JSON.parse(text)));
    if (filter.state !== undefined && !paths.includes(filter.state)) return undefined;
    const key = db.nameOf(entry);
    return isWanted(filter.match, key) && filter.mayRead(key) ? { name, version, status, paths } : undefined;
  }
}

const allows = (wanted: unknown, actual: unknown): boolean => wanted === undefined || wanted === actual;

function cached<Value>(cache: Map<string, Value>, key: string, make: (key: string) => Value): Value {
  const known = cache.get(key);
  if (known !== undefined) return known;
  if (cache.size === MAX_CACHED_VALUES) cache.clear();
  const value = make(key);
  cache.set(key, value);
  return value;
}

/**
 * One page of keys, with SCAN's guarantees. Unlike in SCAN, `count` is how many matching keys are wanted, so that a rare
 * state does not need a call for every ten keys. It may park.
 */
export function listInstances(
  db: Keyspace,
  cursor: number,
  count: number,
  filter: InstanceFilter,
): { next: number; keys: Slice[] } {
  const reader = new Reader(db, filter);
  const keys: Slice[] = [];
  const visit = (entry: Entry): void => {
    // A timer that is due may change the state, so such an instance is judged after the timer has fired.
    if (reader.isInstance(entry) && (db.isDue(entry) || reader.read(entry))) keys.push(db.nameOf(entry).clone());
  };
  let next = cursor;
  const { table } = db.contents.keys;
  for (let buckets = 0; buckets < Math.max(PAGE_BUCKETS, count) && keys.length < count; buckets++) {
    if (buckets % SCAN_AHEAD === 0) table.prefetchScan(next);
    next = table.scan(next, visit);
    if (next === 0) break;
  }
  if (!db.hasDue && db.shedding === undefined) return { next, keys };
  for (const key of keys) db.engine.sweeper.settleKey(db, key);
  const passes = (entry: Entry): boolean => entry !== MISSING && reader.read(entry) !== undefined;
  return { next, keys: keys.filter((key) => passes(db.locate(key))) };
}

/**
 * Counts the instances in each state, and passes the sorted counts to `done`. Each instance is counted under the empty
 * state too, which so gives the total for a version and status.
 */
export function* countStates(db: Keyspace, filter: InstanceFilter, done: (counts: StateCount[]) => void): Steps {
  const reader = new Reader(db, filter);
  const counts = new Map<string, StateCount>();
  const walk = new Walk(db, (entry) => {
    const found = reader.read(entry);
    if (found === undefined) return;
    const { name: definition, version, status } = found;
    for (const state of ['', ...found.paths]) {
      const key = `${definition}\0${version}\0${state}\0${status}`;
      const known = counts.get(key);
      if (known === undefined) counts.set(key, { definition, version, status, state, count: 1 });
      else known.count++;
    }
  });
  while (!walk.isDone) yield* walk.step();
  done([...counts].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, count]) => count));
}

import type { Entry } from '../../../engine/keyspace/keyspace.ts';
import { Walk } from '../../../engine/keyspace/walk.ts';
import { globProblem, matchesGlob } from '../../../memory/glob.ts';
import { Slice } from '../../../memory/slice.ts';
import { STEP_ITEMS, type Steps } from '../../../memory/steps.ts';
import { fromUrl } from '../bytes.ts';
import type { Caller, Word } from '../caller.ts';
import { invalid, toHttpError } from '../problem.ts';
import { CURSORS_PER_SHARD } from '../schemas/common.ts';
import { measuresOf } from './key-view.ts';

/** A page of a search, or a line of a survey, comes at least this often. */
export const PAGE_MS = 250;

export const SCAN: readonly Word[] = ['SCAN', 0];

interface Names {
  readonly match?: string;
  readonly orPrefix?: string;
  /** The command that the user needs the right to. By default, SCAN. */
  readonly command?: readonly Word[];
}

export interface Search extends Names {
  readonly cursor: number;
  readonly count: number;
}

/** Returns a filter for the keys that the user may read and that match the name, if one is given. */
export function visibleKeys(caller: Caller, { match, orPrefix, command = SCAN }: Names = {}): (key: Slice) => boolean {
  const { user } = caller.client;
  const pattern = match === undefined ? undefined : Slice.of(fromUrl(match));
  const prefix = orPrefix === undefined ? undefined : Slice.of(fromUrl(orPrefix));
  const problem = pattern && globProblem(pattern);
  if (problem !== undefined) throw invalid('match', problem);
  caller.require(command);
  const isNamed = (key: Slice): boolean =>
    pattern === undefined || matchesGlob(pattern, key) || (prefix !== undefined && key.startsWith(prefix));
  return (key) => isNamed(key) && (user.isUnrestricted || user.rights.readsKey(key));
}

/** Checks the rights to see deadlines and sizes, which the right to SCAN does not cover. */
export function requireMeasures(caller: Caller): void {
  for (const words of measuresOf('')) caller.requireCommand(words);
}

/** Returns one page of `pick`'s results for the visible keys. `pick` must copy whatever it keeps of an entry. */
export async function searchKeys<Item>(
  caller: Caller,
  { cursor, count, ...names }: Search,
  pick: (entry: Entry) => Item | undefined,
) {
  const { db, engine } = caller;
  if (cursor >= CURSORS_PER_SHARD) throw invalid('cursor', 'no page has given this cursor');
  const isVisible = visibleKeys(caller, names);
  const items: Item[] = [];
  const visit = (entry: Entry): void => {
    const item = isVisible(db.nameOf(entry)) ? pick(entry) : undefined;
    if (item !== undefined) items.push(item);
  };
  const walk = new Walk(db, visit, cursor, Math.min(count, STEP_ITEMS));
  const endMs = engine.host.loop.elapsedMs() + PAGE_MS;
  function* fill(): Steps {
    do yield* walk.step();
    while (!walk.isDone && items.length < count && engine.host.loop.elapsedMs() < endMs);
  }
  await caller.advance(fill());
  return { items, page: { now: engine.nowMs, cursor: walk.isDone ? null : walk.cursor, progress: walk.progress } };
}

/** Describes each key in turn, and skips keys that have gone, moved or changed their type since they were found. */
export async function describeEach<Item>(
  keys: readonly Buffer[],
  describe: (key: Buffer) => Promise<Item>,
): Promise<Item[]> {
  const items: Item[] = [];
  for (const key of keys) {
    try {
      items.push(await describe(key));
    } catch (error) {
      if (!['NOTFOUND', 'WRONGTYPE', 'MOVED'].includes(toHttpError(error)?.code ?? '')) throw error;
    }
  }
  return items;
}

/** One page of the keys of a type. */
export function searchType(caller: Caller, search: Search, type: string) {
  const { db } = caller;
  return searchKeys(caller, search, (entry) =>
    db.kindOf(entry).name === type ? db.nameOf(entry).clone().bytes : undefined,
  );
}

import type { ImportState } from '../../../admin/import/import-state.ts';
import { linksOf } from '../../../engine/keyspace/ties.ts';
import { checkSharesTag } from '../../../lifecycle/policies/owner-template.ts';
import { STEP_ITEMS, type Steps } from '../../../memory/steps.ts';
import { scanTable } from '../../../requests/scan.ts';
import { slotOf } from '../../../requests/slots.ts';
import { identitiesOf } from '../identity.ts';
import type { SharedParts } from '../shared-state.ts';

// What a server without shards can do, and a server with shards cannot.

export interface SplitParts extends SharedParts {
  readonly importState: ImportState;
}

/** The hidden keys of the brokers, which stay when their ports are closed. */
const BROKER_STATE = [
  ['amqp:', 'AMQP exchanges or bindings'],
  ['mqtt:session:', 'MQTT sessions'],
  ['mqtt:retained:', 'retained MQTT messages'],
] as const;

/** Of each kind of obstacle that can occur many times, this many are named. */
const NAMED_COUNT = 3;

/** The reasons why a server cannot be split. */
export class Obstacles {
  private readonly named = new Map<string, Set<string>>();
  private readonly hasMore = new Set<string>();

  get all(): string[] {
    return [...this.named].map(
      ([kind, texts]) => [...texts].join('; ') + (this.hasMore.has(kind) ? `, and there are more such ${kind}` : ''),
    );
  }

  /** Whether a further search for this kind would add nothing. */
  hasEnough(kind: string): boolean {
    return this.hasMore.has(kind);
  }

  /** `kind` is a plural noun. */
  add(text: string, kind = text): void {
    const texts = this.named.get(kind) ?? new Set();
    this.named.set(kind, texts);
    if (texts.size < NAMED_COUNT) texts.add(text);
    else if (!texts.has(text)) this.hasMore.add(kind);
  }
}

/** Adds to `found` the reasons why the data or the clients of a server without shards allow no split. */
export function* findObstacles(parts: SplitParts, found: Obstacles): Steps {
  const { databases, hidden } = parts.engine;
  const [db] = databases;
  findSmallObstacles(parts, found);
  let cursor = 0;
  do {
    cursor = scanTable(hidden.contents.keys.table, cursor, STEP_ITEMS, (entry) => {
      const name = hidden.nameOf(entry).toString();
      for (const [prefix, what] of BROKER_STATE) if (name.startsWith(prefix)) found.add(`the server has ${what}`);
    });
    yield;
  } while (cursor !== 0);
  while (!found.hasEnough('ties') && db.contents.ties !== undefined) {
    cursor = scanTable(db.contents.keys.table, cursor, STEP_ITEMS, (entry) => {
      const stray = linksOf(db, entry).find(({ owner }) => slotOf(owner) !== slotOf(db.nameOf(entry)));
      if (stray !== undefined)
        found.add(`${quote(db.nameOf(entry))} is tied to ${quote(stray.owner)}, which is in another slot`, 'ties');
    });
    if (cursor === 0) break;
    yield;
  }
}

/** In one step, for the moment of the cut: clients may have added an obstacle since the first look. */
export function findObstaclesNow(parts: SplitParts): string[] {
  const found = new Obstacles();
  Array.from(findObstacles(parts, found));
  return found.all;
}

const quote = (name: { toString(): string }): string => JSON.stringify(name.toString().slice(0, 100));

function findSmallObstacles({ clients, engine, importState, jobs, policies }: SplitParts, found: Obstacles): void {
  if (identitiesOf(engine).get('own') !== undefined) found.add('its data is the folder of one shard of another server');
  if (importState.isHolding) found.add('an import has not been finished');
  for (const db of engine.databases.slice(1)) {
    if (db.contents.keys.count + policies.of(db).rules.policies.length + jobs.of(db).length > 0)
      found.add(`database ${db.index} has keys, policies or jobs, and shards have only database 0`, 'databases');
  }
  for (const { connection, db } of clients.linked.values())
    if (db.index > 0)
      found.add(`the client at ${connection.link?.address} has selected database ${db.index}`, 'clients');
  for (const { name, pattern, settings } of policies.of(engine.databases[0]).rules.policies) {
    try {
      if (settings.owner) checkSharesTag(pattern, settings.owner);
    } catch {
      const fault = 'ties keys to owners in other slots: its pattern and its owner must share a hash tag';
      found.add(`the policy ${quote(name)} ${fault}`, 'policies');
    }
  }
}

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

/** Calls `found` with the first reason why a server without shards cannot be split, if there is one. */
export function* findObstacle(parts: SplitParts, found: (obstacle: string) => void): Steps {
  const { databases, hidden } = parts.engine;
  const [db] = databases;
  let obstacle = findSmallObstacle(parts);
  let cursor = 0;
  do {
    cursor = scanTable(hidden.contents.keys.table, cursor, STEP_ITEMS, (entry) => {
      const name = hidden.nameOf(entry).toString();
      for (const [prefix, what] of BROKER_STATE) if (name.startsWith(prefix)) obstacle ??= `the server has ${what}`;
    });
    yield;
  } while (cursor !== 0 && obstacle === undefined);
  while (obstacle === undefined && db.contents.ties !== undefined) {
    cursor = scanTable(db.contents.keys.table, cursor, STEP_ITEMS, (entry) => {
      const stray = linksOf(db, entry).find(({ owner }) => slotOf(owner) !== slotOf(db.nameOf(entry)));
      if (stray !== undefined)
        obstacle ??= `${quote(db.nameOf(entry))} is tied to ${quote(stray.owner)}, which is in another slot`;
    });
    if (cursor === 0) break;
    yield;
  }
  if (obstacle !== undefined) found(obstacle);
}

/** In one step, for the moment of the cut: clients may have added an obstacle since the first look. */
export function findObstacleNow(parts: SplitParts): string | undefined {
  let obstacle: string | undefined;
  Array.from(findObstacle(parts, (found) => (obstacle = found)));
  return obstacle;
}

const quote = (name: { toString(): string }): string => JSON.stringify(name.toString().slice(0, 100));

function findSmallObstacle({ clients, engine, importState, jobs, policies }: SplitParts): string | undefined {
  if (identitiesOf(engine).get('own') !== undefined) return 'its data is the folder of one shard of another server';
  if (importState.isHolding) return 'an import has not been finished';
  for (const db of engine.databases.slice(1)) {
    if (db.contents.keys.count + policies.of(db).rules.policies.length + jobs.of(db).length > 0)
      return `database ${db.index} has keys, policies or jobs, and shards have only database 0`;
  }
  for (const { connection, db } of clients.linked.values())
    if (db.index > 0) return `the client at ${connection.link?.address} has selected database ${db.index}`;
  for (const { name, pattern, settings } of policies.of(engine.databases[0]).rules.policies) {
    try {
      if (settings.owner) checkSharesTag(pattern, settings.owner);
    } catch {
      return `the policy ${quote(name)} ties keys to owners in other slots: its pattern and its owner must share a hash tag`;
    }
  }
  return undefined;
}

import type { Entry, Keyspace } from '../../engine/keyspace/keyspace.ts';
import { NEVER } from '../../engine/keyspace/lifetimes.ts';
import { deadlineOf, isClients, PERSISTED } from '../../memory/lifetime.ts';
import type { Slice } from '../../memory/slice.ts';
import type { RdbWriter } from '../../storage/rdb/rdb-writer.ts';
import { visitEntries } from '../../values/entries/bodies.ts';
import { streamOf } from '../../values/stream/stream-effects.ts';
import { collections } from '../rdb/kinds.ts';
import { isDue, isValueType, type RdbPart } from '../rdb/parts.ts';
import { dumpValue } from '../rdb/payloads.ts';
import { divideString, Pieces } from '../rdb/pieces.ts';
import { visitParts, visitStreamState } from '../rdb/visit-parts.ts';

// What a lost key is sent to the server as.

type Request = readonly [name: string, ...args: (Buffer | string | number)[]];

const NAMES_PER_REQUEST = 1000;

/**
 * The payloads of a value, without the elements that are due. The first is for RESTORE, and any others are for RESTORE
 * with APPEND. Only a stream is read as the payloads are asked for, since it may not fit in memory. Throws a
 * `CommandError` if the value cannot be read, or is a queue or an instance that no payload can hold.
 */
export function payloadsOf(db: Keyspace, entry: Entry, out: RdbWriter, nowMs: number): Iterable<Buffer> {
  const type = db.kindOf(entry).name;
  if (!isValueType(type)) return [dumpValue(db, entry).view()];
  const pieces = new Pieces(out, db.nameOf(entry), type);
  const ready: Buffer[] = [];
  const keep = (piece: Buffer | undefined): void => void (piece && ready.push(piece));
  const add = (part: RdbPart): void => keep(isDue(part, nowMs) ? undefined : pieces.add(part));
  // An earlier value may have been given up halfway.
  out.flush();
  if (type !== 'stream') {
    visitParts(db, entry, type, type === 'string' ? (whole) => [...divideString([whole])].forEach(add) : add);
    keep(pieces.finish());
    return ready;
  }
  return (function* () {
    const stream = streamOf(db, entry);
    stream.staysUnpacked = true;
    for (const chunk of stream.log.chunks) {
      visitEntries(db.engine, [chunk], (rows, fields) => add({ is: 'entry', id: rows.place(), fields }));
      yield* ready.splice(0);
    }
    visitStreamState(stream, add);
    keep(pieces.finish());
    yield* ready;
  })();
}

/** RESTORE for a key with this lifetime. The key keeps its deadline, and whether a client or a policy chose it. */
export function restoring(key: Buffer, lifetime: number, payload: Buffer, ...options: string[]): Request {
  const deadlineMs = deadlineOf(lifetime);
  if (deadlineMs === NEVER)
    return ['RESTORE', key, 0, payload, ...(lifetime === PERSISTED ? ['PERSIST'] : []), ...options];
  const deadline = deadlineMs > Number.MAX_SAFE_INTEGER ? String(BigInt(deadlineMs)) : deadlineMs;
  return ['RESTORE', key, deadline, payload, 'ABSTTL', ...(isClients(lifetime) ? [] : ['BYPOLICY']), ...options];
}

/** The requests that give a restored key what no payload holds: which elements a client has exempted from `element-ttl`. */
export function afterRestoring(db: Keyspace, entry: Entry): Request[] {
  const type = db.kindOf(entry).name;
  if (type !== 'hash' && type !== 'set' && type !== 'zset') return [];
  const collection = collections[type];
  const names: Slice[] = [];
  collection.view(db, entry).forEach(({ lifetime, name }) => {
    if (lifetime === PERSISTED) names.push(name.clone());
  });
  return Array.from({ length: Math.ceil(names.length / NAMES_PER_REQUEST) }, (_, index) => {
    const some = names.slice(index * NAMES_PER_REQUEST, (index + 1) * NAMES_PER_REQUEST).map((name) => name.view());
    const key = db.nameOf(entry).clone().view();
    return [`${collection.spec.letter}persist`, key, type === 'hash' ? 'FIELDS' : 'MEMBERS', some.length, ...some];
  });
}

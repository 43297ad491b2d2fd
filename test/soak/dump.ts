import { packedOf, tailOf } from '../../src/machines/stored/packed.ts';
import { ArenaBytes } from '../../src/memory/arena-bytes.ts';
import { Slice } from '../../src/memory/slice.ts';
import { decodeBlockNow } from '../../src/storage/block-codec.ts';
import { readBlockNow } from '../../src/storage/segment-reader.ts';
import { hashes } from '../../src/values/hash/hash.ts';
import { readMessage } from '../../src/values/queue/message.ts';
import { sets } from '../../src/values/set/set.ts';
import { sortedSets } from '../../src/values/sorted-set/sorted-set.ts';
import { withQueue } from '../queues/with-queue.ts';
import { kindOf } from '../simulation/kinds/index.ts';

const text = (slice) => slice.toString('latin1');

/** Past the cache, so that looking changes nothing about the run. */
const contentOf = (block) => decodeBlockNow(readBlockNow(block));

function* rowsOf({ arena }, log) {
  for (const chunk of log?.chunks ?? []) {
    const bytes = chunk.body instanceof ArenaBytes ? chunk.body.content(arena) : Slice.of(contentOf(chunk.body));
    for (const rows = chunk.rows(); rows.next(); )
      yield { number: rows.ordinal, timeMs: rows.ms, body: bytes.part(rows.offset, rows.offset + rows.sizeBytes) };
  }
}

const elementsIn = (collection) => (db, entry) => {
  const elements = new Map();
  collection.view(db, entry).forEach(({ name, value, lifetime }) => {
    elements.set(text(name), { value: text(value), lifetime });
  });
  return elements;
};

/** A queue that has lost its last label is the same as a queue that never had any. */
function labelsIn(all) {
  const [labels, claims] = [new Map(), new Map()];
  all?.labels.forEach((record) => {
    const { id, name, error } = all.readLabel(record);
    labels.set(id, [text(name), text(error)]);
  });
  all?.claims.forEach((record) => {
    const { name, ...claim } = all.readClaim(record);
    claims.set(text(name), claim);
  });
  return { labels, claims };
}

/** The simulation's readers leave out what its model does not have. */
const READERS = {
  string: kindOf('string').read,
  list: kindOf('list').read,
  hash: elementsIn(hashes),
  set: elementsIn(sets),
  zset: elementsIn(sortedSets),

  stream(db, entry) {
    const { groups, kept: beside, marks, maxAgeMs, ownMaxAgeMs } = db.large(entry);
    // When a consumer was last seen is not stored for a read that finds nothing.
    const progress = groups.map(({ entriesRead, consumers }) => [
      entriesRead,
      ...consumers.map(({ activeMs, pendingCount }) => [activeMs, pendingCount]),
    ]);
    // Reading the contents would write them out, and so change the run.
    const kept = (beside?.all ?? []).map(({ id }) => `${id.ms}-${id.seq}`);
    return { ...kindOf('stream').read(db, entry), kept, progress, marks, maxAgeMs, ownMaxAgeMs };
  },

  queue: (db, entry) =>
    withQueue(db, entry, (queue) => {
      const { droppedCount, labels, lastId, limits, links, log, nonce, origins, roster, settings } = queue;
      const messages = Array.from(rowsOf(db.engine, log), ({ number, body: bytes }) => {
        const { body, headers, envelope } = readMessage(bytes);
        const link = links?.linkOf(number);
        return { ...roster.get(number), link, body: text(body), headers: text(headers), envelope: text(envelope) };
      });
      // A setting that is undefined is the same as none, and is not stored.
      return {
        droppedCount,
        lastId,
        limits,
        nonce,
        origins,
        settings: JSON.stringify(settings),
        messages,
        linkCount: links?.count ?? 0,
        ...labelsIn(labels),
      };
    }),

  machine(db, entry) {
    const packed = packedOf(db, entry);
    const { flags, dueMs, maxAgeMs, backlog, id, tag, earlierVersions, current } = packed;
    const all = [...rowsOf(db.engine, db.large(entry)?.log), ...tailOf(packed), current];
    const steps = all.map((step) => ({ ...step, body: text(step.body) }));
    return {
      flags,
      dueMs,
      maxAgeMs,
      backlog: text(backlog),
      id: text(id),
      tag: text(tag),
      earlierVersions: text(earlierVersions),
      steps,
    };
  },
};

const tiesOf = (db, entry) =>
  new Map(db.contents.ties.linksOf(entry).map(({ ending, kinds, owner }) => [text(owner), { kinds, ending }]));

/** A stand-in for the keyspace, in which this spilled value is in its record. */
function unspilled(db, entry) {
  const { spills } = db.engine;
  const value = spills.read(entry, contentOf(spills.blockOf(entry)));
  return { engine: db.engine, large: () => undefined, inline: () => value };
}

/**
 * All that an engine has stored, whatever form it has in memory: for each keyspace, the hidden one last, a map from
 * keys to `{ type, lifetime, value }`.
 */
export function dump(engine) {
  return engine.keyspaces.map((db) => {
    const keys = new Map();
    db.contents.keys.forEach((entry) => {
      const type = db.kindOf(entry).name;
      const value = READERS[type](engine.spills.has(entry) ? unspilled(db, entry) : db, entry);
      keys.set(text(db.nameOf(entry)), {
        type,
        lifetime: db.lifetimeOf(entry),
        value,
        ...(db.isTied(entry) && { ties: tiesOf(db, entry) }),
      });
    });
    return keys;
  });
}

import { ArenaBytes } from '../../../src/memory/arena-bytes.ts';
import { ByteReader } from '../../../src/memory/byte-reader.ts';
import { Slice } from '../../../src/memory/slice.ts';
import { decodeBlockNow } from '../../../src/storage/block-codec.ts';
import { readBlockNow } from '../../../src/storage/segment-reader.ts';
import { MIN_ID } from '../../../src/values/entries/stream-id.ts';

// The model's id is one number: its milliseconds, in thousands, plus its sequence number.

const SEQS = 1000;
const idOf = ({ ms, seq }) => ms * SEQS + seq;
const msOf = (id) => Math.floor(id / SEQS);
const format = (id) => `${msOf(id)}-${id % SEQS}`;

function parse(text) {
  if (text === '-' || text === '+') return text === '-' ? 0 : Infinity;
  const [ms, seq] = text.split('-').map(Number);
  return idOf({ ms, seq });
}

const show = ({ id, fields }) => [format(id), fields];
const sizeOf = ({ fields }) => fields.reduce((sum, item) => sum + item.length + (item.length < 128 ? 1 : 2), 1);
const entryOf = (stream, id) => stream.entries.find((entry) => entry.id === id);
const pendingOf = (group) => [...group.pending].sort(([a], [b]) => a - b);

function trim({ entries }, isCut) {
  const lengthBefore = entries.length;
  while (entries.length > 0 && isCut(entries)) entries.shift();
  return lengthBefore - entries.length;
}

function readEntries({ arena }, { body }, rows) {
  const bytes = body instanceof ArenaBytes ? body.content(arena) : Slice.of(decodeBlockNow(readBlockNow(body)));
  const entries = [];
  while (rows.next()) {
    const input = new ByteReader(bytes.part(rows.offset, rows.offset + rows.sizeBytes));
    const fields = Array.from({ length: input.varint() }, () => input.slice().toString('latin1'));
    entries.push({ id: idOf(rows), ordinal: rows.ordinal, fields });
  }
  return entries;
}

function readGroup(group) {
  const pending = [...group.pending.from(MIN_ID)].map((row) => [
    idOf(row.id),
    { consumer: String(group.ownerOf(row).name), deliveredMs: row.deliveredMs, deliveries: row.deliveries },
  ]);
  const consumers = new Set(group.consumers.map(({ name }) => String(name)));
  return { lastId: idOf(group.lastId), consumers, pending: new Map(pending) };
}

const commands = {
  ensureStream(key) {
    const counters = { lastId: 0, maxDeletedId: 0, nextOrdinal: 0, entriesAdded: 0 };
    const value = { entries: [], ...counters, groups: new Map() };
    if (!this.typed(key, 'stream')) this.keys.set(key, { type: 'stream', deadlineMs: Infinity, value });
    return this.keys.get(key).value;
  },

  inGroup(key, name, use, missing = new Error('NOGROUP')) {
    const stream = this.typed(key, 'stream')?.value;
    return stream?.groups.has(name) ? use(stream.groups.get(name), stream) : missing;
  },

  XADD(key, wanted, ...fields) {
    const stream = this.ensureStream(key);
    const id = wanted === '*' ? Math.max(this.nowMs * SEQS, stream.lastId + 1) : parse(wanted);
    if (id <= stream.lastId) return new Error('ERR');
    stream.entries.push({ id, ordinal: stream.nextOrdinal++, fields });
    stream.lastId = id;
    stream.entriesAdded++;
    return format(id);
  },

  XLEN(key) {
    return this.typed(key, 'stream')?.value.entries.length ?? 0;
  },

  XRANGE(key, start, end, _count, limit) {
    const entries = this.typed(key, 'stream')?.value.entries ?? [];
    return entries
      .filter(({ id }) => id >= parse(start) && id <= parse(end))
      .slice(0, limit)
      .map(show);
  },

  XREVRANGE(key, end, start, _count, limit) {
    return this.XRANGE(key, start, end).reverse().slice(0, limit);
  },

  XTRIM(key, rule, bound) {
    const stream = this.typed(key, 'stream')?.value ?? { entries: [] };
    return trim(stream, (entries) => (rule === 'MAXLEN' ? entries.length > bound : entries[0].id < parse(bound)));
  },

  XDEL(key, ...ids) {
    const stream = this.typed(key, 'stream')?.value;
    return ids.map(parse).filter((id) => {
      if (!stream || !entryOf(stream, id)) return false;
      stream.entries = stream.entries.filter((entry) => entry.id !== id);
      stream.maxDeletedId = Math.max(stream.maxDeletedId, id);
      return true;
    }).length;
  },

  XSETID(key, last, option, value) {
    const stream = this.typed(key, 'stream')?.value;
    if (!stream || parse(last) < Math.max(stream.maxDeletedId, stream.entries.at(-1)?.id ?? 0)) return new Error('ERR');
    stream.lastId = parse(last);
    if (option === 'ENTRIESADDED') stream.entriesAdded = value;
    if (option === 'MAXDELETEDID') stream.maxDeletedId = parse(value);
    return 'OK';
  },

  XGROUP(action, key, name, argument) {
    if (action === 'CREATE') {
      const { groups } = this.ensureStream(key);
      if (groups.has(name)) return new Error('BUSYGROUP');
      groups.set(name, { lastId: parse(argument), consumers: new Set(), pending: new Map() });
      return 'OK';
    }
    if (!this.typed(key, 'stream')) return new Error('ERR');
    if (action === 'DESTROY') return Number(this.keys.get(key).value.groups.delete(name));
    return this.inGroup(key, name, (group) => {
      if (action === 'SETID') {
        group.lastId = parse(argument);
        return 'OK';
      }
      group.consumers.delete(argument);
      return pendingOf(group).filter(([id, { consumer }]) => consumer === argument && group.pending.delete(id)).length;
    });
  },

  XREADGROUP(_group, name, consumer, _count, limit, _streams, key, after) {
    return this.inGroup(key, name, (group, stream) => {
      const deliver = (entry, deliveries) => {
        group.pending.set(entry.id, { consumer, deliveredMs: this.nowMs, deliveries });
        return show(entry);
      };
      group.consumers.add(consumer);
      if (after === '>') {
        const entries = stream.entries.filter(({ id }) => id > group.lastId).slice(0, limit);
        group.lastId = entries.at(-1)?.id ?? group.lastId;
        return entries.length === 0 ? null : [[key, entries.map((entry) => deliver(entry, 1))]];
      }
      const own = pendingOf(group).filter(([, pending]) => pending.consumer === consumer);
      const again = ([id, { deliveries }]) =>
        entryOf(stream, id) ? deliver(entryOf(stream, id), deliveries + 1) : [format(id), null];
      return [[key, own.slice(0, limit).map(again)]];
    });
  },

  XACK(key, name, ...ids) {
    return this.inGroup(key, name, ({ pending }) => ids.filter((id) => pending.delete(parse(id))).length, 0);
  },

  XCLAIM(key, name, consumer, minIdleMs, ...ids) {
    return this.inGroup(key, name, ({ consumers, pending }, stream) => {
      consumers.add(consumer);
      return ids.map(parse).flatMap((id) => {
        if (!entryOf(stream, id)) pending.delete(id);
        if (!pending.has(id) || this.nowMs - pending.get(id).deliveredMs < minIdleMs) return [];
        pending.set(id, { consumer, deliveredMs: this.nowMs, deliveries: pending.get(id).deliveries + 1 });
        return [show(entryOf(stream, id))];
      });
    });
  },

  XPENDING(key, name, _start, _end, limit) {
    const row = ([id, { consumer, deliveredMs, deliveries }]) => [
      format(id),
      consumer,
      this.nowMs - deliveredMs,
      deliveries,
    ];
    return this.inGroup(key, name, (group) => pendingOf(group).slice(0, limit).map(row));
  },
};

function makers({ below, chance, key, pick, some, text }) {
  const streamIn = (model, name) => (model.keys.get(name)?.type === 'stream' ? model.keys.get(name).value : undefined);
  /** An argument: the id that `choose` finds in the stream, or failing that the present. */
  const idIn = (name, choose) => (model) => {
    const stream = streamIn(model, name);
    return format((stream && choose(stream)) || model.nowMs * SEQS);
  };
  const anyId = (name, roll = below(1000)) => idIn(name, ({ entries }) => entries[roll % entries.length]?.id);
  const top = (name, step = 0) => idIn(name, ({ entries }) => entries.at(-1)?.id + step);
  const last = (name, step = 0) => idIn(name, ({ lastId }) => lastId && lastId + step);
  const group = () => pick(['g', 'g', 'g', 'other']);
  const consumer = () => pick(['ada', 'bob']);
  const count = () => ['COUNT', pick([1, 3, 100])];
  const add = (name, id = '*') => ['XADD', name, id, 'f', text()];
  const create = (name) => ['XGROUP', 'CREATE', name, group(), '0-0', 'MKSTREAM'];
  const read = (name) => [
    'XREADGROUP',
    'GROUP',
    group(),
    consumer(),
    ...count(),
    'STREAMS',
    name,
    pick(['>', '>', '0-0']),
  ];
  /** Adds an entry under an id at or below that of a deleted one. */
  const goBack = (name) => [
    ['XDEL', name, top(name)],
    ['XSETID', name, last(name), 'MAXDELETEDID', '1-0'],
    ['XSETID', name, top(name)],
    add(name, top(name, 1)),
  ];
  return [
    [8, (name) => add(name, chance(0.9) ? '*' : last(name, below(3)))],
    [10, (name) => ({ transaction: [...some(() => add(name)), add(name), add(name)] })],
    [1, (name) => ['XLEN', name]],
    [3, (name) => ['XRANGE', name, pick(['-', anyId(name)]), pick(['+', anyId(name)]), ...count()]],
    [3, (name) => ['XREVRANGE', name, pick(['+', anyId(name)]), pick(['-', anyId(name)]), ...count()]],
    [
      2,
      (name) => [
        'XTRIM',
        name,
        ...pick([
          ['MAXLEN', below(12)],
          ['MINID', anyId(name)],
        ]),
      ],
    ],
    [7, (name) => ['XDEL', name, ...some(() => (chance(0.2) ? top(name) : anyId(name)))]],
    [1, (name) => ['XSETID', name, pick([last(name, SEQS), anyId(name)]), 'ENTRIESADDED', 5000 + below(9)]],
    [2, (name) => ({ transaction: goBack(name) })],
    [3, (name) => ({ transaction: [create(name), read(name)] })],
    [
      1,
      (name) => [
        'XGROUP',
        ...pick([
          ['SETID', name, group(), anyId(name)],
          ['DESTROY', name, group()],
          ['DELCONSUMER', name, group(), consumer()],
        ]),
      ],
    ],
    [4, read],
    [2, (name) => ['XACK', name, group(), ...some(() => anyId(name))]],
    [2, (name) => ['XCLAIM', name, group(), consumer(), pick([0, 10]), ...some(() => anyId(name))]],
    [1, (name) => ['XPENDING', name, group(), '-', '+', 100]],
    [
      2,
      () => [
        'POLICY',
        ...pick([
          ['DEL', 'p'],
          ...[
            ['max-length', 1 + below(12)],
            ['max-bytes', 100 + below(600)],
            ['max-age', `${1 + below(80)}ms`],
          ].map((setting) => ['SET', 'p', 'x0', ...setting]),
        ]),
      ],
    ],
  ].map(([weight, make]) => [weight, () => make(key(3))]);
}

/** A value is `{ entries, groups }` and the stream's counters. */
export const streams = {
  type: 'stream',
  prefix: 'x',
  commands,
  makers,

  read(db, entry) {
    const { log, groups, lastId, maxDeletedId, nextOrdinal, entriesAdded } = db.large(entry);
    return {
      entries: log.chunks.flatMap((chunk) => readEntries(db.engine, chunk, chunk.rows())),
      lastId: idOf(lastId),
      maxDeletedId: idOf(maxDeletedId),
      nextOrdinal,
      entriesAdded,
      groups: new Map(groups.map((group) => [String(group.name), readGroup(group)])),
    };
  },

  endDue({ nowMs }, { value }, { maxLength, maxBytes, maxAgeMs }) {
    const isTooLarge = (entries) => entries.reduce((sum, entry) => sum + sizeOf(entry), 0) > maxBytes;
    trim(
      value,
      (entries) => entries.length > maxLength || msOf(entries[0].id) + maxAgeMs <= nowMs || isTooLarge(entries),
    );
    return false;
  },
};

import { type Command, firstKey } from '../../engine/command.ts';
import { type CommandError, err } from '../../engine/errors.ts';
import { type Entry, type Keyspace, MISSING } from '../../engine/keyspace.ts';
import { NEVER } from '../../engine/lifetimes.ts';
import { MAX_STRING_BYTES } from '../../engine/limits.ts';
import { deadlineOf } from '../../memory/lifetime.ts';
import type { Slice } from '../../memory/slice.ts';
import { bodyOf, requireContents } from '../../values/entries/bodies.ts';
import { MIN_ID } from '../../values/entries/stream-id.ts';
import { itemsOf } from '../../values/list/list.ts';
import type { Group } from '../../values/stream/group.ts';
import { streamOf } from '../../values/stream/stream-effects.ts';
import { stringOf } from '../../values/string/string.ts';
import { collections } from './kinds.ts';
import { type ConsumerPart, isValueType, type Part, type ValueType } from './parts.ts';
import { sealPayload } from './payload.ts';
import { RdbWriter } from './rdb-writer.ts';
import { exactForm, redis70Form, writeValue } from './write-value.ts';

type Add = (part: Part) => void;

/** No RESTORE could take a longer payload back. */
function tooLarge(): CommandError {
  return err(`the value is too large to dump: a payload is at most ${MAX_STRING_BYTES} bytes long`);
}

function dump(db: Keyspace, entry: Entry, type: ValueType): Slice {
  if ((db.large(entry)?.contentBytes ?? 0) > MAX_STRING_BYTES) throw tooLarge();
  const isCollection = type === 'set' || type === 'zset' || type === 'hash';
  const earliestMs = isCollection ? collections[type].view(db, entry).earliestMs : NEVER;
  const form = earliestMs === NEVER ? redis70Form(type) : exactForm(type);
  const out = new RdbWriter().byte(form.encoding);
  const writer = writeValue(out, form, earliestMs);
  visitParts(db, entry, type, (part) => {
    writer.add(part);
    if (out.bufferedBytes > MAX_STRING_BYTES) throw tooLarge();
  });
  writer.finish();
  return sealPayload(out, form.version);
}

function visitParts(db: Keyspace, entry: Entry, type: ValueType, add: Add): void {
  if (type === 'string') add({ is: 'item', value: stringOf(db, entry) });
  else if (type === 'list') for (const value of itemsOf(db, entry)) add({ is: 'item', value });
  else if (type === 'stream') visitStream(db, entry, add);
  else {
    collections[type].view(db, entry).forEach(({ name, value, lifetime }) => {
      add({ is: 'element', name, value, deadlineMs: deadlineOf(lifetime) });
    });
  }
}

/** May park the command, for the blocks that are on disk. */
function visitStream(db: Keyspace, entry: Entry, add: Add): void {
  const { log, groups, lastId, maxDeletedId, entriesAdded } = streamOf(db, entry);
  const contents = requireContents(db.engine, log.chunks);
  for (const chunk of log.chunks) {
    const body = bodyOf(chunk, contents);
    for (const rows = chunk.rows(); rows.next(); ) add({ is: 'entry', id: rows.place(), fields: rows.fieldsIn(body) });
  }
  add({ is: 'counters', lastId, maxDeletedId, entriesAdded });
  for (const group of groups) visitGroup(group, add);
}

function visitGroup({ name, lastId, entriesRead, consumers, pending }: Group, add: Add): void {
  add({ is: 'group', name, lastId, entriesRead });
  const owners = new Map<number, ConsumerPart>(consumers.map((own) => [own.number, { is: 'consumer', ...own }]));
  for (const owner of owners.values()) add(owner);
  for (const row of pending.from(MIN_ID))
    add({ is: 'pending', ...row, owner: owners.get(row.consumer) as ConsumerPart });
}

export const dumpCommand: Command = {
  name: 'dump',
  arity: 2,
  keys: firstKey('RO access'),
  flags: ['readonly'],
  summary: "Returns a value in Redis's serialized form, with the lifetimes inside it.",
  run({ args, db, reply }) {
    const entry = db.read(args.at(1));
    if (entry === MISSING) return reply.nil();
    const type = db.kindOf(entry).name;
    if (!isValueType(type)) throw err(`a value of the type ${type} cannot be dumped`);
    reply.bulk(dump(db, entry, type));
  },
};

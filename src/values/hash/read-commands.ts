import { type Command, type Context, firstKey } from '../../engine/command.ts';
import { err, errors } from '../../engine/errors.ts';
import { INT64_MAX, INT64_MIN } from '../../engine/integers.ts';
import { MAX_RANDOM_PICKS } from '../../engine/limits.ts';
import { replyData } from '../../engine/reply.ts';
import { isWanted, parseCursor, parseScanOptions } from '../../engine/scan.ts';
import type { Random } from '../../host/random.ts';
import type { Slice } from '../../memory/slice.ts';
import type { Element, ElementView } from '../elements/element.ts';
import { hashes } from './hash.ts';

function readFields({ args, db }: Context): ElementView {
  return hashes.view(db, db.read(args.at(1), hashes.kind));
}

/** Answers for each field that the command names, which counts as reading it. */
function readNamed(context: Context, answer: (value: Slice | undefined) => void, before?: () => void): void {
  const { args, db } = context;
  const fields = readFields(context);
  before?.();
  for (let index = 2; index < args.count; index++) answer(fields.get(args.at(index))?.value);
  if (db.governor !== undefined) hashes.noteReads(db, args.at(1), args.from(2));
}

function listing(name: string, part: 'name' | 'value', summary: string): Command {
  return {
    name,
    arity: 2,
    keys: firstKey('RO access'),
    flags: ['readonly'],
    summary,
    run(context) {
      const fields = readFields(context);
      context.reply.array(fields.count);
      fields.forEach((field) => {
        context.reply.bulk(field[part]);
      });
    },
  };
}

/** `count` different fields, or all of them. */
function sample(fields: ElementView, count: number, random: Random): Element[] {
  if (count * 3 < fields.count) {
    const picked = new Map<string, Element>();
    while (picked.size < count) {
      const field = fields.pick(random);
      picked.set(field.name.id(), field);
    }
    return [...picked.values()];
  }
  const kept: Element[] = [];
  let unseen = fields.count;
  fields.forEach((field) => {
    if (random.below(unseen--) < count - kept.length) kept.push(field);
  });
  return kept;
}

function hrandfield(context: Context): void {
  const { args, engine, reply } = context;
  const { random } = engine.host;
  if (args.count === 2) {
    const fields = readFields(context);
    reply.bulk(fields.count === 0 ? undefined : fields.pick(random).name);
    return;
  }
  const exactCount = args.int64(2);
  if (exactCount === INT64_MIN) throw err(`value is out of range, value must between ${-INT64_MAX} and ${INT64_MAX}`);
  const count = Number(exactCount);
  const hasValues = args.count > 3;
  if (hasValues && (args.count > 4 || !args.is(3, 'withvalues'))) throw errors.syntax();
  if (hasValues && (exactCount > INT64_MAX / 2n || exactCount < -INT64_MAX / 2n)) throw errors.outOfRange();
  const fields = readFields(context);
  if (fields.count > 0 && count < -MAX_RANDOM_PICKS) throw errors.outOfRange();
  const different = count >= 0 || fields.count === 0 ? sample(fields, Math.abs(count), random) : undefined;
  const length = different?.length ?? -count;
  reply.array(hasValues && reply.protocol === 2 ? length * 2 : length);
  for (let index = 0; index < length; index++) {
    const field = different?.[index] ?? fields.pick(random);
    if (hasValues && reply.protocol === 3) reply.array(2);
    reply.bulk(field.name);
    if (hasValues) reply.bulk(field.value);
  }
}

export const readCommands: readonly Command[] = [
  {
    name: 'hget',
    arity: 3,
    keys: firstKey('RO access'),
    flags: ['readonly', 'fast'],
    summary: "Returns a field's value.",
    run: (context) => readNamed(context, (value) => context.reply.bulk(value)),
  },
  {
    name: 'hmget',
    arity: -3,
    keys: firstKey('RO access'),
    flags: ['readonly', 'fast'],
    summary: 'Returns the values of several fields.',
    run(context) {
      const { args, reply } = context;
      readNamed(
        context,
        (value) => reply.bulk(value),
        () => reply.array(args.count - 2),
      );
    },
  },
  {
    name: 'hgetall',
    arity: 2,
    keys: firstKey('RO access'),
    flags: ['readonly'],
    summary: 'Returns every field and value.',
    run(context) {
      const fields = readFields(context);
      context.reply.map(fields.count);
      fields.forEach(({ name, value }) => {
        context.reply.bulk(name);
        context.reply.bulk(value);
      });
    },
  },
  listing('hkeys', 'name', 'Returns the name of every field.'),
  listing('hvals', 'value', 'Returns the value of every field.'),
  {
    name: 'hlen',
    arity: 2,
    keys: firstKey('RO'),
    flags: ['readonly', 'fast'],
    summary: 'Counts the fields.',
    run: (context) => context.reply.integer(readFields(context).count),
  },
  {
    name: 'hexists',
    arity: 3,
    keys: firstKey('RO'),
    flags: ['readonly', 'fast'],
    summary: 'Tells whether a field exists.',
    run: (context) => context.reply.integer(readFields(context).get(context.args.at(2)) === undefined ? 0 : 1),
  },
  {
    name: 'hstrlen',
    arity: 3,
    keys: firstKey('RO'),
    flags: ['readonly', 'fast'],
    summary: "Returns the length of a field's value.",
    run: (context) => readNamed(context, (value) => context.reply.integer(value?.length ?? 0)),
  },
  {
    name: 'hrandfield',
    arity: -2,
    keys: firstKey('RO access'),
    flags: ['readonly'],
    summary: 'Returns fields at random.',
    run: hrandfield,
  },
  {
    name: 'hscan',
    arity: -3,
    keys: firstKey('RO access'),
    flags: ['readonly'],
    summary: 'Goes through the fields, some at each call.',
    run(context) {
      const cursor = parseCursor(context.args, 2);
      const fields = readFields(context);
      if (fields.count === 0) return replyData(context.reply, ['0', []]);
      const options = parseScanOptions(context.args, 3, 'novalues');
      const found: Slice[] = [];
      const next = fields.scan(cursor, options.count, ({ name, value }) => {
        if (isWanted(options, name)) found.push(...(options.hasValues ? [name, value] : [name]));
      });
      replyData(context.reply, [String(next), found]);
    },
  },
];

import { type Command, type Context, firstKey } from '../../engine/command.ts';
import { UNSET } from '../../memory/lifetime.ts';
import { Slice } from '../../memory/slice.ts';
import { addDecimals, DECIMAL_ZERO, parseDecimal } from '../../requests/decimals.ts';
import { err, errors } from '../../requests/errors.ts';
import { addInt64, digitsOf, parseInt64 } from '../../requests/integers.ts';
import { CollectionEdit } from '../elements/collection-edit.ts';
import { deletingCommand } from '../elements/write-commands.ts';
import { hashes } from './hash.ts';

/** Stores the command's pairs of field and value, and returns how many of the fields are new. */
function setPairs(context: Context, command: string): number {
  const { args } = context;
  if (args.count % 2 === 1) throw errors.arity(command);
  const hash = new CollectionEdit(hashes, context);
  if (args.count > 4 && hash.setNew(args.from(2))) {
    hash.announce();
    return args.count / 2 - 1;
  }
  let addedCount = 0;
  for (let index = 2; index < args.count; index += 2) {
    const field = hash.get(args.at(index));
    hash.set(args.at(index), args.at(index + 1), UNSET, field);
    if (field === undefined) addedCount++;
  }
  hash.announce();
  return addedCount;
}

/** Replaces the value of the field that argument 2 names with the result of `compute`. The field keeps its lifetime. */
function update<Value>(
  context: Context,
  event: string,
  compute: (current: Slice | undefined) => Value,
  format: (value: Value) => Slice,
): Value {
  const hash = new CollectionEdit(hashes, context);
  const field = hash.get(context.args.at(2));
  const value = compute(field?.value);
  hash.set(context.args.at(2), format(value), field?.lifetime ?? UNSET, field);
  hash.announce(event);
  return value;
}

export const writeCommands: readonly Command[] = [
  {
    name: 'hset',
    arity: -4,
    keys: firstKey('RW update'),
    flags: ['write', 'denyoom', 'fast'],
    summary: 'Stores fields, and takes away any lifetimes that they had.',
    run: (context) => context.reply.integer(setPairs(context, 'hset')),
  },
  {
    name: 'hmset',
    arity: -4,
    keys: firstKey('RW update'),
    flags: ['write', 'denyoom', 'fast'],
    summary: 'The old form of HSET, which answers OK.',
    run(context) {
      setPairs(context, 'hmset');
      context.reply.ok();
    },
  },
  {
    name: 'hsetnx',
    arity: 4,
    keys: firstKey('RW insert'),
    flags: ['write', 'denyoom', 'fast'],
    summary: 'Stores a field unless it exists.',
    run(context) {
      const [, , name, value] = context.args.items;
      const hash = new CollectionEdit(hashes, context);
      const isNew = hash.get(name) === undefined;
      if (isNew) hash.set(name, value, UNSET, undefined);
      hash.announce();
      context.reply.integer(isNew ? 1 : 0);
    },
  },
  deletingCommand(hashes, 'Deletes fields.'),
  {
    name: 'hincrby',
    arity: 4,
    keys: firstKey('RW access update'),
    flags: ['write', 'denyoom', 'fast'],
    summary: 'Adds to the integer in a field.',
    run(context) {
      const step = context.args.int64(3);
      const sum = update(
        context,
        'hincrby',
        (value) => {
          const current = value === undefined ? 0 : parseInt64(value);
          if (current === undefined) throw err('hash value is not an integer');
          return addInt64(current, step);
        },
        digitsOf,
      );
      context.reply.integer(sum);
    },
  },
  {
    name: 'hincrbyfloat',
    arity: 4,
    keys: firstKey('RW access update'),
    flags: ['write', 'denyoom', 'fast'],
    summary: 'Adds to the decimal number in a field.',
    run(context) {
      const step = parseDecimal(context.args.at(3));
      if (step === undefined) throw errors.notFloat();
      if (step === 'infinite') throw err('value is NaN or Infinity');
      const sum = update(
        context,
        'hincrbyfloat',
        (value) => {
          const current = value === undefined ? DECIMAL_ZERO : parseDecimal(value);
          if (current === undefined) throw err('hash value is not a float');
          return addDecimals(current, step);
        },
        Slice.of,
      );
      context.reply.text(sum);
    },
  },
];

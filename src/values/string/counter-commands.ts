import { type Command, firstKey } from '../../engine/command.ts';
import { EventClass } from '../../engine/keyspace/key-events.ts';
import { MISSING } from '../../engine/keyspace/keyspace.ts';
import { Slice } from '../../memory/slice.ts';
import type { Args } from '../../requests/args.ts';
import { addDecimals, DECIMAL_ZERO, parseDecimal } from '../../requests/decimals.ts';
import { err, errors } from '../../requests/errors.ts';
import { addInt64, digitsOf, INT64_MIN, type Int64, parseInt64 } from '../../requests/integers.ts';
import { stringKind, stringOf, updateString } from './string.ts';

function counter(name: string, arity: number, summary: string, parseStep: (args: Args) => Int64): Command {
  return {
    name,
    arity,
    keys: firstKey('RW access update'),
    flags: ['write', 'denyoom', 'fast'],
    summary,
    run({ args, db, reply }) {
      const key = args.at(1);
      const step = parseStep(args);
      const entry = db.find(key, stringKind);
      const current = entry === MISSING ? 0 : parseInt64(stringOf(db, entry));
      if (current === undefined) throw errors.notInteger();
      const sum = addInt64(current, step);
      updateString(db, key, entry, digitsOf(sum));
      db.announce(EventClass.string, 'incrby', key);
      reply.integer(sum);
    },
  };
}

export const counterCommands: readonly Command[] = [
  counter('incr', 2, 'Adds one to an integer.', () => 1),
  counter('decr', 2, 'Takes one from an integer.', () => -1),
  counter('incrby', 3, 'Adds to an integer.', (args) => args.int64(2)),
  counter('decrby', 3, 'Takes from an integer.', (args) => {
    const step = args.int64(2);
    if (step === INT64_MIN) throw err('decrement would overflow');
    return -step;
  }),
  {
    name: 'incrbyfloat',
    arity: 3,
    keys: firstKey('RW access update'),
    flags: ['write', 'denyoom', 'fast'],
    summary: 'Adds to a decimal number.',
    run({ args, db, reply }) {
      const key = args.at(1);
      const entry = db.find(key, stringKind);
      const current = entry === MISSING ? DECIMAL_ZERO : parseDecimal(stringOf(db, entry));
      const step = parseDecimal(args.at(2));
      if (current === undefined || step === undefined) throw errors.notFloat();
      const sum = Slice.of(addDecimals(current, step));
      updateString(db, key, entry, sum);
      db.announce(EventClass.string, 'incrbyfloat', key);
      reply.bulk(sum);
    },
  },
];

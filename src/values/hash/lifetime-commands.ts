import { type Command, type Context, firstKey } from '../../engine/command.ts';
import { err, errors } from '../../engine/errors.ts';
import { NEVER, TIME_OPTIONS, timeUnits } from '../../engine/lifetimes.ts';
import { UNSET } from '../../memory/lifetime.ts';
import type { Slice } from '../../memory/slice.ts';
import { CollectionEdit } from '../elements/collection-edit.ts';
import { editEach, elementLifetimeCommands, parseElementDeadline, parseNames } from '../elements/lifetime-commands.ts';
import { hashes } from './hash.ts';

const FIELDS = 'fields';

interface SetOptions {
  readonly condition: 'fnx' | 'fxx' | undefined;
  readonly deadlineMs: number | 'keep' | undefined;
  readonly pairs: Slice[];
}

function parseSetOptions(context: Context): SetOptions {
  const { args } = context;
  let condition: SetOptions['condition'];
  let deadlineMs: SetOptions['deadlineMs'];
  let index = 2;
  for (; !args.is(index, 'fields'); index++) {
    const option = args.oneOf(index, [...TIME_OPTIONS, 'keepttl', 'fnx', 'fxx']);
    if (option === undefined) throw err(`unknown argument: ${args.quote(index)}`);
    if (option === 'fnx' || option === 'fxx') {
      if (condition !== undefined) throw err('Only one of FXX or FNX arguments can be specified');
      condition = option;
    } else {
      if (deadlineMs !== undefined) throw err('Only one of EX, PX, EXAT, PXAT or KEEPTTL arguments can be specified');
      deadlineMs = option === 'keepttl' ? 'keep' : parseElementDeadline(context, ++index, timeUnits[option], 'hsetex');
    }
  }
  if (args.atLeast(index + 1, 1, 'invalid number of fields') * 2 !== args.count - index - 2)
    throw errors.arity('hsetex');
  return { condition, deadlineMs, pairs: args.from(index + 2) };
}

export const lifetimeCommands: readonly Command[] = [
  ...elementLifetimeCommands(hashes, FIELDS),
  {
    name: 'hsetex',
    arity: -6,
    keys: firstKey('RW update'),
    flags: ['write', 'denyoom', 'fast'],
    summary: 'Stores fields, with a lifetime or under a condition if asked.',
    run(context) {
      const { condition, deadlineMs, pairs } = parseSetOptions(context);
      const hash = new CollectionEdit(hashes, context);
      const fits = (name: Slice): boolean => (hash.get(name) === undefined) === (condition === 'fnx');
      if (condition && !pairs.every((name, index) => index % 2 === 1 || fits(name))) return context.reply.integer(0);
      for (let index = 0; index < pairs.length; index += 2) {
        const name = pairs[index];
        if (typeof deadlineMs === 'number') hash.setWithDeadline(name, pairs[index + 1], deadlineMs);
        else hash.set(name, pairs[index + 1], (deadlineMs && hash.get(name)?.lifetime) ?? UNSET);
      }
      hash.announce();
      context.reply.integer(1);
    },
  },
  {
    name: 'hgetex',
    arity: -5,
    keys: firstKey('RW access update'),
    flags: ['write', 'fast'],
    summary: 'Returns the values of fields and changes their lifetimes.',
    run(context) {
      const { args, reply } = context;
      const hash = new CollectionEdit(hashes, context);
      const unit = args.oneOf(2, TIME_OPTIONS);
      const persists = args.is(2, 'persist');
      const deadlineMs = unit === undefined ? NEVER : parseElementDeadline(context, 3, timeUnits[unit], 'hgetex');
      const names = parseNames(FIELDS, args, unit !== undefined ? 4 : persists ? 3 : 2);
      editEach(context, hash, names, (name, field) => {
        reply.bulk(field?.value);
        if (field && (unit !== undefined || persists)) hash.giveDeadline(field, name, deadlineMs);
      });
      hashes.noteReads(context.db, args.at(1), names);
    },
  },
  {
    name: 'hgetdel',
    arity: -5,
    keys: firstKey('RW access delete'),
    flags: ['write', 'fast'],
    summary: 'Returns the values of fields and deletes them.',
    run(context) {
      const hash = new CollectionEdit(hashes, context);
      editEach(context, hash, parseNames(FIELDS, context.args, 2), (name, field) => {
        context.reply.bulk(field?.value);
        if (field !== undefined) hash.delete(name);
      });
    },
  },
];

import type { Args } from '../../engine/args.ts';
import { type Command, type Context, firstKey } from '../../engine/command.ts';
import { err, errors } from '../../engine/errors.ts';
import {
  CONDITIONS,
  meetsCondition,
  NEVER,
  TIME_OPTIONS,
  type TimeUnit,
  TTL_MISSING,
  TTL_NONE,
  timeUnits,
} from '../../engine/lifetimes.ts';
import { MAX_ELEMENT_DEADLINE_MS } from '../../engine/limits.ts';
import type { Slice } from '../../memory/slice.ts';
import type { Field } from './fields.ts';
import { fieldsOf, hashKind } from './hash.ts';
import { HashEdit } from './hash-edit.ts';

/** What HEXPIRE and HPERSIST answer for a field that exists. */
const Outcome = { refused: 0, changed: 1, deleted: 2 } as const;

const BAD_COUNT = 'Number of fields must be a positive integer';
const WRONG_COUNT = 'The `numfields` parameter must match the number of arguments';

/** Parses `FIELDS count name…`, which ends the command. Redis words the errors differently in some commands. */
function parseNames(args: Args, index: number, badCount = BAD_COUNT, wrongCount = WRONG_COUNT): Slice[] {
  if (!args.is(index, 'fields')) throw err('Mandatory argument FIELDS is missing or not at the right position');
  if (args.atLeast(index + 1, 1, badCount) !== args.count - index - 2) throw err(wrongCount);
  return args.from(index + 2);
}

function parseFieldDeadline({ args, engine }: Context, index: number, unit: TimeUnit, command: string): number {
  const amount = args.integer(index);
  if (amount < 0) throw err('invalid expire time, must be >= 0');
  const deadlineMs = amount * unit.unitMs + (unit.isRelative ? engine.nowMs : 0);
  if (deadlineMs > MAX_ELEMENT_DEADLINE_MS) throw errors.expireTime(command);
  return deadlineMs;
}

/** Answers with an array in which `answer` writes the item of each name. */
function editEach(
  { reply }: Context,
  hash: HashEdit,
  names: Slice[],
  answer: (name: Slice, field?: Field) => void,
): void {
  reply.array(names.length);
  for (const name of names) answer(name, hash.get(name));
  hash.announce();
}

function expiring(name: string, unit: TimeUnit, summary: string): Command {
  return {
    name,
    arity: -6,
    keys: firstKey('RW update'),
    flags: ['write', 'denyoom', 'fast'],
    summary,
    run(context) {
      const { args, reply } = context;
      const hash = new HashEdit(context);
      const deadlineMs = parseFieldDeadline(context, 2, unit, name);
      const condition = args.oneOf(3, CONDITIONS);
      const badCount = 'Parameter `numFields` should be greater than 0';
      editEach(context, hash, parseNames(args, condition === undefined ? 3 : 4, badCount), (name, field) => {
        if (field === undefined) reply.integer(TTL_MISSING);
        else if (condition && !meetsCondition(condition, field.deadlineMs, deadlineMs)) reply.integer(Outcome.refused);
        else reply.integer(hash.giveDeadline(name, deadlineMs) ? Outcome.changed : Outcome.deleted);
      });
    },
  };
}

function asking(name: string, { unitMs, isRelative }: TimeUnit, summary: string): Command {
  return {
    name,
    arity: -5,
    keys: firstKey('RO access'),
    flags: ['readonly', 'fast'],
    summary,
    run({ args, db, engine, reply }) {
      const fields = fieldsOf(db, db.peek(args.at(1), hashKind));
      const names = parseNames(args, 2);
      reply.array(names.length);
      for (const name of names) {
        const deadlineMs = fields.get(name)?.deadlineMs;
        if (deadlineMs === undefined) reply.integer(TTL_MISSING);
        else if (deadlineMs === NEVER) reply.integer(TTL_NONE);
        else reply.integer(Math.ceil((deadlineMs - (isRelative ? engine.nowMs : 0)) / unitMs));
      }
    },
  };
}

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
      deadlineMs = option === 'keepttl' ? 'keep' : parseFieldDeadline(context, ++index, timeUnits[option], 'hsetex');
    }
  }
  if (args.atLeast(index + 1, 1, 'invalid number of fields') * 2 !== args.count - index - 2)
    throw errors.arity('hsetex');
  return { condition, deadlineMs, pairs: args.from(index + 2) };
}

export const lifetimeCommands: readonly Command[] = [
  expiring('hexpire', timeUnits.ex, 'Gives fields a lifetime in seconds.'),
  expiring('hpexpire', timeUnits.px, 'Gives fields a lifetime in milliseconds.'),
  expiring('hexpireat', timeUnits.exat, 'Gives fields a deadline in Unix seconds.'),
  expiring('hpexpireat', timeUnits.pxat, 'Gives fields a deadline in Unix milliseconds.'),
  asking('httl', timeUnits.ex, 'Returns the seconds that fields have left.'),
  asking('hpttl', timeUnits.px, 'Returns the milliseconds that fields have left.'),
  asking('hexpiretime', timeUnits.exat, 'Returns the deadlines of fields in Unix seconds.'),
  asking('hpexpiretime', timeUnits.pxat, 'Returns the deadlines of fields in Unix milliseconds.'),
  {
    name: 'hpersist',
    arity: -5,
    keys: firstKey('RW update'),
    flags: ['write', 'fast'],
    summary: 'Takes away the lifetimes of fields.',
    run(context) {
      const { args, reply } = context;
      const hash = new HashEdit(context);
      editEach(context, hash, parseNames(args, 2), (name, field) => {
        if (field === undefined) return reply.integer(TTL_MISSING);
        if (field.deadlineMs === NEVER) return reply.integer(TTL_NONE);
        hash.giveDeadline(name, NEVER);
        reply.integer(Outcome.changed);
      });
    },
  },
  {
    name: 'hsetex',
    arity: -6,
    keys: firstKey('RW update'),
    flags: ['write', 'denyoom', 'fast'],
    summary: 'Stores fields, with a lifetime or under a condition if asked.',
    run(context) {
      const { condition, deadlineMs, pairs } = parseSetOptions(context);
      const hash = new HashEdit(context);
      const fits = (name: Slice): boolean => (hash.get(name) === undefined) === (condition === 'fnx');
      if (condition && !pairs.every((name, index) => index % 2 === 1 || fits(name))) return context.reply.integer(0);
      for (let index = 0; index < pairs.length; index += 2) {
        const name = pairs[index];
        if (typeof deadlineMs === 'number') hash.setWithDeadline(name, pairs[index + 1], deadlineMs);
        else hash.set(name, pairs[index + 1], (deadlineMs && hash.get(name)?.deadlineMs) ?? NEVER);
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
      const hash = new HashEdit(context);
      const unit = args.oneOf(2, TIME_OPTIONS);
      const persists = args.is(2, 'persist');
      const deadlineMs = unit === undefined ? NEVER : parseFieldDeadline(context, 3, timeUnits[unit], 'hgetex');
      editEach(context, hash, parseNames(args, unit !== undefined ? 4 : persists ? 3 : 2), (name, field) => {
        reply.bulk(field?.value);
        if (field && (unit !== undefined || (persists && field.deadlineMs !== NEVER)))
          hash.giveDeadline(name, deadlineMs);
      });
    },
  },
  {
    name: 'hgetdel',
    arity: -5,
    keys: firstKey('RW access delete'),
    flags: ['write', 'fast'],
    summary: 'Returns the values of fields and deletes them.',
    run(context) {
      const hash = new HashEdit(context);
      editEach(context, hash, parseNames(context.args, 2), (name, field) => {
        context.reply.bulk(field?.value);
        if (field !== undefined) hash.delete(name);
      });
    },
  },
];

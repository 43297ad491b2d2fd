import { type Command, type Context, firstKey, keyAt } from '../../engine/command.ts';
import { countedKeys, parseMultiPop } from '../../engine/counted-keys.ts';
import { errors } from '../../engine/errors.ts';
import { type Entry, type Keyspace, MISSING } from '../../engine/keyspace.ts';
import { EventClass } from '../../engine/observer.ts';
import { parseTimeoutSeconds } from '../../engine/park.ts';
import type { Slice } from '../../memory/slice.ts';
import { ListCursor } from './cursor.ts';
import { listKind, listOf, pushItems, trimItems } from './list.ts';
import type { End } from './run.ts';
import { announceRemoval } from './write-commands.ts';

const ENDS = ['left', 'right'] as const;

function drop(db: Keyspace, key: Slice, entry: Entry, end: End, count: number): void {
  const rest = end === 'left' ? trimItems(db, entry, count, 0) : trimItems(db, entry, 0, count);
  announceRemoval(db, end === 'left' ? 'lpop' : 'rpop', key, rest);
}

/** Answers with one item, or given a count with an array of at most so many. */
function pop({ db, reply }: Context, key: Slice, entry: Entry, end: End, wanted: number | undefined): void {
  const list = listOf(db, entry);
  const count = Math.min(wanted ?? 1, list.count);
  const cursor = ListCursor.atEnd(list, end);
  if (wanted !== undefined) reply.array(count);
  for (let index = 0; index < count; index++) reply.bulk(cursor.stepFrom(end));
  if (count > 0) drop(db, key, entry, end, count);
}

/** Pops from the first of the keys that exists, and answers with its name too. Returns false if none does. */
function popFirst(context: Context, keys: readonly Slice[], end: End, wanted: number | undefined): boolean {
  for (const key of keys) {
    const entry = context.db.find(key, listKind);
    if (entry === MISSING) continue;
    context.reply.array(2);
    context.reply.bulk(key);
    pop(context, key, entry, end, wanted);
    return true;
  }
  return false;
}

/** From the key at argument 1 to the one at argument 2. Returns false if the first is missing. */
function move({ args, db, reply }: Context, from: End, to: End): boolean {
  const [, sourceKey, targetKey] = args.items;
  const source = db.find(sourceKey, listKind);
  if (source === MISSING) return false;
  const target = db.find(targetKey, listKind);
  // A command that has waited does not pass the dispatcher's check again.
  db.admit(targetKey, listKind);
  const item = ListCursor.atEnd(listOf(db, source), from).stepFrom(from);
  reply.bulk(item);
  // The push comes first, so that a list of one item that turns keeps its key and its deadline.
  const pushed = pushItems(db, targetKey, target, to, [source === target ? item.clone() : item]);
  db.announce(EventClass.list, to === 'left' ? 'lpush' : 'rpush', targetKey);
  drop(db, sourceKey, source === target ? pushed : source, from, 1);
  return true;
}

function popping(name: string, end: End): Command {
  return {
    name,
    arity: -2,
    keys: firstKey('RW access delete'),
    flags: ['write', 'fast'],
    summary: `Removes and returns the ${end === 'left' ? 'first' : 'last'} items of a list.`,
    run(context) {
      const { args, db, reply } = context;
      if (args.count > 3) throw errors.arity(name);
      const wanted = args.count === 3 ? args.atLeast(2, 0, 'value is out of range, must be positive') : undefined;
      const entry = db.find(args.at(1), listKind);
      if (entry !== MISSING) pop(context, args.at(1), entry, end, wanted);
      else if (wanted === undefined) reply.nil();
      else reply.nilArray();
    },
  };
}

function blockingPop(name: string, end: End): Command {
  return {
    name,
    arity: -3,
    keys: [{ first: 1, last: -2, step: 1, use: 'RW access delete' }],
    flags: ['write', 'blocking'],
    summary: `Removes and returns the ${end === 'left' ? 'first' : 'last'} item of one of several lists, or waits for one.`,
    run(context) {
      const { args, engine, reply } = context;
      const timeoutMs = parseTimeoutSeconds(args, args.count - 1);
      const keys = args.items.slice(1, -1);
      const attempt = (): boolean => popFirst(context, keys, end, undefined);
      if (!engine.waiting.attemptOrPark(context, listKind, keys, timeoutMs, attempt)) reply.nilArray();
    },
  };
}

function moveOrWait(context: Context, from: End, to: End): void {
  const { args, engine, reply } = context;
  const timeoutMs = parseTimeoutSeconds(args, args.count - 1);
  if (!engine.waiting.attemptOrPark(context, listKind, [args.at(1)], timeoutMs, () => move(context, from, to)))
    reply.nil();
}

const moveKeys = [keyAt(1, 'RW access delete'), keyAt(2, 'RW insert')];

/** The commands that take items off the ends of lists. */
export const popCommands: readonly Command[] = [
  popping('lpop', 'left'),
  popping('rpop', 'right'),
  blockingPop('blpop', 'left'),
  blockingPop('brpop', 'right'),
  {
    name: 'lmpop',
    arity: -4,
    keys: [countedKeys(1, 'RW access delete')],
    flags: ['write'],
    summary: 'Removes and returns items from one end of the first of several lists that has any.',
    run(context) {
      const { keys, end, wanted } = parseMultiPop(context.args, 1, ENDS);
      if (!popFirst(context, keys, end, wanted)) context.reply.nilArray();
    },
  },
  {
    name: 'blmpop',
    arity: -5,
    keys: [countedKeys(2, 'RW access delete')],
    flags: ['write', 'blocking'],
    summary: 'Does what LMPOP does, or waits until it can.',
    run(context) {
      const { args, engine, reply } = context;
      const { keys, end, wanted } = parseMultiPop(args, 2, ENDS);
      const attempt = (): boolean => popFirst(context, keys, end, wanted);
      if (!engine.waiting.attemptOrPark(context, listKind, keys, parseTimeoutSeconds(args, 1), attempt))
        reply.nilArray();
    },
  },
  {
    name: 'lmove',
    arity: 5,
    keys: moveKeys,
    flags: ['write', 'denyoom'],
    summary: 'Moves an item from one end of a list to one end of another, and returns it.',
    run(context) {
      if (!move(context, context.args.choice(3, ENDS), context.args.choice(4, ENDS))) context.reply.nil();
    },
  },
  {
    name: 'blmove',
    arity: 6,
    keys: moveKeys,
    flags: ['write', 'denyoom', 'blocking'],
    summary: 'Does what LMOVE does, or waits until it can.',
    run: (context) => moveOrWait(context, context.args.choice(3, ENDS), context.args.choice(4, ENDS)),
  },
  {
    name: 'rpoplpush',
    arity: 3,
    keys: moveKeys,
    flags: ['write', 'denyoom'],
    summary: 'The old form of LMOVE with RIGHT LEFT.',
    run(context) {
      if (!move(context, 'right', 'left')) context.reply.nil();
    },
  },
  {
    name: 'brpoplpush',
    arity: 4,
    keys: moveKeys,
    flags: ['write', 'denyoom', 'blocking'],
    summary: 'The old form of BLMOVE with RIGHT LEFT.',
    run: (context) => moveOrWait(context, 'right', 'left'),
  },
];

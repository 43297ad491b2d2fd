import { CommandError, err } from '../requests/errors.ts';
import { MAX_RESULT_DEPTH } from './limits.ts';
import { type Stack, Type, VALUE_COST_BYTES } from './lua/stack.ts';
import { COUNTED_FIELD } from './reply-to-lua.ts';
import { Item, type Tape } from './tape.ts';

/** A script's error that came from one of its commands. INFO has already counted the error for that command. */
export class RelayedError extends CommandError {}

/** The error that the table on top of the stack represents, or `undefined` if the table has no `err` string. */
export function errorOfTable(lua: Stack, suffix = ''): CommandError | undefined {
  const text = lua.pushField(-1, 'err') === Type.string ? lua.text(-1) : undefined;
  lua.pop();
  if (text === undefined) return undefined;
  const isCounted = lua.pushField(-1, COUNTED_FIELD) === Type.boolean && lua.boolean(-1);
  lua.pop();
  return new (isCounted ? RelayedError : CommandError)(text + suffix);
}

/** Pops a script's result and records it. It runs no Lua code. `protocol` is the one that the script chose. */
export function recordResult(lua: Stack, tape: Tape, protocol: 2 | 3, depth = 0): void {
  const type = lua.type(-1);
  if (type === Type.string) tape.bulk(lua.bytes(-1));
  else if (type === Type.number) tape.integer(Math.trunc(lua.number(-1)) || 0);
  else if (type === Type.boolean && protocol === 3) tape.boolean(lua.boolean(-1));
  else if (type === Type.boolean && lua.boolean(-1)) tape.integer(1);
  else if (type !== Type.table) tape.nil();
  else if (depth === MAX_RESULT_DEPTH || !lua.reserve(5)) tape.error(err('reached lua stack limit'));
  else recordTable(lua, tape, protocol, depth);
  lua.pop();
  lua.machine.spend(VALUE_COST_BYTES);
  if (tape.isOverfull) throw err('the result of the script is too large');
}

function recordTable(lua: Stack, tape: Tape, protocol: 2 | 3, depth: number): void {
  const isPlain = lua.hasOnlyItems(-1);
  const error = isPlain ? undefined : errorOfTable(lua);
  if (error !== undefined && depth === 0) throw error;
  const { top } = lua;
  if (isPlain) recordItems(lua, tape, protocol, depth + 1);
  else if (error !== undefined) tape.error(error);
  else if (takes(lua, 'ok', Type.string)) tape.status(lua.text(-1));
  else if (takes(lua, 'double', Type.number)) tape.double(lua.number(-1));
  else if (takes(lua, 'big_number', Type.string)) tape.bigNumber(lua.text(-1).replace(/[\r\n]/g, ' '));
  else if (takesVerbatim(lua)) tape.verbatim(lua.bytes(-1).toString());
  else if (takes(lua, 'map', Type.table)) recordEntries(lua, tape, Item.map, protocol, depth + 1);
  else if (takes(lua, 'set', Type.table)) recordEntries(lua, tape, Item.set, protocol, depth + 1);
  else recordItems(lua, tape, protocol, depth + 1);
  lua.top = top;
}

/** Pushes a field of the table on top of the stack, if the field has this type. Returns whether it did. */
function takes(lua: Stack, name: string, type: number): boolean {
  if (lua.pushField(-1, name) === type) return true;
  lua.pop();
  return false;
}

function takesVerbatim(lua: Stack): boolean {
  if (!takes(lua, 'verbatim_string', Type.table)) return false;
  const hasFormat = lua.pushField(-1, 'format') === Type.string;
  lua.pop();
  if (hasFormat && takes(lua, 'string', Type.string)) return true;
  lua.pop();
  return false;
}

/** An array ends at its first nil. */
function recordItems(lua: Stack, tape: Tape, protocol: 2 | 3, depth: number): void {
  const place = tape.open(Item.array);
  let count = 0;
  for (lua.pushItem(-1, 1); lua.type(-1) !== Type.nil; lua.pushItem(-1, ++count + 1)) {
    recordResult(lua, tape, protocol, depth);
  }
  tape.close(place, count);
}

function recordEntries(lua: Stack, tape: Tape, item: number, protocol: 2 | 3, depth: number): void {
  const place = tape.open(item);
  let count = 0;
  for (lua.pushNil(); lua.next(-2); count++) {
    lua.pushCopy(-2);
    recordResult(lua, tape, protocol, depth);
    if (item === Item.map) recordResult(lua, tape, protocol, depth);
    else lua.pop();
  }
  tape.close(place, count);
}

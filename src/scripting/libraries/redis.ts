import { createHash } from 'node:crypto';
import type { Log } from '../../host/host.ts';
import { REDIS_VERSION } from '../../host/version.ts';
import type { Slice } from '../../memory/slice.ts';
import type { Args } from '../../requests/args.ts';
import { outOfMemory } from '../lua/machine.ts';
import { type Members, type Stack, Type } from '../lua/stack.ts';
import { pushReply } from '../reply-to-lua.ts';
import type { ScriptRun } from '../script-run.ts';
import { CommandArguments } from './command-arguments.ts';

const LOG_LEVELS = { LOG_DEBUG: 0, LOG_VERBOSE: 1, LOG_NOTICE: 2, LOG_WARNING: 3 };

/** Longer log messages are truncated, as in Redis. */
const MAX_LOGGED_BYTES = 1024;

export function sha1Of(bytes: Slice): string {
  return createHash('sha1').update(bytes.view()).digest('hex');
}

/** Raises an error in the form of an error reply, `{err = 'ERR …'}`, as the functions of the `redis` table do. */
export function raiseError(lua: Stack, message: string): never {
  pushError(lua, message);
  return lua.raise();
}

function pushError(lua: Stack, message: string): number {
  lua.pushText(`ERR ${message}`);
  lua.wrap('err');
  return 1;
}

/** The members of the `redis` table that are also available while a function library is loading. */
export function commonMembers(log: Log): Members {
  return {
    ...LOG_LEVELS,
    REDIS_VERSION,
    REDIS_VERSION_NUM: REDIS_VERSION.split('.').reduce((sum, part) => sum * 256 + Number(part), 0),
    log(lua) {
      const { top } = lua;
      if (top < 2) raiseError(lua, 'redis.log() requires two arguments or more.');
      if (!lua.isNumeric(1)) raiseError(lua, 'First argument must be a number (log level).');
      const level = lua.checkInteger(1);
      if (!Object.values(LOG_LEVELS).includes(level)) raiseError(lua, 'Invalid log level.');
      let line = 'a script says:';
      for (let index = 2; index <= top; index++) {
        if (lua.isText(index))
          line = `${line} ${lua.text(index).slice(0, MAX_LOGGED_BYTES)}`.slice(0, MAX_LOGGED_BYTES);
      }
      if (level >= LOG_LEVELS.LOG_NOTICE) log[level === LOG_LEVELS.LOG_WARNING ? 'warn' : 'info'](line);
      return 0;
    },
  };
}

/** The members of the `redis` table that are available only while a script or function runs. */
export function runningMembers(current: () => ScriptRun): Members {
  const requests = new CommandArguments();
  const call = (lua: Stack, raises: boolean): number => {
    const args = requests.read(lua);
    if (typeof args === 'string') return raises ? raiseError(lua, args) : pushError(lua, args);
    return callCommand(lua, current(), args) || !raises ? 1 : lua.raise();
  };
  return {
    call: (lua) => call(lua, true),
    pcall: (lua) => call(lua, false),
    acl_check_cmd(lua) {
      const args = requests.read(lua);
      if (typeof args === 'string') return raiseError(lua, args);
      lua.pushBoolean(current().mayCall(args) ?? raiseError(lua, 'Invalid command passed to redis.acl_check_cmd()'));
      return 1;
    },
    setresp(lua) {
      if (lua.top !== 1) raiseError(lua, 'redis.setresp() requires one argument.');
      const protocol = Math.trunc(lua.number(1));
      if (protocol !== 2 && protocol !== 3) return raiseError(lua, 'RESP version must be 2 or 3.');
      current().tape.protocol = protocol;
      return 0;
    },
    sha1hex(lua) {
      if (lua.top !== 1) raiseError(lua, 'wrong number of arguments');
      if (!lua.isText(1)) lua.pushText('');
      lua.pushText(sha1Of(lua.bytes(-1)));
      return 1;
    },
    status_reply: (lua) => replyTable(lua, 'ok'),
    error_reply: (lua) => replyTable(lua, 'err'),
    ...inertMembers,
  };
}

/**
 * Redis's replication and debugger functions, which do nothing here: ebbdb always journals a write's effects, and has
 * no debugger.
 */
const inertMembers: Members = {
  ...{ REPL_NONE: 0, REPL_AOF: 1, REPL_SLAVE: 2, REPL_REPLICA: 2, REPL_ALL: 3 },
  set_repl(lua) {
    if (lua.top !== 1) raiseError(lua, 'redis.set_repl() requires one argument.');
    if ((lua.number(1) & ~3) === 0) return 0;
    return raiseError(lua, 'Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.');
  },
  replicate_commands(lua) {
    lua.pushBoolean(true);
    return 1;
  },
  breakpoint(lua) {
    lua.pushBoolean(false);
    return 1;
  },
  debug: () => 0,
};

/** Runs a command and pushes its reply. Returns false if the reply is an error. */
function callCommand(lua: Stack, run: ScriptRun, args: Args): boolean {
  const { tape } = run;
  run.call(args);
  if (tape.isOverfull) throw outOfMemory();
  lua.top = 0;
  if (tape.isError || !lua.ignoresResults) pushReply(lua, tape.read(), tape.protocol);
  else lua.pushNil();
  return !tape.isError;
}

function replyTable(lua: Stack, field: 'ok' | 'err'): number {
  if (lua.top !== 1 || lua.type(1) !== Type.string) return pushError(lua, 'wrong number or type of arguments');
  if (field === 'err') {
    // The first word is the error code. A message of only one word gets the code ERR.
    const text = lua.text(1, 'latin1').replace(/^-/, '');
    const space = text.indexOf(' ');
    const code = space === -1 ? 'ERR' : text.slice(0, space);
    lua.pushText(`${code} ${text.slice(space + 1).replace(/^[\r\n]+|(?<![\r\n])[\r\n]+$/g, '')}`, 'latin1');
  }
  lua.wrap(field);
  return 1;
}

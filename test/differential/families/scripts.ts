import { createHash } from 'node:crypto';

const SCRIPTS = [
  'return {KEYS, ARGV}',
  "return redis.call('GET', KEYS[1])",
  "return redis.call('SET', KEYS[1], ARGV[1])",
  "return {redis.pcall('INCRBY', KEYS[1], ARGV[1]), redis.pcall('TYPE', KEYS[1]), redis.pcall('MGET', unpack(KEYS))}",
  "redis.call('APPEND', KEYS[1], 'x')\nreturn redis.call('HSET', KEYS[2], 'f', #ARGV)",
  "redis.call('SELECT', 1) return redis.call('DEL', unpack(KEYS))",
  "redis.setresp(3) return {true, false, {big_number = '12345678901234567890123'}}",
  "redis.setresp(3) return {redis.call('HLEN', KEYS[1]), redis.call('HGETALL', 'none'), type(redis.call('GET', KEYS[1]))}",
  "return {true, false, 1.9, -1.9, {ok = 'fine'}, {err = 'BAD thing'}, {double = 1.5}, {map = {a = 1}}, {set = {b = 1}}, nil, 1}",
  "return {verbatim_string = {format = 'txt', string = 'some text'}}",
  'return redis.error_reply(ARGV[1] and "CODE text" or "text")',
  'error(#ARGV > 1 and {err = "OWN error"} or #ARGV)',
  'return missing',
  'return (',
  'return cjson.encode(ARGV)',
  'return cjson.encode({cjson.decode(ARGV[1] or "[1, {}]")})',
  'return {cmsgpack.pack(ARGV, tonumber(ARGV[1])), cmsgpack.unpack(cmsgpack.pack(KEYS))}',
  "return {struct.unpack('>I4c0', struct.pack('>I4c0', #ARGV[1], ARGV[1]))}",
  "#!lua\nreturn redis.call('SET', KEYS[1], 'flagged')",
  "#!lua flags=no-writes,allow-stale\nreturn {redis.call('EXISTS', KEYS[1]), redis.pcall('DEL', KEYS[1])}",
  '#!lua flags=odd\nreturn 1',
  '#!lua odd\nreturn 1',
  '#!python\nreturn 1',
  '#!lua',
];

const library = (name, body) => `#!lua name=${name}\n${body}`;
const LIBRARIES = [
  library('one', "redis.register_function('put', function(keys, args) return redis.call('SET', keys[1], args[1]) end)"),
  library('one', "redis.register_function('Put', function() return redis.call('nothing') end)"),
  library('two', "redis.register_function('put', function() return 2 end)"),
  library(
    'two',
    `local function get(keys) return {redis.call('GET', keys[1]), redis.pcall('DEL', keys[1])} end
    redis.register_function{function_name = 'get', callback = get, description = 'Reads.', flags = {'allow-stale', 'no-writes'}}`,
  ),
  library('bad', 'return 1'),
  library('bad', 'return ('),
  library('bad', "redis.call('PING')"),
  library('bad', "redis.register_function('no name', function() end)"),
  library('bad', "redis.register_function{function_name = 'f', callback = 1}"),
  library('bad-name', ''),
  '#!lua\n',
  'return 1',
];

const sha = (d) => createHash('sha1').update(d.pick(SCRIPTS)).digest('hex');
const functionName = (d) => d.pick(['put', 'PUT', 'get', 'get', 'none']);

const calling = (what) => ({
  args(d) {
    const keys = d.some(d.key);
    return [what(d), d.chance(0.95) ? keys.length : d.pick([-1, 99, 'x']), ...keys, ...d.times(d.below(3), d.value)];
  },
});

export const scripts = {
  name: 'scripts',
  commands: {
    EVAL: calling((d) => d.pick(SCRIPTS)),
    EVAL_RO: calling((d) => d.pick(SCRIPTS)),
    EVALSHA: calling(sha),
    EVALSHA_RO: calling(sha),
    FCALL: calling(functionName),
    FCALL_RO: calling(functionName),
    SCRIPT: {
      args: (d) =>
        d.chance(0.1)
          ? d.pick([['FLUSH'], ['FLUSH', 'ASYNC'], ['FLUSH', 'x'], ['KILL']])
          : d.pick([
              ['LOAD', d.pick(SCRIPTS)],
              ['EXISTS', sha(d), sha(d).toUpperCase(), 'x'],
            ]),
    },
    FUNCTION: {
      args: (d) =>
        d.chance(0.6)
          ? ['LOAD', ...d.maybe('REPLACE'), d.pick(d.chance(0.6) ? LIBRARIES.slice(0, 4) : LIBRARIES)]
          : d.pick([
              ['LIST', 'LIBRARYNAME', d.pick(['O*', 'two', 'x']), ...d.maybe('WITHCODE')],
              ['DELETE', d.pick(['one', 'two', 'ONE'])],
              d.pick([['FLUSH'], ['KILL'], ['RESTORE', 'x'], ['RESTORE', 'x', 'y']]),
              ['STATS'],
            ]),
      // Of two functions whose names differ only in case, either may be named as the one that exists.
      blur: (reply) =>
        reply.type === '-' ? { ...reply, value: reply.value.replace('Function Put', 'Function put') } : reply,
      isFragile: true,
    },
  },
  script: `
    EVAL return(redis.call('SET','k',2^53)) 0; GET k; EVAL return(redis.call('PUBLISH','c','m')) 0
    EVAL_RO return(redis.call('PUBLISH','c','m')) 0
    EVAL return(redis.call('EVAL','',0)) 0; EVAL return(redis.call('GET')) 0; EVAL error() 0; EVAL x=1 0
    MULTI; EVAL return(redis.call('INCR','k')) 0; EVAL error('x') 0; EVALSHA x 0; GET k; EXEC
    COMMAND GETKEYS EVAL s 2 a b c; COMMAND GETKEYS FCALL_RO f 1 a b; FUNCTION LIST; FUNCTION LIST x
    FUNCTION LIST LIBRARYNAME; FUNCTION LOAD x y; FUNCTION FLUSH x; FUNCTION FLUSH SYNC x; FUNCTION RESTORE a b c`,
};

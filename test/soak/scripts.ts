// Lua in place of MULTI and EXEC. A script's writes are one commit too, so the same audits hold.

/** Its arguments are commands, each as its number of words and then those words. It returns the last reply. */
const BODY = `
  local reply, at = nil, 1
  while at <= #ARGV do
    local count = tonumber(ARGV[at])
    reply = redis.CALL(unpack(ARGV, at + 1, at + count))
    at = at + count + 1
  end
  return reply`;

const bodyWith = (call) => BODY.replace('CALL', call);

export const LOAD_FUNCTION = [
  'FUNCTION',
  'LOAD',
  'REPLACE',
  `#!lua name=soak\nredis.register_function('run', function(KEYS, ARGV) ${bodyWith('call')} end)`,
];

const flattened = (commands) => commands.flatMap((words) => [words.length, ...words]);

/** One request that runs all the commands, and stops at the first error. A key that it declares is swept beforehand. */
export function asScript(random, commands) {
  const keys = random.chance(0.5) && commands[0].length > 1 ? [1, commands[0][1]] : [0];
  const head = random.chance(0.3) ? ['FCALL', 'run'] : ['EVAL', bodyWith('call')];
  return [...head, ...keys, ...flattened(commands)];
}

/** The same, but it goes on after an error, as a transaction does. */
export const asLenientScript = (commands) => ['EVAL', bodyWith('pcall'), 0, ...flattened(commands)];

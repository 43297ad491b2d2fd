const end = (d) => (d.chance(0.95) ? d.pick(['LEFT', 'right']) : 'up');
const item = (d) => (d.chance(0.7) ? d.element() : d.value());
const push = { args: (d) => [d.key(), ...d.some(() => d.some(() => item(d)))] };
const pop = { args: (d) => [d.key(), ...d.maybe(d.integer())] };
const range = { args: (d) => [d.key(), d.integer(), d.integer()] };
/** Redis 7.0 takes the lowest integer where later ones refuse it. */
const signed = (d) => d.pick([d.below(7) - 3, d.below(7) - 3, d.notInteger(), '-9223372036854775807']);
const timeout = (d) => (d.chance(0.9) ? '0.001' : d.pick([-1, 'x', '']));
const blocking = (args) => ({ args, isFragile: true });

function multiPop(d) {
  const keys = d.some(d.key);
  return [d.chance(0.9) ? keys.length : d.below(6) - 1, ...keys, end(d), ...d.maybe('COUNT', d.integer())];
}

export const lists = {
  name: 'lists',
  type: 'list',
  contents: (key) => [['LRANGE', key, 0, -1]],
  commands: {
    LPUSH: push,
    RPUSH: push,
    LPUSHX: push,
    RPUSHX: push,
    LPOP: pop,
    RPOP: pop,
    LLEN: { args: (d) => [d.key()] },
    LINDEX: { args: (d) => [d.key(), d.integer()] },
    LRANGE: range,
    LTRIM: range,
    // Redis 8.0 cuts an index to 32 bits, and so replaces an item where the index is far out of range.
    LSET: { args: (d) => [d.key(), d.chance(0.9) ? d.below(21) - 10 : d.notInteger(), item(d)] },
    LINSERT: { args: (d) => [d.key(), d.pick(['BEFORE', 'after', 'AFTER', 'at']), d.element(), item(d)] },
    LREM: { args: (d) => [d.key(), signed(d), d.element()] },
    LPOS: {
      args: (d) => [d.key(), d.element(), ...['RANK', 'COUNT', 'MAXLEN'].flatMap((word) => d.maybe(word, signed(d)))],
    },
    LMOVE: { args: (d) => [d.key(), d.key(), end(d), end(d)] },
    RPOPLPUSH: { args: (d) => [d.key(), d.key()] },
    LMPOP: { args: multiPop },
    BLPOP: blocking((d) => [...d.some(d.key), timeout(d)]),
    BRPOP: blocking((d) => [...d.some(d.key), timeout(d)]),
    BLMOVE: blocking((d) => [d.key(), d.key(), end(d), end(d), timeout(d)]),
    BRPOPLPUSH: blocking((d) => [d.key(), d.key(), timeout(d)]),
    BLMPOP: blocking((d) => [d.chance(0.9) ? '0.001' : -1, ...multiPop(d)]),
  },
  script: `
    RPUSH l a b c a b c a; LPOS l a RANK 0; LPOS l a RANK -2 COUNT 0; LPOS l a COUNT 2 MAXLEN 3; LPOS l a RANK 4; LPOS l a COUNT
    LPOS none a COUNT 0; LPOP l 0; LPOP none 0; LPOP l 1 2; LREM l -2 a; LINSERT l AFTER c x; LRANGE l -100 100; LTRIM l 0 -1
    LMPOP 1 l LEFT COUNT 1 COUNT 1; LMPOP 1 l LEFT COUNT; LMPOP 2 l LEFT; LMPOP 0 l LEFT; LMPOP 2 none l RIGHT COUNT 2
    BLPOP none l 0; BRPOP none l 1.5; BLMPOP 0 2 none l LEFT COUNT 9; EXISTS l; BLPOP l 0.001; BLMOVE l m LEFT LEFT 0.001
    RPUSH one a; PEXPIREAT one 7258118400000; LMOVE one one LEFT RIGHT; BRPOPLPUSH one one 0; PEXPIRETIME one; OBJECT REFCOUNT one
    SET s v; LMOVE one s LEFT LEFT; LMOVE none s LEFT LEFT; BLMOVE one s LEFT LEFT 0; BLPOP one s 0; BLPOP one s 0
    MULTI; BLPOP none 0; BRPOPLPUSH none l 0; BLMOVE none l LEFT LEFT 0; BLMPOP 0 1 none LEFT; EXEC
    COMMAND GETKEYS LMPOP 2 a b LEFT; COMMAND GETKEYS BLMPOP 0 1 a LEFT; COMMAND GETKEYS BLPOP a b 0`,
};

import { scanned, shape, unordered } from '../blurs.ts';

const member = (d) => (d.chance(0.7) ? d.element() : d.below(6));
const someMembers = { args: (d) => [d.key(), ...d.some(() => member(d))] };
const combining = { args: (d) => d.some(d.key), blur: unordered() };
const storing = { args: (d) => [d.key(), ...d.some(d.key)] };
const numbers = (count) => Array.from({ length: count }, (_, index) => index).join(' ');

/** Keys after their number, which is now and then wrong. */
export function countedKeys(d) {
  const keys = d.some(d.key);
  return [d.chance(0.9) ? keys.length : d.below(6) - 1, ...keys];
}

export const sets = {
  name: 'sets',
  type: 'set',
  contents: (key) => [['SMEMBERS', key]],
  commands: {
    SADD: { args: (d) => [d.key(), ...d.some(() => d.some(() => member(d)))] },
    SREM: someMembers,
    SMISMEMBER: someMembers,
    SISMEMBER: { args: (d) => [d.key(), member(d)] },
    SCARD: { args: (d) => [d.key()] },
    SMEMBERS: { args: (d) => [d.key()], blur: unordered() },
    SMOVE: { args: (d) => [d.key(), d.key(), member(d)] },
    // Only counts that leave nothing to chance.
    SPOP: { args: (d) => [d.key(), d.pick([0, 0, 100, -1, d.notInteger()])], blur: unordered(), isFragile: true },
    SRANDMEMBER: { args: (d) => [d.key(), ...d.maybe(d.pick([d.below(21) - 10, d.notInteger()]))], blur: shape },
    SSCAN: {
      args: (d) => [d.key(), 0, 'COUNT', 1000, ...d.maybe('MATCH', d.pattern())],
      blur: scanned(1),
      isFragile: true,
    },
    SUNION: combining,
    SINTER: combining,
    SDIFF: combining,
    SUNIONSTORE: storing,
    SINTERSTORE: storing,
    SDIFFSTORE: storing,
    SINTERCARD: { args: (d) => [...countedKeys(d), ...d.maybe('LIMIT', d.integer())] },
  },
  script: `
    SADD s a; SPOP s; SPOP s; SPOP s 1; SPOP s 1 2; SADD s a; SRANDMEMBER s -3; SRANDMEMBER s 1 2; SRANDMEMBER s x 2
    SRANDMEMBER s 9223372036854775807; SRANDMEMBER s -9223372036854775808; SSCAN s x; SSCAN s 0 COUNT 0; SMOVE s s a
    SET t v EX 100; SMOVE none t a; SMOVE s t none; SINTER none t; SDIFF none t; SUNIONSTORE t s; TTL t; SINTERSTORE t t none
    SADD big ${numbers(512)}; OBJECT ENCODING big; SADD big x; OBJECT ENCODING big; SADD s 1 2 x; SINTERCARD 2 big s
    SINTERCARD 1 big LIMIT 7; SINTERCARD 1 big LIMIT; SDIFFSTORE big big s; SUNIONSTORE big s big; SISMEMBER big 511
    COMMAND GETKEYS SINTERCARD 2 a b LIMIT 1; COMMAND GETKEYS SDIFFSTORE a b c; COMMAND GETKEYS SMOVE a b c`,
};

export const newerSets = {
  name: 'sets in Redis 7.4',
  since: '7.4',
  commands: {},
  script: 'SADD s 1; OBJECT ENCODING s; SADD s a; OBJECT ENCODING s; SSCAN s 0 NOVALUES',
};

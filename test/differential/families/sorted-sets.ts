import { scanned, shape } from '../blurs.ts';
import { countedKeys } from './sets.ts';

/**
 * Numbers to twelve digits: Redis 7.0 prints more than it needs, and the last digits of a distance vary by machine.
 * So does the distance of a place from itself, which is not quite 0 where the compiler fuses multiplication and addition.
 */
export function rounded(reply) {
  if (Array.isArray(reply.value)) return { ...reply, value: reply.value.map(rounded) };
  const isNumber = '$,'.includes(reply.type) && /^-?\d[\d.e+-]*$/.test(reply.value);
  if (!isNumber) return reply;
  const number = Number(Number(reply.value).toPrecision(12));
  return { ...reply, value: String(Math.abs(number) < 1e-8 ? 0 : number) };
}

/** Ranges of names mean something only where all scores are equal. */
const LEX_KEY = 'lex';

const rarely = (d, ...words) => (d.chance(0.12) ? words : []);
const score = (d) =>
  d.chance(0.9) ? d.pick([d.below(41) / 2 - 10, d.below(3), d.below(3), 0.1, '-inf']) : d.decimal();
const scoreEdge = (d) => d.pick(['', '', '(']) + d.pick([score(d), score(d), '-inf', '+inf']);
const nameEdge = (d) =>
  d.chance(0.7) ? d.pick(['[', '(']) + d.element() : d.pick(['-', '+', '-', '+', '', 'x', '+x']);
const byRank = (d) => [d.key(), d.integer(), d.integer()];
const byScore = (d) => [d.key(), scoreEdge(d), scoreEdge(d)];
const byName = (d) => [LEX_KEY, nameEdge(d), nameEdge(d)];
const limit = (d) => d.maybe('LIMIT', d.below(4), d.integer());
const scores = (d) => d.maybe('WITHSCORES');
const showing = (args) => ({ args, blur: rounded });
const oneMember = (d) => [d.key(), d.element()];
const someMembers = (d) => [d.key(), ...d.some(d.element)];
const timeout = (d) => (d.chance(0.9) ? '0.001' : d.pick([-1, 'x', '']));
const blocking = (args) => ({ ...showing(args), isFragile: true });
const multiPop = (d) => [...countedKeys(d), d.pick(['MIN', 'max', 'MAX', 'mid']), ...d.maybe('COUNT', d.integer())];

function add(d) {
  if (d.chance(0.2)) return [LEX_KEY, ...d.some(() => [0, d.element()])];
  const options = ['NX', 'XX', 'GT', 'lt', 'CH', 'INCR'].flatMap((word) => rarely(d, word));
  return [d.key(), ...options, ...d.some(() => [score(d), d.element()])];
}

function range(d) {
  const ends = d.pick([
    () => [...byRank(d), ...rarely(d, 'LIMIT', 0, 1)],
    () => [...byScore(d), 'BYSCORE', ...limit(d)],
    () => [...byName(d), 'BYLEX', ...limit(d)],
  ]);
  return [...ends(), ...d.maybe('REV')];
}

function weighted(d) {
  const sources = countedKeys(d);
  const weights = sources.slice(1).map(() => d.pick([2, 0.5, -1, 0, score(d)]));
  return [
    ...sources,
    ...d.maybe('WEIGHTS', ...weights),
    ...d.maybe('AGGREGATE', d.pick(['SUM', 'min', 'MAX', 'MEAN'])),
  ];
}

const ranked = (count) => Array.from({ length: count }, (_, index) => `${(index * 37) % 50} m${index}`).join(' ');

export const sortedSets = {
  name: 'sorted sets',
  type: 'zset',
  contents: (key) => [['ZRANGE', key, 0, -1, 'WITHSCORES']],
  commands: {
    ZADD: showing(add),
    ZINCRBY: showing((d) => [d.key(), score(d), d.element()]),
    ZREM: { args: someMembers },
    ZSCORE: showing(oneMember),
    ZMSCORE: showing(someMembers),
    // A third argument is an option since Redis 7.2.
    ZRANK: { args: oneMember, isFragile: true },
    ZREVRANK: { args: oneMember, isFragile: true },
    ZCARD: { args: (d) => [d.key()] },
    ZCOUNT: { args: byScore },
    ZLEXCOUNT: { args: byName },
    ZRANGE: showing((d) => [...range(d), ...scores(d)]),
    ZRANGESTORE: { args: (d) => [d.key(), ...range(d), ...rarely(d, 'WITHSCORES')] },
    ZREVRANGE: showing((d) => [...byRank(d), ...scores(d)]),
    ZRANGEBYSCORE: showing((d) => [...byScore(d), ...scores(d), ...limit(d)]),
    ZREVRANGEBYSCORE: showing((d) => [...byScore(d), ...limit(d), ...scores(d)]),
    ZRANGEBYLEX: { args: (d) => [...byName(d), ...limit(d)] },
    ZREVRANGEBYLEX: { args: (d) => [...byName(d), ...limit(d)] },
    ZREMRANGEBYRANK: { args: byRank },
    ZREMRANGEBYSCORE: { args: byScore },
    ZREMRANGEBYLEX: { args: byName },
    ZPOPMIN: showing((d) => [d.key(), ...d.maybe(d.integer())]),
    ZPOPMAX: showing((d) => [d.key(), ...d.maybe(d.integer())]),
    ZMPOP: showing(multiPop),
    BZPOPMIN: blocking((d) => [...d.some(d.key), timeout(d)]),
    BZPOPMAX: blocking((d) => [...d.some(d.key), timeout(d)]),
    BZMPOP: blocking((d) => [timeout(d), ...multiPop(d)]),
    ZUNION: showing((d) => [...weighted(d), ...scores(d)]),
    ZINTER: showing((d) => [...weighted(d), ...scores(d)]),
    ZDIFF: showing((d) => [...countedKeys(d), ...scores(d)]),
    ZUNIONSTORE: { args: (d) => [d.key(), ...weighted(d)] },
    ZINTERSTORE: { args: (d) => [d.key(), ...weighted(d)] },
    ZDIFFSTORE: { args: (d) => [d.key(), ...countedKeys(d)] },
    ZINTERCARD: { args: (d) => [...countedKeys(d), ...d.maybe('LIMIT', d.integer())] },
    ZRANDMEMBER: {
      args: (d) => [d.key(), ...d.maybe(d.pick([d.below(21) - 10, d.notInteger()]), ...scores(d))],
      blur: (reply) =>
        shape(JSON.parse(JSON.stringify(reply, (_, item) => (item?.type === ',' ? { type: ',' } : item)))),
      isFragile: true,
    },
    ZSCAN: {
      args: (d) => [d.key(), 0, 'COUNT', 1000, ...d.maybe('MATCH', d.pattern())],
      blur: (reply) => scanned(2)(rounded(reply)),
      isFragile: true,
    },
  },
  script: `
    ZADD z inf a -inf b; ZINCRBY z -inf a; ZADD z 1e400 c; ZADD z 1e-400 c; ZADD z 1 c x d; ZADD z NX CH; ZINCRBY z NX a
    ZCOUNT z -1e400 1e400; ZCOUNT z ( (inf; ZUNION 2 z z WEIGHTS 1 -1 WITHSCORES; ZINTER 2 z z WEIGHTS 1 0 AGGREGATE MIN WITHSCORES
    ZADD z 3 c 2.50 d; ZSCAN z 0; OBJECT ENCODING z; ZRANGEBYSCORE z -inf inf LIMIT -1 2; ZRANGE z 0 -1 LIMIT 1 -1
    ZRANGE z 0 1 BYSCORE BYLEX; ZRANGE z 0 1 REV REV; ZRANGEBYSCORE z 0 1 REV; ZRANGE z 0 1 LIMIT x; ZDIFF 1 z WEIGHTS 1
    ZADD one 2.5 a; ZRANDMEMBER one -2 WITHSCORES; ZRANDMEMBER one 1 x; ZPOPMIN one 0; ZPOPMIN one 1 2; ZMPOP 1 one MIN COUNT 1 COUNT 1
    SADD s a c; ZINTER 2 s z WITHSCORES; ZUNIONSTORE s 2 s one; ZRANGE s 0 -1 WITHSCORES; SET t v; BZPOPMIN none t 0; BZPOPMAX one t 0
    ZADD big ${ranked(400)}; OBJECT ENCODING big; ZRANGE big 0 -1 WITHSCORES; ZREVRANK big m7; ZCOUNT big (10 30
    ZRANGE big 40 (3 BYSCORE REV LIMIT 70 100; ZREMRANGEBYSCORE big 5 44; ZRANGESTORE big big 3 -4; ZPOPMAX big 100
    MULTI; BZPOPMIN none 0; BZMPOP 0 1 none MAX; EXEC
    COMMAND GETKEYS ZUNIONSTORE a 2 b c WEIGHTS 1 2; COMMAND GETKEYS BZMPOP 0 2 a b MIN; COMMAND GETKEYS BZPOPMIN a b 0`,
};

const SCORES = `0.1 1e-7 0.000001 0.0000123 0.00123456789 1234.56789012345 12345.1234567 12345.123456 1e15 1e17 4611686018427387904
  4611686018427388928 1e19 1e21 1.2345678901234567e23 1.2345678901234567e24 1.7976931348623157e308 5e-324 -1700000000.1234567`;

export const newerSortedSets = {
  name: 'sorted sets in Redis 7.4',
  since: '7.4',
  commands: {},
  script: `
    ZADD z ${SCORES.split(/\s+/)
      .map((each, index) => `${each} m${index}`)
      .join(' ')} -0 zero; ZRANGE z 0 -1 WITHSCORES
    ZRANK z m0 WITHSCORE; ZREVRANK z m0 withscore; ZRANK z none WITHSCORE; ZRANK none m0 WITHSCORE; ZRANK z m0 x; ZRANK z m0 x y`,
};

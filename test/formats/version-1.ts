// What databases 0 and 1 of version-1/ both answer. It shares nothing with what wrote them, so that it stays true.

/** The clock stood here throughout. */
export const WRITTEN_MS = 1_767_225_600_000;

const LONG = 'spilledspilledspilledspilledspilledspilled';
const range = (first, last, make) => Array.from({ length: last - first + 1 }, (_, index) => make(first + index));
const words = (text) => text.split(' ');

const message = (id, body, { deliveries = 0, headers = [], priority = 0 } = {}) =>
  Object.entries({ id, body, deliveries, receipt: null, headers, priority }).flat();

export const NOW = {
  'GET string:small': 'hello',
  'PTTL string:small': 1000,
  'GET string:large': `start${'\0'.repeat(295)}end`,
  'GET string:spilled': LONG,
  'PTTL string:spilled': 50_000,
  'GET string:compressed': `${'\0'.repeat(5000)}end`,
  'PFCOUNT string:counter': 4,
  'MGET old:name string:renamed string:copied deleted': [null, 'moved', 'moved', null],
  'PTTL string:renamed': -1,
  'PTTL string:copied': 2000,

  'HMGET hash:small a b c': ['1', '2', null],
  'HPTTL hash:small FIELDS 2 a b': [-1, 1000],
  'HMGET hash:large f1 f2 f3 f4 f5 f6': words('1 2 3 4 5 6'),
  'HPTTL hash:large FIELDS 2 f1 f6': [-1, 2000],
  'HMGET hash:spilled a b': [LONG, '2'],
  'HPTTL hash:spilled FIELDS 2 a b': [-1, 1000],
  'SMEMBERS set:small': new Set('ab'),
  'SPTTL set:small MEMBERS 2 a b': [-1, 1000],
  'SMEMBERS set:large': new Set('abcdef'),
  'SPTTL set:large MEMBERS 2 a f': [-1, 2000],
  'SMEMBERS set:spilled': new Set([LONG, 'b']),
  'ZRANGE zset:small 0 -1 WITHSCORES': words('a 1 b 2.5'),
  'ZPTTL zset:small MEMBERS 2 a b': [-1, 1000],
  'ZRANGE zset:large 0 -1 WITHSCORES': words('a -inf b 2 c 3 d 4 e 5 f inf'),
  'ZPTTL zset:large MEMBERS 2 a f': [-1, 2000],
  'ZRANGE zset:spilled 0 -1 WITHSCORES': ['b', '-2', LONG, '1.5'],
  'LRANGE list:small 0 -1': words('a b C'),
  'LRANGE list:sorted 0 -1': words('b a C'),
  'LRANGE list:large 0 -1': range(2, 29, (n) => `item-${n}`),
  'LRANGE list:spilled 0 -1': [LONG, 'b'],

  'XRANGE stream:small - +': [['1-1', words('a 1 b 2')]],
  'XRANGE stream:large - +': [3, 4, ...range(6, 40, Number)].map((n) => [`${n}-0`, ['value', `number-${n}`]]),
  'XINFO STREAM stream:large': {
    'last-generated-id': '50-0',
    'max-deleted-entry-id': '5-0',
    'entries-added': 40,
    groups: 1,
  },
  'XINFO CONSUMERS stream:large readers': [['name', 'ada', 'pending', 2, 'idle', 0, 'inactive', 0]],
  'XPENDING stream:large readers - + 9': [
    ['4-0', 'ada', 0, 1],
    ['6-0', 'ada', 0, 1],
  ],
  'XREADGROUP GROUP readers ada COUNT 1 STREAMS stream:large >': [['stream:large', [['7-0', ['value', 'number-7']]]]],
  'XRANGE stream:aging - +': [['1767225600000-0', ['a', '1']]],

  'QINFO queue:small': { ready: 2, delayed: 1, inflight: 1, 'last-id': 4, 'next-deadline': WRITTEN_MS + 1000 },
  'QPEEK queue:small COUNT 9': [message(2, 'ready', { headers: ['from', 'ada'], priority: 7 }), message(4, 'brief')],
  'QPEEK queue:large COUNT 99': [3, ...range(5, 40, Number)].map((n) => message(n, `message-${n}`)),
  'QPEEK queue:moved COUNT 9': [message(1, 'message-4')],

  'POLICY GET sessions': { pattern: 'session:*', priority: 2, ttl: 1000, 'element-ttl': 500, feed: 'ended' },
  'PTTL session:ruled': 1000,
  'HPTTL session:ruled FIELDS 1 a': [500],
  // Only a client's deadline would stop this, and only a client's PERSIST keeps the policy from the other key.
  'PEXPIRE session:ruled 3000 NX': 1,
  'APPEND session:kept 2': 2,
  'PTTL session:kept': -1,

  'JOB GET dropped': null,
  'JOB GET thin': { kind: 'prune', match: 'prices', runs: 1, deleted: 2, 'last-run': WRITTEN_MS, 'next-run': null },
  'JOB GET bell': { kind: 'push', runs: 0, 'next-run': WRITTEN_MS + 60_000 },
  'JOB RUN thin': { streams: 1, scanned: 0 },
  'XRANGE prices - +': [
    ['1767225595001-0', ['value', '1']],
    ['1767225595004-0', ['value', '2']],
    ['1767225595005-0', ['value', '2']],
  ],
};

/** A minute on. */
export const LATER = {
  'EXISTS string:small string:copied string:spilled session:ruled': 0,
  'HKEYS hash:small': ['a'],
  'HLEN hash:large': 5,
  'HKEYS hash:spilled': ['a'],
  'SMEMBERS set:small': ['a'],
  'SCARD set:large': 5,
  'ZRANGE zset:small 0 -1': ['a'],
  'ZCARD zset:large': 5,
  'XLEN stream:aging': 0,
  'XRANGE ended - +': [
    ['1767225600500-0', words('key session:ruled type hash deadline 1767225600500 element a value 1')],
  ],
  'QINFO queue:small': { ready: 0, delayed: 0, inflight: 0 },
  'QINFO queue:dead': { ready: 4 },
  'QPEEK bells COUNT 9': [message(1, 'ring')],
};

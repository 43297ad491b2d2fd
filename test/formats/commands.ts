import { START_MS } from '../support/world.ts';

const numbered = (count, make) => Array.from({ length: count }, (_, index) => make(index + 1));

/** Long enough to be spilled. */
const LONG = 'spilled'.repeat(6);

/** Written first, and then spilled. */
export const SPILLED = [
  `SET string:spilled ${LONG} PX 50000`,
  'SETRANGE string:compressed 5000 end',
  `HSET hash:spilled a ${LONG} b 2`,
  'HPEXPIRE hash:spilled 1000 FIELDS 1 b',
  `SADD set:spilled ${LONG} b`,
  `ZADD zset:spilled 1.5 ${LONG} -2 b`,
  `RPUSH list:spilled ${LONG} b`,
];

const STRINGS = [
  ['SET', Buffer.from([0, 255]), Buffer.from([255, 13, 10, 0])],
  'SET string:small hello PX 1000',
  'SET string:large start',
  'SETRANGE string:large 300 end',
  'PFADD string:counter a b c',
  'PFADD string:counter d',
  'SET old:name moved',
  'RENAME old:name string:renamed',
  'COPY string:renamed string:copied',
  'PEXPIRE string:copied 2000',
  'SET deleted 1',
  'DEL deleted',
];

const COLLECTIONS = [
  'HSET hash:small a 1 b 2 c 3',
  'HDEL hash:small c',
  'HPEXPIRE hash:small 1000 FIELDS 1 b',
  `HSET hash:large ${numbered(6, (n) => `f${n} ${n}`).join(' ')}`,
  'HPEXPIRE hash:large 2000 FIELDS 1 f6',
  'SADD set:small a b c',
  'SREM set:small c',
  'SPEXPIRE set:small 1000 MEMBERS 1 b',
  'SADD set:large a b c d e f',
  'SPEXPIRE set:large 2000 MEMBERS 1 f',
  'ZADD zset:small 1 a 2.5 b 3 c',
  'ZREM zset:small c',
  'ZPEXPIRE zset:small 1000 MEMBERS 1 b',
  'ZADD zset:large -inf a 2 b 3 c 4 d 5 e inf f',
  'ZPEXPIRE zset:large 2000 MEMBERS 1 f',
  'RPUSH list:small b c x',
  'LPUSH list:small a',
  'LREM list:small 0 x',
  'LSET list:small 2 C',
  `RPUSH list:large ${numbered(30, (n) => `item-${n}`).join(' ')}`,
  'LTRIM list:large 1 -2',
  'SORT list:small ALPHA DESC STORE list:sorted',
];

const STREAMS = [
  'XADD stream:small 1-1 a 1 b 2',
  ...numbered(40, (n) => `XADD stream:large ${n}-0 value number-${n}`),
  'XTRIM stream:large MAXLEN 38',
  'XDEL stream:large 5-0',
  'XSETID stream:large 50-0',
  'XGROUP CREATE stream:large readers 0',
  'XGROUP CREATE stream:large gone 0',
  'XGROUP DESTROY stream:large gone',
  'XREADGROUP GROUP readers ada COUNT 3 STREAMS stream:large >',
  'XACK stream:large readers 3-0',
  'XGROUP CREATECONSUMER stream:large readers bob',
  'XGROUP DELCONSUMER stream:large readers bob',
  'POLICY SET recent stream:aging max-age 2s',
  'XADD stream:aging * a 1',
];

const QUEUES = [
  'POLICY SET mail queue:small message-ttl 5s dead-letter queue:dead',
  'QPUSH queue:small popped',
  'QPOP queue:small VISIBILITY 1s',
  'QPUSH queue:small ready PRIORITY 7 HEADER from ada',
  'QPUSH queue:small delayed DELAY 2s',
  'QPUSH queue:small brief TTL 1s',
  ...numbered(40, (n) => `QPUSH queue:large message-${n}`),
  'QPURGE queue:large COUNT 2',
  'QMOVE queue:large queue:moved 4',
];

const MACHINES = [
  'POLICY SET orders machine:large max-length 12 max-age 1h',
  ...['small', 'large', 'pending', 'failed', 'done'].map(
    (name, index) => `MACHINE START machine:${name} order {"total":${index}}`,
  ),
  'MACHINE SEND machine:small {"type":"NOTE"}',
  ...numbered(14, () => 'MACHINE SEND machine:large {"type":"NOTE"}'),
  ...['pending', 'failed', 'done'].map((name) => `MACHINE SEND machine:${name} {"type":"PAY"}`),
];

/** A value that is too large for its feed's entry, and ends after this long. */
export const keptAfter = (durationMs) => [
  'POLICY SET watched large feed ended',
  `HSET large ${numbered(12, (n) => `f${n} ${n}`).join(' ')}`,
  `PEXPIRE large ${durationMs}`,
];

/** Written a second before everything else. These end after the checkpoint, so that the journal has their endings. */
export const EARLIER = [
  'QPUSH queue:once body UNIQUE name KEEP 1s',
  'QPURGE queue:once',
  'XADD stream:once 1-1 a 1',
  'XCFGSET stream:once IDMP-DURATION 1',
  'XADD stream:once IDMP shop 1 * a 2',
  ...keptAfter(1000),
];

/** An object stands for DUMP and RESTORE. */
const SINCE_VERSION_2 = [
  'MSET owner 1 tie:owned 1 tie:tagged 1 tie:untied 1 owner:gone 1 tie:ended 1',
  'PEXPIRE owner 1000',
  'TIE tie:owned owner',
  'TAG tie:tagged red',
  'TIE tie:untied owner',
  'UNTIE tie:untied owner',
  'TIE tie:ended owner:gone',

  'XADD stream:modes 1-1 a 1',
  'XADD stream:modes 2-1 a 2',
  'XADD stream:modes 3-1 a 3',
  'XGROUP CREATE stream:modes readers 0',
  'XREADGROUP GROUP readers ada COUNT 2 STREAMS stream:modes >',
  'XACK stream:modes readers 2-1',
  'XNACK stream:modes readers FAIL IDS 1 1-1',
  'XTRIM stream:modes MAXLEN 0 ACKED',
  'XCFGSET stream:modes IDMP-DURATION 30',
  'XADD stream:modes IDMP shop order-1 * a 4',

  'POLICY SET short queue:short max-length 1',
  'QPUSH queue:short dropped',
  'QPUSH queue:short kept',
  'QPUSH queue:packed body TTL 1s',
  'QPUSH queue:named purged UNIQUE first',
  'QPUSH queue:named body UNIQUE second KEEP 30s',
  'QPURGE queue:named COUNT 1',
  'QPUSH queue:named deleted',
  'QDEL queue:named 3',
  { from: 'queue:named', to: 'queue:restored' },

  'MACHINE START parcel:sent parcel 7',
  'MACHINE START parcel:lost parcel 8',
  'MACHINE MIGRATE parcel 2 1',
  'MACHINE SEND parcel:sent {"type":"SEND"}',
  'MACHINE SEND parcel:lost {"type":"LOSE"}',
  'QPURGE parcels:purged',
];

const hiddenState = (index) => [
  'POLICY SET sessions session:* ttl 1s element-ttl 500ms feed ended priority 2',
  'HSET session:ruled a 1',
  'SET session:kept 1',
  'PERSIST session:kept',
  ...numbered(5, (n) => `XADD prices ${START_MS - 5000 + n}-0 value ${n < 4 ? 1 : 2}`),
  'JOB SET dropped kind digest match prices older-than 1s bucket 1ms',
  'JOB RUN dropped',
  'JOB DEL dropped',
  'JOB SET thin kind prune match prices older-than 1s',
  'JOB RUN thin',
  ['JOB', 'SET', 'bell', 'kind', 'push', 'queue', 'bells', 'body', 'ring', 'schedule', '* * * * *', 'enabled', 'yes'],
  `ACL SETUSER user${index} on >secret ~string:* +get`,
  ['FUNCTION', 'LOAD', `#!lua name=lib${index}\nredis.register_function('f${index}', function() return ${index} end)`],
];

/** All the rest that commands can write, for the database with this index. */
export const commandsFor = (index) => [
  ...STRINGS,
  ...COLLECTIONS,
  ...STREAMS,
  ...QUEUES,
  ...MACHINES,
  ...SINCE_VERSION_2,
  ...hiddenState(index),
];

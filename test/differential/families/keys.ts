import { about, scanned, shape, unordered } from '../blurs.ts';

const oneKey = { args: (d) => [d.key()] };
const someKeys = { args: (d) => d.some(d.key) };
const twoKeys = { args: (d) => [d.key(), d.key()] };
const condition = (d) => d.pick(['NX', 'XX', 'GT', 'lt']);
const expiring = (unit) => ({ args: (d) => [d.key(), d.lifetime(unit), ...d.times(d.below(3), () => condition(d))] });
const rarely = (d) => [d.chance(0.1) ? d.pick(['SYNC', 'async']) : 'later'];

export const keys = {
  name: 'keys',
  commands: {
    DEL: someKeys,
    UNLINK: oneKey,
    EXISTS: someKeys,
    TOUCH: someKeys,
    TYPE: oneKey,
    RENAME: twoKeys,
    RENAMENX: twoKeys,
    COPY: { args: (d) => [d.key(), d.key(), ...d.maybe('DB', d.database()), ...d.maybe('REPLACE')] },
    MOVE: { args: (d) => [d.key(), d.database()] },
    EXPIRE: expiring('EX'),
    PEXPIRE: expiring('PX'),
    EXPIREAT: expiring('EXAT'),
    PEXPIREAT: expiring('PXAT'),
    PERSIST: oneKey,
    TTL: { ...oneKey, blur: about(1000) },
    PTTL: { ...oneKey, blur: about(1) },
    EXPIRETIME: { ...oneKey, blur: about(1000) },
    PEXPIRETIME: { ...oneKey, blur: about(1) },
    KEYS: { args: (d) => [d.pattern()], blur: unordered() },
    SCAN: {
      args: (d) => [0, 'COUNT', 1000, ...d.maybe('MATCH', d.pattern()), ...d.maybe('TYPE', d.pick(['hash', 'STRING']))],
      blur: scanned(1),
      isFragile: true,
    },
    RANDOMKEY: { args: () => [], blur: shape },
    DBSIZE: { args: () => [] },
    SELECT: { args: (d) => [d.database()] },
    SWAPDB: { args: (d) => [d.database(), d.database()] },
    FLUSHDB: { args: rarely },
    FLUSHALL: { args: rarely },
  },
  script: `
    SET k v; PEXPIREAT k 7258118400499; PEXPIRETIME k; EXPIRETIME k; PEXPIREAT k 7258118400500; EXPIRETIME k
    PEXPIREAT k 7258118400500 GT; PEXPIREAT k 7258118400500 LT; PEXPIREAT k 9007199254740991; PEXPIRETIME k
    PEXPIREAT k 9223372036854775807; EXISTS k; EXPIREAT k 9223372036854775; EXPIREAT k 9223372036854776
    EXPIRE k 9223372036854775; EXPIRE k -9223372036854776; PEXPIRE k -9223372036854775808; EXISTS k
    SET k v; EXPIRE k 10 AB; EXPIREAT k 1 GT; EXPIREAT k 1 LT; EXISTS k
    SCAN x; SCAN 18446744073709551616; SCAN 0 COUNT 0; SCAN 0 COUNT x; SCAN 0 MATCH; SCAN 0 TYPE; SCAN 0 TYPE none
    OBJECT ENCODING none; OBJECT REFCOUNT none; OBJECT IDLETIME none; OBJECT FREQ none; OBJECT WHAT k; OBJECT ENCODING
    SET k 12; OBJECT ENCODING k; SET k text; OBJECT ENCODING k; OBJECT REFCOUNT k; OBJECT FREQ k
    SET k ${'x'.repeat(45)}; OBJECT ENCODING k; HSET h f v; OBJECT ENCODING h`,
};

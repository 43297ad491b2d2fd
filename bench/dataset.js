/** Stands for a 12-digit number, in the loader as in redis-benchmark. */
export const NUMBER = '__rand_int__';

/** 16 bytes each. */
export const KEY = `key:${NUMBER}`;
export const FIELD = `fld:${NUMBER}`;

export const VALUE = 'v'.repeat(32);

/** Outlasts any run. */
export const LONG_LIFETIME = ['EX', 86_400];

export const SET_LONG_LIVED = { words: ['SET', KEY, VALUE, ...LONG_LIFETIME], reply: '+OK\r\n' };

export function numbered(pattern, number) {
  return pattern.replace(NUMBER, String(number).padStart(NUMBER.length, '0'));
}

/** 100 bytes with its field's name: a JSON event, of which 40 bytes are random where the loader sends it. */
export const EVENT = ['data', `{"type":"reading","unit":"celsius","ok":true,"trace":"${'~'.repeat(40)}"}`];

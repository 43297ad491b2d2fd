import { stringOf } from '../../../src/values/string/string.ts';

export const strings = {
  type: 'string',
  prefix: 's',
  read: (db, entry) => stringOf(db, entry).toString('latin1'),

  commands: {
    editString(key, edit) {
      const entry = this.typed(key, 'string') ?? { type: 'string', deadlineMs: Infinity, value: '' };
      this.keys.set(key, { ...entry, value: edit(entry.value) });
      return this.keys.get(key).value.length;
    },

    SET(key, value, option, ttlMs) {
      const keptMs = option === 'KEEPTTL' ? this.keys.get(key)?.deadlineMs : undefined;
      this.keys.set(key, {
        type: 'string',
        value,
        deadlineMs: option === 'PX' ? this.nowMs + ttlMs : (keptMs ?? Infinity),
      });
      return 'OK';
    },

    GET(key) {
      return this.typed(key, 'string')?.value ?? null;
    },

    GETEX(key, option, ttlMs) {
      const value = this.GET(key);
      if (value !== null) this.keys.get(key).deadlineMs = option === 'PX' ? this.nowMs + ttlMs : Infinity;
      return value;
    },

    APPEND(key, text) {
      return this.editString(key, (value) => value + text);
    },

    SETRANGE(key, offset, text) {
      return this.editString(
        key,
        (value) => value.padEnd(offset, '\0').slice(0, offset) + text + value.slice(offset + text.length),
      );
    },
  },

  makers: ({ below, key, pick, text, ttl }) => [
    [8, () => ['SET', key(), text(), ...pick([[], ['PX', ttl()], ['PX', ttl()], ['KEEPTTL']])]],
    [2, () => ['GET', key()]],
    [2, () => ['GETEX', key(), ...pick([['PERSIST'], ['PX', ttl()]])]],
    [3, () => ['APPEND', key(), text()]],
    [3, () => ['SETRANGE', key(), below(120), text()]],
  ],
};

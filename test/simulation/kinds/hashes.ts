import { hashes as collection } from '../../../src/values/hash/hash.ts';
import { collectionKind, counted } from './collections.ts';

const shared = collectionKind(collection, { noun: 'FIELDS', deleting: 'HDEL', counting: 'HLEN' });

/** Returns how many of the fields are new. */
function setFields(model, key, pairs, deadlineMs) {
  return shared.edit(model, key, (fields) => {
    const sizeBefore = fields.size;
    for (let at = 0; at < pairs.length; at += 2) fields.set(pairs[at], { value: pairs[at + 1], deadlineMs });
    return fields.size - sizeBefore;
  });
}

export const hashes = {
  ...shared,
  prefix: 'h',

  commands: {
    ...shared.commands,

    HSET(key, ...pairs) {
      return setFields(this, key, pairs, Infinity);
    },

    HSETEX(key, _px, ttlMs, _fields, _count, ...pairs) {
      setFields(this, key, pairs, this.nowMs + ttlMs);
      return 1;
    },

    HGET(key, name) {
      return this.typed(key, 'hash')?.value.get(name)?.value ?? null;
    },
  },

  makers(draws) {
    const { below, key, some, text, ttl } = draws;
    const field = () => `f${below(12)}`;
    const pairs = () => some(() => [field(), text()]);
    return [
      [8, () => ['HSET', key(), ...pairs().flat()]],
      [5, () => ['HSETEX', key(), 'PX', ttl(), ...counted('FIELDS', pairs())]],
      [2, () => ['HGET', key(), field()]],
      ...shared.makers(draws, field),
    ];
  },
};

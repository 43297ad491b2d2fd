import { hashes as collection } from '../../../src/values/hash/hash.ts';
import { CONDITIONS, meets } from './conditions.ts';

/** A value maps names to `{ value, deadlineMs }`. */
export const hashes = {
  type: 'hash',
  prefix: 'h',

  read(db, entry) {
    const fields = new Map();
    collection.view(db, entry).forEach(({ name, value, lifetime }) => {
      fields.set(String(name), { value: String(value), deadlineMs: Math.abs(lifetime) });
    });
    return fields;
  },

  endDue(model, entry) {
    for (const [name, { deadlineMs }] of entry.value) {
      if (deadlineMs > model.nowMs || deadlineMs >= entry.deadlineMs) continue;
      entry.value.delete(name);
      model.expiredElementCount++;
    }
    return entry.value.size === 0;
  },

  commands: {
    editHash(key, edit) {
      const entry = this.typed(key, 'hash') ?? { type: 'hash', deadlineMs: Infinity, value: new Map() };
      const reply = edit(entry.value);
      if (entry.value.size === 0) this.keys.delete(key);
      else this.keys.set(key, entry);
      return reply;
    },

    HSET(key, ...pairs) {
      return this.editHash(key, (fields) => {
        const sizeBefore = fields.size;
        for (let at = 0; at < pairs.length; at += 2)
          fields.set(pairs[at], { value: pairs[at + 1], deadlineMs: Infinity });
        return fields.size - sizeBefore;
      });
    },

    HSETEX(key, _px, ttlMs, _fields, _count, ...pairs) {
      return this.editHash(key, (fields) => {
        for (let at = 0; at < pairs.length; at += 2)
          fields.set(pairs[at], { value: pairs[at + 1], deadlineMs: this.nowMs + ttlMs });
        return 1;
      });
    },

    HGET(key, name) {
      return this.typed(key, 'hash')?.value.get(name)?.value ?? null;
    },

    HLEN(key) {
      return this.typed(key, 'hash')?.value.size ?? 0;
    },

    HDEL(key, ...names) {
      return this.editHash(key, (fields) => names.filter((name) => fields.delete(name)).length);
    },

    HPEXPIRE(key, ttlMs, ...rest) {
      return this.editHash(key, (fields) =>
        rest.slice(rest.indexOf('FIELDS') + 2).map((name) => {
          if (!fields.has(name)) return -2;
          if (!meets(rest[0], fields.get(name).deadlineMs, this.nowMs + ttlMs)) return 0;
          fields.get(name).deadlineMs = this.nowMs + ttlMs;
          return ttlMs === 0 && fields.delete(name) ? 2 : 1;
        }),
      );
    },

    HPERSIST(key, _fields, _count, ...names) {
      return this.editHash(key, (fields) =>
        names.map((name) => {
          if (!fields.has(name)) return -2;
          if (fields.get(name).deadlineMs === Infinity) return -1;
          fields.get(name).deadlineMs = Infinity;
          return 1;
        }),
      );
    },
  },

  makers({ below, chance, key, pick, some, text, ttl }) {
    const field = () => `f${below(12)}`;
    const fields = (items) => ['FIELDS', items.length, ...items.flat()];
    return [
      [8, () => ['HSET', key(), ...some(() => [field(), text()]).flat()]],
      [5, () => ['HSETEX', key(), 'PX', ttl(), ...fields(some(() => [field(), text()]))]],
      [2, () => ['HGET', key(), field()]],
      [2, () => ['HLEN', key()]],
      [3, () => ['HDEL', key(), ...some(field)]],
      [6, () => ['HPEXPIRE', key(), chance(0.1) ? 0 : ttl(), ...pick(CONDITIONS), ...fields(some(field))]],
      [2, () => ['HPERSIST', key(), ...fields(some(field))]],
    ];
  },
};

import { sets as collection } from '../../../src/values/set/set.ts';
import { collectionKind, counted, drawMember } from './collections.ts';

const shared = collectionKind(collection, { noun: 'MEMBERS', deleting: 'SREM', counting: 'SCARD' });
const member = (deadlineMs = Infinity) => ({ value: '', deadlineMs });

export const sets = {
  ...shared,
  prefix: 'm',

  commands: {
    ...shared.commands,

    SADD(key, ...names) {
      return shared.edit(this, key, (set) => names.filter((name) => !set.has(name) && set.set(name, member())).length);
    },

    SADDEX(key, _px, ttlMs, _members, _count, ...names) {
      return shared.edit(this, key, (set) => {
        for (const name of names) set.set(name, member(this.nowMs + ttlMs));
        return 1;
      });
    },

    SISMEMBER(key, name) {
      return Number(this.typed(key, 'set')?.value.has(name) ?? 0);
    },

    SMOVE(from, to, name) {
      if (this.typed(from, 'set') === undefined) return 0;
      this.typed(to, 'set');
      const moved = this.keys.get(from).value.get(name);
      if (moved === undefined || from === to) return Number(moved !== undefined);
      this.SREM(from, name);
      shared.edit(this, to, (set) => set.set(name, moved));
      return 1;
    },

    SUNIONSTORE(target, ...sources) {
      const names = sources.flatMap((key) => [...(this.typed(key, 'set')?.value.keys() ?? [])]);
      this.keys.delete(target);
      return this.SADD(target, ...names);
    },
  },

  makers(draws) {
    const { key, some, ttl } = draws;
    const name = () => drawMember(draws);
    return [
      [7, () => ['SADD', key(), ...some(name)]],
      [4, () => ['SADDEX', key(), 'PX', ttl(), ...counted('MEMBERS', some(name))]],
      [1, () => ['SISMEMBER', key(), name()]],
      [3, () => ['SMOVE', key(), key(), name()]],
      [2, () => ['SUNIONSTORE', key(), key(), key()]],
      ...shared.makers(draws, name),
    ];
  },
};

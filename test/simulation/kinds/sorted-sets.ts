import { decodeScore } from '../../../src/values/sorted-set/score.ts';
import { sortedSets as collection } from '../../../src/values/sorted-set/sorted-set.ts';
import { collectionKind, drawMember } from './collections.ts';

const shared = collectionKind(collection, { noun: 'MEMBERS', deleting: 'ZREM', counting: 'ZCARD', show: decodeScore });

export const sortedSets = {
  ...shared,
  prefix: 'z',

  commands: {
    ...shared.commands,

    ZADD(key, ...pairs) {
      return shared.edit(this, key, (members) => {
        const sizeBefore = members.size;
        for (let at = 0; at < pairs.length; at += 2)
          members.set(pairs[at + 1], { value: pairs[at], deadlineMs: Infinity });
        return members.size - sizeBefore;
      });
    },

    ZINCRBY(key, amount, name) {
      return shared.edit(this, key, (members) => {
        const { value, deadlineMs } = members.get(name) ?? { value: 0, deadlineMs: Infinity };
        members.set(name, { value: value + amount, deadlineMs });
        return String(value + amount);
      });
    },

    ZRANGE(key, first, last) {
      return [...(this.typed(key, 'zset')?.value ?? [])]
        .sort(([a, ofA], [b, ofB]) => ofA.value - ofB.value || (a < b ? -1 : 1))
        .slice(first, last + 1)
        .map(([name]) => name);
    },

    ZREMRANGEBYRANK(key, first, last) {
      return this.ZREM(key, ...this.ZRANGE(key, first, last));
    },
  },

  makers(draws) {
    const { below, key, some } = draws;
    const name = () => drawMember(draws);
    return [
      [9, () => ['ZADD', key(), ...some(() => [below(5), name()]).flat()]],
      [3, () => ['ZINCRBY', key(), below(7) - 3, name()]],
      [2, () => ['ZRANGE', key(), below(2), below(9)]],
      [2, () => ['ZREMRANGEBYRANK', key(), below(3), below(4)]],
      ...shared.makers(draws, name),
    ];
  },
};

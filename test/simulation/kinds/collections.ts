import { CONDITIONS, meets } from './conditions.ts';

/**
 * What hashes, sets and sorted sets share. A value maps names to `{ value, deadlineMs }`. `show` turns a stored
 * element's value into the model's.
 */
export function collectionKind(collection, { noun, deleting, counting, show = String }) {
  const type = collection.kind.name;
  const prefix = collection.spec.letter.toUpperCase();
  const edit = (model, key, change) => model.edit(key, type, new Map(), change);
  return {
    type,
    edit,

    read(db, entry) {
      const elements = new Map();
      collection.view(db, entry).forEach(({ name, value, lifetime }) => {
        elements.set(String(name), { value: show(value), deadlineMs: Math.abs(lifetime) });
      });
      return elements;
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
      [counting](key) {
        return this.typed(key, type)?.value.size ?? 0;
      },

      [deleting](key, ...names) {
        return edit(this, key, (elements) => names.filter((name) => elements.delete(name)).length);
      },

      [`${prefix}PEXPIRE`](key, ttlMs, ...rest) {
        return edit(this, key, (elements) =>
          rest.slice(rest.indexOf(noun) + 2).map((name) => {
            if (!elements.has(name)) return -2;
            if (!meets(rest[0], elements.get(name).deadlineMs, this.nowMs + ttlMs)) return 0;
            elements.get(name).deadlineMs = this.nowMs + ttlMs;
            return ttlMs === 0 && elements.delete(name) ? 2 : 1;
          }),
        );
      },

      [`${prefix}PERSIST`](key, _noun, _count, ...names) {
        return edit(this, key, (elements) =>
          names.map((name) => {
            if (!elements.has(name)) return -2;
            if (elements.get(name).deadlineMs === Infinity) return -1;
            elements.get(name).deadlineMs = Infinity;
            return 1;
          }),
        );
      },
    },

    makers: ({ chance, key, pick, some, ttl }, name) => [
      [1, () => [counting, key()]],
      [3, () => [deleting, key(), ...some(name)]],
      [
        5,
        () => [`${prefix}PEXPIRE`, key(), chance(0.1) ? 0 : ttl(), ...pick(CONDITIONS), ...counted(noun, some(name))],
      ],
      [2, () => [`${prefix}PERSIST`, key(), ...counted(noun, some(name))]],
    ],
  };
}

export const counted = (noun, items) => [noun, items.length, ...items.flat()];

/** Long enough for a packed collection of two to be spilled. */
export const drawMember = ({ below }) => `member ${below(8)}`.padEnd(16, '.');

import { CONDITIONS, meets } from './conditions.ts';

/** The commands that take any key. */
export const keys = {
  commands: {
    DEL(...keys) {
      return keys.filter((key) => this.keys.delete(key)).length;
    },

    PEXPIRE(key, ttlMs, condition) {
      const entry = this.keys.get(key);
      if (entry === undefined || !meets(condition, entry.deadlineMs, this.nowMs + ttlMs)) return 0;
      entry.deadlineMs = this.nowMs + ttlMs;
      if (ttlMs <= 0) this.keys.delete(key);
      return 1;
    },

    PERSIST(key) {
      if (this.PTTL(key) < 0) return 0;
      this.keys.get(key).deadlineMs = Infinity;
      return 1;
    },

    PTTL(key) {
      const deadlineMs = this.keys.get(key)?.deadlineMs;
      return deadlineMs === undefined ? -2 : deadlineMs === Infinity ? -1 : deadlineMs - this.nowMs;
    },

    RENAME(from, to) {
      const entry = this.keys.get(from);
      if (entry === undefined) return new Error('ERR');
      this.keys.delete(from);
      this.keys.set(to, entry);
      return 'OK';
    },

    COPY(from, to, _db, index, replace) {
      if (from === to && index === this.selected) return new Error('ERR');
      if (!this.keys.has(from) || (this.databases[index].has(to) && replace === undefined)) return 0;
      this.databases[index].set(to, structuredClone(this.keys.get(from)));
      return 1;
    },

    MOVE(key, index) {
      const reply = this.COPY(key, key, 'DB', index);
      if (reply === 1) this.keys.delete(key);
      return reply;
    },

    SELECT(index) {
      this.selected = index;
      return 'OK';
    },

    SWAPDB(a, b) {
      [this.databases[a], this.databases[b]] = [this.databases[b], this.databases[a]];
      return 'OK';
    },

    FLUSHDB() {
      this.keys.clear();
      return 'OK';
    },

    FLUSHALL() {
      for (const keys of this.databases) keys.clear();
      return 'OK';
    },

    DBSIZE() {
      return this.keys.size;
    },
  },

  makers: ({ anyKey, chance, database, pick, ttl }) => [
    [2, () => ['DEL', anyKey(), anyKey()]],
    [5, () => ['PEXPIRE', anyKey(), chance(0.1) ? 0 : ttl(), ...pick(CONDITIONS)]],
    [1, () => ['PERSIST', anyKey()]],
    [2, () => ['PTTL', anyKey()]],
    [3, () => ['RENAME', anyKey(), anyKey()]],
    [3, () => ['COPY', anyKey(), anyKey(), 'DB', database(), ...pick([[], ['REPLACE']])]],
    [2, () => ['MOVE', anyKey(), database()]],
    [1, () => ['SELECT', database()]],
    [1, () => ['SWAPDB', database(), database()]],
    [1, () => [pick(['DBSIZE', 'DBSIZE', 'DBSIZE', 'FLUSHDB', 'FLUSHALL'])]],
  ],
};

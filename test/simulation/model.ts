const WRONG_TYPE = new Error('WRONGTYPE');

const meets = (condition, currentMs, proposedMs) =>
  ({
    NX: currentMs === Infinity,
    XX: currentMs !== Infinity,
    GT: proposedMs > currentMs,
    LT: proposedMs < currentMs,
  })[condition] ?? true;

/**
 * What ebbdb should do, in the plainest terms. A key is `{ type, deadlineMs, value }`, where a hash's value maps
 * names to `{ value, deadlineMs }`. Each command is a method that returns the reply.
 */
export class Model {
  databases = Array.from({ length: 16 }, () => new Map());
  selected = 0;
  /** Each as `database key`. */
  expiredKeys = [];
  expiredElementCount = 0;

  constructor(nowMs) {
    this.nowMs = nowMs;
  }

  run([name, ...args]) {
    try {
      return this[name](...args);
    } catch (error) {
      if (error === WRONG_TYPE) return error;
      throw error;
    }
  }

  pass(durationMs) {
    this.nowMs += durationMs;
    this.databases.forEach((keys, index) => {
      for (const [key, entry] of keys) this.expire(index, key, entry);
    });
  }

  expire(index, key, entry) {
    for (const [name, { deadlineMs }] of entry.type === 'hash' ? entry.value : []) {
      if (deadlineMs > this.nowMs || deadlineMs >= entry.deadlineMs) continue;
      entry.value.delete(name);
      this.expiredElementCount++;
    }
    if (entry.type === 'hash' && entry.value.size === 0) {
      this.databases[index].delete(key);
    } else if (entry.deadlineMs <= this.nowMs) {
      this.databases[index].delete(key);
      this.expiredKeys.push(`${index} ${key}`);
    }
  }

  get keys() {
    return this.databases[this.selected];
  }

  typed(key, type) {
    const entry = this.keys.get(key);
    if (entry !== undefined && entry.type !== type) throw WRONG_TYPE;
    return entry;
  }

  editHash(key, edit) {
    const entry = this.typed(key, 'hash') ?? { type: 'hash', deadlineMs: Infinity, value: new Map() };
    const reply = edit(entry.value);
    if (entry.value.size === 0) this.keys.delete(key);
    else this.keys.set(key, entry);
    return reply;
  }

  editString(key, edit) {
    const entry = this.typed(key, 'string') ?? { type: 'string', deadlineMs: Infinity, value: '' };
    this.keys.set(key, { ...entry, value: edit(entry.value) });
    return this.keys.get(key).value.length;
  }

  SET(key, value, option, ttlMs) {
    const keptMs = option === 'KEEPTTL' ? this.keys.get(key)?.deadlineMs : undefined;
    this.keys.set(key, {
      type: 'string',
      value,
      deadlineMs: option === 'PX' ? this.nowMs + ttlMs : (keptMs ?? Infinity),
    });
    return 'OK';
  }

  GET(key) {
    return this.typed(key, 'string')?.value ?? null;
  }

  GETEX(key, option, ttlMs) {
    const value = this.GET(key);
    if (value !== null) this.keys.get(key).deadlineMs = option === 'PX' ? this.nowMs + ttlMs : Infinity;
    return value;
  }

  APPEND(key, text) {
    return this.editString(key, (value) => value + text);
  }

  SETRANGE(key, offset, text) {
    return this.editString(
      key,
      (value) => value.padEnd(offset, '\0').slice(0, offset) + text + value.slice(offset + text.length),
    );
  }

  DEL(...keys) {
    return keys.filter((key) => this.keys.delete(key)).length;
  }

  PEXPIRE(key, ttlMs, condition) {
    const entry = this.keys.get(key);
    if (entry === undefined || !meets(condition, entry.deadlineMs, this.nowMs + ttlMs)) return 0;
    entry.deadlineMs = this.nowMs + ttlMs;
    if (ttlMs <= 0) this.keys.delete(key);
    return 1;
  }

  PERSIST(key) {
    if (this.PTTL(key) < 0) return 0;
    this.keys.get(key).deadlineMs = Infinity;
    return 1;
  }

  PTTL(key) {
    const deadlineMs = this.keys.get(key)?.deadlineMs;
    return deadlineMs === undefined ? -2 : deadlineMs === Infinity ? -1 : deadlineMs - this.nowMs;
  }

  RENAME(from, to) {
    const entry = this.keys.get(from);
    if (entry === undefined) return new Error('ERR');
    this.keys.delete(from);
    this.keys.set(to, entry);
    return 'OK';
  }

  COPY(from, to, _db, index, replace) {
    if (from === to && index === this.selected) return new Error('ERR');
    if (!this.keys.has(from) || (this.databases[index].has(to) && replace === undefined)) return 0;
    this.databases[index].set(to, structuredClone(this.keys.get(from)));
    return 1;
  }

  MOVE(key, index) {
    const reply = this.COPY(key, key, 'DB', index);
    if (reply === 1) this.keys.delete(key);
    return reply;
  }

  SELECT(index) {
    this.selected = index;
    return 'OK';
  }

  SWAPDB(a, b) {
    [this.databases[a], this.databases[b]] = [this.databases[b], this.databases[a]];
    return 'OK';
  }

  FLUSHDB() {
    this.keys.clear();
    return 'OK';
  }

  FLUSHALL() {
    for (const keys of this.databases) keys.clear();
    return 'OK';
  }

  DBSIZE() {
    return this.keys.size;
  }

  HSET(key, ...pairs) {
    return this.editHash(key, (fields) => {
      const sizeBefore = fields.size;
      for (let at = 0; at < pairs.length; at += 2)
        fields.set(pairs[at], { value: pairs[at + 1], deadlineMs: Infinity });
      return fields.size - sizeBefore;
    });
  }

  HSETEX(key, _px, ttlMs, _fields, _count, ...pairs) {
    return this.editHash(key, (fields) => {
      for (let at = 0; at < pairs.length; at += 2)
        fields.set(pairs[at], { value: pairs[at + 1], deadlineMs: this.nowMs + ttlMs });
      return 1;
    });
  }

  HGET(key, name) {
    return this.typed(key, 'hash')?.value.get(name)?.value ?? null;
  }

  HLEN(key) {
    return this.typed(key, 'hash')?.value.size ?? 0;
  }

  HDEL(key, ...names) {
    return this.editHash(key, (fields) => names.filter((name) => fields.delete(name)).length);
  }

  HPEXPIRE(key, ttlMs, ...rest) {
    return this.editHash(key, (fields) =>
      rest.slice(rest.indexOf('FIELDS') + 2).map((name) => {
        if (!fields.has(name)) return -2;
        if (!meets(rest[0], fields.get(name).deadlineMs, this.nowMs + ttlMs)) return 0;
        fields.get(name).deadlineMs = this.nowMs + ttlMs;
        return ttlMs === 0 && fields.delete(name) ? 2 : 1;
      }),
    );
  }

  HPERSIST(key, _fields, _count, ...names) {
    return this.editHash(key, (fields) =>
      names.map((name) => {
        if (!fields.has(name)) return -2;
        if (fields.get(name).deadlineMs === Infinity) return -1;
        fields.get(name).deadlineMs = Infinity;
        return 1;
      }),
    );
  }
}

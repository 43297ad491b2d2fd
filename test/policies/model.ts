const NONE = { deadlineMs: Infinity, isClients: false };
const clients = (deadlineMs) => ({ deadlineMs, isClients: true });
const RULES = ['ttl', 'element-ttl'];

/** The patterns here are also regular expressions, but for their `*` and `?`. */
const matches = (pattern, key) => new RegExp(`^${pattern.replaceAll('*', '.*').replaceAll('?', '.')}$`).test(key);

function settingOf(policies, key, setting) {
  const [winner] = [...policies.values()]
    .filter((policy) => setting in policy && matches(policy.pattern, key))
    .sort((a, b) => b.priority - a.priority || b.pattern.length - a.pattern.length || a.name.localeCompare(b.name));
  return winner?.[setting] ?? 'none';
}

/** What has a lifetime under the rule: a key, or its fields. */
const governed = (item, rule) => (rule === 'ttl' ? [item] : [...(item.fields?.values() ?? [])]);

/** Strings and hashes under policies, where everything happens at once and nothing is late. */
export class Model {
  /** `unfinished` holds the policies before each change of this step. */
  databases = [0, 1].map(() => ({ policies: new Map(), keys: new Map(), feeds: new Map(), unfinished: [] }));
  fedCount = 0;

  constructor(nowMs) {
    this.nowMs = nowMs;
  }

  copy() {
    return Object.assign(new Model(), structuredClone({ ...this }));
  }

  pass(durationMs) {
    this.nowMs += durationMs;
    for (const db of this.databases) for (const [key, item] of db.keys) this.expire(db, key, item);
  }

  expire(db, key, item) {
    const feed = settingOf(db.policies, key, 'feed');
    const record = ({ deadlineMs }, ...rest) => {
      if (feed === 'none') return;
      const entry = ['key', key, 'type', item.fields ? 'hash' : 'string', 'deadline', deadlineMs, ...rest];
      db.feeds.set(feed, [...(db.feeds.get(feed) ?? []), entry.join(' ')].sort());
      this.fedCount++;
    };
    for (const [name, field] of item.fields ?? []) {
      if (field.deadlineMs > this.nowMs || field.deadlineMs >= item.deadlineMs) continue;
      record(field, 'element', name, 'value', field.value);
      item.fields.delete(name);
    }
    if (item.fields?.size === 0) db.keys.delete(key);
    else if (item.deadlineMs <= this.nowMs) {
      const items = [...(item.fields ?? [])].map(([name, { value }]) => `item:${name} ${value}`);
      record(item, ...(item.fields ? items.sort() : ['value', item.value]));
      db.keys.delete(key);
    }
  }

  /** Runs commands at one moment. Returns what the last change of a policy touched. */
  run(index, commands) {
    for (const [name, ...args] of commands) this[name](this.databases[index], ...args);
    for (const db of this.databases) db.unfinished = [];
    return this.touched;
  }

  /** Returns whether that changed it. */
  restart(thing, ttlMs) {
    const deadlineMs = ttlMs === 'none' ? Infinity : this.nowMs + ttlMs;
    const changes = !thing.isClients && thing.deadlineMs !== deadlineMs;
    if (changes) thing.deadlineMs = deadlineMs;
    return changes;
  }

  wrote(db, key, thing, rule = 'ttl') {
    if (thing.deadlineMs === Infinity || settingOf(db.policies, key, 'refresh') !== 'never')
      this.restart(thing, settingOf(db.policies, key, rule));
  }

  read(db, key, thing, rule = 'ttl') {
    const ttlMs = settingOf(db.policies, key, rule);
    if (thing === undefined || ttlMs === 'none' || settingOf(db.policies, key, 'refresh') !== 'access') return;
    if (thing.deadlineMs < this.nowMs + ttlMs) this.restart(thing, ttlMs + Math.floor(ttlMs / 100));
  }

  /** The lifetime of a value that replaces `old`. */
  replacing(old, option, durationMs) {
    if (option === 'PX') return clients(this.nowMs + durationMs);
    const keeps = old !== undefined && (option === 'KEEPTTL' || !old.isClients);
    return keeps ? { deadlineMs: old.deadlineMs, isClients: old.isClients } : NONE;
  }

  /** Returns whether that was a write. */
  give(thing, deadlineMs, condition) {
    if (thing === undefined) return false;
    const currentMs = thing.isClients ? thing.deadlineMs : Infinity;
    const met = {
      NX: currentMs === Infinity,
      XX: currentMs < Infinity,
      GT: deadlineMs > currentMs,
      LT: deadlineMs < currentMs,
    };
    if (met[condition] === false) return false;
    const isWrite = Math.min(deadlineMs, thing.deadlineMs) < Infinity;
    Object.assign(thing, clients(deadlineMs));
    return isWrite;
  }

  SET(db, key, value, ...options) {
    db.keys.set(key, { value, ...this.replacing(db.keys.get(key), ...options) });
    this.wrote(db, key, db.keys.get(key));
  }

  APPEND(db, key, value) {
    if (!db.keys.get(key)?.fields) this.SET(db, key, (db.keys.get(key)?.value ?? '') + value, 'KEEPTTL');
  }

  GET(db, key) {
    if (!db.keys.get(key)?.fields) this.read(db, key, db.keys.get(key));
  }

  PTTL() {}

  DEL(db, key) {
    db.keys.delete(key);
  }

  PEXPIRE(db, key, durationMs, condition) {
    this.give(db.keys.get(key), this.nowMs + durationMs, condition);
  }

  PERSIST(db, key) {
    this.give(db.keys.get(key), Infinity);
  }

  HSETEX(db, key, ...args) {
    const [name, value] = args.slice(-2);
    const item = db.keys.get(key) ?? { fields: new Map(), ...NONE };
    if (!item.fields) return;
    db.keys.set(key, item);
    item.fields.set(name, { value, ...this.replacing(item.fields.get(name), ...args) });
    this.wrote(db, key, item.fields.get(name), 'element-ttl');
    this.wrote(db, key, item);
  }

  HSET(db, key, name, value) {
    this.HSETEX(db, key, 'FIELDS', 1, name, value);
  }

  HGETALL(db, key) {
    if (db.keys.get(key)?.fields) this.read(db, key, db.keys.get(key));
  }

  HGET(db, key, name) {
    this.HGETALL(db, key);
    this.read(db, key, db.keys.get(key)?.fields?.get(name), 'element-ttl');
  }

  HDEL(db, key, name) {
    const item = db.keys.get(key);
    if (!item?.fields?.delete(name)) return;
    if (item.fields.size === 0) db.keys.delete(key);
    else this.wrote(db, key, item);
  }

  HPEXPIRE(db, key, durationMs, ...args) {
    const item = db.keys.get(key);
    if (this.give(item?.fields?.get(args.at(-1)), this.nowMs + durationMs, args[0])) this.wrote(db, key, item);
  }

  HPERSIST(db, key, ...args) {
    this.HPEXPIRE(db, key, Infinity, ...args);
  }

  place(db, key, target, name) {
    const item = structuredClone(db.keys.get(key));
    target.keys.set(name, item);
    this.wrote(target, name, item);
    for (const rule of RULES) {
      const ttlMs = settingOf(target.policies, name, rule);
      const earlier = target.unfinished.map((policies) => settingOf(policies, name, rule));
      if ([settingOf(db.policies, key, rule), ...earlier].some((each) => each !== ttlMs))
        for (const thing of governed(item, rule)) this.restart(thing, ttlMs);
    }
  }

  RENAME(db, key, name) {
    if (key === name || !db.keys.has(key)) return;
    this.place(db, key, db, name);
    db.keys.delete(key);
  }

  MOVE(db, key, index) {
    if (!db.keys.has(key) || this.databases[index].keys.has(key)) return;
    this.place(db, key, this.databases[index], key);
    db.keys.delete(key);
  }

  COPY(db, key, name, _db, index) {
    if (!db.keys.has(key) || (db === this.databases[index] && key === name)) return;
    this.read(db, key, db.keys.get(key));
    this.place(db, key, this.databases[index], name);
  }

  FLUSHDB(db) {
    db.keys.clear();
    db.feeds.clear();
  }

  FLUSHALL() {
    for (const db of this.databases) this.FLUSHDB(db);
  }

  SWAPDB() {
    const [a, b] = this.databases;
    for (const part of ['keys', 'feeds', 'unfinished']) [a[part], b[part]] = [b[part], a[part]];
    this.changed(a, b.policies);
    this.changed(b, a.policies);
  }

  POLICY(db, verb, name, pattern, ...pairs) {
    const before = db.policies;
    const policy = { name, pattern, priority: 0 };
    for (let index = 0; index < pairs.length; index += 2)
      policy[pairs[index]] = /\dms$/.test(pairs[index + 1]) ? Number.parseInt(pairs[index + 1], 10) : pairs[index + 1];
    db.policies = new Map(before);
    if (verb === 'SET') db.policies.set(name, policy);
    else db.policies.delete(name);
    this.changed(db, before);
  }

  changed(db, before) {
    db.unfinished = db.keys.size + db.feeds.size === 0 ? [] : [...db.unfinished, before];
    this.touched = { keys: 0, entries: 0 };
    for (const [key, item] of db.keys) {
      const [own, entries] = RULES.map((rule) => {
        const ttlMs = settingOf(db.policies, key, rule);
        if (ttlMs === settingOf(before, key, rule)) return 0;
        return governed(item, rule).filter((thing) => this.restart(thing, ttlMs)).length;
      });
      if (own + entries > 0) this.touched.keys++;
      this.touched.entries += entries;
    }
  }
}

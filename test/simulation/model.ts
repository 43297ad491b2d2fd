import { kindOf, kinds } from './kinds/index.ts';
import { keys } from './kinds/keys.ts';

const WRONG_TYPE = new Error('WRONGTYPE');

/** The one key that the workload's policies match. */
export const GOVERNED_KEY = 'x0';

export const NO_POLICY = { maxLength: Infinity, maxBytes: Infinity, maxAgeMs: Infinity };
const SETTINGS = { 'max-length': 'maxLength', 'max-bytes': 'maxBytes', 'max-age': 'maxAgeMs' };

/**
 * What ebbdb should do, in the plainest terms. A key is `{ type, deadlineMs, value }`. Each command is a method
 * that returns the reply, and most come from kinds/.
 */
export class Model {
  databases = Array.from({ length: 16 }, () => new Map());
  policies = this.databases.map(() => NO_POLICY);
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
    } finally {
      this.pass(0);
    }
  }

  pass(durationMs) {
    this.nowMs += durationMs;
    this.databases.forEach((database, index) => {
      for (const [key, entry] of database) this.expire(index, key, entry);
    });
  }

  expire(index, key, entry) {
    if (kindOf(entry.type).endDue?.(this, entry, key === GOVERNED_KEY ? this.policies[index] : NO_POLICY)) {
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

  /** Changes a collection, which is `empty` if the key is missing, and goes when nothing is left in it. */
  edit(key, type, empty, change) {
    const entry = this.typed(key, type) ?? { type, deadlineMs: Infinity, value: empty };
    const reply = change(entry.value);
    if ((entry.value.size ?? entry.value.length) === 0) this.keys.delete(key);
    else this.keys.set(key, entry);
    return reply;
  }

  POLICY(action, _name, _pattern, setting, value) {
    const existed = Object.values(this.policies[this.selected]).some(Number.isFinite);
    this.policies[this.selected] = {
      ...NO_POLICY,
      ...(setting && { [SETTINGS[setting]]: Number.parseInt(value, 10) }),
    };
    return action === 'SET' ? 'OK' : Number(existed);
  }
}

Object.assign(Model.prototype, ...[keys, ...kinds].map(({ commands }) => commands));

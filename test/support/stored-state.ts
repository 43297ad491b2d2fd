import { hashes } from '../../src/values/hash/hash.ts';
import { stringOf } from '../../src/values/string/string.ts';

const readers = {
  string: (db, entry) => stringOf(db, entry).toString('latin1'),
  hash(db, entry) {
    const fields = new Map();
    hashes.view(db, entry).forEach(({ name, value, lifetime }) => {
      fields.set(String(name), { value: String(value), deadlineMs: Math.abs(lifetime) });
    });
    return fields;
  },
};

/** Each database's keys as they are stored, due or not, in the form of the simulation's model. */
export function storedState(engine) {
  return engine.databases.map((db) => {
    const keys = new Map();
    db.contents.keys.forEach((entry) => {
      const type = db.kindOf(entry).name;
      keys.set(String(db.nameOf(entry)), { type, deadlineMs: db.deadlineOf(entry), value: readers[type](db, entry) });
    });
    return keys;
  });
}

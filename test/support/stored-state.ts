import { kindOf } from '../simulation/kinds/index.ts';

/** Each database's keys as they are stored, due or not, in the form of the simulation's model. */
export function storedState(engine) {
  return engine.databases.map((db) => {
    const keys = new Map();
    db.contents.keys.forEach((entry) => {
      const type = db.kindOf(entry).name;
      const value = kindOf(type).read(db, entry);
      keys.set(String(db.nameOf(entry)), { type, deadlineMs: db.deadlineOf(entry), value });
    });
    return keys;
  });
}

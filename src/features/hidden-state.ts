import type { Engine } from '../engine/engine.ts';
import { deleteKey } from '../engine/key-effects.ts';
import { MISSING } from '../engine/keyspace.ts';
import { UNSET } from '../memory/lifetime.ts';
import { Slice } from '../memory/slice.ts';
import { setString, stringOf } from '../values/string/string.ts';

/** A feature's durable state: JSON in the strings of the hidden keyspace, whose names begin with a prefix of its own. */
export class HiddenState<Value> {
  constructor(
    private readonly engine: Engine,
    private readonly prefix: string,
  ) {}

  /** By name, without the prefix. */
  all(): Map<string, Value> {
    const { hidden } = this.engine;
    const all = new Map<string, Value>();
    hidden.contents.keys.forEach((entry) => {
      const key = hidden.nameOf(entry).toString();
      if (key.startsWith(this.prefix))
        all.set(key.slice(this.prefix.length), JSON.parse(stringOf(hidden, entry).toString()));
    });
    return all;
  }

  get(name: string): Value | undefined {
    const { hidden } = this.engine;
    const entry = hidden.stored(Slice.of(this.prefix + name));
    return entry === MISSING ? undefined : JSON.parse(stringOf(hidden, entry).toString());
  }

  /** While the engine is a follower, `changed` hears of each value that the owner sets or deletes. It may store nothing. */
  follow(changed: (name: string, value: Value | undefined) => void): void {
    this.engine.following?.onHiddenChange(this.prefix, (name) => changed(name, this.get(name)));
  }

  /** `undefined` deletes. */
  set(name: string, value: Value | undefined): void {
    const { hidden } = this.engine;
    this.engine.assertOwner();
    const key = Slice.of(this.prefix + name);
    const entry = hidden.stored(key);
    if (value !== undefined) setString(hidden, key, entry, Slice.of(JSON.stringify(value)), UNSET);
    else if (entry !== MISSING) deleteKey(hidden, entry);
  }
}

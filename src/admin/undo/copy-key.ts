import { EffectLog } from '../../engine/commit/effect-log.ts';
import { deleteKey } from '../../engine/keyspace/key-effects.ts';
import { type Entry, type Keyspace, MISSING } from '../../engine/keyspace/keyspace.ts';
import type { KeyImage } from '../../engine/keyspace/kind.ts';
import { linksOf, saveLinks } from '../../engine/keyspace/ties.ts';

const PART_BYTES = 1024 * 1024;

/**
 * Copies keys between offline engines that share a disk. A key travels as the effects that a checkpoint would hold, so
 * the copy is exact for every kind of value, and refers to the same blocks on disk.
 */
export class KeyCopier {
  private readonly log = new EffectLog();

  /** `afterPart` runs after each key and each mebibyte, and may throw. */
  constructor(private readonly afterPart: () => void) {}

  /** Replaces any key of that name in `target`. */
  copy(source: Keyspace, entry: Entry, target: Keyspace): void {
    const { log } = this;
    const key = source.nameOf(entry);
    const replaced = target.stored(key);
    if (replaced !== MISSING) deleteKey(target, replaced, 'replaced');
    const flush = (): void => {
      target.engine.replay(log.payload());
      log.clear();
      this.afterPart();
    };
    const image: KeyImage = {
      lifetime: source.lifetimeOf(entry),
      record(effect) {
        if (log.sizeBytes >= PART_BYTES) flush();
        return log.record(effect, target.index, key);
      },
    };
    const large = source.large(entry);
    if (source.engine.spills.has(entry)) source.engine.spills.save(source, entry, image);
    else if (large === undefined) source.kindOf(entry).saveInline?.(source.inline(entry), image, source);
    else Array.from(large.save(image));
    saveLinks(linksOf(source, entry), image);
    flush();
  }
}

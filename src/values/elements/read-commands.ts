import { type Command, type Context, firstKey } from '../../engine/command.ts';
import type { Slice } from '../../memory/slice.ts';
import { type Reply, replyData } from '../../requests/reply.ts';
import { DEFAULT_SCAN_COUNT, type ExtraScanOption, isWanted, parseCursor, scanOptions } from '../../requests/scan.ts';
import type { Collection } from './collection.ts';
import type { Element } from './element.ts';
import type { ElementTable } from './element-table.ts';
import { scanPack } from './pack-scan.ts';
import { PackedElements } from './packed-elements.ts';

// The read commands that hashes, sets and sorted sets have in common.

/** Looks up the key at argument `index` for reading, and returns its elements. */
export function readElements<Packed extends PackedElements, Table extends ElementTable>(
  collection: Collection<Packed, Table>,
  { args, db }: Context,
  index = 1,
): Packed | Table {
  return collection.view(db, db.read(args.at(index), collection.kind));
}

/**
 * Makes a command such as HGET, which answers for each element that it names. Policies count that as reading the
 * element.
 */
export function namedCommand(
  collection: Collection,
  name: string,
  takes: 'one' | 'several' | 'any',
  summary: string,
  answer: (reply: Reply, element: Element | undefined) => void,
): Command {
  return {
    name,
    arity: { one: 3, several: -3, any: -2 }[takes],
    keys: firstKey('RO access'),
    flags: ['readonly', 'fast'],
    summary,
    run(context) {
      const { args, db, reply } = context;
      const elements = readElements(collection, context);
      if (takes !== 'one') reply.array(args.count - 2);
      for (let index = 2; index < args.count; index++) answer(reply, elements.get(args.at(index)));
      if (db.hearsReads) collection.noteReads(db, args.at(1), args.from(2));
    },
  };
}

export function countingCommand(collection: Collection, name: string, summary: string): Command {
  return {
    name,
    arity: 2,
    keys: firstKey('RO'),
    flags: ['readonly', 'fast'],
    summary,
    run: (context) => context.reply.integer(readElements(collection, context).count),
  };
}

export function scanCommand(collection: Collection, summary: string, extraOption?: ExtraScanOption): Command {
  const { letter, show } = collection.spec;
  const parseOptions = scanOptions(extraOption);
  return {
    name: `${letter}scan`,
    arity: -3,
    keys: firstKey('RO access'),
    flags: ['readonly'],
    summary,
    run(context) {
      const cursor = parseCursor(context.args, 2);
      const elements = readElements(collection, context);
      if (elements.count === 0) return replyData(context.reply, ['0', []]);
      const { count = DEFAULT_SCAN_COUNT, match, noValues, noScores } = parseOptions(context.args, 3);
      const found: Slice[] = [];
      const visit = ({ name, value }: Element): void => {
        if (!isWanted(match, name)) return;
        const shown = noValues || noScores ? undefined : show(value);
        found.push(...(shown === undefined ? [name] : [name, shown]));
      };
      const next =
        elements instanceof PackedElements
          ? scanPack(elements, context.engine.records, cursor, count, visit)
          : elements.scan(cursor, count, visit);
      replyData(context.reply, [String(next), found]);
    },
  };
}

/**
 * Writes the header of an array of elements. Each element then begins with `replyName`. With `hasValues`, names and
 * values alternate in RESP2, and are pairs in RESP3.
 */
export function replyLength(reply: Reply, length: number, hasValues: boolean): void {
  reply.array(hasValues && reply.protocol === 2 ? length * 2 : length);
}

export function replyName(reply: Reply, name: Slice, hasValue: boolean): void {
  if (hasValue && reply.protocol === 3) reply.array(2);
  reply.bulk(name);
}

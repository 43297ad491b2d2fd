import type { Command } from '../../engine/command.ts';
import { MISSING } from '../../engine/keyspace.ts';
import { replyData } from '../../engine/reply.ts';
import { isWanted, parseCursor, parseScanOptions, scanTable } from '../../engine/scan.ts';
import { matchesGlob } from '../../memory/glob.ts';
import type { Slice } from '../../memory/slice.ts';

export const searchCommands: readonly Command[] = [
  {
    name: 'scan',
    arity: -2,
    flags: ['readonly'],
    summary: 'Goes through the keys, some at each call.',
    run({ args, db, engine, reply }) {
      const cursor = parseCursor(args, 1);
      const options = parseScanOptions(args, 2, 'type');
      const found: Slice[] = [];
      const due: Slice[] = [];
      const next = scanTable(db.contents.keys.table, cursor, options.count, (entry) => {
        const key = db.nameOf(entry);
        if (!isWanted(options, key) || (options.type !== undefined && options.type !== db.kindOf(entry).name)) return;
        if (db.isDue(entry)) due.push(key.clone());
        else found.push(key);
      });
      for (const key of due) {
        engine.sweeper.settleKey(db, key);
        if (db.stored(key) !== MISSING) found.push(key);
      }
      replyData(reply, [String(next), found]);
    },
  },
  {
    name: 'keys',
    arity: 2,
    flags: ['readonly'],
    categories: ['dangerous'],
    summary: 'Lists all keys that match a pattern, in one go.',
    run({ args, db, engine, reply }) {
      const pattern = args.glob(1);
      engine.sweeper.settleKeyspace(db);
      const found: Slice[] = [];
      db.contents.keys.forEach((entry) => {
        if (matchesGlob(pattern, db.nameOf(entry))) found.push(db.nameOf(entry));
      });
      replyData(reply, found);
    },
  },
  {
    name: 'randomkey',
    arity: 1,
    flags: ['readonly'],
    summary: 'Returns a key at random.',
    run({ db, engine, reply }) {
      engine.sweeper.settleKeyspace(db);
      const { table } = db.contents.keys;
      reply.bulk(table.count === 0 ? undefined : db.nameOf(table.pick(engine.host.random)));
    },
  },
];

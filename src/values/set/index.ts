import { firstKey } from '../../engine/command.ts';
import type { ValueType } from '../../engine/kind.ts';
import { UNSET } from '../../memory/lifetime.ts';
import { Slice } from '../../memory/slice.ts';
import { CollectionEdit } from '../elements/collection-edit.ts';
import type { Element } from '../elements/element.ts';
import { decodeScore, encodeScore } from '../sorted-set/score.ts';
import { sortedSets } from '../sorted-set/sorted-set.ts';
import { sets } from './set.ts';

export const setTypes: readonly ValueType[] = [
  {
    kind: sets.kind,
    effects: sets.effects,
    commands: {
      name: 'set',
      category: 'set',
      kind: sets.kind,
      commands: [
        {
          name: 'sadd',
          arity: -3,
          keys: firstKey('RW insert'),
          flags: ['write', 'denyoom', 'fast'],
          summary: 'Adds members.',
          run(context) {
            const set = new CollectionEdit(sets, context);
            const countBefore = set.count;
            for (const name of context.args.from(2)) set.set(name, Slice.EMPTY, UNSET);
            set.announce();
            context.reply.integer(set.count - countBefore);
          },
        },
        {
          name: 'smembers',
          arity: 2,
          keys: firstKey('RO access'),
          flags: ['readonly'],
          summary: 'Returns every member.',
          run({ args, db, reply }) {
            const members = sets.view(db, db.read(args.at(1), sets.kind));
            reply.set(members.count);
            members.forEach(({ name }) => void reply.bulk(name));
          },
        },
      ],
    },
  },
  {
    kind: sortedSets.kind,
    effects: sortedSets.effects,
    commands: {
      name: 'sorted-set',
      category: 'sortedset',
      kind: sortedSets.kind,
      commands: [
        {
          name: 'zadd',
          arity: -4,
          keys: firstKey('RW update'),
          flags: ['write', 'denyoom', 'fast'],
          summary: 'Adds members.',
          run(context) {
            const { args } = context;
            const set = new CollectionEdit(sortedSets, context);
            const countBefore = set.count;
            for (let index = 2; index < args.count; index += 2)
              set.set(args.at(index + 1), encodeScore(Number(args.quote(index).replace('inf', 'Infinity'))), UNSET);
            set.announce();
            context.reply.integer(set.count - countBefore);
          },
        },
        {
          name: 'zrange',
          arity: -4,
          keys: firstKey('RO access'),
          flags: ['readonly'],
          summary: 'Returns members by rank.',
          run({ args, db, reply }) {
            const all: Element[] = [];
            sortedSets.view(db, db.read(args.at(1), sortedSets.kind)).forEach((member) => void all.push(member));
            all.sort((a, b) => decodeScore(a.value) - decodeScore(b.value) || a.name.view().compare(b.name.view()));
            const members = all.slice(args.integer(2), args.integer(3) + 1 || undefined);
            const hasScores = args.is(4, 'withscores');
            reply.array(members.length * (hasScores ? 2 : 1));
            for (const { name, value } of members) {
              reply.bulk(name);
              if (hasScores) reply.double(decodeScore(value));
            }
          },
        },
      ],
    },
  },
];

import { type Command, firstKey } from '../../engine/command.ts';
import { randomCommand } from '../elements/random-command.ts';
import { countingCommand, namedCommand, readElements, scanCommand } from '../elements/read-commands.ts';
import { hashes } from './hash.ts';

function listing(name: string, part: 'name' | 'value', summary: string): Command {
  return {
    name,
    arity: 2,
    keys: firstKey('RO access'),
    flags: ['readonly'],
    summary,
    run(context) {
      const fields = readElements(hashes, context);
      context.reply.array(fields.count);
      fields.forEach((field) => {
        context.reply.bulk(field[part]);
      });
    },
  };
}

export const readCommands: readonly Command[] = [
  namedCommand(hashes, 'hget', 'one', "Returns a field's value.", (reply, field) => reply.bulk(field?.value)),
  namedCommand(hashes, 'hmget', 'several', 'Returns the values of several fields.', (reply, field) =>
    reply.bulk(field?.value),
  ),
  {
    name: 'hgetall',
    arity: 2,
    keys: firstKey('RO access'),
    flags: ['readonly'],
    summary: 'Returns every field and value.',
    run(context) {
      const fields = readElements(hashes, context);
      context.reply.map(fields.count);
      fields.forEach(({ name, value }) => {
        context.reply.bulk(name);
        context.reply.bulk(value);
      });
    },
  },
  listing('hkeys', 'name', 'Returns the name of every field.'),
  listing('hvals', 'value', 'Returns the value of every field.'),
  countingCommand(hashes, 'hlen', 'Counts the fields.'),
  {
    name: 'hexists',
    arity: 3,
    keys: firstKey('RO'),
    flags: ['readonly', 'fast'],
    summary: 'Tells whether a field exists.',
    run: (context) =>
      context.reply.integer(readElements(hashes, context).get(context.args.at(2)) === undefined ? 0 : 1),
  },
  {
    ...namedCommand(hashes, 'hstrlen', 'one', "Returns the length of a field's value.", (reply, field) =>
      reply.integer(field?.value.length ?? 0),
    ),
    keys: firstKey('RO'),
  },
  randomCommand(hashes, 'hrandfield', 'Returns fields at random.', {
    word: 'withvalues',
    answer: (reply, value) => reply.bulk(value),
  }),
  scanCommand(hashes, 'Goes through the fields, some at each call.', 'novalues'),
];

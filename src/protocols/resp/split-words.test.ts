import { expect, test } from 'vitest';
import { Slice } from '../../memory/slice.ts';
import { splitWords } from './split-words.ts';

const split = (line) => splitWords(Slice.of(line))?.map(String);

test.each([
  [' \t\r', []],
  ['  set\ta  b\r', ['set', 'a', 'b']],
  [`"a b" '' ""`, ['a b', '', '']],
  [String.raw`"\x41\n\t\"\\\q\xZ"`, ['A\n\t"\\qxZ']],
  [String.raw`'\n\'"'`, [String.raw`\n'"`]],
  [String.raw`a"b c" d\n`, ['ab c', String.raw`d\n`]],
  ['voilà "à" Ơ', ['voilà', 'à', 'Ơ']],
])('splits %j', (line, words) => {
  expect(split(line)).toEqual(words);
});

test.each(['"a', "'a", 'a"', '"a"b', `"a""b"`, String.raw`"a\"`, String.raw`'a\'`])('refuses %j', (line) => {
  expect(split(line)).toBeUndefined();
});

import { expect, test } from 'vitest';
import { decodeTable, encodeTable, fieldText, MAX_TABLE_DEPTH, withFields } from './field-table.ts';

const nested = (depth) => new Map([['a', depth === 1 ? null : nested(depth - 1)]]);

test('each kind of value comes back as it was', () => {
  const values = [null, true, -5, 1.5, 2n ** 60n, 'é', Buffer.of(0xff), new Date(5000), [1, ['x']], nested(2)];
  const table = new Map(values.map((value, index) => [`name ${index}`, value]));
  expect(decodeTable(encodeTable(table))).toEqual(table);
});

test('fields that are not changed keep their bytes, in types that are never written', () => {
  const short = Buffer.from('\x01as\xff\xfe', 'latin1');
  const decimal = Buffer.from('\x01bD\x02\x00\x00\x01\x3a', 'latin1');
  expect([...decodeTable(Buffer.concat([short, decimal])).values()]).toEqual([-2, 3.14]);
  const changes = new Map([
    ['b', undefined],
    ['c', true],
  ]);
  expect(withFields(Buffer.concat([short, decimal]), changes).toString('latin1')).toBe('\x01as\xff\xfe\x01ct\x01');
});

test('a table that is cut short, has an unknown type or is too deep is refused', () => {
  const whole = encodeTable(new Map([['name', ['text', 7]]]));
  for (let length = 1; length < whole.length; length++)
    expect(() => decodeTable(whole.subarray(0, length))).toThrow(RangeError);
  expect(() => decodeTable(Buffer.from('\x01a?'))).toThrow('unknown type');
  expect(decodeTable(encodeTable(nested(MAX_TABLE_DEPTH)))).toEqual(nested(MAX_TABLE_DEPTH));
  expect(() => decodeTable(encodeTable(nested(MAX_TABLE_DEPTH + 1)))).toThrow('nested');
});

test('as text, a string is itself and anything else is JSON', () => {
  expect(['a', 5, new Map([['at', new Date(7)]])].map(fieldText).map(String)).toEqual(['a', '5', '{"at":7}']);
});

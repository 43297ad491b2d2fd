import fc from 'fast-check';
import { expect, test } from 'vitest';
import { ByteReader } from './byte-reader.ts';
import { ByteWriter } from './byte-writer.ts';
import { Slice } from './slice.ts';

test('the encodings are the documented bytes', () => {
  const out = new ByteWriter()
    .varint(300)
    .slice(Slice.of('ab'))
    .time(Infinity)
    .time(0x0102_0304_0506)
    .time(2 ** 53);
  expect(out.view().toString('hex')).toBe(['ac02', '026162', '00', '01060504030201', '020000000000004043'].join(''));
});

test('what is written is read back, and a part of it is an error', () => {
  const item = fc.oneof(
    fc.tuple(fc.constant('varint'), fc.maxSafeNat()),
    fc.tuple(
      fc.constant('time'),
      fc.oneof(fc.maxSafeInteger(), fc.nat(), fc.constantFrom(Infinity, 2 ** 48 - 1, 2 ** 48)),
    ),
    fc.tuple(fc.constant('slice'), fc.string({ maxLength: 2000, size: 'max' })),
  );
  fc.assert(
    fc.property(fc.array(item, { minLength: 1 }), (items) => {
      const out = new ByteWriter();
      for (const [type, value] of items) out[type](type === 'slice' ? Slice.of(value) : value);
      const read = (length) => {
        const input = new ByteReader(new Slice(out.bytes, 0, length));
        return items.map(([type]) => [type, type === 'slice' ? String(input.slice()) : input[type]()]);
      };
      expect(read(out.length)).toEqual(items);
      expect(() => read(out.length - 1)).toThrow(RangeError);
    }),
    { seed: 1 },
  );
});

test('bytes that were surrendered never change again', () => {
  const out = new ByteWriter().raw(Slice.of('first second'));
  const view = out.bytes.subarray(0, 6);
  out.surrender(6);
  out.raw(Slice.of(' third')).consume(7, 0);
  expect([String(view), String(out.view())]).toEqual(['first ', 'third']);
});

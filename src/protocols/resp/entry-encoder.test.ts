import { expect, test } from 'vitest';
import { ByteWriter } from '../../memory/byte-writer.ts';
import { Slice } from '../../memory/slice.ts';
import { ReplyWriter } from './reply-writer.ts';

test('a run of entries is written as its arrays and strings would be', () => {
  const numbers = [0, 9, 10, 999, 2 ** 31 - 1, 2 ** 31, 1_767_225_600_000, 2n ** 64n - 1n];
  const lengths = [0, 1, 3, 4, 9, 10, 127, 128, 256, 257, 20_000];
  const body = new ByteWriter().byte(0);
  const expected = new ReplyWriter();
  const entries = numbers.flatMap((ms) =>
    numbers.map((seq, index) => {
      const offset = body.length - 1;
      const count = index === 7 ? 130 : 2 * index + 2;
      body.varint(count);
      expected.array(2);
      expected.text(`${ms}-${seq}`);
      expected.array(count);
      for (let at = 0; at < count; at++) {
        const field = Slice.of(Buffer.alloc(lengths[(index + at) % lengths.length], `${at}\r\né`));
        body.slice(field);
        expected.bulk(field);
      }
      return { ms, seq, offset, sizeBytes: body.length - 1 - offset };
    }),
  );
  const cursor = { ...entries[0], at: 0, next: (): boolean => Boolean(Object.assign(cursor, entries[++cursor.at])) };
  const reply = new ReplyWriter();
  reply.entries(new Slice(body.bytes, 1, body.length), cursor, entries.length);
  expect(reply.out.view().equals(expected.out.view())).toBe(true);
});

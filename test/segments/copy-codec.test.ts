import { expect, test } from 'vitest';
import { compressByCopies, expandCopies } from '../../src/storage/copy-codec.ts';
import { seededRandom } from '../support/seeded-random.ts';

/** Random bytes mixed with repeats of every distance and length, also repeats that overlap their source. */
function contentFor(seed: number, length: number): Buffer {
  const random = seededRandom(seed);
  const content = Buffer.alloc(length);
  for (let at = 0; at < length; ) {
    const end = Math.min(at + 1 + random.below([4, 20, 400][random.below(3)]), length);
    const distance = random.below(2) === 0 ? 0 : Math.min(1 + random.below([9, 100, 70_000][random.below(3)]), at);
    for (; at < end; at++) content[at] = distance === 0 ? random.below(256) : content[at - distance];
  }
  return content;
}

test('any content comes back as it was, also in a used buffer', () => {
  const spare = Buffer.alloc(90_000, 0xee);
  for (let seed = 0; seed < 200; seed++) {
    const content = contentFor(seed, seed % 50 === 49 ? 80_000 : seed < 20 ? seed : seed * 9);
    const packed = compressByCopies(content, 2 * content.length + 32) as Buffer;
    expect(expandCopies(packed, content.length, seed % 2 === 0 ? undefined : spare).equals(content)).toBe(true);
  }
});

test('a result is given only within the limit', () => {
  const content = contentFor(1, 8000);
  const { length } = compressByCopies(content, 16_000) as Buffer;
  expect(length).toBeLessThan(7000);
  for (const maxBytes of [0, 100, length - 1]) expect(compressByCopies(content, maxBytes)).toBeUndefined();
});

test('the format is the documented one', () => {
  const packed = Buffer.from([0x2f, ...Buffer.from('ab'), 2, 0, 1, 0x10, ...Buffer.from('!'), ...Buffer.alloc(8)]);
  expect(expandCopies(packed, 23).toString()).toBe(`${'ab'.repeat(11)}!`);
});

test('wrong bytes are refused or give other content, and never what the buffer held before', () => {
  const content = Buffer.from('the same words, and again the same words. '.repeat(20));
  const packed = compressByCopies(content, content.length) as Buffer;
  for (let at = 0; at < packed.length; at++) {
    for (const byte of [0, 0x0f, 0xf0, 0xff]) {
      let result: Buffer = content;
      try {
        result = expandCopies(Buffer.from(packed).fill(byte, at, at + 1), content.length, Buffer.alloc(2000, 0xee));
      } catch (error) {
        expect(error).toBeInstanceOf(RangeError);
      }
      expect([result.length, result.includes(0xee)]).toEqual([content.length, false]);
    }
  }
});

/** HalfSipHash-1-3: a keyed hash, so that nobody without the key can choose names that collide. */
export function halfSipHash(bytes: Buffer, start: number, end: number, key0: number, key1: number): number {
  let a = key0;
  let b = key1;
  let c = key0 ^ 0x6c796765;
  let d = key1 ^ 0x74656462;
  const length = end - start;
  const lastWord = length >> 2;
  // One round for each whole word, one for the rest with the length, and three to finish.
  for (let round = 0, at = start; round <= lastWord + 3; round++, at += 4) {
    let word = 0;
    if (round < lastWord) {
      word = bytes[at] | (bytes[at + 1] << 8) | (bytes[at + 2] << 16) | (bytes[at + 3] << 24);
    } else if (round === lastWord) {
      word = length << 24;
      for (let i = 0; at + i < end; i++) word |= bytes[at + i] << (i * 8);
    } else if (round === lastWord + 1) {
      c ^= 0xff;
    }
    d ^= word;
    a = (a + b) | 0;
    b = ((b << 5) | (b >>> 27)) ^ a;
    a = (a << 16) | (a >>> 16);
    c = (c + d) | 0;
    d = ((d << 8) | (d >>> 24)) ^ c;
    a = (a + d) | 0;
    d = ((d << 7) | (d >>> 25)) ^ a;
    c = (c + b) | 0;
    b = ((b << 13) | (b >>> 19)) ^ c;
    c = (c << 16) | (c >>> 16);
    a ^= word;
  }
  return b ^ d;
}

// Redis Cluster divides keys among 16,384 slots, and each shard serves a range of slots. Clients compute a key's slot
// themselves, so this must give exactly what the specification of Redis Cluster does.

export const SLOT_COUNT = 16_384;

/** The first and the last slot of a shard. */
export type SlotRange = readonly [first: number, last: number];

const [OPEN, CLOSE] = Buffer.from('{}');

/** CRC-16 with the polynomial 0x1021, as XMODEM has it, for each value of the leading byte. */
const CRC_TABLE = Uint16Array.from({ length: 256 }, (_, byte) => {
  let crc = byte << 8;
  for (let bit = 0; bit < 8; bit++) crc = crc & 0x8000 ? (crc << 1) ^ 0x1021 : crc << 1;
  return crc;
});

interface Bytes {
  readonly bytes: Uint8Array;
  readonly start: number;
  readonly end: number;
}

function hash(bytes: Uint8Array, start: number, end: number): number {
  let crc = 0;
  for (let at = start; at < end; at++) crc = ((crc & 0xff) << 8) ^ CRC_TABLE[(crc >> 8) ^ bytes[at]];
  return crc % SLOT_COUNT;
}

/** The slot of a key's hash tag, which is the text between its first `{` and the next `}`, if that text is not empty. */
export function tagSlotOf({ bytes, start, end }: Bytes): number | undefined {
  let open = start;
  while (open < end && bytes[open] !== OPEN) open++;
  let close = open + 1;
  while (close < end && bytes[close] !== CLOSE) close++;
  return close < end && close > open + 1 ? hash(bytes, open + 1, close) : undefined;
}

export function slotOf(key: Bytes): number {
  return tagSlotOf(key) ?? hash(key.bytes, key.start, key.end);
}

export const sizeOfRange = ([first, last]: SlotRange): number => last - first + 1;

export const shardOfSlot = (ranges: readonly SlotRange[], slot: number): number =>
  ranges.findIndex(([first, last]) => slot >= first && slot <= last);

/** The ranges after one shard is split. That shard keeps the lower half, and a new last shard gets the upper half. */
export function splitRange(ranges: readonly SlotRange[], index: number): SlotRange[] {
  const [first, last] = ranges[index];
  const middle = first + Math.ceil(sizeOfRange(ranges[index]) / 2);
  return [...ranges.with(index, [first, middle - 1]), [middle, last]];
}

/** Divides the slots evenly among this many shards. */
export function evenRanges(count: number): SlotRange[] {
  const startOf = (index: number): number => Math.round((index * SLOT_COUNT) / count);
  return Array.from({ length: count }, (_, index) => [startOf(index), startOf(index + 1) - 1]);
}

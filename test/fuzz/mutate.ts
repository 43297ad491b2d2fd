/** Where lengths, counts and signs change their form, in varints and in fixed widths. */
const EDGES = [
  [0],
  [1],
  [0x7f],
  [0x80],
  [0xff],
  [0xff, 0xff, 0x03],
  [0xff, 0xff, 0xff, 0x7f],
  [0xff, 0xff, 0xff, 0xff],
  [0xff, 0xff, 0xff, 0xff, 0x07],
  [0xff, 0xff, 0xff, 0xff, 0x0f],
  [0x80, 0x7f, 0xff, 0xff, 0xff],
  [0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f],
];

/** A copy with a few bytes changed, lost, added or repeated. `words` are pieces of the format that may be put in. */
export function mutate({ below, chance, pick }, original, words = []) {
  let bytes = Buffer.from(original);
  for (let left = pick([1, 1, 1, 2, 4]); left > 0; left--) {
    const at = below(bytes.length + 1);
    const from = below(bytes.length);
    const put = (added, lostCount) =>
      Buffer.concat([bytes.subarray(0, at), Buffer.from(added, 'latin1'), bytes.subarray(at + lostCount)]);
    const edge = pick(EDGES);
    if (words.length > 0 && chance(0.5)) bytes = put(pick(words), below(3));
    else
      bytes = pick([
        () => put([bytes[at] ^ (1 << below(8))], 1),
        () => put([bytes[at] + pick([1, -1])], 1),
        () => put([below(256)], below(2)),
        () => put(edge, pick([1, edge.length])),
        () => put([], chance(0.2) ? bytes.length : 1 + below(8)),
        () => put(bytes.subarray(from, from + below(40)), 0),
      ])();
  }
  return bytes;
}

/** Far above what any case needs, and below what a length that is only claimed would take. */
const MAX_GROWTH_BYTES = 128 * 1024 * 1024;

/** Runs one case, and names it if it fails or takes much memory. */
export async function attempt(name, run) {
  const usedBytes = () => {
    const { heapUsed, external } = process.memoryUsage();
    return heapUsed + external;
  };
  const beforeBytes = usedBytes();
  try {
    await run();
    const grownBytes = usedBytes() - beforeBytes;
    if (grownBytes > MAX_GROWTH_BYTES) throw new Error(`it allocated ${grownBytes} bytes`);
  } catch (cause) {
    throw new Error(`${name}: ${cause.message}`, { cause });
  }
}

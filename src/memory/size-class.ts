/** Up to here classes are 8 bytes apart. Above, each doubling has eight classes, so at most a ninth is wasted. */
const LINEAR_BYTES = 512;
const LINEAR_CLASSES = LINEAR_BYTES / 8;

/** The class that holds `sizeBytes`, which is from 1 to 2^31 - 1. */
export function sizeClassOf(sizeBytes: number): number {
  const last = sizeBytes - 1;
  if (last < LINEAR_BYTES) return last >> 3;
  const shift = 28 - Math.clz32(last);
  return LINEAR_CLASSES + (shift - 7) * 8 + (last >> shift);
}

export function capacityOf(sizeClass: number): number {
  if (sizeClass < LINEAR_CLASSES) return (sizeClass + 1) * 8;
  const step = sizeClass - LINEAR_CLASSES;
  return (9 + (step & 7)) * (64 << (step >> 3));
}

/** V8 begins to collect once array buffers have grown by 64 MiB. */
const PRESSURE_BYTES = 128 * 1024 * 1024;

/**
 * A buffer that has been dropped goes back to the system only in a garbage collection, and an idle process has none.
 * This starts one, in the usual small steps, with a buffer that is never touched and so takes no memory.
 */
export function promptCollection(): void {
  new ArrayBuffer(PRESSURE_BYTES);
}

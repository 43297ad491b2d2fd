import os from 'node:os';
import { getHeapStatistics } from 'node:v8';

/** The rest is for the process itself, and for memory that is freed but not yet given back. */
const SPARE_SHARE = 0.75;

/** The memory that the machine has, or that the process's container allows if that is less. */
export function allowedMemoryBytes(): number {
  return Math.min(os.totalmem(), process.constrainedMemory() || Infinity);
}

/**
 * The memory that a command may take for data without endangering a server on the same machine. Only Linux counts its
 * file cache as free, so elsewhere the free memory says nothing.
 */
export function spareMemoryBytes(): number {
  return Math.floor(
    Math.min(allowedMemoryBytes(), process.platform === 'linux' ? os.freemem() : Infinity) * SPARE_SHARE,
  );
}

/** The memory that this process could still take. As above, only Linux says what is free. */
export function freeMemoryBytes(): number {
  return Math.min(
    allowedMemoryBytes() - process.memoryUsage.rss(),
    process.platform === 'linux' ? os.freemem() : Infinity,
  );
}

/** The limit of V8's heap, which `--max-old-space-size` sets. */
export function heapLimitBytes(): number {
  return getHeapStatistics().heap_size_limit;
}

export function machineName(): string {
  return os.hostname();
}

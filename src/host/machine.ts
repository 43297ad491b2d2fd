import os from 'node:os';

/** The memory that the machine has, or that the process's container allows if that is less. */
export function allowedMemoryBytes(): number {
  return Math.min(os.totalmem(), process.constrainedMemory() || Infinity);
}

export function machineName(): string {
  return os.hostname();
}

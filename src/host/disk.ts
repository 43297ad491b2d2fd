export interface DiskFile {
  size(): Promise<number>;
  /** Gives fewer bytes than asked only at the end of the file. */
  read(position: number, length: number): Promise<Buffer>;
  /** Writes all of `parts`, one after the other. They must stay unchanged until it resolves. */
  write(position: number, parts: readonly Buffer[]): Promise<void>;
  truncate(size: number): Promise<void>;
  /** Makes the contents durable, but not the file's name: see `Disk.syncNames`. `isAwaited` says that all output waits for it. */
  sync(isAwaited?: boolean): Promise<void>;
  close(): Promise<void>;
}

/** One flat directory, held by one database. Tests replace it with one that loses what was not synced. */
export interface Disk {
  /** How messages name a file of this directory. */
  pathOf(name: string): string;
  list(): Promise<string[]>;
  /** Creates an empty file, in place of any that has the name. */
  create(name: string): Promise<DiskFile>;
  open(name: string): Promise<DiskFile>;
  /** Holds up the whole process, so it is only for a read that cannot wait. */
  readNow(name: string, position: number, length: number): Buffer;
  rename(from: string, to: string): Promise<void>;
  remove(name: string): Promise<void>;
  /** Makes the creations, renamings and removals so far durable. */
  syncNames(): Promise<void>;
  freeBytes(): number;
  /** For a disk that frees files in the background: resolves when `freeBytes` counts those removed or replaced so far. */
  freed?(): Promise<void>;
  /** Lets go of the directory. */
  close(): Promise<void>;
}

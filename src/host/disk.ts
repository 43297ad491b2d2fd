/** An open file of a `Disk`. */
export interface DiskFile {
  size(): Promise<number>;
  /**
   * Returns fewer than `length` bytes only at the end of the file. The result may be a view of `spare`. A long scan passes
   * the same `spare` each time, because V8 collects its whole heap after every 64 MiB of new buffers.
   */
  read(position: number, length: number, spare?: Buffer): Promise<Buffer>;
  /** Writes all of `parts`, one after the other. The caller must not change them until the promise resolves. */
  write(position: number, parts: readonly Buffer[]): Promise<void>;
  truncate(size: number): Promise<void>;
  /**
   * Makes the contents durable, but not the file's name: see `Disk.syncNames`. `isAwaited` means that all output is
   * waiting for this sync, so a quick sync may block the main thread.
   */
  sync(isAwaited?: boolean): Promise<void>;
  close(): Promise<void>;
}

/** One flat directory, used by one database. Tests substitute a simulated disk that loses unsynced writes. */
export interface Disk {
  /** The path of a file in this directory, for use in messages. */
  pathOf(name: string): string;
  list(): Promise<string[]>;
  /** Creates an empty file, replacing any file of that name. */
  create(name: string): Promise<DiskFile>;
  open(name: string): Promise<DiskFile>;
  /**
   * Reads synchronously. This blocks the whole process, so use it only for a read that cannot wait. The result may be a
   * view of `spare`.
   */
  readNow(name: string, position: number, length: number, spare?: Buffer): Buffer;
  /** Like `readNow`, but returns `undefined` if the read would probably keep other clients waiting. */
  readIfQuick?(name: string, position: number, length: number, spare?: Buffer): Buffer | undefined;
  /**
   * Opens a file, reads and closes it, with one trip to the thread pool where `open`, `read` and `close` take four. The
   * result may be short, for example if the file is removed or replaced meanwhile.
   */
  readOnce?(name: string, position: number, length: number): Promise<Buffer> | undefined;
  rename(from: string, to: string): Promise<void>;
  /** Gives a file a second name, which must be unused. Some file systems cannot. */
  link(from: string, to: string): Promise<void>;
  remove(name: string): Promise<void>;
  /** Makes the creations, renamings and removals so far durable. */
  syncNames(): Promise<void>;
  freeBytes(): number;
  /** The size of the whole file system. */
  totalBytes(): number;
  /**
   * For a disk that frees files in the background. Resolves when `freeBytes` includes the space of every file that has
   * been removed or replaced so far.
   */
  freed?(): Promise<void>;
  /** Releases the directory and its lock. */
  close(): Promise<void>;
}

export async function fileSize(disk: Disk, name: string): Promise<number> {
  const file = await disk.open(name);
  return file.size().finally(() => file.close());
}

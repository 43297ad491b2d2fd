import type { Disk, DiskFile } from '../host/disk.ts';
import type { Host } from '../host/host.ts';

/** A full disk is polled, because nothing signals that space has come back. A failed attempt costs one system call. */
const RETRY_MS = 100;

/** Whether a call failed because the disk is full or the user's quota is used up. */
export function isOutOfRoom(error: unknown): boolean {
  const { code } = error as NodeJS.ErrnoException;
  return code === 'ENOSPC' || code === 'EDQUOT';
}

/** A flood of connections that are being turned away can hold every descriptor for a moment. */
function isOutOfDescriptors(error: unknown): boolean {
  const { code } = error as NodeJS.ErrnoException;
  return code === 'EMFILE' || code === 'ENFILE';
}

const isShortage = (error: unknown): boolean => isOutOfRoom(error) || isOutOfDescriptors(error);

/**
 * A `Disk` that waits out a full disk, for the files that the database cannot go on without. A create, write or rename
 * that finds no room is retried until it succeeds. That is safe because a write puts the same bytes in the same place,
 * so until then it is just a torn write. A sync is never retried, since the kernel may have dropped what it could not
 * write.
 */
export class PatientDisk implements Disk {
  /** Hears of each call that finds no room, and may free some. */
  onFull: () => void = () => {};
  private waitingCount = 0;

  constructor(
    private readonly disk: Disk,
    private readonly host: Pick<Host, 'loop' | 'log'>,
    /** Once this is false, a call that finds no room fails. */
    private readonly mayWait: () => boolean,
  ) {}

  get isWaiting(): boolean {
    return this.waitingCount > 0;
  }

  async create(name: string): Promise<DiskFile> {
    return this.patientFile(name, await this.persist(name, () => this.disk.create(name)));
  }

  async open(name: string): Promise<DiskFile> {
    return this.patientFile(name, await this.disk.open(name));
  }

  rename(from: string, to: string): Promise<void> {
    return this.persist(to, () => this.disk.rename(from, to));
  }

  link(from: string, to: string): Promise<void> {
    return this.disk.link(from, to);
  }

  totalBytes(): number {
    return this.disk.totalBytes();
  }

  pathOf(name: string): string {
    return this.disk.pathOf(name);
  }

  list(): Promise<string[]> {
    return this.disk.list();
  }

  readNow(name: string, position: number, length: number, spare?: Buffer): Buffer {
    return this.disk.readNow(name, position, length, spare);
  }

  readIfQuick(name: string, position: number, length: number, spare?: Buffer): Buffer | undefined {
    return this.disk.readIfQuick?.(name, position, length, spare);
  }

  readOnce(name: string, position: number, length: number): Promise<Buffer> | undefined {
    return this.disk.readOnce?.(name, position, length);
  }

  remove(name: string): Promise<void> {
    return this.disk.remove(name);
  }

  syncNames(): Promise<void> {
    // This retry is safe: if the directory could not be opened, no sync has begun.
    return this.persist('', () => this.disk.syncNames(), isOutOfDescriptors);
  }

  freeBytes(): number {
    return this.disk.freeBytes();
  }

  close(): Promise<void> {
    return this.disk.close();
  }

  private patientFile(name: string, file: DiskFile): DiskFile {
    return {
      write: (position, parts) => this.persist(name, () => file.write(position, parts)),
      size: () => file.size(),
      read: (position, length, spare) => file.read(position, length, spare),
      truncate: (size) => file.truncate(size),
      sync: (isAwaited) => file.sync(isAwaited),
      close: () => file.close(),
    };
  }

  private persist<Result>(name: string, call: () => Promise<Result>, mayPass = isShortage): Promise<Result> {
    return call().catch((error) => this.retry(name, call, mayPass, error));
  }

  private async retry<Result>(
    name: string,
    call: () => Promise<Result>,
    mayPass: typeof isShortage,
    firstError: unknown,
  ): Promise<Result> {
    const { log, loop } = this.host;
    const rethrowUnlessWaiting = (error: unknown): void => {
      if (!mayPass(error) || !this.mayWait()) throw error;
      if (isOutOfRoom(error)) this.onFull();
    };
    rethrowUnlessWaiting(firstError);
    if (this.waitingCount++ === 0)
      log.warn(
        `nothing is lost, but replies may wait until ${this.pathOf(name)} can be written: ${(firstError as Error).message}`,
      );
    const cancelHold = loop.hold();
    try {
      for (;;) {
        await new Promise<void>((resolve) => loop.after(RETRY_MS, resolve));
        try {
          const result = await call();
          if (this.waitingCount === 1) log.info('the disk takes writes again');
          return result;
        } catch (error) {
          rethrowUnlessWaiting(error);
        }
      }
    } finally {
      this.waitingCount--;
      cancelHold();
    }
  }
}

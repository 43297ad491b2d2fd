import { closeSync, existsSync, fdatasyncSync, openSync, read, readSync, statfsSync, writevSync } from 'node:fs';
import fs, { type FileHandle } from 'node:fs/promises';
import path from 'node:path';
import { blockSizeOf } from './block-size.ts';
import type { Disk, DiskFile } from './disk.ts';
import { tryLock } from './file-lock.ts';
import { GentleRemoval } from './gentle-removal.ts';
import { systemLoop } from './loop.ts';
import { QuickFileReads } from './quick-file-reads.ts';
import { type Patience, SlowCalls } from './slow-calls.ts';
import { syncDirectory } from './sync-directory.ts';
import { isAside, removeOnWindows, renameOnWindows, settleAsideFiles, unreplacedFiles } from './windows-names.ts';

export const LOCK_FILE = 'lock';

/** Writes up to this size are synchronous: copying into the page cache is quicker than a trip to the thread pool. */
const INLINE_WRITE_BYTES = 256 * 1024;

/**
 * The disk counts as slow once eight syncs in a row were slow. On a busy machine many syncs only seem slow, because the
 * process has waited for a core. The thread pool would then make each commit wait for a core three times.
 */
const SYNC_PATIENCE: Patience = { maxDoubt: 7, relief: Infinity, penalty: 20, maxPauseMs: Infinity };

/** One system call moves less than 2 GiB. */
const MAX_TRANSFER_BYTES = 2 ** 30;

/** Creates the directory if need be, for its owner only, and locks it against every other database. */
export async function openSystemDisk(directory: string, mayHaveShards = false): Promise<Disk> {
  const root = path.resolve(directory);
  if (!mayHaveShards) refuseShards(root);
  let lock: FileHandle;
  try {
    await createDirectory(root);
    await fs.access(root, fs.constants.W_OK);
    // Windows cannot lock a handle that may only append.
    lock = await fs.open(path.join(root, LOCK_FILE), 'a+', 0o600);
  } catch (cause) {
    throw new Error(`cannot write to the data directory ${root}: ${(cause as Error).message}`, { cause });
  }
  return closingOnError(lock, async () => {
    takeLock(root, lock, 'exclusive');
    settleAsideFiles(root);
    return new SystemDisk(root, lock, 'r+', await blockSizeOf(root));
  });
}

/** A directory with this file holds no data itself, but has a data directory for each shard. */
export const SHARD_MAP_FILE = 'shards.json';

/** The folders count too, so that a directory that has lost its map is not taken for an empty one. */
export function hasShards(directory: string): boolean {
  const has = (name: string): boolean => existsSync(path.join(directory, name));
  return has(SHARD_MAP_FILE) || (has('shard-0') && has('shard-1'));
}

/** On its own, a shard would keep the feed entries and messages that belong to other shards. */
export function refuseFolderOfShard(directory: string): void {
  const { base, dir } = path.parse(path.resolve(directory));
  if (/^shard-\d+$/.test(base) && existsSync(path.join(dir, SHARD_MAP_FILE)))
    throw new Error(`${directory} is the folder of one shard. Serve ${dir}, or a copy of the folder`);
}

function refuseShards(root: string): void {
  if (hasShards(root))
    throw new Error(
      `${root} has several shards, so only ebbdb serve can open it whole. Each shard is in a folder of its own`,
    );
}

/**
 * Opens a data directory read-only, and creates nothing. If there is a lock file, a shared lock on it keeps any
 * database from starting meanwhile.
 */
export async function inspectSystemDisk(directory: string): Promise<Disk> {
  const root = path.resolve(directory);
  refuseShards(root);
  const names = await listDirectory(root);
  const lock = names.includes(LOCK_FILE) ? await fs.open(path.join(root, LOCK_FILE), 'r') : undefined;
  return closingOnError(lock, async () => {
    if (lock !== undefined) takeLock(root, lock, 'shared');
    const [unreplaced] = unreplacedFiles(await listDirectory(root));
    if (unreplaced !== undefined)
      throw new Error(`a crash left ${path.join(root, unreplaced)} aside. Start ebbdb once, which puts the file back`);
    return new SystemDisk(root, lock, 'r', await blockSizeOf(root));
  });
}

/** Opens a data directory read-only and takes no lock, so a running database may change the files meanwhile. */
export async function peekSystemDisk(directory: string): Promise<Disk> {
  const root = path.resolve(directory);
  await listDirectory(root);
  return new SystemDisk(root, undefined, 'r', await blockSizeOf(root));
}

function listDirectory(root: string): Promise<string[]> {
  return fs.readdir(root).catch((cause: Error) => {
    throw new Error(`cannot read the data directory ${root}: ${cause.message}`, { cause });
  });
}

/** Throws unless the directory is empty or does not exist. */
export async function assertUnused(directory: string): Promise<void> {
  if (existsSync(directory) && (await fs.readdir(directory)).length > 0)
    throw new Error(`${path.resolve(directory)} is not empty`);
}

/** Like `openSystemDisk`, but the directory must be empty or missing. An existing one is restricted to its owner. */
export async function openUnusedDisk(directory: string): Promise<Disk> {
  await assertUnused(directory);
  if (existsSync(directory)) await fs.chmod(directory, 0o700);
  return openSystemDisk(directory);
}

function takeLock(root: string, lock: FileHandle, kind: 'exclusive' | 'shared'): void {
  if (!tryLock(lock.fd, kind)) throw new Error(`the data directory ${root} is locked: another ebbdb is using it`);
}

function closingOnError(lock: FileHandle | undefined, open: () => Promise<Disk>): Promise<Disk> {
  return open().catch(async (error) => {
    await lock?.close();
    throw error;
  });
}

/**
 * Creates a directory and its parents, durably. Node's recursive `mkdir` is avoided because it never returns when the
 * parent exists but accepts no entries, as in /proc.
 */
async function createDirectory(directory: string): Promise<void> {
  if (existsSync(directory)) return;
  const parent = path.dirname(directory);
  // On Windows, even a root can be missing.
  if (parent === directory) throw new Error(`${directory} does not exist`);
  await createDirectory(parent);
  await fs.mkdir(directory, 0o700).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'EEXIST') throw error;
  });
  await syncDirectory(parent);
}

/** A `Disk` on the real file system. */
class SystemDisk implements Disk {
  private readonly removal = new GentleRemoval(() => this.syncNames());
  private readonly quickReads = new QuickFileReads(systemLoop);

  constructor(
    private readonly root: string,
    private readonly lock: FileHandle | undefined,
    private readonly openFlags: 'r' | 'r+',
    private readonly blockBytes: number,
  ) {}

  pathOf(name: string): string {
    return path.join(this.root, name);
  }

  async list(): Promise<string[]> {
    return (await fs.readdir(this.root)).filter((name) => !isAside(name));
  }

  async create(name: string): Promise<DiskFile> {
    return new SystemFile(await fs.open(this.pathOf(name), 'w+', 0o600), () => {});
  }

  async open(name: string): Promise<DiskFile> {
    const handle = await fs.open(this.pathOf(name), this.openFlags);
    return new SystemFile(handle, await this.removal.protect(handle));
  }

  readNow(name: string, position: number, length: number, spare?: Buffer): Buffer {
    const fd = this.openBriefly(name);
    try {
      const bytes = bufferFor(length, spare);
      return firstOf(bytes, readSync(fd, bytes, 0, length, position));
    } finally {
      closeSync(fd);
    }
  }

  readIfQuick(name: string, position: number, length: number, spare?: Buffer): Buffer | undefined {
    return this.quickReads.attempt(length, () => this.readNow(name, position, length, spare));
  }

  readOnce(name: string, position: number, length: number): Promise<Buffer> {
    return new Promise((resolve, reject) => {
      const bytes = Buffer.allocUnsafe(length);
      const fd = this.openBriefly(name);
      read(fd, bytes, 0, length, position, (error, count) => {
        try {
          closeSync(fd);
        } catch (closeError) {
          reject(closeError);
        }
        if (error === null) resolve(firstOf(bytes, count));
        else reject(error);
      });
    });
  }

  rename(from: string, to: string): Promise<void> {
    if (process.platform === 'win32') return renameOnWindows(this.pathOf(from), this.pathOf(to));
    return this.removal.around(this.pathOf(to), () => fs.rename(this.pathOf(from), this.pathOf(to)));
  }

  link(from: string, to: string): Promise<void> {
    return fs.link(this.pathOf(from), this.pathOf(to));
  }

  remove(name: string): Promise<void> {
    if (process.platform === 'win32') return removeOnWindows(this.pathOf(name));
    return this.removal.around(this.pathOf(name), () => fs.rm(this.pathOf(name), { force: true }));
  }

  syncNames(): Promise<void> {
    return syncDirectory(this.root);
  }

  freeBytes(): number {
    return statfsSync(this.root).bavail * this.blockBytes;
  }

  totalBytes(): number {
    return statfsSync(this.root).blocks * this.blockBytes;
  }

  freed(): Promise<void> {
    return this.removal.freed();
  }

  async close(): Promise<void> {
    await this.removal.finish();
    await this.lock?.close();
  }

  /** `path.join` would take as long as the system call. */
  private openBriefly(name: string): number {
    return openSync(this.root + path.sep + name, 'r');
  }
}

function bufferFor(length: number, spare: Buffer | undefined): Buffer {
  return spare !== undefined && spare.length >= length ? spare : Buffer.allocUnsafeSlow(length);
}

function firstOf(bytes: Buffer, count: number): Buffer {
  return count === bytes.length ? bytes : bytes.subarray(0, count);
}

/** An open file on the real file system. Small writes and quick syncs skip the thread pool, to save latency. */
class SystemFile implements DiskFile {
  private unsyncedBytes = 0;
  private readonly slowSyncs = new SlowCalls(SYNC_PATIENCE);

  constructor(
    private readonly handle: FileHandle,
    private onClose: () => void,
  ) {}

  async size(): Promise<number> {
    return (await this.handle.stat()).size;
  }

  async read(position: number, length: number, spare?: Buffer): Promise<Buffer> {
    const bytes = bufferFor(length, spare);
    let filled = 0;
    while (filled < length) {
      const wanted = Math.min(length - filled, MAX_TRANSFER_BYTES);
      const { bytesRead } = await this.handle.read(bytes, filled, wanted, position + filled);
      if (bytesRead === 0) break;
      filled += bytesRead;
    }
    return bytes.subarray(0, filled);
  }

  async write(position: number, parts: readonly Buffer[]): Promise<void> {
    const totalBytes = parts.reduce((sum, part) => sum + part.length, 0);
    this.unsyncedBytes += totalBytes;
    let written = totalBytes <= INLINE_WRITE_BYTES ? writevSync(this.handle.fd, parts, position) : 0;
    let partStart = 0;
    for (const part of parts) {
      while (written < partStart + part.length) {
        const offset = written - partStart;
        const length = Math.min(part.length - offset, MAX_TRANSFER_BYTES);
        written += (await this.handle.write(part, offset, length, position + written)).bytesWritten;
      }
      partStart += part.length;
    }
  }

  truncate(size: number): Promise<void> {
    return this.handle.truncate(size);
  }

  async sync(isAwaited = false): Promise<void> {
    const startMs = systemLoop.elapsedMs();
    const isSmall = this.unsyncedBytes <= INLINE_WRITE_BYTES;
    this.unsyncedBytes = 0;
    if (!isAwaited || !isSmall || startMs < this.slowSyncs.pausedUntilMs) return this.handle.datasync();
    fdatasyncSync(this.handle.fd);
    this.slowSyncs.note(startMs, systemLoop.elapsedMs());
  }

  close(): Promise<void> {
    this.onClose();
    this.onClose = () => {};
    return this.handle.close();
  }
}

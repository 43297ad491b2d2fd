import { existsSync } from 'node:fs';
import fs from 'node:fs/promises';
import path from 'node:path';
import { MARK_NAME } from '../../cluster/node-directory.ts';
import type { ShardMap } from '../../cluster/shards/shard-map.ts';
import { FIRST_SHARD } from '../../commands/clients/sharding.ts';
import type { Disk } from '../../host/disk.ts';
import { syncDirectory } from '../../host/sync-directory.ts';
import { openSystemDisk, SHARD_MAP_FILE } from '../../host/system-disk.ts';
import { listRootFiles, shardPath, writeMarker, writeShardMap } from './shard-directory.ts';

/** A folder gets this ending before it is removed, so that a crash leaves no half of a shard under a shard's name. */
const REMOVED = '.removed';

/** The data directory of a running server, which has a folder for each shard that it holds. */
export class ShardFolders {
  readonly indexes = new Set<number>();
  private lock: Disk | undefined = undefined;

  /**
   * A server without shards has its files in the directory itself, and its instance holds the lock. The files stay there from
   * the first split until the server stops, since they are open. Without `isStored`, there is no directory.
   */
  constructor(
    private readonly directory: string,
    private readonly isStored: boolean,
    private isFirstInRoot = true,
  ) {}

  /** For a server that has shards at its start: locks the directory, and finishes what a crash has interrupted. */
  async open(): Promise<void> {
    const { directory } = this;
    this.isFirstInRoot = false;
    if (!this.isStored) return;
    this.lock ??= await openSystemDisk(directory, true);
    for (const name of await fs.readdir(directory)) {
      const [, index, ending] = /^shard-(\d+)(.*)$/.exec(name) ?? [];
      if (ending === '') this.indexes.add(Number(index));
      else if (ending === REMOVED) await fs.rm(path.join(directory, name), { recursive: true, force: true });
    }
  }

  /** Call this once the directory has its map. Moves the first shard's files into its folder, if they are not there yet. */
  async tidy(): Promise<void> {
    const { directory } = this;
    if (!this.isStored) return;
    const names = await listRootFiles(directory);
    const folder = shardPath(directory, FIRST_SHARD);
    if (names.length > 0) {
      await fs.mkdir(folder, { recursive: true, mode: 0o700 });
      const taken = (await fs.readdir(folder)).find((name) => names.includes(name));
      if (taken !== undefined)
        throw new Error(`${directory} has shards, and beside them the file ${taken} of another server`);
      for (const name of names) await fs.rename(path.join(directory, name), path.join(folder, name));
      await syncDirectory(folder);
      this.indexes.add(FIRST_SHARD);
    }
    await writeMarker(directory);
  }

  /** Undoes `open`, for a server that has turned out to have no shards yet. */
  async keepFirstInRoot(): Promise<void> {
    await this.lock?.close();
    this.lock = undefined;
    this.isFirstInRoot = true;
    this.indexes.add(FIRST_SHARD);
  }

  /** Whether the shard's folder has been part of a cluster. */
  isOfNode(index: number): boolean {
    return existsSync(path.join(shardPath(this.directory, index), MARK_NAME));
  }

  /** Returns the folder in which a copy of the shard is to run. */
  use(index: number): string {
    this.indexes.add(index);
    return index === FIRST_SHARD && this.isFirstInRoot ? this.directory : shardPath(this.directory, index);
  }

  /** Data that a node has set aside may be the only copy of some writes, so it moves into the directory itself. */
  async remove(index: number): Promise<void> {
    const { directory } = this;
    if (index === FIRST_SHARD && this.isFirstInRoot) await this.open().then(() => this.tidy());
    const folder = shardPath(directory, index);
    const names = await fs.readdir(folder).catch((error: NodeJS.ErrnoException) => {
      if (error.code !== 'ENOENT') throw error;
    });
    if (names !== undefined) {
      for (const name of names.filter((each) => each.startsWith('set-aside-')))
        await fs.rename(path.join(folder, name), `${folder}-${name}`);
      await fs.rename(folder, folder + REMOVED);
      await syncDirectory(directory);
      await fs.rm(folder + REMOVED, { recursive: true, force: true });
    }
    this.indexes.delete(index);
  }

  /** A server whose first split has been undone has no shards, and so no map. */
  async saveMap(map: ShardMap): Promise<void> {
    if (!this.isStored) return;
    if (map.ranges.length > 1 || map.split?.attempt !== undefined) await writeShardMap(this.directory, map);
    else await fs.rm(path.join(this.directory, SHARD_MAP_FILE), { force: true });
  }

  /** Call this once no copy runs. */
  async close(isSharded: boolean): Promise<void> {
    if (isSharded && this.isFirstInRoot) await this.open().then(() => this.tidy());
    await this.lock?.close();
  }
}

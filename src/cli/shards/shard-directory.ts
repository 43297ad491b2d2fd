import fs from 'node:fs/promises';
import path from 'node:path';
import { isSplitting, type ShardMap } from '../../cluster/shards/shard-map.ts';
import { randomHex, systemRandom } from '../../host/random.ts';
import { syncDirectory } from '../../host/sync-directory.ts';
import { SHARD_MAP_FILE } from '../../host/system-disk.ts';
import { evenRanges, SLOT_COUNT } from '../../requests/slots.ts';
import { encodeFileHeader, FORMAT_VERSION } from '../../storage/frame.ts';
import { JOURNAL_MAGIC, journalName } from '../../storage/journal-reader.ts';

// The directory of a server with shards. docs/formats/files.md describes it.

export const shardPath = (directory: string, index: number): string => path.join(directory, `shard-${index}`);

export const newShardMap = (count: number): ShardMap => ({
  id: randomHex(systemRandom, 32),
  ranges: evenRanges(count),
  ...(count > 1 && { isNew: true }),
});

/** Version 0.1.0 would take a directory with shards for an empty one. It refuses this journal, which is of a later format. */
const MARKER_NAME = journalName(1);
const markerBytes = (): Buffer =>
  encodeFileHeader({ magic: JOURNAL_MAGIC, version: FORMAT_VERSION, salt: 0, sequence: 1 });

export const writeMarker = (directory: string): Promise<void> =>
  writeDurably(path.join(directory, MARKER_NAME), markerBytes());

/** The data files that are in the directory itself, and not in a shard's folder. */
export async function listRootFiles(directory: string): Promise<string[]> {
  const marker = markerBytes();
  const names = (await fs.readdir(directory)).filter((name) => /\.ebb\b/.test(name) && !name.endsWith('.new'));
  const hasMarker =
    names.includes(MARKER_NAME) && marker.equals(await readStart(path.join(directory, MARKER_NAME), marker.length + 1));
  return names.filter((name) => !hasMarker || name !== MARKER_NAME);
}

/** Each shard makes its own folder. */
export async function createShardDirectory(directory: string, map: ShardMap): Promise<void> {
  await writeMarker(directory);
  await writeShardMap(directory, map);
}

export const writeShardMap = (directory: string, map: ShardMap): Promise<void> =>
  writeDurably(path.join(directory, SHARD_MAP_FILE), Buffer.from(`${JSON.stringify(map)}\n`));

/** Stands in for the map while a backup or a copy is written, so that nothing takes the folders so far for all the data. */
const UNFINISHED = 'unfinished\n';

export const markUnfinished = (directory: string): Promise<void> =>
  writeDurably(path.join(directory, SHARD_MAP_FILE), Buffer.from(UNFINISHED));

async function readStart(file: string, sizeBytes: number): Promise<Buffer> {
  const handle = await fs.open(file);
  const { buffer, bytesRead } = await handle
    .read(Buffer.alloc(sizeBytes), 0, sizeBytes, 0)
    .finally(() => handle.close());
  return buffer.subarray(0, bytesRead);
}

async function writeDurably(file: string, bytes: Buffer): Promise<void> {
  await fs.writeFile(`${file}.new`, bytes, { mode: 0o600, flush: true });
  await fs.rename(`${file}.new`, file);
  await syncDirectory(path.dirname(file));
}

/** For the commands that read a stopped server's directory. Throws unless every shard is there, in its folder. */
export async function readWholeMap(directory: string): Promise<ShardMap> {
  const map = await readShardMap(directory);
  if (isSplitting(map) || (await listRootFiles(directory)).length > 0)
    throw new Error(
      `a split in ${path.resolve(directory)} was interrupted. Start ebbdb there, and stop it once the split has ended`,
    );
  await assertFolders(directory, map);
  return map;
}

/** Throws unless every slot has exactly one shard. */
export async function readShardMap(directory: string): Promise<ShardMap> {
  const file = path.join(directory, SHARD_MAP_FILE);
  const text = await fs.readFile(file, 'utf8').catch((cause: Error) => {
    throw new Error(
      `${path.resolve(directory)} has folders of shards, but their map cannot be read: ${cause.message}`,
      {
        cause,
      },
    );
  });
  if (text === UNFINISHED) throw new Error(`${path.resolve(directory)} is an unfinished backup or copy`);
  let map: ShardMap;
  try {
    map = JSON.parse(text);
    const end = map.ranges
      .toSorted(([a], [b]) => a - b)
      .reduce(
        (next, [first, last]) => (first === next && Number.isInteger(last) && last >= first ? last + 1 : Number.NaN),
        0,
      );
    if (end !== SLOT_COUNT || typeof map.id !== 'string') throw new Error('its ranges do not cover each slot once');
  } catch (cause) {
    throw new Error(`${file} is damaged: ${(cause as Error).message}`, { cause });
  }
  return map;
}

export async function assertFolders(directory: string, map: ShardMap): Promise<void> {
  for (const index of map.isNew ? [] : map.ranges.keys())
    await fs.access(shardPath(directory, index)).catch((cause) => {
      throw new Error(`${shardPath(directory, index)} is missing, and with it the keys of shard ${index}`, { cause });
    });
}

import { randomHex } from '../../../host/random.ts';
import { Turns } from '../../../host/turns.ts';
import { append } from '../../append.ts';
import type { FleetBackend } from '../../backend.ts';
import { UnavailableError } from '../../failures.ts';
import type { ShardMap } from '../shard-map.ts';

export const MAP_TOPIC = 'shards';

/** A cluster's map: one record in the store, which is replaced only by a writer that has read the record before it. */
export class MapRecord {
  /** The newest map that this node has seen, and its index in the log. */
  map: ShardMap | undefined = undefined;
  index = 0;
  private readonly turns = new Turns();

  /** `adopt` runs with each newer map, and must finish before anything acts on that map. */
  constructor(
    private readonly backend: FleetBackend,
    private readonly signal: AbortSignal,
    private readonly adopt: (map: ShardMap) => Promise<void>,
    private readonly changed: () => void,
  ) {}

  get isBusy(): boolean {
    return this.turns.isBusy;
  }

  /** Reads the store, until the record is at least at this index. */
  refresh(leastIndex = 0): Promise<void> {
    return this.turns.run(async () => {
      if (leastIndex === 0 || this.index < leastIndex) await this.read(leastIndex);
    });
  }

  /** Reads the store, until the record is at least as new as this node's. */
  confirm(): Promise<void> {
    return this.turns.run(() => this.read(this.index));
  }

  adoptAgain(): Promise<void> {
    return this.turns.run(async () => this.map && this.adopt(this.map));
  }

  /** Stores `change` of the newest map, or of `undefined` if there is none. Returns false if `change` gives `undefined`. */
  update(change: (map: ShardMap | undefined) => ShardMap | undefined): Promise<boolean> {
    const { backend, signal } = this;
    return this.turns.run(async () => {
      for (;;) {
        const [map, index] = [change(this.map), this.index + 1];
        if (map === undefined) return false;
        // `append` knows its own message by the bytes, and two nodes may make the same change.
        const bytes = Buffer.from(JSON.stringify({ map, writer: randomHex(backend.link.host.random, 16) }));
        if (await append(backend.link, { log: backend.maps, index, message: { topic: MAP_TOPIC, bytes }, signal })) {
          await this.take(map, index);
          return true;
        }
        await this.read(index);
      }
    });
  }

  private async read(leastIndex: number): Promise<void> {
    const { link, maps } = this.backend;
    const last = await link.persist(async () => {
      const found = await maps.readLast(MAP_TOPIC);
      if ((found?.index ?? 0) < leastIndex)
        throw new UnavailableError(`${maps.name} lacks the latest map of the shards`);
      return found;
    }, this.signal);
    if (last !== undefined && last.index > this.index)
      await this.take(JSON.parse(last.bytes.toString()).map, last.index);
  }

  private async take(map: ShardMap, index: number): Promise<void> {
    await this.adopt(map);
    [this.map, this.index] = [map, index];
    this.changed();
  }
}

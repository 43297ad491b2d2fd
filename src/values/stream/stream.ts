import type { Engine } from '../../engine/engine.ts';
import type { KeyImage, LargeValue } from '../../engine/kind.ts';
import type { Slice } from '../../memory/slice.ts';
import type { Steps } from '../../memory/steps.ts';
import { EntryLog } from '../entries/entry-log.ts';
import { idAfter, MIN_ID, type StreamId } from '../entries/stream-id.ts';
import { byName, Group } from './group.ts';
import type { Mark } from './mark.ts';

const NO_MARKS: readonly Mark[] = [];

/** What a stream remembers of entries that it may no longer have. */
export interface Counters {
  lastId: StreamId;
  maxDeletedId: StreamId;
  nextOrdinal: number;
  /** The same as `nextOrdinal`, unless XSETID has changed it. */
  entriesAdded: number;
}

export class Stream implements LargeValue, Counters {
  lastId = MIN_ID;
  maxDeletedId = MIN_ID;
  nextOrdinal = 0;
  entriesAdded = 0;
  /** The lower of its own and a policy's. It is stored, so that replay can put the stream into the deadline index. */
  maxAgeMs = Infinity;
  /** What a door has set for this one stream, as AMQP's `x-max-age` does. */
  ownMaxAgeMs = Infinity;
  /** How far jobs have got with it. The list is replaced, never changed, so a copy shares it. */
  marks = NO_MARKS;
  readonly log: EntryLog;
  private groupsByName: Map<string, Group> | undefined = undefined;

  constructor(
    private readonly engine: Engine,
    private readonly saveStream: (stream: Stream, image: KeyImage) => Steps,
  ) {
    this.log = new EntryLog(engine);
  }

  get contentBytes(): number {
    return this.log.sizeBytes;
  }

  /** In the order of their names, as Redis lists them. */
  get groups(): Group[] {
    return this.groupsByName === undefined ? [] : byName(this.groupsByName.values());
  }

  group(name: Slice): Group | undefined {
    return this.groupsByName?.get(name.id());
  }

  /** The group of this name, which is created if need be. */
  ensureGroup(name: Slice): Group {
    return this.group(name) ?? this.addGroup(new Group(this.engine.arena, name));
  }

  dropGroup(group: Group): void {
    this.groupsByName?.delete(group.name.id());
    this.engine.reclaimer.dispose(group.pending);
  }

  /** The id that `*` stands for. `undefined` once the last possible one has been used. */
  nextId(nowMs: number): StreamId | undefined {
    return nowMs > this.lastId.ms ? { ms: nowMs, seq: 0 } : idAfter(this.lastId);
  }

  append(id: StreamId, fields: Slice): void {
    this.log.append({ ms: id.ms, seq: id.seq, ordinal: this.nextOrdinal++ }, fields);
    this.lastId = id;
    this.entriesAdded++;
  }

  save(image: KeyImage): Steps {
    return this.saveStream(this, image);
  }

  *evacuate(): Steps {
    yield* this.log.evacuate();
    for (const { pending } of this.groups) yield* pending.evacuate();
  }

  *free(): Steps {
    yield* this.log.free();
    for (const { pending } of this.groups) yield* pending.free();
  }

  clone(): Stream {
    const { lastId, maxDeletedId, nextOrdinal, entriesAdded, maxAgeMs, ownMaxAgeMs, marks } = this;
    const copy = new Stream(this.engine, this.saveStream);
    Object.assign(copy, { lastId, maxDeletedId, nextOrdinal, entriesAdded, maxAgeMs, ownMaxAgeMs, marks });
    for (const chunk of this.log.chunks) copy.log.insert(chunk.cloneInto(copy.log));
    for (const group of this.groups) copy.addGroup(group.clone(this.engine.arena));
    return copy;
  }

  check(): number {
    return this.groups.reduce((sum, { pending }) => sum + pending.check(), this.log.check());
  }

  private addGroup(group: Group): Group {
    this.groupsByName ??= new Map();
    this.groupsByName.set(group.name.id(), group);
    return group;
  }
}

import type { Effect, KeyImage } from '../../engine/keyspace/kind.ts';
import { Slice } from '../../memory/slice.ts';
import type { Steps } from '../../memory/steps.ts';
import { Links } from './links.ts';
import { type Queue, storedQueue } from './queue.ts';
import { queuesOf } from './registry.ts';

// The changes to a queue's links. None counts as a write, since no command shows a link. Removing a message removes its
// link too, with no further effect.

const LINK: Effect = {
  code: 273,
  keepsData: true,
  replay: (db, key, input) => setLink(storedQueue(db, key), input.varint(), input.slice().toString()),
};

export function setLink(queue: Queue, id: number, link: string): void {
  const { db, engine, entry } = queue;
  db.record(LINK, entry)?.varint(id).slice(Slice.of(link));
  db.beginChange(entry);
  queue.links ??= new Links(engine.records);
  queue.links.set(id, link);
  queuesOf(engine).linked.add(queue);
  db.reindex(entry);
}

const UNLINK: Effect = {
  code: 274,
  keepsData: true,
  replay: (db, key, input) => deleteLink(storedQueue(db, key), input.varint()),
};

/** For the link that a purge has left behind. */
export function deleteLink(queue: Queue, id: number): void {
  const { db, entry } = queue;
  db.record(UNLINK, entry)?.varint(id);
  db.beginChange(entry);
  queue.links?.delete(id);
  db.reindex(entry);
}

export function saveLinks(links: Links, image: KeyImage): Steps {
  return links.save((id, link) => image.record(LINK).varint(id).slice(Slice.of(link)));
}

export const linkEffects: readonly Effect[] = [LINK, UNLINK];

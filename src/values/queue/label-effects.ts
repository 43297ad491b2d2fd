import { governWork } from '../../engine/keyspace/governance.ts';
import type { Effect, KeyImage } from '../../engine/keyspace/kind.ts';
import { NEVER } from '../../engine/keyspace/lifetimes.ts';
import type { ByteWriter } from '../../memory/byte-writer.ts';
import { Slice } from '../../memory/slice.ts';
import type { Steps } from '../../memory/steps.ts';
import { type Claim, type Label, Labels } from './labels.ts';
import { type Queue, storedQueue } from './queue.ts';

// The changes to a queue's unique names and last errors, each as a journal effect and its mutator. Removing a message
// removes its label too, with no further effect.

/** Makes a change that is part of another write to the queue, or is upkeep, so it does not count as a write itself. */
function change(queue: Queue, effect: Effect, write: (out: ByteWriter) => void, apply: (labels: Labels) => void): void {
  const { db, entry } = queue;
  const out = db.record(effect, entry);
  if (out !== undefined) write(out);
  db.beginChange(entry);
  queue.labels ??= new Labels(queue.engine.records);
  apply(queue.labels);
  db.reindex(entry);
}

const LABEL: Effect = {
  code: 266,
  replay: (db, key, input) =>
    setLabel(storedQueue(db, key), { id: input.varint(), name: input.slice(), error: input.slice() }),
};

const writeLabel = (out: ByteWriter, { id, name, error }: Label): ByteWriter => out.varint(id).slice(name).slice(error);

function setLabel(queue: Queue, label: Label): void {
  change(
    queue,
    LABEL,
    (out) => writeLabel(out, label),
    (labels) => labels.setLabel(label),
  );
}

const CLAIM: Effect = {
  code: 267,
  keepsData: true,
  replay: (db, key, input) =>
    setClaim(storedQueue(db, key), { name: input.slice(), id: input.varint(), keptUntilMs: input.time() }),
};

const writeClaim = (out: ByteWriter, { name, id, keptUntilMs }: Claim): ByteWriter =>
  out.slice(name).varint(id).time(keptUntilMs);

export function setClaim(queue: Queue, claim: Claim): void {
  change(
    queue,
    CLAIM,
    (out) => writeClaim(out, claim),
    (labels) => labels.setClaim(claim),
  );
}

const UNCLAIM: Effect = { code: 268, replay: (db, key, input) => deleteClaim(storedQueue(db, key), input.slice()) };

function deleteClaim(queue: Queue, name: Slice): void {
  change(
    queue,
    UNCLAIM,
    (out) => out.slice(name),
    (labels) => labels.deleteClaim(name),
  );
}

const FORGET: Effect = { code: 269, replay: (db, key, input) => forgetOrphan(storedQueue(db, key), input.varint()) };

function forgetOrphan(queue: Queue, id: number): void {
  change(
    queue,
    FORGET,
    (out) => out.varint(id),
    (labels) => labels.forget(id),
  );
}

const PURGED: Effect = {
  code: 270,
  keepsData: true,
  replay: (db, key, input) => setPurged(storedQueue(db, key), input.varint()),
};

function setPurged(queue: Queue, throughId: number): void {
  change(
    queue,
    PURGED,
    (out) => out.varint(throughId),
    (labels) => labels.setPurged(throughId),
  );
}

/** Gives a name to the message that has just been appended. */
export function nameMessage(queue: Queue, claim: Claim): void {
  setLabel(queue, { id: claim.id, name: claim.name, error: Slice.EMPTY });
  setClaim(queue, claim);
}

export function setLastError(queue: Queue, id: number, error: Slice): void {
  setLabel(queue, { id, name: queue.labels?.labelOf(id)?.name ?? Slice.EMPTY, error });
}

/** Ends the earliest `KEEP`. The name stays taken for as long as its message is still in the queue. */
export function endKeep(queue: Queue, labels: Labels): void {
  const { id, name } = labels.earliestClaim();
  if (queue.roster.get(id) === undefined) deleteClaim(queue, name);
  else setClaim(queue, { name, id, keptUntilMs: NEVER });
  governWork(queue.db, queue.entry);
}

/** Handles one of the labels that a purge may have left behind, or ends the search if there is none. */
export function sweepOrphan(queue: Queue, labels: Labels): void {
  const id = labels.nextSuspect();
  if (id === undefined) setPurged(queue, 0);
  else if (queue.roster.get(id) === undefined) forgetOrphan(queue, id);
  else labels.spare(id);
}

export function saveLabels(labels: Labels, image: KeyImage): Steps {
  if (labels.purgedThroughId > 0) image.record(PURGED).varint(labels.purgedThroughId);
  return labels.save(
    (label) => writeLabel(image.record(LABEL), label),
    (claim) => writeClaim(image.record(CLAIM), claim),
  );
}

export const labelEffects: readonly Effect[] = [LABEL, CLAIM, UNCLAIM, FORGET, PURGED];

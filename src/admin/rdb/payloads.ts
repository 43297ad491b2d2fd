import type { Entry, Keyspace } from '../../engine/keyspace/keyspace.ts';
import { NEVER } from '../../engine/keyspace/lifetimes.ts';
import { machineKind } from '../../machines/machine-kind.ts';
import { writeInstance } from '../../machines/payload.ts';
import type { Slice } from '../../memory/slice.ts';
import type { Link } from '../../memory/tie-index.ts';
import { type CommandError, err } from '../../requests/errors.ts';
import { MAX_STRING_BYTES } from '../../requests/limits.ts';
import { Encoding, Version } from '../../storage/rdb/format.ts';
import { openPayload, sealPayload } from '../../storage/rdb/payload.ts';
import type { RdbReader } from '../../storage/rdb/rdb-reader.ts';
import { RdbWriter } from '../../storage/rdb/rdb-writer.ts';
import { writeQueue } from '../../values/queue/payload.ts';
import { admittedQueueIn, type Queue } from '../../values/queue/queue.ts';
import { queueKind } from '../../values/queue/queue-kind.ts';
import { hasKeptContents } from '../../values/stream/stream-effects.ts';
import { isValueType } from './parts.ts';
import { readTies, wrapInTies } from './payload-ties.ts';
import { earliestElementMs, visitParts } from './visit-parts.ts';
import { exactForm, redis70Form, writeValue } from './write-value.ts';

// The frame around a value of any kind: a byte for the value's encoding, the value, an RDB version and a checksum.

/** DUMP refuses a payload that is longer than the longest argument, because RESTORE could never accept it. */
function tooLarge(): CommandError {
  return err(`the value is too large to dump: a payload is at most ${MAX_STRING_BYTES} bytes long`);
}

/**
 * The payload of a key of any kind, with the given ties and without the key's own lifetime. This needs no client, no started engine and no
 * machine definitions, and it ends nothing that is due. A spilled value is loaded, which may move the entry.
 *
 * A command may park here while blocks are read, and any other caller reads them synchronously. Throws a `CommandError`
 * if a block cannot be read, or if no payload can hold the value.
 */
export function dumpValue(db: Keyspace, stored: Entry, links: readonly Link[] = []): Slice {
  const { spills } = db.engine;
  const entry = spills.has(stored) ? spills.load(db, stored) : stored;
  if ((db.large(entry)?.contentBytes ?? 0) > MAX_STRING_BYTES) throw tooLarge();
  const out = new RdbWriter();
  const checkSize = (): void => {
    if (out.bufferedBytes > MAX_STRING_BYTES) throw tooLarge();
  };
  const payload = wrapInTies(sealPayload(out, writeEncoded(out, db, entry, checkSize)), links);
  if (payload.length > MAX_STRING_BYTES) throw tooLarge();
  return payload;
}

/** Writes the encoding and the value, and returns the first RDB version that can hold them. */
function writeEncoded(out: RdbWriter, db: Keyspace, entry: Entry, grew: () => void): number {
  const kind = db.kindOf(entry);
  const type = kind.name;
  if (!isValueType(type)) {
    if (kind === queueKind) writeQueue(out.byte(Encoding.queue).buffer, admittedQueueIn(db, entry) as Queue, grew);
    else if (kind === machineKind) writeInstance(out.byte(Encoding.instance).buffer, db, entry, grew);
    else throw err(`a value of the type ${type} cannot be dumped`);
    return Version.redis812;
  }
  if (hasKeptContents(db, entry))
    throw err('DUMP cannot hold the large values that this feed keeps beside its entries');
  const earliestMs = earliestElementMs(db, entry, type);
  const form = earliestMs === NEVER ? redis70Form(type) : exactForm(type);
  const writer = writeValue(out.byte(form.encoding), form, earliestMs);
  visitParts(db, entry, type, (part) => {
    writer.add(part);
    grew();
  });
  writer.finish();
  return form.version;
}

export interface OpenedValue {
  readonly encoding: number;
  readonly version: number;
  readonly body: RdbReader;
  readonly links: readonly Link[];
}

/** Checks the frame and any ties, and nothing of the value. Throws a `FormatError` for a frame that has no value. */
export function openValue(payload: Slice): OpenedValue {
  const opened = openPayload(payload);
  if (opened === undefined) throw err('DUMP payload version or checksum are wrong');
  const { body } = opened;
  const encoding = body.byte();
  if (encoding !== Encoding.tied) return { ...opened, encoding, links: [] };
  return { ...opened, encoding: body.byte(), links: readTies(body) };
}

/** Whether `openValue` would find a queue or an instance. The check of a user's rights asks, so this must be cheap. */
export function holdsQueueOrInstance(payload: Slice): boolean {
  const [first, second] = payload.view();
  const encoding = first === Encoding.tied ? second : first;
  return encoding === Encoding.queue || encoding === Encoding.instance;
}

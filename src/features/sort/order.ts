import { parseDecimal } from '../../engine/decimals.ts';
import { err, errors } from '../../engine/errors.ts';
import { parseInt64 } from '../../engine/integers.ts';
import { type Entry, type Keyspace, MISSING } from '../../engine/keyspace.ts';
import { Slice } from '../../memory/slice.ts';
import { ListCursor } from '../../values/list/cursor.ts';
import { itemsOf, listKind, listOf } from '../../values/list/list.ts';
import { sets } from '../../values/set/set.ts';
import { decodeScore } from '../../values/sorted-set/score.ts';
import { sortedSets } from '../../values/sorted-set/sorted-set.ts';
import { Column } from './column.ts';
import type { SortRequest } from './request.ts';

type Compare = (rowA: number, rowB: number) => number;

/** The rows of `elements` that the request asks for, in its order. */
export interface Ordered {
  readonly elements: Column;
  readonly rows: Uint32Array;
}

/** With `needsOrder`, a set comes in the same order every time, even if the request does not sort. */
export function order(db: Keyspace, entry: Entry, request: SortRequest, needsOrder: boolean): Ordered {
  const elements = new Column();
  const kind = entry === MISSING ? undefined : db.kindOf(entry);
  const scores: number[] = [];
  if (kind === listKind && !request.sorts) return listWindow(db, entry, request);
  if (kind === listKind) for (const item of itemsOf(db, entry)) elements.add(item);
  else if (kind === sets.kind) sets.view(db, entry).forEach(({ name }) => void elements.add(name));
  else if (kind === sortedSets.kind) {
    sortedSets.view(db, entry).forEach(({ name, value }) => {
      elements.add(name);
      scores.push(decodeScore(value));
    });
  } else if (kind !== undefined) throw errors.wrongType();
  const rows = everyRow(elements);
  if (request.sorts || needsOrder || kind === sortedSets.kind) {
    const byWeight = request.sorts ? weigh(db, elements, request) : byNumber(scores);
    const sign = request.isDescending ? -1 : 1;
    rows.sort((a, b) => sign * (byWeight(a, b) || elements.compare(a, b)));
  }
  return { elements, rows: rows.subarray(request.offset, request.offset + request.limit) };
}

function everyRow({ count }: Column): Uint32Array {
  return new Uint32Array(count).map((_, row) => row);
}

/** Reads only the items that LIMIT keeps. */
function listWindow(db: Keyspace, entry: Entry, { offset, limit, isDescending }: SortRequest): Ordered {
  const elements = new Column();
  const list = listOf(db, entry);
  const skipped = Math.min(offset, list.count);
  const cursor = new ListCursor(list, isDescending ? list.count - skipped : skipped);
  for (let left = Math.min(limit, list.count - skipped); left > 0; left--) {
    elements.add(cursor.stepFrom(isDescending ? 'right' : 'left'));
  }
  return { elements, rows: everyRow(elements) };
}

function weigh(db: Keyspace, elements: Column, { by, isAlpha }: SortRequest): Compare {
  const weights = by === undefined ? elements : new Column();
  if (by !== undefined)
    for (let row = 0; row < elements.count; row++) weights.add(by.read(db, elements.get(row) as Slice));
  if (isAlpha) return (a, b) => weights.compare(a, b);
  return byNumber(Array.from({ length: weights.count }, (_, row) => parseWeight(weights.get(row) ?? Slice.EMPTY)));
}

/** Equal infinities give NaN, which counts as a tie. So does having no numbers. */
function byNumber(numbers: readonly number[]): Compare {
  return (a, b) => numbers[a] - numbers[b];
}

/** As C reads a double: space may come first, and nothing at all is zero. */
function parseWeight(text: Slice): number {
  const integer = text.length === 0 ? 0 : parseInt64(text);
  if (integer !== undefined) return Number(integer);
  const number = text.part(
    Math.max(
      text.view().findIndex((byte) => byte !== 0x20 && (byte < 9 || byte > 13)),
      0,
    ),
  );
  const decimal = parseDecimal(number);
  if (decimal === 'infinite') return number.toString().startsWith('-') ? -Infinity : Infinity;
  const weight = decimal === undefined ? NaN : Number(`${decimal.digits}e${decimal.exponent}`);
  if (!Number.isFinite(weight) || (weight === 0 && decimal?.digits !== 0n)) {
    throw err("One or more scores can't be converted into double");
  }
  return weight;
}

import type { Entry } from '../../engine/keyspace.ts';
import { literalGlob } from '../../memory/glob.ts';
import type { Slice } from '../../memory/slice.ts';
import type { DatabasePolicies } from '../policies/database-policies.ts';
import type { Tally } from './survey.ts';
import { type Amount, add, bytesOfKey, lastingShare, nothing, scaled } from './weigh.ts';

/** Keys with nothing in common must not fill the heap. At this many groups, the lighter half is forgotten. */
const MAX_GROUPS = 2048;

/** Of a longer key, only this much after the common prefix names its group or serves as an example. */
const MAX_PART_BYTES = 256;

const SEPARATORS = new Set(Buffer.from(':/|#.'));
const IS_SEPARATOR = Uint8Array.from({ length: 256 }, (_, byte) => Number(SEPARATORS.has(byte)));

/** What the keys of a group have after its prefix, as a glob. */
const TAILS = { anything: '*', number: '[0-9]*', nothing: '' };

interface Group {
  /** Bytes, as Latin-1. */
  readonly part: string;
  readonly tail: keyof typeof TAILS;
  readonly never: Amount;
  readonly all: Amount;
  /** A bit for each id of a kind. */
  kinds: number;
  example: string;
}

const heaviestFirst = (a: Group, b: Group): number => b.never.bytes - a.never.bytes;

const isDigit = (byte: number): boolean => byte >= 48 && byte <= 57;

/** Adds up the memory that has no lifetime, by the part of each key that follows a common prefix. */
export class LeakTally implements Tally {
  /** Whether it has forgotten groups, so that a row may lack keys that `other` has. */
  isLossy = false;
  private readonly groups = new Map<string, Group>();
  private readonly never = nothing();
  private readonly all = nothing();

  constructor(
    private readonly policies: DatabasePolicies,
    private readonly prefix: Slice,
    private readonly rowCount: number,
  ) {}

  add(entry: Entry, weight: number): undefined {
    const { prefix } = this;
    const { db } = this.policies;
    const key = db.nameOf(entry);
    if (!key.startsWith(prefix)) return;
    const rest = key.part(prefix.length, Math.min(key.length, prefix.length + MAX_PART_BYTES));
    const group = this.groupOf(rest, rest.end === key.end);
    const sizeBytes = bytesOfKey(db, entry) * weight;
    const share = lastingShare(this.policies, entry);
    add(this.all, weight, sizeBytes);
    add(group.all, weight, sizeBytes);
    if (share === 0) return;
    if (group.never.keys === 0) group.example = rest.toString('latin1');
    group.kinds |= 1 << db.kindOf(entry).id;
    add(this.never, weight, sizeBytes * share);
    add(group.never, weight, sizeBytes * share);
  }

  /** `factor` scales a sample up to the whole. */
  show(factor: number) {
    const leaking = [...this.groups.values()].filter(({ never }) => never.keys > 0);
    const prefix = this.prefix.toString('latin1');
    const other = { ...this.never };
    const rows = leaking
      .sort(heaviestFirst)
      .slice(0, this.rowCount)
      .map(({ part, tail, never, all, kinds, example }) => {
        add(other, -never.keys, -never.bytes);
        // A single key stands for no others.
        const ownFactor = tail === 'nothing' ? 1 / all.keys : factor;
        return {
          prefix: Buffer.from(prefix + part, 'latin1'),
          pattern: Buffer.from(literalGlob(prefix + part) + TAILS[tail], 'latin1'),
          isKey: tail === 'nothing',
          example: Buffer.from(prefix + example, 'latin1'),
          types: this.policies.db.engine.kinds.filter(({ id }) => kinds & (1 << id)).map(({ name }) => name),
          ...scaled(never, ownFactor),
          all: scaled(all, ownFactor),
        };
      })
      .sort((a, b) => b.bytes - a.bytes);
    other.bytes = Math.max(other.bytes, 0);
    return { rows, other: scaled(other, factor), never: scaled(this.never, factor), all: scaled(this.all, factor) };
  }

  /** A part ends with the first separator, or else before the digits at the key's end. */
  private groupOf({ bytes, start, end }: Slice, isWhole: boolean): Group {
    let at = start;
    while (at < end && IS_SEPARATOR[bytes[at]] === 0) at++;
    if (at < end || !isWhole) return this.named(bytes.toString('latin1', start, Math.min(at + 1, end)), 'anything');
    while (at > start && isDigit(bytes[at - 1])) at--;
    if (at === end || at === start) return this.named(bytes.toString('latin1', start, end), 'nothing');
    return this.named(bytes.toString('latin1', start, at), 'number');
  }

  private named(part: string, tail: Group['tail']): Group {
    // No part has a character beyond Latin-1.
    const id = tail === 'number' ? `${part}\u0100` : tail === 'nothing' ? `${part}\u0101` : part;
    let group = this.groups.get(id);
    if (group !== undefined) return group;
    if (this.groups.size === MAX_GROUPS) this.forgetLightest();
    group = { part, tail, never: nothing(), all: nothing(), kinds: 0, example: '' };
    this.groups.set(id, group);
    return group;
  }

  private forgetLightest(): void {
    const ranked = [...this.groups].sort(([, a], [, b]) => heaviestFirst(a, b));
    for (const [id, { never }] of ranked.slice(MAX_GROUPS / 2)) {
      this.groups.delete(id);
      this.isLossy ||= never.keys > 0;
    }
  }
}

import type { Slice } from '../../memory/slice.ts';
import type { KeyName } from './source.ts';

const SHOWN_BYTES = 200;
const SHOWN_NAMES = 10;

/** In quotes, as redis-cli shows and takes it: printable ASCII only, so that no name can drive a terminal. */
export function showName(name: Slice): string {
  const text = name.part(0, Math.min(name.length, SHOWN_BYTES)).toString('latin1');
  const escaped = text
    .replace(/["\\]/g, '\\$&')
    .replace(/[^ -~]/g, (character) => `\\x${character.charCodeAt(0).toString(16).padStart(2, '0')}`);
  return `"${escaped}"${name.length > SHOWN_BYTES ? '...' : ''}`;
}

export function showKey({ database, key }: KeyName): string {
  return `${showName(key)} in database ${database}`;
}

export function counted(count: number, one: string, many = `${one}s`): string {
  return `${count.toLocaleString('en-US')} ${count === 1 ? one : many}`;
}

/** Counts the things that a report has one line for, and remembers the first few. */
export class Listing {
  count = 0;
  private readonly shown: string[] = [];

  add(name: string): void {
    if (this.count++ < SHOWN_NAMES) this.shown.push(name);
  }

  /** None if it is empty. */
  lines(heading: string): string[] {
    if (this.count === 0) return [];
    const rest = this.count > SHOWN_NAMES ? [`and ${counted(this.count - SHOWN_NAMES, 'other')}`] : [];
    return [
      `${heading}: ${this.count.toLocaleString('en-US')}`,
      ...[...this.shown, ...rest].map((name) => `  ${name}`),
    ];
  }
}

/** What was carried over. */
export class Totals {
  libraryCount = 0;
  private readonly keyCounts = new Map<number, number>();

  addKey(database: number): void {
    this.keyCounts.set(database, (this.keyCounts.get(database) ?? 0) + 1);
  }

  toString(): string {
    const counts = [...this.keyCounts];
    const keys = counted(
      counts.reduce((sum, [, count]) => sum + count, 0),
      'key',
    );
    const places = counts.map(([database, count]) => `${count.toLocaleString('en-US')} in database ${database}`);
    const libraries = counted(this.libraryCount, 'function library', 'function libraries');
    return `${keys}${places.length > 0 ? ` (${places.join(', ')})` : ''}${this.libraryCount > 0 ? ` and ${libraries}` : ''}`;
  }
}

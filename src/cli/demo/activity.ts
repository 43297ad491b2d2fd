import { randomBytes, randomInt } from 'node:crypto';
import { parseDuration } from '../../host/duration.ts';

/** Something that the demo's imaginary shop does again and again. */
export interface Activity {
  readonly everyMs: number;
  act(): Promise<unknown>;
}

const PEOPLE = ['ada', 'bo', 'chidi', 'dana', 'emre', 'farah', 'gus', 'hana', 'ines', 'jun', 'kofi', 'lena'];
const GOODS = ['socks', 'kettle', 'lantern', 'notebook', 'compass', 'blanket', 'teapot', 'umbrella'];

export const anyOf = <Item>(items: readonly Item[]): Item => items[randomInt(items.length)];
export const anyPerson = (): string => anyOf(PEOPLE);
export const anyGood = (): string => anyOf(GOODS);
export const anyId = (): string => randomBytes(4).toString('hex');
export const isLucky = (percent: number): boolean => randomInt(100) < percent;

/** A lifetime in milliseconds, between a second and `longest`. More are short than long, as in a cache. */
export const anyLifetime = (longest: string): number =>
  1000 + Math.round(parseDuration(longest) * (1 - Math.sqrt(Math.random())));

export const repeat = (count: number, act: (index: number) => Promise<unknown>): Promise<unknown> =>
  Promise.all(Array.from({ length: count }, (_, index) => act(index)));

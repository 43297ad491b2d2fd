// How times are spelled. What a spelling means is settled in time-reader.ts.

export interface CalendarText {
  /** Year, month and day if `isOrdered`, and otherwise the three as they were written. */
  readonly date: readonly [string, string, string];
  readonly isOrdered: boolean;
  /** `undefined` for a date alone. */
  readonly secondOfDay: number | undefined;
  /** The digits after the second's decimal mark. */
  readonly fraction: string;
  readonly offsetMinutes: number | undefined;
}

export const EPOCH_NUMBER = /^(-?)(\d{1,25})(?:[.,](\d+))?$/;

const MONTHS = 'january february march april may june july august september october november december'.split(' ');

/** Longer than any time, and short enough for the patterns below to be quick. */
const MAX_TIME_LENGTH = 100;

const NUMERIC_DATE = /^(\d{4}|\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d?)(?!\d)/;
const COMPACT_DATE = /^(19\d\d|20\d\d)(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])/;
const WEEKDAY = /^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? /i;
const NAMED_DATES = [
  /^(?<day>\d\d?)[- ](?<month>[a-z]{3,})\.?[- ](?<year>\d{4})/i,
  /^(?<month>[a-z]{3,})\.? (?<day>\d\d?),? (?<year>\d{4})/i,
];
const CLOCK = /^(\d\d?):([0-5]\d)(?::([0-5]\d)(?:[.,](\d+))?)?(?:\s?([ap])m)?(.*)$/i;
const COMPACT_CLOCK = /^(\d\d)([0-5]\d)?(?:([0-5]\d)(?:[.,](\d+))?)?()(.*)$/;
const ZONE = /^ ?(?:Z|UTC|GMT|(?:UTC|GMT)?([+-])([01]\d|2[0-3])(?::?([0-5]\d))?(?: UTC|\[[\w/+-]+\])?)$/i;

export function splitCalendar(text: string): CalendarText | undefined {
  if (text.length > MAX_TIME_LENGTH) return undefined;
  const numeric = NUMERIC_DATE.exec(text);
  if (numeric !== null) {
    const [whole, first, , second, third] = numeric;
    const rest = text.slice(whole.length);
    if (first.length === 4 && third.length === 4) return undefined;
    return withClock([first, second, third], first.length === 4, rest, CLOCK);
  }
  const compact = COMPACT_DATE.exec(text);
  if (compact !== null) {
    const rest = text.slice(compact[0].length);
    return withClock([compact[1], compact[2], compact[3]], true, rest, /^\D+\d\d?:/.test(rest) ? CLOCK : COMPACT_CLOCK);
  }
  const dated = text.replace(WEEKDAY, '');
  const named = NAMED_DATES[0].exec(dated) ?? NAMED_DATES[1].exec(dated);
  if (named?.groups === undefined) return undefined;
  const { year, month, day } = named.groups;
  const monthNumber = MONTHS.findIndex((name) => name.startsWith(month.toLowerCase())) + 1;
  if (monthNumber === 0) return undefined;
  return withClock([year, String(monthNumber), day], true, dated.slice(named[0].length), CLOCK);
}

export function isClock(text: string): boolean {
  return CLOCK.test(text);
}

function withClock(
  date: CalendarText['date'],
  isOrdered: boolean,
  rest: string,
  pattern: RegExp,
): CalendarText | undefined {
  if (rest === '') return { date, isOrdered, secondOfDay: undefined, fraction: '', offsetMinutes: undefined };
  const clock = pattern.exec(rest.replace(/^(?:T|,? +)/i, ''));
  if (clock === null) return undefined;
  const [, hours, minutes = 0, seconds = 0, fraction = '', half, zoneText] = clock;
  const zone = zoneText === '' ? undefined : ZONE.exec(zoneText);
  if (zone === null || Number(hours) > (half ? 12 : 23)) return undefined;
  const hour = half ? (Number(hours) % 12) + (half.toLowerCase() === 'p' ? 12 : 0) : Number(hours);
  const offsetMinutes = zone && (zone[1] === '-' ? -1 : 1) * (Number(zone[2] ?? 0) * 60 + Number(zone[3] ?? 0));
  return {
    date,
    isOrdered,
    secondOfDay: (hour * 60 + Number(minutes)) * 60 + Number(seconds),
    fraction,
    offsetMinutes,
  };
}

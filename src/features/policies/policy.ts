import type { Args } from '../../engine/args.ts';
import { err } from '../../engine/errors.ts';
import type { Data } from '../../engine/reply.ts';
import { parseDuration } from '../../host/duration.ts';
import { parseSize } from '../../host/size.ts';
import { isWholeGlob } from '../../memory/glob.ts';
import { Slice } from '../../memory/slice.ts';

/** Each bounds what matching keeps in memory. */
export const MAX_POLICIES = 10_000;
const MAX_NAME_BYTES = 1024;

/** With this, every deadline that a policy gives fits where an element's must. */
const MAX_DURATION = '36500d';

/** Names, patterns and keys are bytes, kept as Latin-1 so that JSON can hold them. `null` is `none`. */
export interface PolicySettings {
  readonly ttl?: number | null;
  readonly 'element-ttl'?: number | null;
  readonly refresh?: 'write' | 'access' | 'never' | null;
  readonly feed?: string | null;
  readonly 'max-age'?: number | null;
  readonly 'max-length'?: number | null;
  readonly 'max-bytes'?: number | null;
  readonly overflow?: 'drop-head' | 'reject-publish' | null;
  readonly 'message-ttl'?: number | null;
  readonly 'dead-letter'?: string | null;
  readonly 'delivery-limit'?: number | null;
  readonly 'retry-min'?: number | null;
  readonly 'retry-max'?: number | null;
  /** As text if it has a fraction, which no integer reply can hold. */
  readonly 'retry-multiplier'?: number | string | null;
}

export type PolicySetting = keyof PolicySettings;

/** As it is stored. */
export interface Policy {
  readonly name: string;
  readonly pattern: string;
  readonly priority: number;
  readonly settings: PolicySettings;
}

export const bytesOf = (latin1: string): Slice => Slice.of(Buffer.from(latin1, 'latin1'));

function positive(value: number): number {
  if (value > 0) return value;
  throw new Error("it must be more than zero; write 'none' for no limit");
}

function duration(text: string): number {
  const durationMs = parseDuration(text);
  if (durationMs > parseDuration(MAX_DURATION))
    throw new Error(`it must be at most ${MAX_DURATION}; write 'none' for no limit`);
  return positive(durationMs);
}

function integer(text: string): number {
  if (/^-?\d{1,15}$/.test(text)) return Number(text);
  throw new Error(`'${text}' is not a whole number`);
}

/** One of a setting's words, in any letter case. */
export function oneOf<const Word extends string>(text: string, words: readonly Word[]): Word {
  const word = words.find((each) => each === text.toLowerCase());
  if (word === undefined) throw new Error(`'${text}' is not ${words.slice(0, -1).join(', ')} or ${words.at(-1)}`);
  return word;
}

const parsers: { readonly [Setting in PolicySetting]-?: (text: string) => PolicySettings[Setting] } = {
  ttl: duration,
  'element-ttl': duration,
  refresh: (text) => oneOf(text, ['write', 'access', 'never']),
  feed: (text) => text,
  'max-age': duration,
  'max-length': (text) => positive(integer(text)),
  'max-bytes': (text) => positive(parseSize(text)),
  overflow: (text) => oneOf(text, ['drop-head', 'reject-publish']),
  'message-ttl': duration,
  'dead-letter': (text) => text,
  'delivery-limit': (text) => positive(integer(text)),
  'retry-min': duration,
  'retry-max': duration,
  'retry-multiplier'(text) {
    const factor = /^\d{1,6}(\.\d{1,6})?$/.test(text) ? Number(text) : 0;
    if (factor < 1) throw new Error('it must be a number from 1 on, such as 2 or 1.5');
    return Number.isInteger(factor) ? factor : String(factor);
  },
};

export const POLICY_SETTINGS = Object.keys(parsers) as PolicySetting[];

/** A name or setting of a policy or a job, as Latin-1. */
export function parseBytes(args: Args, index: number, what: string): string {
  const slice = args.at(index);
  if (slice.length === 0 || slice.length > MAX_NAME_BYTES)
    throw err(`${what} must be from 1 to ${MAX_NAME_BYTES} bytes long`);
  return slice.toString('latin1');
}

/** The name of a policy, at argument 2. */
export const parseName = (args: Args): string => parseBytes(args, 2, "a policy's name");

/** Redis reads a broken glob as something, and here that something could delete the wrong keys. */
function parsePattern(args: Args, index: number): string {
  const pattern = parseBytes(args, index, "a policy's pattern");
  if (isWholeGlob(pattern)) return pattern;
  const reason = 'it has an empty or unclosed [ (in which a last - needs a backslash), or ends with a lone backslash';
  throw err(`invalid pattern '${args.quote(index)}': ${reason}`);
}

/** Parses `name pattern setting value…` from argument 2 on. */
export function parsePolicy(args: Args): Policy {
  const name = parseName(args);
  const pattern = parsePattern(args, 3);
  const given = new Map<string, unknown>();
  for (let index = 4; index < args.count; index += 2) {
    const setting = args.oneOf(index, [...POLICY_SETTINGS, 'priority']);
    if (setting === undefined) {
      throw err(`unknown policy setting '${args.quote(index)}': use ${POLICY_SETTINGS.join(', ')} or priority`);
    }
    if (given.has(setting)) throw err(`the policy setting ${setting} is given twice`);
    if (index + 1 === args.count) throw err(`the policy setting ${setting} has no value`);
    const text = parseBytes(args, index + 1, `the value of ${setting}`);
    try {
      given.set(
        setting,
        setting === 'priority' ? integer(text) : args.is(index + 1, 'none') ? null : parsers[setting](text),
      );
    } catch (error) {
      throw err(`wrong value for the policy setting ${setting}: ${(error as Error).message}`);
    }
  }
  const settings = POLICY_SETTINGS.filter((setting) => given.has(setting)).map((setting) => [
    setting,
    given.get(setting),
  ]);
  if (settings.length === 0) throw err('a policy needs a setting besides its priority');
  return {
    name,
    pattern,
    priority: Number(given.get('priority') ?? 0),
    settings: Object.fromEntries(settings),
  };
}

export function showSetting(value: PolicySettings[PolicySetting]): Data {
  return typeof value === 'string' ? bytesOf(value) : (value ?? 'none');
}

export function showPolicy({ name, pattern, priority, settings }: Policy): Data {
  const shown = Object.entries(settings).map(([setting, value]) => [setting, showSetting(value)]);
  return { name: bytesOf(name), pattern: bytesOf(pattern), priority, ...Object.fromEntries(shown) };
}

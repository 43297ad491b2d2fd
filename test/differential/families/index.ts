import { fieldLifetimes } from './field-lifetimes.ts';
import { hashes } from './hashes.ts';
import { keys } from './keys.ts';
import { strings } from './strings.ts';

/**
 * A family has a `name`, the Redis that it needs (`since`), `commands` and perhaps a `script` of fixed requests.
 * A command has `args`, which draws its arguments, and perhaps a `blur` for its reply and a `since` of its own.
 * A kind of value also has `contents`, the requests that show all of a key of its `type`.
 */
export const families = [keys, strings, hashes, fieldLifetimes];

import { hashes } from './hashes.ts';
import { lists } from './lists.ts';
import { sets } from './sets.ts';
import { sortedSets } from './sorted-sets.ts';
import { streams } from './streams.ts';
import { strings } from './strings.ts';

/**
 * All that the simulation knows of each kind of value:
 * - `type`, as TYPE answers, and the `prefix` of the keys that are mostly of this kind
 * - `read(db, entry)`: a stored value in the model's form
 * - `endDue(model, entry, policy)`, if things in it can end: drops them, and returns whether the key goes too
 * - `commands`: methods for the model, each of which returns the reply
 * - `makers(draws)`: pairs of a weight and a function that draws a command, or `{ transaction }`.
 *   An argument may be a function, which is given the model just before the command runs.
 */
export const kinds = [strings, hashes, lists, sets, sortedSets, streams];

export const kindOf = (type) => kinds.find((kind) => kind.type === type);

import assert from 'node:assert/strict';
import { pairsOf } from '../policies/replies.ts';
import { AUDITED_INDEX, contentsOf } from './ledger.ts';

// What a feed's entry says of an expired key is what the key held, whether that is in the entry or is kept beside it.

const feedIn = (state) => state[AUDITED_INDEX].get('feed')?.value ?? { entries: [], kept: [] };

/** The dump has an id as one number. */
const textOf = (id) => `${Math.floor(id / 1000)}-${id % 1000}`;

function expectedIn({ key, type, element }) {
  return element === undefined ? contentsOf(type, key) : undefined;
}

export function auditContents(before, after) {
  const { entries, kept } = feedIn(after);
  for (const { id, fields } of entries.slice(feedIn(before).entries.length)) {
    const { truncated, ...entry } = pairsOf(fields);
    const expected = expectedIn(entry);
    assert.equal(kept.includes(textOf(id)), truncated === '1', `only a truncated entry has contents beside it`);
    if (truncated || expected === undefined) continue;
    const given = Object.entries(entry).filter(([name]) => /^(value$|item:)/.test(name));
    assert.deepEqual(Object.fromEntries(given.map(([name, value]) => [name.replace('item:', ''), value])), expected);
  }
}

/** The truncated entries of the last commit, each with the contents that it must have. */
export function truncatedIn(state) {
  return feedIn(state)
    .entries.map(({ id, fields }) => ({ id: textOf(id), entry: pairsOf(fields) }))
    .map(({ id, entry }) => ({ id, expected: entry.truncated && expectedIn(entry) }))
    .filter(({ expected }) => expected !== undefined);
}

/** Reads them through FEED CONTENTS. Returns false if the database has stopped meanwhile. */
export async function checkKept(world, { id, expected }) {
  const items = [];
  let cursor = '0';
  do {
    const reply = await world.send(AUDITED_INDEX, [['FEED', 'CONTENTS', 'feed', id, cursor, 'COUNT', 2]]);
    if (reply === undefined || /simulated/.test(reply.message)) return false;
    assert.ifError(reply instanceof Error ? reply : undefined);
    items.push(...reply[1]);
    [cursor] = reply;
  } while (cursor !== '0');
  assert.equal(items.length, 2 * Object.keys(expected).length);
  assert.deepEqual(pairsOf(items), expected, `the contents of the feed's entry ${id}`);
  return true;
}

/** A map, from the flat array that it is in RESP2. */
export const pairsOf = (flat) =>
  Object.fromEntries(flat.flatMap((name, index) => (index % 2 === 0 ? [[name, flat[index + 1]]] : [])));

/** Sends the lines together, and returns their replies. */
export const callAll = ({ call }, ...lines) => Promise.all(lines.map((line) => call(line)));

/** Runs the lines as one transaction, which does not wait for a change of policies, and returns their replies. */
export const transact = async (client, ...lines) => (await callAll(client, 'MULTI', ...lines, 'EXEC')).at(-1);

export const times = (length, make) => Array.from({ length }, (_, index) => make(index));

/** The reasons for which messages have been dropped, with their counts. */
export async function dropCounts(world) {
  const lines = (await world.call('INFO stats')).matchAll(/^dropped_messages_(\w+):([1-9]\d*)/gm);
  return Object.fromEntries([...lines].map(([, reason, count]) => [reason, Number(count)]));
}

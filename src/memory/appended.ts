/**
 * The array with one more item. V8 gives an empty array room for 17 items at its first push, which is most of what a
 * small queue or stream would take of the heap. So the first item gets an array of its own.
 */
export function appended<Item>(items: Item[], item: Item): Item[] {
  if (items.length === 0) return [item];
  items.push(item);
  return items;
}

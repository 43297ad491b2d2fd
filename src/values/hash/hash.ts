import { EventClass } from '../../engine/keyspace/key-events.ts';
import { NEVER } from '../../engine/keyspace/lifetimes.ts';
import { Collection } from '../elements/collection.ts';
import { ElementTable } from '../elements/element-table.ts';
import { PackedElements } from '../elements/packed-elements.ts';

export const hashes = new Collection({
  id: 2,
  name: 'hash',
  letter: 'h',
  eventClass: EventClass.hash,
  setEvent: 'hset',
  deleteEvent: 'hdel',
  Packed: PackedElements,
  sharesNames: true,
  Table: ElementTable,
  encoding: ({ earliestMs }, isCompact) =>
    isCompact ? (earliestMs === NEVER ? 'listpack' : 'listpackex') : 'hashtable',
  show: (value) => value,
});

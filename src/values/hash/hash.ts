import { EventClass } from '../../engine/observer.ts';
import { Collection } from '../elements/collection.ts';

export const hashes = new Collection({
  id: 2,
  name: 'hash',
  letter: 'h',
  eventClass: EventClass.hash,
  setEvent: 'hset',
  deleteEvent: 'hdel',
});

import { EventClass } from '../../engine/observer.ts';
import { Collection } from '../elements/collection.ts';

/** A member is an element whose value is its score, as `encodeScore` gives it. */
export const sortedSets = new Collection({
  id: 6,
  name: 'zset',
  letter: 'z',
  eventClass: EventClass.sortedSet,
  setEvent: 'zadd',
  deleteEvent: 'zrem',
});

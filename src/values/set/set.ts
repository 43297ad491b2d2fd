import { EventClass } from '../../engine/observer.ts';
import { Collection } from '../elements/collection.ts';

/** A member is an element with an empty value. */
export const sets = new Collection({
  id: 5,
  name: 'set',
  letter: 's',
  eventClass: EventClass.set,
  setEvent: 'sadd',
  deleteEvent: 'srem',
});

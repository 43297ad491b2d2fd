import { growth } from './growth.js';
import { idle } from './idle.js';
import { lateness } from './lateness.js';
import { massFields, massHashes, massKeys } from './mass-expiry.js';
import { throughput } from './throughput.js';

/** Each takes `{ servers, scratch, scaled, rounds }`, with servers that are new and empty, and gives rows. */
export const families = {
  lateness,
  'mass-keys': massKeys,
  'mass-fields': massFields,
  'mass-hashes': massHashes,
  idle,
  throughput,
  growth,
};

import fc from 'fast-check';
import { expect, test } from 'vitest';
import { capacityOf, sizeClassOf } from './size-class.ts';

test('each size gets the smallest class that holds it, aligned, with little waste', () => {
  const sizes = fc.oneof(fc.integer({ min: 1, max: 5000 }), fc.integer({ min: 1, max: 2 ** 30 + 2 ** 20 }));
  fc.assert(
    fc.property(sizes, (size) => {
      const sizeClass = sizeClassOf(size);
      const capacity = capacityOf(sizeClass);
      expect(capacity % 8).toBe(0);
      expect(capacity).toBeGreaterThanOrEqual(size);
      expect(capacity - size).toBeLessThan(Math.max(8, size / 8));
      expect([sizeClassOf(capacity), sizeClassOf(capacity + 1)]).toEqual([sizeClass, sizeClass + 1]);
    }),
    { seed: 1, numRuns: 2000 },
  );
});

import { AggregatorRegistry } from 'prom-client';
import type { Family } from './families.ts';

/**
 * Formats the metrics. The engine keeps its own counters, and `aggregate` is how prom-client accepts values counted
 * elsewhere.
 */
export function format(families: readonly Family[]): Promise<string> {
  return AggregatorRegistry.aggregate([families.map((each) => ({ ...each, aggregator: 'first' }))]).metrics();
}

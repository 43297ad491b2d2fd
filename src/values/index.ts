import type { ValueType } from '../engine/kind.ts';
import { hashType } from './hash/index.ts';
import { listTypes } from './list/index.ts';
import { machineType } from './machine/index.ts';
import { queueType } from './queue/index.ts';
import { setTypes } from './set/index.ts';
import { streamType } from './stream/index.ts';
import { stringType } from './string/index.ts';

/** Every kind of value. */
export const valueTypes: readonly ValueType[] = [
  stringType,
  hashType,
  ...listTypes,
  ...setTypes,
  streamType,
  queueType,
  machineType,
];

import type { ValueType } from '../../engine/kind.ts';

export const setTypes: readonly ValueType[] = [];
